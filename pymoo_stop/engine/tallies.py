"""The score of a batch of runs so far, and its curve."""

from functools import lru_cache

import numpy as np

from pymoo_stop.core.indicators import FrontIndicator, FrontSoFar
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit

_EVALUATION = 0
_VALUE = 1


@lru_cache(maxsize=16)
def compute_checkpoints(budget: int) -> Array:
    """Return the evaluation counts at which curves are exact: each 1% of the budget, and 10 a decade."""
    even = np.ceil(np.arange(1, 101) * budget / 100)
    geometric = np.round(10 ** np.arange(0, np.log10(budget), 0.1))
    return np.union1d(even, geometric).astype(np.int64)


class ConvergenceTracker:
    """Scores nothing, which is all that the sources of multiple objectives need."""

    def __init__(self, runs: int, budget: int, target: float) -> None:
        self.best = np.full(runs, np.inf)
        self.active_count = runs
        """The runs that have not reached the target."""
        self._target = target
        self._checkpoints = compute_checkpoints(budget)
        self._curve = np.zeros((runs, len(self._checkpoints), 2))

    def add(self, x: Array, f: Array, spent: int) -> None:
        """Take points (runs, n, dim) that come after `spent` others, with values that are +inf where infeasible."""

    def close(self, spent: int) -> None:
        """End the runs after so many evaluations, which may be fewer than the budget."""

    def get_curve(self, run: int) -> Array:
        """Return rows (evaluation, score): the last improvement before each checkpoint."""
        return self._curve[run][self._curve[run, :, _EVALUATION] > 0]

    def get_best_point(self, run: int) -> Array:
        """Return a run's best point, or an empty array if it has a front instead."""
        return np.empty(0)

    def get_front(self, run: int) -> Array:
        """Return the objectives of a run's non-dominated points, or an empty array if it has one objective."""
        return np.empty((0, 0))


class BestValueTracker(ConvergenceTracker):
    """The score is the lowest value."""

    def __init__(self, runs: int, budget: int, target: float, dim: int) -> None:
        super().__init__(runs, budget, target)
        self._best_x = np.zeros((runs, dim))

    def add(self, x: Array, f: Array, spent: int) -> None:
        self.active_count = _update_curves(
            f, x, spent, self._target, self._checkpoints, self.best, self._best_x, self._curve
        )

    def get_best_point(self, run: int) -> Array:
        return self._best_x[run]


@jit
def _update_curves(
    f: Array, x: Array, spent: int, target: float, checkpoints: Array, best: Array, best_x: Array, curve: Array
) -> int:
    """Note each improvement under the next checkpoint, and turn NaN into +inf. Count the runs still going."""
    active_count = 0
    for run in range(f.shape[0]):
        checkpoint = 0
        for i in range(f.shape[1]):
            if np.isnan(f[run, i]):
                f[run, i] = np.inf
            is_first = spent + i == 0  # It starts the curve, whatever its value.
            if is_first or (f[run, i] < best[run] and best[run] > target):
                best[run] = f[run, i]
                for j in range(x.shape[2]):
                    best_x[run, j] = x[run, i, j]
                while checkpoints[checkpoint] <= spent + i:
                    checkpoint += 1
                curve[run, checkpoint, _EVALUATION] = spent + i + 1
                curve[run, checkpoint, _VALUE] = f[run, i]
        active_count += not best[run] <= target
    return active_count


class FrontTracker(ConvergenceTracker):
    """The score is an indicator of all feasible points so far. It is taken at the checkpoints."""

    def __init__(self, runs: int, budget: int, target: float, indicator: FrontIndicator) -> None:
        super().__init__(runs, budget, target)
        self._fronts: list[FrontSoFar] = [indicator.create_tracker() for _ in range(runs)]
        self._next = 0
        self._waiting: list[Array] = []

    def add(self, x: Array, f: Array, spent: int) -> None:
        while f.shape[1]:
            count = min(f.shape[1], int(self._checkpoints[self._next]) - spent)
            self._waiting.append(f[:, :count].copy())
            f = f[:, count:]
            spent += count
            if spent == self._checkpoints[self._next]:
                self.close(spent)
                self._next += 1

    def close(self, spent: int) -> None:
        if not self._waiting:
            return
        f = np.concatenate(self._waiting, axis=1)
        self._waiting = []
        is_finite = np.isfinite(f).all(axis=2)
        for run in np.flatnonzero(~(self.best <= self._target)).tolist():
            self._fronts[run].add(f[run][is_finite[run]])
            score = self._fronts[run].compute_score()
            if score < self.best[run] or not self._next:
                self.best[run] = score
                self._curve[run, self._next] = spent, score
        self.active_count = int((~(self.best <= self._target)).sum())

    def get_front(self, run: int) -> Array:
        return self._fronts[run].get_front()
