"""A model-based trust-region search, which spends a sample only where its prior leaves the gradient uncertain."""

from typing import NamedTuple

import numpy as np
lazy from scipy.spatial.distance import cdist

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.models.designs import extend_offsets
from pymoo_stop.models.samples import Group, Samples
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.models.task_model import TaskModel, is_square_smoother
from pymoo_stop.search.failure_boundary import FailureBoundary
from pymoo_stop.search.integer_grid import IntegerGrid
from pymoo_stop.search.model_step import ModelStep
from pymoo_stop.utils.arrays import Array

_SAMPLE_FACTORS = np.outer(2.0 ** np.array([0, -1, 1, -2, 2, -3, 3, -4, 4, -5, -6]), [1, -1]).ravel()


class _Trial(NamedTuple):
    """A step of this `length` from the sample `center`, with its predicted `gain` in merit."""

    center: int
    gain: float
    length: float


class TrustRegion:
    """Searches in the variables of `space` at `columns`, from the best of `points` and within `radius` at first.

    The other variables are equal in all `points`, of which at least one is finite. Call `tell` after each `ask`.

    Attributes:
        points: All points that it knows.
        expected_gains: For each iteration, by how much the model expected the objective to exceed its minimum.
        is_polishing: Whether it expects little, compared with what it has gained.
    """

    def __init__(
        self,
        model: TaskModel,
        points: Points,
        space: Space,
        columns: Array,
        radius: float,
        settings: SearchSettings,
        rng: np.random.Generator,
        boundary: FailureBoundary,
    ) -> None:
        self.model = model
        self.points = points
        self.radius = radius
        self.has_ended = False
        self.is_polishing = False
        self._columns = columns
        self._settings = settings
        self._grid = IntegerGrid(space, columns)
        self._min_radius = settings.min_radius_fraction * radius
        self._samples = self._collect_samples()
        self._start = self._center = self._find_best_sample()
        self._is_cold = not model.beliefs.keys() >= self._samples.outputs.keys()
        self._needs_design = self._is_cold and len(self._samples.x) <= len(columns)
        self._next_square_test = 3 * len(columns)
        self._step: ModelStep | None = None
        self._penalties: Array | None = None
        self._trial: _Trial | None = None
        self._failure_count = 0
        self._stall_count = 0
        self._round_size = 1
        self._rng = rng
        self._boundary = boundary
        self._boundary.add_points(points.x[:, columns], points.values.failed, is_on_plane=False)
        self._plane: tuple[Array, float] | None = None
        self.expected_gains: list[float] = []

    def _collect_samples(self) -> Samples:
        return Samples.from_points(self.points, self._columns, is_squared=self.model.is_squared)

    def _find_best_sample(self) -> int:
        return int(self.points.values.select_rows(self._samples.rows).order()[0])

    def _compute_merits(self) -> Array:
        samples = self._samples
        if self._penalties is None:
            return samples.objective
        return samples.objective + samples.compute_violations(samples.outputs[Group.CONSTRAINTS]) @ self._penalties

    def ask(self, round_size: int = 1) -> Array | None:
        """Return a step, a batch of samples or, to fill a round of `round_size`, both. Return None at the end."""
        self._round_size = round_size
        while not self.has_ended:
            try:
                with np.errstate(all="ignore"):
                    x = self._create_design() if self._needs_design else self._plan_points()
            except np.linalg.LinAlgError:  # The model has overflowed. The run continues with the other generators.
                x = None
            if x is not None and len(x):
                points = np.tile(self.points.x[0], (len(x), 1))
                points[:, self._columns] = x
                return points
            # The integers have converged, and the real variables continue alone.
            self.has_ended = not self._grid.is_free or bool(self._grid.step_counts.all())
            self._grid.is_free = False
        return None

    def _create_design(self) -> Array:
        self._needs_design = False
        offsets = self._settings.design_fraction * self.radius * np.eye(len(self._columns))
        return self._create_samples(extend_offsets(offsets, max(len(offsets), self._round_size), self._rng))

    def _plan_points(self) -> Array | None:
        settings = self._settings
        self._update_model()
        step = self._step = self._compute_step()
        gain = self._update_penalties(step)
        for _ in range(settings.max_backtracks):  # A long step may break the curved constraints even in the model.
            if not gain < settings.min_ratio * step.decrease or not step.violations.any():
                break
            self.radius = settings.shrinkage * min(self.radius, float(np.linalg.norm(step.step)))
            step = self._step = self._compute_step()
            gain = self._update_penalties(step)
        needs_geometry = self._failure_count % settings.geometry_interval == settings.geometry_interval - 1
        errors, losses = step.find_uncertain_directions(is_unrestricted=needs_geometry)
        self.expected_gains.append(self._convert_gain(step, max(gain, 0) + losses.sum()))
        if self._has_converged(max(gain, 0) + losses.sum(), step.noise):
            return None
        if self._grid.is_free:
            step = self._round_step(step)
            gain = self._update_penalties(step)
        x = self._select_new(self._grid.round_points(self._get_end_point(step)[None]))
        if self._round_size > 1 and (gain > 0 or not self._grid.is_free):
            return self._fill_round(step, gain, x, is_reliable=gain >= settings.round_step_threshold * losses.sum())
        if len(losses) and (needs_geometry or gain < settings.step_threshold * losses.sum() or not len(x)):
            self._failure_count += needs_geometry
            fractions = settings.batch_fraction, settings.max_batch_fraction
            fraction = np.interp(len(self.expected_gains), settings.batch_growth_iterations, fractions)
            count = int(np.searchsorted(losses.cumsum(), fraction * losses.sum())) or 1
            if len(
                samples := self._create_samples(
                    self._choose_offsets(errors[:count], step.step, settings.sample_fraction)
                )
            ):
                return samples
        if gain <= 0 and self._grid.is_free:
            return None
        # Without a second value, the unit of the objective is unknown, and so are the gain and the penalties.
        if len(self._samples.x) == 1 and Group.OBJECTIVE in self._samples.outputs:
            self._penalties = None
        elif len(x):
            self._trial = _Trial(self._center, gain, float(np.linalg.norm(step.step)))
        return x

    def _fill_round(self, step: ModelStep, gain: float, end: Array, *, is_reliable: bool) -> Array:
        """Return the new `end` point of `step`, steps of other lengths, and samples where the gradient is uncertain.

        If the step `is_reliable`, its end is likely to be the next center, so the samples surround it.
        """
        settings = self._settings
        center = self._samples.x[self._center]
        length = float(np.linalg.norm(step.step))
        steps = [end]
        if length > settings.round_expansion_length * self.radius and not self._grid.is_free:
            for factor in settings.round_radius_factors[: self._round_size // settings.points_per_extra_step]:
                steps.append(self._get_end_point(self._compute_step(radius=factor * self.radius))[None])
        if self._round_size >= settings.points_per_extra_step:
            steps.append((center + settings.round_short_step * (self._get_end_point(step) - center))[None])
        x = self._select_new(self._grid.round_points(np.vstack(steps)))
        errors, losses = step.find_uncertain_directions(is_unrestricted=True)
        if len(losses) and len(x) < self._round_size:
            offsets = self._choose_offsets(errors, step.step, settings.round_sample_fraction)
            offsets = extend_offsets(offsets, self._round_size - len(x), self._rng)
            x = np.vstack([x, self._create_samples(offsets, end[0] if is_reliable and len(end) else center)])
        if len(self._samples.x) == 1 and Group.OBJECTIVE in self._samples.outputs:
            self._penalties = None
        else:
            self._trial = _Trial(self._center, gain, length)
        return self._select_new(x)

    def _update_model(self) -> None:
        settings = self._settings
        model = self.model
        if self._step is not None:
            rate = min(settings.metric_rate * self._round_size / len(self._columns), 0.5)
            model.adapt_metric(self._step.hessian, self._step.multipliers, rate, set(self._samples.outputs))
        self._update_squaring()
        center = self._choose_center()
        self._stall_count *= center <= self._center
        self._center = center
        self._fit_model()
        length = self.radius if self._step is None else min(self.radius, float(np.linalg.norm(self._step.step)))
        x = self._samples.x
        self._plane = self._boundary.find_plane(x, x[self._center], model.metric.factor, length)

    def _update_squaring(self) -> None:
        """From time to time without a prior, test whether to model the square of the objective."""
        model = self.model
        if self._is_cold and not model.is_squared and len(self._samples.x) >= self._next_square_test:
            self._next_square_test = 3 * len(self._samples.x) // 2
            if is_square_smoother(self._samples, model.metric, self._settings):
                model.is_squared = True
                model.models.pop(Group.OBJECTIVE, None)
                self._samples = self._collect_samples()
                self._step = self._penalties = None

    def _choose_center(self) -> int:
        return self._find_best_sample() if self._penalties is None else int(self._compute_merits().argmin())

    def _fit_model(self) -> None:
        settings = self._settings
        dim = len(self._columns)
        count = min(settings.samples_per_term * (dim + 1) * (dim + 2) / 2, max(settings.max_samples, 2 * dim))
        iterations = 1
        if self._round_size > 1:  # A round adds many points, and is one of few iterations.
            count = max(count, min(settings.fitted_rounds * self._round_size, settings.max_source_samples))
            iterations = settings.round_iterations
        self._discard_far_samples(max(int(settings.retained_fits * count), settings.min_retained_count))
        self.model.fit(self._samples, self._center, int(count) + 2, iterations)

    def _discard_far_samples(self, count: int) -> None:
        """Keep the start and the `count` samples nearest to the center, once there are half as many more."""
        samples = self._samples
        if len(samples.x) > 1.5 * count:
            distances = np.linalg.norm((samples.x - samples.x[self._center]) @ self.model.metric.factor, axis=1)
            retained = np.union1d(distances.argsort(kind="stable")[:count], [self._start, self._center])
            self._start, self._center = retained.searchsorted([self._start, self._center]).tolist()
            self.points = self.points.select_rows(samples.rows[retained])
            self._samples = self._collect_samples()

    def _compute_step(self, limits: Array | None = None, radius: float = 0.0) -> ModelStep:
        if limits is None:
            limits = np.where(self._grid.is_fixed, self._samples.x[self._center], [[0.0], [1.0]])
        multipliers = None if self._step is None else self._step.multipliers
        radius = max(radius, self.radius)
        return ModelStep(
            self.model, self._samples, self._center, radius, limits, multipliers, self._settings, self._plane
        )

    def _get_end_point(self, step: ModelStep) -> Array:
        return self._samples.x[self._center] + self.model.metric.axes @ step.step

    def _round_step(self, step: ModelStep) -> ModelStep:
        """Return a step like `step` that ends on integers. It may exceed the radius by one step in each of them."""
        counts = self._grid.step_counts
        radius = self.radius + float(np.linalg.norm(self.model.metric.factor[counts > 0] / counts[counts > 0, None]))

        def solve_within(limits: Array) -> tuple[Array, float]:
            limited = self._compute_step(limits, radius)
            return self._get_end_point(limited), self._compute_gain(limited)

        limits = self._grid.choose_limits(self._get_end_point(step), solve_within, self._settings.max_rounding_stages)
        return self._compute_step(limits, radius)

    def _compute_gain(self, step: ModelStep) -> float:
        if self._penalties is None:
            return step.decrease
        violations = self._samples.compute_violations(self._samples.outputs[Group.CONSTRAINTS][self._center])
        return float(step.decrease + (violations - step.violations) @ self._penalties)

    def _update_penalties(self, step: ModelStep) -> float:
        """Set the penalties of the merit function so that `step` gains if it reduces the violation. Return its gain."""
        settings = self._settings
        if len(step.multipliers):
            penalties = np.maximum(
                settings.penalty_factor * np.abs(step.multipliers), settings.min_penalty * step.min_penalties
            )
            self._penalties = np.maximum(
                penalties, 0 if self._penalties is None else settings.penalty_memory * self._penalties
            )
            reduction = self._compute_gain(step) - step.decrease
            if reduction > 0:
                self._penalties *= max(-step.decrease / reduction / (1 - settings.restoration_gain), 1.0)
        return self._compute_gain(step)

    def _convert_gain(self, step: ModelStep, gain: float) -> float:
        """Return a `gain` of the model in units of the objective; infinity if `step` does not bound what is left."""
        samples = self._samples
        values = self.points.values.select_rows(samples.rows)
        is_interior = np.linalg.norm(step.step) < self._settings.round_expansion_length * self.radius
        if not (is_interior and len(samples.x) > 2 and values.feasible[self._center]):
            return np.inf
        if Group.OBJECTIVE in samples.outputs and not self.model.is_squared:
            return gain
        order = samples.objective.argsort()
        level = samples.objective[self._center] + gain
        return float(np.interp(level, samples.objective[order], values.f[order], right=np.inf) - values.f[self._center])

    def _has_converged(self, potential: float, noise: float) -> bool:
        """Return whether the `potential` gain is negligible."""
        settings = self._settings
        merits = self._compute_merits()
        improvement = abs(merits[self._start] - merits[self._center])
        is_feasible = self.points.values.select_rows(self._samples.rows[self._center]).feasible
        fraction = settings.polishing_fraction ** (1 + self.model.is_squared)
        self.is_polishing = bool(is_feasible and potential < fraction * improvement)
        tolerance = max(settings.tolerance * improvement, settings.noise_tolerance * noise)
        has_stalled = self._stall_count > settings.max_stall_evaluations * (len(self._columns) + 8)
        is_stuck = has_stalled or self.radius < self._min_radius or self._failure_count > settings.max_failures
        return bool(
            is_stuck or not np.isfinite(potential) or (is_feasible and len(merits) > 2 and potential <= tolerance)
        )

    def _choose_offsets(self, errors: Array, step: Array, fraction: float) -> Array:
        """Return offsets of about this `fraction` of `errors`, at a length that is informative despite noise."""
        settings = self._settings
        errors = errors * np.where(errors @ step < 0, -1, 1)[:, None]
        norms = np.maximum(np.linalg.norm(errors, axis=1), 1e-300)
        min_length = settings.min_sample_fraction * min(self.radius, float(np.linalg.norm(step)))
        lengths = np.clip(fraction * norms, min_length, self.radius)
        offsets = errors * (lengths / norms)[:, None]
        factors = _SAMPLE_FACTORS[np.abs(_SAMPLE_FACTORS) * lengths[0] <= self.radius]
        information = next(iter(self.model.models.values())).compute_information(
            errors[0], np.outer(factors, offsets[0])
        )
        return offsets * factors[(information >= settings.information_fraction * information.max()).argmax()]

    def _create_samples(self, offsets: Array, origin: Array | None = None) -> Array:
        """Return the new points at `offsets` from `origin` or the center, mirrored at a bound."""
        x = self._samples.x[self._center] if origin is None else origin
        moves = self._grid.adjust_moves(offsets @ self.model.metric.axes.T)
        forward, backward = self._grid.round_points(x + moves), self._grid.round_points(x - moves)
        is_blocked = np.linalg.norm(forward - x, axis=1) < 0.9 * np.linalg.norm(backward - x, axis=1)
        if self._plane is not None:
            heights = (
                (np.array([forward, backward]) - self._samples.x[self._center])
                @ self.model.metric.factor
                @ self._plane[0]
            )
            is_blocked |= (heights[0] > self._plane[1]) & (heights[1] < heights[0]) & (backward != x).any(axis=1)
        return self._select_new(np.where(is_blocked[:, None], backward, forward))

    def _select_new(self, x: Array) -> Array:
        is_known = cdist(x, self.points.x[:, self._columns], "chebyshev") <= self._settings.min_separation
        is_repeated = np.tril(cdist(x, x, "chebyshev") <= self._settings.min_separation, -1)
        return x[~(is_known.any(axis=1) | is_repeated.any(axis=1))]

    def add_points(self, points: Points) -> None:
        """Include `points` from elsewhere, between a `tell` and the next `ask`. The best may become the center."""
        self.points = Points.from_sequence([self.points, points])
        self._samples = self._collect_samples()
        self._boundary.add_points(points.x[:, self._columns], points.values.failed, is_on_plane=False)
        offset = self._samples.x[self._find_best_sample()] - self._samples.x[self._center]
        if self._samples.rows[self._find_best_sample()] >= len(self.points.x) - len(points.x):
            distance = float(np.linalg.norm(offset @ self.model.metric.factor))
            self.radius = max(self.radius, self._settings.jump_fraction * distance)
            self._failure_count = 0

    def tell(self, batch: Points) -> None:
        """Receive the evaluated `batch`, and adapt the radius to the actual gain of a step over its predicted one."""
        settings = self._settings
        sample_count = len(self._samples.x)
        self._stall_count += min(len(batch.x), len(self._columns) + 1)
        self.points = Points.from_sequence([self.points, batch])
        self._samples = self._collect_samples()
        trial, self._trial = self._trial, None
        is_on_plane = trial is not None and self._step is not None and self._step.is_on_plane
        self._boundary.add_points(batch.x[:, self._columns], batch.values.failed, is_on_plane=is_on_plane)
        if len(self._samples.x) == sample_count:
            distances = np.linalg.norm(
                (batch.x[:, self._columns] - self._samples.x[self._center]) @ self.model.metric.factor, axis=1
            )
            self.radius = settings.shrinkage * min(self.radius, settings.radius_slack * distances.max())
        elif trial is not None:
            merits = self._compute_merits()
            best = sample_count + int(merits[sample_count:].argmin())
            ratio = (merits[trial.center] - merits[best]) / max(trial.gain, 1e-200)
            if len(batch.x) > 1 and ratio > settings.min_ratio:
                offset = self._samples.x[best] - self._samples.x[trial.center]
                trial = trial._replace(length=float(np.linalg.norm(offset @ self.model.metric.factor)))
            if ratio > settings.min_ratio:
                self._failure_count = 0
                self.radius = max(
                    self.radius / 2, trial.length * (settings.expansion if ratio > settings.good_ratio else 1)
                )
            else:
                self._failure_count += 1
                shrunk = settings.shrinkage * min(self.radius, settings.radius_slack * trial.length)
                self.radius = max(shrunk, self.radius / settings.max_shrinkage)
