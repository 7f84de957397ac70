"""`auto`, the default method: a list of generators, and their settings."""

from pymoo_stop.core.space import Kind
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.deferral import Deferral
from pymoo_stop.search.fronts.front_search import FrontSearch
from pymoo_stop.search.fronts.generators import FrontGenerators
from pymoo_stop.search.generator import NO_SOURCE, CandidateGenerator
from pymoo_stop.search.guided import GuidedSearch
from pymoo_stop.search.local_search import LocalSearch
from pymoo_stop.search.model_search import ModelSearch
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.recombination import ProbesAndBlends
from pymoo_stop.search.scheduler import Scheduler
from pymoo_stop.search.sequential import SequentialSearch, Suggestion
from pymoo_stop.search.source_points import Recombination, StartPoints, StartSamples
from pymoo_stop.search.state import SearchState
from pymoo_stop.storage.metadata import Features
from pymoo_stop.transfer.strategy import NUMERIC, Batch, Proposal, Strategy
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.threads import limit_to_one_thread
from pymoo_stop.utils.validation import InputError

_POINTS_ONLY = dict.fromkeys(SearchSettings().switches, False) | {"probes": True, "blends": True}


class Auto(Strategy):
    """The default method. Each kind of point gets evaluations for as long as it improves the result.

    Each argument turns one component off, for ablation. With `probes` and `blends` alone it is the method "points".

    Args:
        probes: Try the sources' best points.
        blends: Try weighted means of those that are near each other.
        opening: Take part in the first generation.
        prediction: Predict the best point from the features.
        directions: Take the directions in which the gradient changes, and the scale of steps, from the sources.
        landscape: Fit the sources' evaluations, as the prior of the trust-region search.
        constraints: Include the Jacobian and the curvature of the constraints in that prior.
        descent: Run the trust-region search from the best point.
        steps: Continue with CMA-ES where that search has ended, and with small changes to discrete variables.
        caution: Keep transferred points out of the host's population for half of the budget.
        gaussian: Move a CMA-ES to the best point, with a covariance from the sources.

    Examples:
        >>> Auto(landscape=False).name
        'auto-landscape'
    """

    def __init__(
        self,
        *,
        probes: bool = True,
        blends: bool = True,
        opening: bool = True,
        prediction: bool = True,
        directions: bool = True,
        landscape: bool = True,
        constraints: bool = True,
        descent: bool = True,
        steps: bool = True,
        caution: bool = True,
        gaussian: bool = True,
    ) -> None:
        self.settings = SearchSettings(
            probes, blends, opening, prediction, directions, landscape, constraints, descent, steps, caution, gaussian
        )
        switches = self.settings.switches
        for name in [name for name, value in switches.items() if not isinstance(value, bool)]:
            raise InputError(f"{name} must be True or False; got {switches[name]!r:.60}")
        self.stepwise = self.reads_archive = switches != _POINTS_ONLY
        self.kinds = frozenset(Kind) if self.stepwise else NUMERIC
        self.opens = opening
        self.revision = "6"
        disabled = [name for name, is_enabled in switches.items() if not is_enabled]
        self.name = "-".join(["auto", *disabled]) if self.stepwise else "points"

    @classmethod
    def points_only(cls) -> Auto:
        """Return the method "points", which only probes and blends."""
        return cls(**_POINTS_ONLY)

    @property
    def noise_settings(self) -> SearchSettings | None:
        return self.settings if self.stepwise else None

    def create_generator(self, state: SearchState) -> CandidateGenerator | None:
        if not self.stepwise:
            return None
        prior = Prior(self.sources, state.features, self.settings)
        progress = Progress(state, self.settings)
        if self.sources.has_fronts:
            return Scheduler(state, progress, FrontGenerators(state, prior, progress).generators)
        x, sources = prior.get_start_points()
        probed = sources[(x == self.sources.best[sources]).all(axis=1)]
        recombination = Recombination(state, prior, progress, self.sources.best, probed)
        deferral = Deferral(state, prior, progress)
        local_search = LocalSearch(state, prior, progress, recombination, deferral)
        generators = [
            StartPoints(state, prior, progress),
            StartSamples(state, prior, progress),
            deferral,
            local_search,
            recombination,
        ]
        return Scheduler(state, progress, generators, deferral.adjust_acceptance)

    def guided(self, search: SequentialSearch, features: Features) -> SequentialSearch | None:
        if not self.stepwise:
            return None
        prior = Prior(self.sources, features, self.settings)
        if isinstance(search, FrontSearch):
            return FrontSearch(search.space, search.budget, search.rng, prior)
        if isinstance(search, ModelSearch):
            with limit_to_one_thread():
                return GuidedSearch(search, prior)
        x, sources = prior.get_start_points(search.budget)  # A published backbone keeps its model.
        search.queue += map(Suggestion, x, sources.tolist(), strict=True)
        return search

    def start(self, runs: int) -> None:
        if not self.stepwise:
            finals = self.sources.finals
            self._points = ProbesAndBlends(finals.x[finals.first], runs, self.settings)

    def propose(self, target: Batch) -> Proposal | None:
        if self.stepwise:
            return None
        points = self._points
        if not points.propose(target.x, target.f, target.room, target.rngs, is_relative=target.is_relative):
            return None
        return Proposal(points.x, points.source, points.source != NO_SOURCE)

    def observe(self, f: Array) -> None:
        if not self.stepwise:
            self._points.observe(f)
