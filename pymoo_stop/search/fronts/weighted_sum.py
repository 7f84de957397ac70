"""Local searches on weighted sums, which converge a few points of the front. Interpolation spreads their accuracy."""

from collections.abc import Callable

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.scalarization import Scalarization
from pymoo_stop.search.generator import Acceptance, Candidates
from pymoo_stop.search.local_solver import LocalSolver
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.scheduler import ScheduledGenerator
from pymoo_stop.search.state import SearchState
from pymoo_stop.utils.arrays import Array


class WeightedSumSearch(ScheduledGenerator):
    """Minimizes a sequence of weighted sums, from the time that `is_enabled()`.

    Unless `is_similar()`, a search may well end in a poor basin, which would take over the population. The first one is
    then a trial: its points are rejected, and its result is accepted only if it has reduced the sum by a large factor.
    """

    name = "weighted_sum"

    def __init__(
        self,
        state: SearchState,
        prior: Prior,
        progress: Progress,
        is_enabled: Callable[[], bool],
        is_similar: Callable[[], bool],
    ) -> None:
        super().__init__(state, prior, progress)
        self._is_enabled = is_enabled
        self._is_similar = is_similar
        self._scales = np.empty(0)
        self._weights: list[Array] = []
        self._is_trial = True
        self._is_descending = True
        self._search: _SumSearch | None = None
        self._deferred: Candidates | None = None

    @property
    def is_verified(self) -> bool:
        """Whether it has started, and needs no trial or has passed it."""
        return not self._is_trial

    @property
    def is_warming_up(self) -> bool:
        return self._deferred is not None or self.evaluation_count < 2 * (self.state.space.dim + 3)

    def create_batch(self) -> Candidates | None:
        state = self.state
        if not len(self._scales):
            if not self._is_enabled():
                return None
            self._start_searches()
        if self._deferred and state.log.evaluation_count >= self.settings.front_release_fraction * (state.budget or 0):
            deferred, self._deferred = self._deferred, None
            return deferred
        while self._search is not None or self._weights:
            search = self._search = self._search or self._create_search()
            x = (
                self._ask_trial(search)
                if self._is_trial
                else self._ask_search(search, self.settings.max_front_stall_batches, 0.0)
            )
            if x is not None:  # Near duplicates would fill a front without widening it.
                is_hidden = self._is_trial or np.abs(x - search.best.x).max() < self.settings.min_visible_distance
                return self.create_candidates(
                    x, search.solver.source, Acceptance.NEVER if is_hidden else Acceptance.IF_BEST
                )
            self._search = None
            if self._is_trial:
                result = self.create_candidates(search.best.x, search.solver.source)
                if self._is_descending and search.is_reduced:
                    self._is_trial = False
                    return result
                self._deferred = result
                self._weights = []
        return None

    def _start_searches(self) -> None:
        self._scales = estimate_scales(self.state.log.values)
        count = len(self._scales)
        biased = [
            (1 - bias) / count + bias * corner for bias in self.settings.objective_biases for corner in np.eye(count)
        ]
        self._weights = [np.full(count, 1 / count), *biased]
        self._is_trial = self.settings.caution and not self._is_similar()

    def _ask_trial(self, search: _SumSearch) -> Array | None:
        """Descend, and unless that has passed the trial, continue with random steps."""
        if search.evaluation_count > self.settings.trial_budget_fraction * self.state.max_evaluation_count:
            return None
        if self._is_descending:
            x = self._ask_search(search, 0, 0.0 if search.is_reduced else self.settings.trial_improvement)
            if x is not None or search.is_reduced:
                return x
            self._is_descending = False
        return self._ask_search(search, self.settings.max_trial_stall_batches, self.settings.trial_improvement)

    def _ask_search(self, search: _SumSearch, max_stall_count: int, min_improvement: float) -> Array | None:
        return search.ask(max_stall_count, min_improvement, self.local_round_size)

    def _create_search(self) -> _SumSearch:
        front = self.progress.best
        extent = np.ptp(front.f, axis=0)
        if not self._is_trial and len(front.x) > 2 * len(extent) and (extent > 1e-3 * self._scales).all():
            self._scales = extent
        weights = self._weights.pop(0) / self._scales
        start = Scalarization(weights)(front).best(1)
        return _SumSearch(
            self.prior,
            weights,
            start,
            LocalSolver(self.prior, start, self.state.rng, self.state.max_evaluation_count, weights),
        )

    def update(self, batch: Points, rows: Array) -> None:
        if self._search is not None:
            self._search.tell(batch)


class _SumSearch:
    """The search on the sum with these `weights`, from `start`."""

    def __init__(self, prior: Prior, weights: Array, start: Points, solver: LocalSolver) -> None:
        self.best = start
        self.solver = solver
        self.evaluation_count = 0
        self._settings = prior.settings
        self._weights = weights
        self._start_value = self._checked_value = float(start.f[0])
        self._checked_count = 0

    @property
    def is_reduced(self) -> bool:
        is_small = 0 <= self.best.f[0] < self._settings.trial_reduction * self._start_value
        return bool(self.best.values.feasible[0] and is_small)

    def ask(self, max_stall_count: int, min_improvement: float, round_size: int) -> Array | None:
        """Return the next batch, or None once an interval has improved the sum by less than `min_improvement` of it."""
        if self.evaluation_count - self._checked_count >= self._settings.check_interval * (self.best.x.shape[1] + 3):
            value = float(self.best.f[0])
            required = max(
                min_improvement * abs(self._checked_value), self._settings.min_gap * min(1.0, 10 * abs(value))
            )
            is_comparable = min_improvement or (self.best.values.feasible[0] and value <= self._checked_value)
            if self._checked_value - value < required and is_comparable:
                return None
            self._checked_value = value
            self._checked_count = self.evaluation_count
        return self.solver.ask(self.best, may_descend=True, max_stall_count=max_stall_count, round_size=round_size)

    def tell(self, batch: Points) -> None:
        batch = Scalarization(self._weights)(batch)
        self.solver.tell(batch, self.best)
        self.evaluation_count += len(batch.x)
        if batch.best(1).values.get_dominance_matrix(self.best.values)[0, 0]:
            self.best = batch.best(1)


def estimate_scales(values: Values) -> Array:
    """Return how widely each objective varies among the better of `values`."""
    best = values.select_rows(values.order()[:50])
    finite = np.nan_to_num(best.objectives[~best.failed])
    spread = np.subtract(*np.quantile(finite, [0.8, 0.2], axis=0)) if len(finite) else np.zeros(finite.shape[1])
    return np.where(spread > 0, spread, spread.max() or 1.0)
