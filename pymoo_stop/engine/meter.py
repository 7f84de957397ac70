"""The one place where a study's evaluations are made, counted and scored."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pymoo_stop.core.indicators import FrontIndicator
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.engine.tallies import BestValueTracker, ConvergenceTracker, FrontTracker
from pymoo_stop.problems.tasks import BaseTask, create_batch_function
from pymoo_stop.utils.arrays import Array

_REFERENCE_POINT_COUNT = 16


def compute_penalized_objectives(values: Values) -> Array:
    """Return the objectives for an algorithm that knows nothing of constraints: infeasible points last, by violation.

    With multiple objectives such a point has that number in each, so that Pareto dominance puts feasibility first.
    """
    violation = values.violation[..., None]
    objectives = np.where(violation > 0, 1e290 * (1 + np.minimum(violation, 1e15)), values.objectives)
    return Values(np.where(values.failed[..., None], np.inf, objectives), values.constraints).f


def compute_reference_values(values: Values) -> Array:
    """Return one number per point that changes if any of its objectives does."""
    f = compute_penalized_objectives(values)
    return f if f.ndim == 1 else f @ np.linspace(1, 2, f.shape[1]) / (2 * f.shape[1])


class Meter:
    """Evaluates a batch of runs, run r on `tasks[r]` with noise from `rngs[r]`.

    A run is scored on its feasible points among the first `budget`, or up to the first value at or below `target`.
    Points beyond the budget are not evaluated, and get +inf. So do points outside the bounds, which also count.

    For the score, a constraint holds up to `tolerance`. `listener` receives the first run's points, not normalized.
    """

    def __init__(
        self,
        tasks: Sequence[BaseTask],
        rngs: Sequence[np.random.Generator],
        budget: int,
        target: float | None = None,
        *,
        unit: bool = True,
        indicator: FrontIndicator | None = None,
        tolerance: float = 0.0,
        listener: Callable[[Points], object] | None = None,
    ) -> None:
        runs = len(tasks)
        self.tasks = tasks
        self.rngs = rngs
        self.budget = budget
        self.target = -np.inf if target is None else float(target)
        self.dim = tasks[0].dim
        self.space = tasks[0].space
        self.n_objectives = tasks[0].n_objectives
        self.spent = 0
        self.tracker = ConvergenceTracker(runs, budget, self.target)
        if self.n_objectives == 1:
            self.tracker = BestValueTracker(runs, budget, self.target, self.dim)
        elif indicator is not None:
            self.tracker = FrontTracker(runs, budget, self.target, indicator)
        self.violation = np.full(runs, np.inf)
        """Each run's lowest violation, where the task has constraints."""
        self.first_feasible = np.full(runs, np.inf)
        """The number of each run's first feasible evaluation, where the task has constraints."""
        self.latest = Values(np.empty((runs, 0, self.n_objectives)), np.empty((runs, 0, 0)))
        """The objectives and constraints (runs, n, ...) of the latest call."""
        self.populations: list[Points] = []
        """Each run's last population in the task's coordinates, if its host has said."""
        self._unit = unit
        self._tolerance = tolerance
        self._listener = listener
        self._is_unconstrained = not tasks[0].n_constraints and (unit or tasks[0].open_box)
        self._is_one_task = tasks[0].rowwise and all(task is tasks[0] for task in tasks)
        self._function = create_batch_function(tasks, unit=unit)
        self._noisy = [run for run, task in enumerate(tasks) if task.noise]
        self._reference_rows: list[Array] = []

    @property
    def finished(self) -> bool:
        """Whether the budget is spent, or every run has reached the target."""
        return self.spent >= self.budget or not self.tracker.active_count

    def __call__(self, x: Array) -> Array:
        """Return the `one_number` of the points (runs, n, dim): (runs, n), or (runs, n, objectives)."""
        asked = x.shape[1]
        count = min(asked, self.budget - self.spent)
        if count < asked:
            return self._evaluate_within_budget(x, count)
        values = self._evaluate(x)
        if self.spent < _REFERENCE_POINT_COUNT:
            rows = np.column_stack([self._decode_points(0, x[0]), compute_reference_values(values.select_rows(0))])
            self._reference_rows.append(rows[: _REFERENCE_POINT_COUNT - self.spent])
        if self.n_objectives > 1:  # A front is scored without its noise.
            self._update_scores(x, values)
        for run in self._noisy:
            f = values.f[run]
            # Where noise is simply added, the points are not needed.
            points = x[run] if self.n_objectives == 1 else self._decode_points(run, x[run])
            f[:] = self.tasks[run].add_noise(points, f, self.rngs[run].random(count))
        if self.n_objectives == 1:
            self._update_scores(x, values)
        self.latest = values
        self.spent += count
        if self._listener is not None:
            self._listener(Points(self._decode_points(0, x[0]), values.select_rows(0)))
        if values.constraints.size or (self.n_objectives > 1 and not values.objectives.max() < np.inf):
            return compute_penalized_objectives(values)
        return values.f

    def _decode_points(self, run: int, x: Array) -> Array:
        return self.tasks[run].space.from_unit(x) if self._unit else x

    def _update_scores(self, x: Array, values: Values) -> None:
        if values.constraints.size:
            values = Values(values.objectives, values.constraints - self._tolerance)
            feasible = values.feasible
            min_violation = np.where(values.failed, np.inf, values.violation).min(axis=1)
            first = np.where(feasible.any(axis=1), self.spent + 1 + feasible.argmax(axis=1), np.inf)
            self.violation = np.minimum(self.violation, min_violation)
            self.first_feasible = np.minimum(self.first_feasible, first)
            values = replace(values, objectives=np.where(feasible[..., None], values.objectives, np.inf))
        self.tracker.add(x, values.f, self.spent)

    def _evaluate(self, x: Array) -> Values:
        runs, count, _ = x.shape
        if not self._is_unconstrained and runs > 1 and self._is_one_task:
            joined = self._evaluate_inside(self.tasks[0], x.reshape(-1, self.dim))
            return Values(*(array.reshape(runs, count, -1) for array in joined))
        if not self._is_unconstrained:
            values = [self._evaluate_inside(task, points) for task, points in zip(self.tasks, x, strict=True)]
            stacked = Values(*(np.array(arrays, float) for arrays in zip(*values, strict=True)))
            if runs == 1:
                stacked.equalities, stacked.residuals = (a if a is None else a[None] for a in values[0].arrays[2:])
            return stacked
        return Values(self._function(x).reshape(runs, count, self.n_objectives), np.empty((runs, count, 0)))

    def _evaluate_inside(self, task: BaseTask, x: Array) -> Values:
        inside = None if self._unit else task.box.contains_points(x)
        if inside is None or inside.all():
            return task.evaluate(task.space.from_unit(x) if self._unit else x)
        if not inside.any():
            return self._create_unevaluated(len(x))
        evaluated = task.evaluate(x[inside])
        values = evaluated.select_rows(np.maximum(inside.cumsum() - 1, 0))
        for array in values.arrays:
            if array is not None:
                array[~inside] = np.inf
        return values

    def _create_unevaluated(self, *shape: int) -> Values:
        widths = (self.n_objectives, self.tasks[0].n_constraints)
        return Values(*(np.full((*shape, width), np.inf) for width in widths))

    def _evaluate_within_budget(self, x: Array, count: int) -> Array:
        values = self._create_unevaluated(*x.shape[:2])
        f = values.f.copy()
        if count:
            f[:, :count] = self(np.ascontiguousarray(x[:, :count]))
            values.objectives[:, :count], values.constraints[:, :count] = self.latest
        self.latest = values
        return f

    def get_reference_evaluations(self) -> Array:
        """Return the first run's first points within the bounds, each followed by its noise-free value."""
        rows = np.concatenate(self._reference_rows)
        return rows[self.tasks[0].box.contains_points(rows[:, :-1])]

    def count_evaluations(self, run: int) -> int:
        """Return the evaluations that a run took: up to the target, if it got there."""
        return int(self.tracker.get_curve(run)[-1, 0]) if self.tracker.best[run] <= self.target else self.spent

    def get_best_point(self, run: int) -> Array:
        """Return a run's best point in its task's own coordinates; with multiple objectives, an empty array."""
        x = self.tracker.get_best_point(run)
        return self._decode_points(run, x) if len(x) else x
