"""The generator that searches around the best point."""

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.models.prior import Prior
from pymoo_stop.search.deferral import Deferral
from pymoo_stop.search.generator import Acceptance, Candidates
from pymoo_stop.search.local_solver import LocalSolver
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.scheduler import ScheduledGenerator
from pymoo_stop.search.source_points import Recombination, StartSamples
from pymoo_stop.search.state import SearchState
from pymoo_stop.utils.arrays import Array


class LocalSearch(ScheduledGenerator):
    """Searches around the best point if that was transferred, and moves the distribution of a host there.

    With discrete variables or many scattered sources, it waits while `recombination` improves. It spends little while
    `deferral` rejects its points.
    """

    name = "local_search"

    def __init__(
        self, state: SearchState, prior: Prior, progress: Progress, recombination: Recombination, deferral: Deferral
    ) -> None:
        super().__init__(state, prior, progress)
        self._recombination = recombination
        self._deferral = deferral
        self._solver: LocalSolver | None = None
        self._previous_best: Points | None = None
        self._is_running = False
        self._remaining_restarts = 2 * self.settings.gaussian
        """One at the start of the search, and one at its end."""

    @property
    def is_warming_up(self) -> bool:
        return not self.evaluation_count or (self._solver is not None and self._solver.is_descending)

    def create_batch(self) -> Candidates | None:
        state = self.state
        progress = self.progress
        if not len(progress.rows) or state.log.objective_count > 1 or state.is_averaging:
            return None
        best = progress.best
        is_ahead = progress.get_transferred_fraction(progress.rows) > 0
        is_continuing = self._is_running and not self._deferral.is_deferring
        # With several workers, the host's random points come before the first step, and may lead by chance.
        may_start = is_ahead or (state.worker_count > 1 and self._solver is None)
        x = self._ask_solver(best) if is_continuing or (may_start and self._is_promising()) else None
        self._is_running = x is not None
        self._previous_best = best
        if self._solver is None:
            return None
        candidates = self.create_candidates(best.x[:0] if x is None else x, self._solver.source, Acceptance.IF_BEST)
        if state.host.can_restart and self._remaining_restarts > self._is_running:
            self._remaining_restarts = int(self._is_running)
            if is_ahead and (covariance := self._solver.compute_covariance()) is not None:
                candidates.distribution = np.clip(best.x[0], 0, 1), covariance
        return candidates

    @property
    def _is_waiting(self) -> bool:
        needs_recombination = self.prior.is_ambiguous or self.state.space.is_discrete
        return needs_recombination and self._recombination.is_improving and not self.evaluation_count

    def _collect_points(self) -> Points:
        """Return the best point, the best others that no local search has proposed, and the start samples."""
        samples = np.flatnonzero(np.array(self.state.log.origins) == StartSamples.name)
        return self.state.points.select_rows(np.concatenate([self.progress.rows, self.progress.elite_rows, samples]))

    def _is_promising(self) -> bool:
        """Return whether the best point deserves a search. One of many scattered optima may be the best by chance."""
        state = self.state
        settings = self.settings
        has_many_scattered = len(state.sources) > settings.few_sources and self.prior.is_scattered
        if self._solver is not None or not (self._deferral.is_deferring and has_many_scattered):
            return True
        if self.prior.prediction or state.log.evaluation_count >= settings.lead_budget_fraction * (state.budget or 0):
            return True
        return self.progress.has_lead(settings.min_lead)

    def _ask_solver(self, best: Points) -> Array | None:
        state = self.state
        settings = self.settings
        if self._is_waiting:
            return None
        is_from_elsewhere = state.log.origins[self.progress.rows[0]] != self.name
        if self._solver is None or (is_from_elsewhere and not (self.evaluation_count and self._solver.is_near(best.x))):
            self._solver = LocalSolver(self.prior, self._collect_points(), state.rng, state.max_evaluation_count)
        max_stall_count = 0 if state.host.has_distribution and settings.gaussian else settings.max_stall_batches
        if self._deferral.is_deferring and not self._may_continue(self._solver):
            return None
        return self._solver.ask(
            best, may_descend=state.host.can_reject, max_stall_count=max_stall_count, round_size=self.local_round_size
        )

    def _may_continue(self, solver: LocalSolver) -> bool:
        """Return whether a deferred `solver` expects a gain, and has evaluations left or a lasting lead."""
        settings = self.settings
        if self.state.max_evaluation_count <= 2 * settings.max_deferred_evaluations:  # The host cannot converge anyway.
            return True
        if not (solver.is_descending or self.state.space.is_discrete):
            return False
        if self.evaluation_count < settings.max_deferred_evaluations:
            return True
        f = self.progress.get_host_objectives()
        min_count = max(settings.lead_budget_fraction * (self.state.budget or 0), settings.min_host_samples)
        if len(f) < min_count:
            return False
        improvement = np.median(f[: settings.min_host_samples]) - f.min()
        return bool(f.min() - self.progress.best.f[0] > settings.unreachable_lead * improvement)

    def update(self, batch: Points, rows: Array) -> None:
        if self._solver is not None and self._previous_best is not None:
            self._solver.tell(batch, self._previous_best)
