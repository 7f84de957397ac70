"""One run's view of a task, for algorithms that live outside the engine."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind
from pymoo_stop.core.values import Values
from pymoo_stop.engine.meter import Meter
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.random_streams import seed_global_generators
from pymoo_stop.utils.validation import InputError


class _Finished(BaseException):
    """Ends a run from inside its objective. An algorithm's `except Exception` does not catch it."""


class Objective:
    """The function that an algorithm of your own minimizes in a study.

    Call it with one point, for a float, or with a batch (n, dim), for an array. It counts every point, and ends the
    algorithm when the budget is spent or the target reached, so the algorithm need not count. An infeasible point
    gets a number above those of all feasible ones, which grows with its violation. With multiple objectives, each
    point gets an array of them.

    Attributes:
        space: The variables. A point has their codes, which must be valid: `space.from_unit` returns such points.
        lower: The lower bounds.
        upper: The upper bounds.
        dim: The number of variables.
        n_objectives: The number of objectives.
        budget: The evaluations that the run may spend.
        latest: The objectives and constraints of the points of the latest call.

    Examples:
        >>> def random_search(objective: Objective, rng: np.random.Generator) -> None:
        ...     while True:
        ...         objective(rng.uniform(objective.lower, objective.upper))
    """

    def __init__(self, meter: Meter, watch: Callable[[Points], object] | None = None) -> None:
        task = meter.tasks[0]
        self.box = task.box
        self.space = task.space
        self.problem = getattr(task, "problem", None)
        """The user's pymoo problem, if the task is one."""
        self.open_box = task.open_box
        self.lower = task.box.lower
        self.upper = task.box.upper
        self.dim = task.dim
        self.n_objectives = task.n_objectives
        self.n_constraints = task.n_constraints
        self.equality_count = task.equality_count
        self.budget = meter.budget
        self.latest = meter.latest.select_rows(0)
        self.watch = watch
        """Receives every evaluated point."""
        self._meter = meter

    @property
    def evaluations(self) -> int:
        """The evaluations spent so far."""
        return self._meter.spent

    def note_population(self, population: Points) -> None:
        """Say what the algorithm's population is now. A study with a known front also scores the last one."""
        self._meter.populations = [population]

    def _check_codes(self, x: Array) -> None:
        space = self.space
        is_invalid = (space.from_unit(space.to_unit(x)) != x) & (space.kinds >= Kind.INTEGER)
        for row, column in np.argwhere(is_invalid)[:1].tolist():
            raise InputError(
                f"x is not a point of {space}: {space.name(column)} = {x[row, column]:g}. The algorithm needs "
                "a sampling and operators for these variables."
            )

    def __call__(self, x: ArrayLike) -> Any:
        points = as_float_array("x", x)
        if points.shape[-1:] != (self.dim,) or points.ndim > 2:
            raise InputError(f"x must have shape ({self.dim},) or (n, {self.dim}); got {points.shape}")
        if self._meter.finished:
            raise _Finished
        rows = np.array(points, order="C", ndmin=2)
        if not len(rows):
            return self.latest.f[:0]
        if self.space.is_discrete:
            self._check_codes(rows)
        before = self._meter.spent
        f = self._meter(rows[None])[0]
        count = self._meter.spent - before
        self.latest = self._meter.latest.select_rows(0)
        if self.watch is not None:
            self.watch(Points(rows, Values(*self.latest)).select_rows(slice(count)))
        if count < len(rows):
            raise _Finished
        if points.ndim == 2:
            return f
        return float(f[0]) if f.ndim == 1 else f[0]


type Solver = Callable[[Objective, np.random.Generator], object]


def solve(solver: Solver, objective: Objective, rng: np.random.Generator) -> None:
    """Run `solver(objective, rng)` until it returns or the objective ends it."""
    with seed_global_generators(rng), suppress(_Finished):
        solver(objective, rng)
    if not objective.evaluations:
        raise InputError("The algorithm returned without calling its objective")
