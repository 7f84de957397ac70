"""The integer variables of a trust-region search, which are modeled as real ones and then rounded."""

from collections.abc import Callable

import numpy as np

from pymoo_stop.core.space import Kind, Space
from pymoo_stop.utils.arrays import Array


class IntegerGrid:
    """The valid values of the normalized variables of `space` at `columns`.

    Attributes:
        step_counts: The number of steps between the bounds of each integer variable; 0 for a real one.
        is_free: Whether there are integers that may still change.
    """

    def __init__(self, space: Space, columns: Array) -> None:
        self.step_counts = np.where(space.kinds == Kind.INTEGER, space.upper - space.lower, 0)[columns]
        self.is_free = bool(self.step_counts.any())

    @property
    def is_fixed(self) -> Array:
        """Whether each variable is an integer that may no longer change."""
        return (self.step_counts > 0) & (not self.is_free)

    def round_points(self, x: Array) -> Array:
        """Return the valid points that are nearest to `x`."""
        x = np.clip(x, 0, 1)
        return np.where(self.step_counts > 0, (x * self.step_counts).round() / np.maximum(self.step_counts, 1), x)

    def adjust_moves(self, moves: Array) -> Array:
        """Return `moves` (n, dim) without the fixed integers, or else lengthened to at least one step."""
        if not self.is_free:
            return moves * ~self.is_fixed
        sizes = (np.abs(moves) * np.where(self.step_counts > 0, self.step_counts, self.step_counts.max())).max(axis=1)
        return moves / np.clip(sizes, 1e-300, 1)[:, None]

    def choose_limits(self, x: Array, solve: Callable[[Array], tuple[Array, float]], max_stage_count: int) -> Array:
        """Return limits (2, dim) that fix the integers near `x`. `solve` gives the best point in limits, and its gain.

        The integers are fixed in stages, and the others adapt after each. The first of a stage tries both neighbors.
        """
        limits = np.array([np.zeros_like(x), np.ones_like(x)])
        columns = np.flatnonzero(self.step_counts)
        for group in np.array_split(columns, min(len(columns), max_stage_count)):
            scaled = np.clip(x[group], 0, 1) * self.step_counts[group]
            options = []
            for value in sorted({np.floor(scaled[0] + 1e-6), np.ceil(scaled[0] - 1e-6)}):
                limits[:, group] = np.append(value, scaled[1:].round()) / self.step_counts[group]
                options.append((*solve(limits), limits.copy()))
            x, _, limits = max(options, key=lambda option: option[1])
        return limits
