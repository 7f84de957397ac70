"""The generators of one multi-objective run, and the conditions under which each takes part."""

import numpy as np

from pymoo_stop.models.prior import Prior
from pymoo_stop.search.fronts.interpolation import FrontInterpolation
from pymoo_stop.search.fronts.probes import FrontProbes, create_front_tree
from pymoo_stop.search.fronts.weighted_sum import WeightedSumSearch
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.scheduler import ScheduledGenerator
from pymoo_stop.search.source_points import Recombination
from pymoo_stop.search.state import SearchState


class FrontGenerators:
    """Probes come first. Interpolation and weighted sums follow only if enough of the front is transferred."""

    def __init__(self, state: SearchState, prior: Prior, progress: Progress) -> None:
        self._state = state
        self._settings = prior.settings
        self._progress = progress
        self._probes = FrontProbes(state, prior, progress)
        self._sums = WeightedSumSearch(state, prior, progress, self._can_search, self.is_near_front)
        self.generators: list[ScheduledGenerator] = [self._probes, _FrontRecombination(state, prior, progress, self)]
        for is_supported in (False, True) if prior.settings.blends else ():
            self.generators.append(
                FrontInterpolation(state, prior, progress, self._can_interpolate, is_supported=is_supported)
            )
        self.generators.append(self._sums)

    @property
    def is_tested(self) -> bool:
        """Whether the probes have tested the sources, on a target that does have multiple objectives."""
        return not self._probes.is_testing and self._state.log.objective_count > 1

    def is_near_front(self) -> bool:
        """Return whether the best points are a front that is worth filling, and not merely the best so far."""
        return self._probes.is_similar or self._sums.is_verified

    def _is_ahead(self) -> bool:
        fraction = self._progress.get_transferred_fraction(self._progress.rows)
        return self.is_tested and fraction >= self._settings.min_transferred_fraction

    def _can_interpolate(self) -> bool:
        return self.is_near_front() and self._is_ahead()

    def _can_search(self) -> bool:
        state = self._state
        is_late = state.generation_count > self._settings.recombination_generations
        has_comparison = self._progress.host_count >= self._settings.min_host_samples
        return state.host.can_reject and has_comparison and (self.is_near_front() or is_late) and self._is_ahead()


class _FrontRecombination(Recombination):
    """Far from the target's front, each source counts as one point: the middle of its front."""

    def __init__(self, state: SearchState, prior: Prior, progress: Progress, others: FrontGenerators) -> None:
        sources = state.sources
        middles = np.array([sources.fitted(source, create_front_tree).x[0] for source in range(len(sources))])
        super().__init__(state, prior, progress, middles, np.empty(0, int))
        self._others = others

    @property
    def is_ready(self) -> bool:
        return self._others.is_tested and not self._others.is_near_front() and super().is_ready
