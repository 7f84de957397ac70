"""Interval coverage, the toy example of Xue et al. (Eq. 13)."""

import numpy as np

from pymoo_stop.core.box import Box
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array, copy_read_only

_PENALTY = 2.0  # Exact, because no constraint's multiplier is above 1.


def compute_optimal_radii(stations: Array) -> Array:
    """Return the optimal radii for sorted `stations` of shape (..., 2). Any slack is shared equally."""
    ends = np.stack([stations[..., 0], 1 - stations[..., 1]], axis=-1)
    gap = stations[..., 1] - stations[..., 0]
    return ends + np.maximum(gap - ends.sum(axis=-1), 0)[..., None] / 2


class IntervalCoverage(BaseTask):
    """The smallest sum of two radii, each in [0, `side`], with which two `stations` cover [0, 1].

    Each station must reach its own end, and together they must close the gap between them. `values`
    adds an exact penalty; `compute_cost` and `compute_constraints` give the parts.
    """

    optimum: Array

    def __init__(self, stations: Array, side: float) -> None:
        self.name = "interval-coverage"
        self.stations = copy_read_only(np.sort(stations))
        self.box = Box((0, side), 2)
        self.optimum = copy_read_only(compute_optimal_radii(self.stations))

    def compute_cost(self, x: Array) -> Array:
        """Return the sums of the radii."""
        return x.sum(axis=1)

    def compute_constraints(self, x: Array) -> Array:
        """Return three columns that are at most 0 where the interval is covered."""
        left, right = self.stations
        return np.column_stack([left - x[:, 0], 1 - right - x[:, 1], right - left - x.sum(axis=1)])

    def values(self, x: Array) -> Array:
        return self.compute_cost(x) + _PENALTY * np.maximum(self.compute_constraints(x), 0).sum(axis=1)
