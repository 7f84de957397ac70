"""The search behind `SurrogateSearch`: a local search, wide steps around the best point, and restarts."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.models.landscapes import LandscapePrior
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.local_solver import LocalSolver
from pymoo_stop.search.sequential import SequentialSearch, Suggestion, describe_convergence
from pymoo_stop.search.wide_steps import WideSteps
from pymoo_stop.sources.sources import Sources
from pymoo_stop.utils.arrays import Array


class _LocalRun:
    """Passes the batches of a solver with `prior` to `search`, one point at a time, from the best of `points`."""

    def __init__(self, search: SequentialSearch, prior: Prior, points: Points) -> None:
        self.solver = LocalSolver(prior, points, search.rng, search.budget - search.count)
        self.best = points.best(1)
        self.has_ended = False
        self.shared_rows: list[int] = []
        self._search = search
        self._max_pending_fraction = prior.settings.max_pending_fraction
        self._late = np.empty((0, search.space.dim))
        """The points of earlier batches that the solver has not been told."""
        self._batch = np.empty((0, search.space.dim))
        self._queue: list[Array] = []

    def _share_points(self) -> None:
        """Pass the new wide steps and late points to the solver. End if one is better and it cannot take that."""
        points = self._search.points.select_rows(self.shared_rows)
        is_pending = self._search.find_pending(self._late)
        if not is_pending.all() and (outcomes := self._search.find_outcomes(self._late[~is_pending])) is not None:
            points = Points.from_sequence([points, outcomes])
            self._late = self._late[is_pending]
        self.shared_rows = []
        is_better = points.values.get_dominance_matrix(self.best.values).any()
        if len(points.x) and self.solver.add_points(points):
            self.best = Points.from_sequence([self.best, points]).best(1)
        elif is_better and not self.solver.is_near(points.best(1).x, self.best.x):
            self.has_ended = True

    def _finish_batch(self) -> bool:
        """Tell the solver the batch, and return True; or False if it must wait for pending points.

        A trust-region search needs only the step, which is first, and some samples. The others are shared later.
        """
        is_pending = self._search.find_pending(self._batch)
        is_sufficient = not is_pending[0] and is_pending.mean() <= self._max_pending_fraction
        if is_pending.any() and not (is_sufficient and self.solver.accepts_partial_batch):
            return False
        outcomes = self._search.find_outcomes(self._batch[~is_pending])
        if outcomes is not None:
            self.solver.tell(outcomes, self.best)
            self.best = Points.from_sequence([self.best, outcomes]).best(1)
        self._late = np.vstack([self._late, self._batch[is_pending]])
        self._batch = self._batch[:0]
        return True

    def suggest_point(self, max_stall_count: int) -> Array | None:
        """Return the next point, or None while its batch is pending or at the end."""
        search = self._search
        while not self.has_ended:
            while self._queue:
                if search.is_new(x := self._queue.pop(0)):
                    return x
            if len(self._batch) and not self._finish_batch():
                return None
            self._share_points()
            round_size = min(search.worker_count, max(search.budget - search.count, 1))
            options = {"max_stall_count": max_stall_count, "round_size": round_size}
            batch = None if self.has_ended else self.solver.ask(self.best, may_descend=True, **options)
            self.has_ended = batch is None
            if batch is not None:
                self._batch = search.round_points(batch)
                self._queue = list(self._batch)
        return None


class ModelSearch(SequentialSearch):
    """Descends from the best point of a Latin hypercube of `design_size`, with the `prior` of any sources.

    Local and wide steps then alternate by their recent gains. When both have stalled, descents from new
    random points take most steps, so that a sequence of tasks improves on its first local optimum.
    """

    def __init__(self, space: Space, budget: int, rng: np.random.Generator, prior: Prior | None = None) -> None:
        super().__init__(space, budget, rng)
        self.settings = SearchSettings() if prior is None else prior.settings
        self.design_size = max(min(self.settings.design_points_per_variable * (space.dim + 1), budget // 4), 3)
        self._empty_prior = Prior(Sources([], space), {}, self.settings)
        self.prior = prior or self._empty_prior
        self.has_prior_weight = prior is not None and len(prior.sources) > 0
        self._design: list[Array] = []
        self._local: _LocalRun | None = None
        self._is_first_descent = True
        self._restart: _LocalRun | None = None
        self._restart_count = 0
        self._restart_design = np.empty((0, space.dim))
        self._plateau = 0.0
        """How far from the best point its exact value has been found again."""
        self._is_wide: dict[bytes, bool] = {}
        """The kind of each pending step."""
        self._gains: dict[bool, float] = defaultdict(float)

    @cached_property
    def wide(self) -> WideSteps:
        """The wide steps."""
        return WideSteps(self, LandscapePrior(), self.settings)

    @property
    def is_sampling(self) -> bool:
        """Whether noise makes it better to try many good points far apart than to converge to one."""
        return False

    def suggest_point(self) -> Suggestion:
        if self.count < self.design_size or self.points.values.failed.all():
            self._design = self._design or list(self.sample(max(self.design_size - self.count, 4)))
            return Suggestion(self._design.pop())
        self.stop_reason = ""
        x = None if self.is_sampling or self.is_averaging else self._suggest_descent()
        if self.stop_reason:
            return Suggestion(self.points.x[0])
        is_wide = x is None
        x = self.wide.suggest_point(self.points, self._plateau, is_sampling=self.is_sampling) if x is None else x
        self._is_wide[x.tobytes()] = is_wide
        return Suggestion(x)

    def _suggest_descent(self) -> Array | None:
        """Return a point of the local search or of a restart, or None if a wide step is due."""
        settings = self.settings
        values = self.points.values
        # Without sources, a stop in the first basin would keep the whole sequence there.
        if self.tolerance and (self.has_prior_weight or self._restart_count > settings.restarts_before_stop):
            x = self._suggest_local()
            self.stop_reason = self._find_stop_reason()
            return x
        # Without a prior, a descent on the objective alone is slow, and may well be in a poor basin.
        self._is_first_descent &= self.has_prior_weight or not values.is_scalar or values.residuals is not None
        self._is_first_descent &= self._local is None or self._local.solver.is_descending
        if self._is_first_descent:
            return self._suggest_local()
        if values.equalities is not None:  # A wide step never meets an equality.
            x = self._suggest_local()
            return self._suggest_restart() if x is None else x
        if self._plateau > settings.min_wide_step:
            return None
        f = np.sort(values.f[~values.failed])
        negligible = settings.negligible_gain * (f[len(f) // 4] - f[0])
        share = (self._gains[False] + 1e-300) / (sum(self._gains.values()) + negligible + 2e-300)
        is_local = self.rng.random() < np.clip(share, settings.min_share, 1 - settings.min_share)
        if is_local and (x := self._suggest_local()) is not None:
            return x
        is_stalled = self.wide.failure_count > settings.restart_failures * (self.space.dim + 2)
        has_converged = self._local is not None and not self._local.solver.is_descending
        if is_stalled and has_converged and self.rng.random() < settings.restart_share:
            return self._suggest_restart()
        return None

    def _find_stop_reason(self) -> str:
        local = self._local
        if local is None or not (self._is_best(local) and local.best.values.feasible[0]):
            return ""
        if local.has_ended:
            return "the local search no longer improves the best point"
        return describe_convergence(self.tolerance) * (
            local.solver.is_within(self.tolerance) and not self.space.is_discrete
        )

    def _is_best(self, local: _LocalRun) -> bool:
        return not self.points.best(1).values.get_dominance_matrix(local.best.values)[0, 0]

    def _suggest_local(self) -> Array | None:
        best = self.points.best(1)
        if self._restart is not None and np.array_equal(self._restart.best.x, best.x):
            self._local, self._restart = self._restart, None
        local = self._local
        max_stall_count = (
            self.settings.max_stall_batches if self.tolerance else self.settings.max_sequential_stall_batches
        )
        x = None if local is None else local.suggest_point(max_stall_count)
        if local is None or (local.has_ended and not self._is_best(local)):
            local = self._local = _LocalRun(self, self.prior, self.points)
            x = local.suggest_point(max_stall_count)
        return x

    def _suggest_restart(self) -> Array | None:
        """Evaluate a few random points, and descend from the best until that expects little."""
        if self._restart is not None and np.array_equal(self._restart.best.x, self.points.best(1).x):
            return self._suggest_local()
        if self._restart is not None and self._restart.solver.is_descending:
            return self._restart.suggest_point(0)
        self._restart = None
        if not len(self._restart_design):
            self._restart_design = self._create_restart_design()
        for x in filter(self.is_new, self._restart_design):
            return x
        if (points := self.find_outcomes(self._restart_design)) is not None:
            self._restart_design = self._restart_design[:0]
            self._restart = _LocalRun(self, self._empty_prior, points)
            self._restart_count += 1
        return None

    def _create_restart_design(self) -> Array:
        """Return random points: in the whole space, or around the best point, where local optima may be dense."""
        design = self.sample(self.space.dim + 2)
        if self.rng.random() >= self.settings.near_restart_probability:
            return design
        steps = self.settings.near_restart_deviation * self.rng.standard_normal(design.shape)
        return self.round_points(self.points.best(1).x + steps)

    def tell(self, points: Points, answered: list[Array]) -> None:
        before = self.points.best(1) if len(self.points.x) else None
        super().tell(points, answered)
        for row, x in enumerate(answered):
            if before is not None and (is_wide := self._is_wide.pop(x.tobytes(), None)) is not None:
                gain = _compute_gain(points.select_rows([row]), before)
                memory = self.settings.gain_memory if is_wide else self.settings.local_gain_memory
                self._gains[is_wide] = memory * self._gains[is_wide] + (1 - memory) * gain
                if gain > 0:
                    self._plateau *= self.settings.gain_memory
                elif points.f[row] == before.f[0] and not before.g.size:
                    distance = self.settings.plateau_factor * float(np.linalg.norm(x - before.x[0]))
                    self._plateau = min(max(self._plateau, distance), self.settings.max_plateau)
                if is_wide and self._local is not None:
                    self._local.shared_rows.append(len(self.points.x) - len(points.x) + row)
                if is_wide:
                    self.wide.adapt_step(has_improved=gain > 0)


def _compute_gain(new: Points, before: Points) -> float:
    """Return by how much the point `new` is better than the best one `before` it."""
    if not new.values.get_dominance_matrix(before.values)[0, 0]:
        return 0.0
    if not before.values.feasible[0]:
        return 1e-12
    return min(float(before.f[0] - new.f[0]), 1e100)
