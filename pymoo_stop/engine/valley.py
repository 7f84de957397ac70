"""The valley follower: extrapolate the curve that a CMA-ES has been creeping along.

It works on arrays. The adapters for pymoo and DEAP apply its jumps to a stock CMA-ES.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.box import Box
from pymoo_stop.utils.arrays import Array

_WINDOW = 2  # Generations between two attempts.
_STRIDE = 3  # Windows between the points that are fitted. Closer ones show the noise and not the curve.
_FARTHEST = 1000


class Jump(NamedTuple):
    """A better point along the valley, and the rotation (dim, dim) from the old tangent to the new one."""

    x: Array
    rotation: Array


class ValleyTracker:
    """Follows one CMA-ES from its start to its restart. Trial points stay inside `box`, if there is one."""

    def __init__(self, box: Box | None = None) -> None:
        self.box = box
        self.generations = 0
        self.window_bests: list[tuple[Array, float]] = []
        self.best: tuple[Array, float] | None = None

    def add_generation(self, x: Array, f: Array, evaluate: Callable[[Array], float]) -> Jump | None:
        """Take a generation. At the end of a window, try the curve through three windows' best points."""
        i = np.fmin(f, np.inf).argmin()
        if self.best is None or f[i] < self.best[1]:
            self.best = x[i].copy(), f[i]
        self.generations += 1
        if self.generations % _WINDOW:
            return None
        self.window_bests = [*self.window_bests[-2 * _STRIDE :], self.best]
        self.best = None
        return self._search_curve(evaluate) if len(self.window_bests) > 2 * _STRIDE else None

    def _search_curve(self, evaluate: Callable[[Array], float]) -> Jump | None:
        """Double a step along the quadratic while f improves. If the first step fails, try a third of it."""
        (a, _), (b, _), (c, value) = self.window_bests[::_STRIDE]
        first = float(np.linalg.norm(b - a))
        second = float(np.linalg.norm(c - b))
        if not (first > 0 and second > 0 and (b - a) @ (c - b) > 0):
            return None
        bend = ((c - b) / second - (b - a) / first) / (first + second)
        tangent = (c - b) / second + second * bend

        def get_point(step: float) -> Array:
            return c + step * tangent + step**2 * bend

        def evaluate_step(step: float) -> float:
            return (
                np.inf
                if self.box is not None and self.box.get_overshoot(get_point(step))
                else evaluate(get_point(step))
            )

        reached = 0.0
        step = second / 2
        while step < _FARTHEST * second and (new := evaluate_step(step)) < value:
            reached = step
            value = new
            step = 2 * step
        if not reached and evaluate_step(step / 3) < value:
            reached = step / 3
        return Jump(get_point(reached), _compute_rotation(tangent, tangent + 2 * reached * bend)) if reached else None


def _compute_rotation(start: Array, end: Array) -> Array:
    """Return the rotation, in their common plane, that takes one direction to the other."""
    u = start / np.linalg.norm(start)
    v = end / np.linalg.norm(end)
    return np.eye(len(u)) - np.outer(u + v, u + v) / (1 + u @ v) + 2 * np.outer(v, u)
