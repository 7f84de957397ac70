"""Increasing maps of the values, under which a landscape may be simpler."""

from typing import NamedTuple

import numpy as np

from pymoo_stop.utils.arrays import Array

SQUARE = 1
"""The code of the square, which makes a distance quadratic. 0 is no change, and each step below flattens more."""
FLATTEST = -4
_FLOOR = 0.03  # The few points next to an optimum of 0 would otherwise rule the square out.


class Warp(NamedTuple):
    """The map with a `code`. Values within `knee` of `origin` keep their distances, and farther ones are drawn in."""

    code: int
    origin: float
    knee: float

    @classmethod
    def from_values(cls, code: int, y: Array, *, is_constraint: bool) -> Warp:
        """Fit a map to values. A constraint keeps its 0."""
        if code == SQUARE and (is_constraint or y.min() < 0):
            code = 0
        origin = 0.0 if is_constraint or code == SQUARE else float(y.min())
        distances = np.sort(np.abs(y - origin))
        typical = distances[len(y) // 2] or distances[-1] or 1.0
        return cls(code, origin, float(distances[-1] or 1.0) if code >= 0 else float(typical * 5.0 ** (code + 1)))

    def __call__(self, y: Array) -> Array:
        u = (y - self.origin) / self.knee
        return np.arcsinh(u) if self.code < 0 else u ** (1 + self.code)

    def log_slope(self, y: Array) -> float:
        """Return the sum of the logarithms of the map's slopes, without which likelihoods cannot be compared."""
        u = (y - self.origin) / self.knee
        logarithms = -np.log(np.hypot(1, u)) if self.code < 0 else self.code * np.log(2 * np.abs(u) + _FLOOR)
        return float(logarithms.sum() - len(y) * np.log(self.knee))
