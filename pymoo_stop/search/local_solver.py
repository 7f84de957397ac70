"""The search around one point: a trust-region search, then discrete moves, then random steps."""

from dataclasses import replace

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import Replicates
from pymoo_stop.core.space import Kind, Space, get_real_columns
from pymoo_stop.core.values import Values
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.samples import Samples, has_valid_residuals
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.failure_boundary import FailureBoundary
from pymoo_stop.search.neighborhood import Neighborhood
from pymoo_stop.search.noisy_trust_region import NoisyTrustRegion
from pymoo_stop.search.random_steps import RandomSteps
from pymoo_stop.search.trust_region import TrustRegion
from pymoo_stop.utils.arrays import Array


def get_modeled_columns(space: Space, settings: SearchSettings) -> Array:
    """Return the real variables of `space`, and the integers with enough values for a trust-region search."""
    integers = space.get_columns(Kind.INTEGER)
    return np.union1d(get_real_columns(space), integers[(space.upper - space.lower)[integers] >= settings.min_grid])


class LocalSolver:
    """Searches from the best of `points` with `prior`, in at most `max_evaluation_count` evaluations.

    With `weights`, the objective is that weighted sum of the objectives of the sources. With `noisy_start`, the
    problem is noisy, and the search starts there.

    Attributes:
        source: The source whose optimum is nearest to the start, or -1.
    """

    def __init__(
        self,
        prior: Prior,
        points: Points,
        rng: np.random.Generator,
        max_evaluation_count: float,
        weights: Array | None = None,
        noisy_start: Points | None = None,
    ) -> None:
        self._prior = prior
        self._space = space = prior.sources.space
        self._settings = settings = prior.settings
        self._reals = get_real_columns(space)
        self._columns = get_modeled_columns(space, settings)
        self._rng = rng
        self._weights = weights
        self._points = points
        self._is_noisy = noisy_start is not None
        self._start = start = noisy_start or points.best(1)
        nearest = prior.find_nearest(start.x[0])
        self.source = int(nearest[0]) if len(nearest) else -1
        self._spread = prior.estimate_spread(start.x[0], self._reals)
        self._is_dense = len(self._columns) <= settings.max_dense_variables
        is_affordable = 0 < len(self._columns) <= max_evaluation_count
        self._needs_descent = settings.descent and self._is_dense and is_affordable
        self._needs_steps = settings.steps and len(self._reals) > 0
        self._has_residuals = True
        self._descent: TrustRegion | None = None
        self._steps: RandomSteps | None = None
        self._neighborhood: Neighborhood | None = None
        if settings.steps and space.is_discrete:
            donors = prior.sources.best[nearest[: settings.donor_count]] if len(nearest) else start.x
            self._neighborhood = Neighborhood(space, donors, settings, rng)
        self._active: TrustRegion | RandomSteps | Neighborhood | None = None
        self._stall_count = 0
        self._improvement = 0.0
        self._gaps: list[float] = []

    @property
    def is_descending(self) -> bool:
        """Whether the trust-region search has yet to start, or expects a substantial gain."""
        descent = self._descent
        return self._needs_descent or (descent is not None and not (descent.has_ended or descent.is_polishing))

    @property
    def accepts_partial_batch(self) -> bool:
        """Whether `tell` may receive only some points of the latest batch, and `add_points` the others."""
        return isinstance(self._active, TrustRegion)

    @property
    def _scale(self) -> float:
        return self._spread.scale / 2

    def is_near(self, x: Array, others: Array | None = None) -> bool:
        """Return whether the point `x` is within the scale of the steps from one of `others`, or from the start."""
        offsets = x - (self._start.x if others is None else others)
        return bool(np.sqrt((offsets**2).mean(axis=1).min()) <= self._scale)

    def ask(self, best: Points, *, may_descend: bool, max_stall_count: int, round_size: int) -> Array | None:
        """Return the next batch around `best`, or None. It fills a round of `round_size` parallel evaluations.

        Random steps may fail `max_stall_count` times in a row.
        """
        self._active = None
        if (may_descend or not self._needs_descent) and (x := self.ask_descent(round_size, best)) is not None:
            self._active = self._descent
            return x
        if self._neighborhood is not None and not self._neighborhood.has_ended:
            self._active = self._neighborhood
            return self._neighborhood.ask(np.clip(best.x[0], 0, 1), round_size)
        if self._stall_count >= max_stall_count:
            return None
        if self._needs_steps:
            self._needs_steps = False
            factor = np.linalg.cholesky(self._compute_shape()) if self._is_dense else None
            self._steps = RandomSteps(best.x[0], self._reals, self._scale, factor, self._rng, round_size)
        if self._steps is not None and not self._steps.has_ended:
            self._active = self._steps
            return self._steps.ask()
        return None

    def ask_descent(self, round_size: int, best: Points | None = None) -> Array | None:
        """Return the next batch of the trust-region search, which begins at `best` or at the start; or None."""
        self._start_descent(best or self._start)
        return None if self._descent is None else self._descent.ask(round_size)

    def _start_descent(self, best: Points) -> None:
        if self._needs_descent:
            self._needs_descent = False
            self._descent = self._create_descent(best)

    def tell_descent(self, batch: Points) -> None:
        """Receive the evaluated `batch` of `ask_descent`."""
        if self._descent is not None:
            self._descent.tell(self._filter_residuals(batch))
            if self._has_residuals and not has_valid_residuals(self._descent.points.values):
                # The objective has a further term, so the search starts again on the objective itself.
                self._has_residuals = False
                self._needs_descent = True

    def is_within(self, tolerance: float) -> bool:
        """Return whether the trust-region search has repeatedly expected to gain less than `tolerance`."""
        settings = self._settings
        gains = [] if self._descent is None else self._descent.expected_gains[-settings.tolerance_iterations :]
        return len(gains) == settings.tolerance_iterations and bool(max(gains) < settings.tolerance_safety * tolerance)

    @property
    def is_resolved(self) -> bool:
        """Whether a noisy search expects a gain that is negligible beside the noise."""
        return isinstance(self._descent, NoisyTrustRegion) and self._descent.is_resolved

    def estimate_best(self) -> Points | None:
        """Return the feasible point with the best mean in the model of a noisy search, with that mean; or None."""
        self._start_descent(self._start)
        return self._descent.estimate_best() if isinstance(self._descent, NoisyTrustRegion) else None

    def _create_descent(self, best: Points) -> TrustRegion | None:
        points = self._points if self._is_noisy else Points.from_sequence([best, self._points])
        points = points.select_rows(np.flatnonzero(self._find_comparable(points, best.x[0])))
        if not self._is_noisy:
            points = points.select_rows(Replicates(points.x).first_rows)
        self._has_residuals &= has_valid_residuals(points.values)
        points = self._filter_residuals(points)
        if not len(Samples.from_points(points, self._columns).x):
            return None
        model, radius = self._prior.create_model(points.best(1), self._columns, self._weights, is_noisy=self._is_noisy)
        kind = NoisyTrustRegion if self._is_noisy else TrustRegion
        boundary = FailureBoundary(self._prior.collect_failures(best.x[0], self._columns), self._settings)
        return kind(model, points, self._space, self._columns, radius, self._settings, self._rng, boundary)

    def add_points(self, points: Points) -> bool:
        """Pass `points` from elsewhere to a running trust-region search. Return whether it has taken the best one."""
        descent = self._descent
        if descent is None or descent.has_ended or self._needs_descent:
            return False
        is_comparable = self._find_comparable(points, descent.points.x[0])
        descent.add_points(self._filter_residuals(points.select_rows(np.flatnonzero(is_comparable))))
        return bool(is_comparable[points.values.order()[0]])

    def _find_comparable(self, points: Points, x: Array) -> Array:
        """Mark the `points` that equal `x` in all variables that are not modeled."""
        return np.delete(points.x == x, self._columns, axis=1).all(axis=1)

    def _filter_residuals(self, points: Points) -> Points:
        return points if self._has_residuals else Points(points.x, replace(points.values, residuals=None))

    def tell(self, batch: Points, previous_best: Points) -> None:
        """Receive the evaluated `batch`, and the best point before it."""
        best = batch.best(1).values
        previous = previous_best.values
        if best.feasible[0] and previous.feasible[0]:
            self._improvement += max(float(previous.f[0] - best.f[0]), 0.0)
        margin = self._settings.negligible_improvement * min(self._improvement, 1e300)
        has_improved = best.get_dominance_matrix(replace(previous, objectives=previous.objectives - margin))[0, 0]
        match self._active:
            case TrustRegion():
                self.tell_descent(batch)
            case Neighborhood() as neighborhood:
                neighborhood.tell(batch, previous, has_improved=bool(has_improved))
                if has_improved and self._descent is not None and len(self._reals):  # The real variables must follow.
                    self._needs_descent = True
            case RandomSteps() as steps:
                steps.tell(batch)
                is_progressing = has_improved or self._is_catching_up(best, previous)
                self._stall_count = 0 if is_progressing else self._stall_count + 1

    def _is_catching_up(self, best: Values, previous: Values) -> bool:
        """Return whether the `best` value of a batch is the nearest yet to the `previous` best, which may be a trap."""
        gap = float(best.f[0] - previous.f[0]) if best.feasible[0] and previous.feasible[0] else np.inf
        is_nearest = gap < min(self._gaps, default=np.inf)
        self._gaps += [gap] * is_nearest
        return is_nearest and gap > self._settings.min_catch_up_gap * self._gaps[0]

    def _compute_shape(self) -> Array:
        """Return a covariance of mean variance 1: large where the landscape is flat, or else where optima vary."""
        if self._descent is None or not self._settings.landscape:
            return self._spread.shape
        axes = self._descent.model.metric.axes[np.isin(self._columns, self._reals)]
        directions, lengths, _ = np.linalg.svd(axes, full_matrices=False)
        shape = directions * lengths @ directions.T  # Half way, because kinks and noise distort the metric.
        return shape / shape.diagonal().mean() + np.eye(len(shape)) / self._settings.max_step_condition

    def compute_covariance(self) -> Array | None:
        """Return the covariance with which a host with a distribution continues from the best point."""
        if not len(self._reals):
            return None
        covariance = self._scale**2 * np.eye(self._space.dim)
        if self._is_dense:
            covariance[np.ix_(self._reals, self._reals)] = self._scale**2 * self._compute_shape()
        return covariance
