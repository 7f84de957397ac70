"""Repeated evaluations of one point: the noise that they show, and the best point by estimated mean."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy import stats

from pymoo_stop.core.evaluation_table import get_point_keys
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.utils.arrays import Array

_ROUNDING = 1e-11  # Parallel sums differ by this fraction between two evaluations, which is not noise.
_MIN_FINAL_COUNT = 4  # Fewer final replicates take their standard deviation from all replicates.
_SIGNIFICANT_LEAD = 6.0  # In standard deviations. The lowest of a million normal values lies 5 below their mean.


class Estimate(NamedTuple):
    """The best point of a noisy run.

    Attributes:
        point: One row, with the mean values of its replicates.
        standard_error: That of its mean objective.
        degrees_of_freedom: Those of `standard_error`.

    Examples:
        >>> [round(limit, 1) for limit in Estimate(Points.of([[0.0]], [5.0]), 0.5, 19).confidence_interval]
        [4.0, 6.0]
    """

    point: Points
    standard_error: float
    degrees_of_freedom: int

    @property
    def confidence_interval(self) -> tuple[float, float]:
        """The 95% t interval of the mean objective."""
        mean = float(self.point.f[0])
        half_width = float(stats.t.isf(0.025, self.degrees_of_freedom)) * self.standard_error
        return mean - half_width, mean + half_width


class Replicates:
    """Groups the equal rows of `x`, in the order of their first rows.

    Attributes:
        groups: The group of each row.
        first_rows: The first row of each group.
        counts: The size of each group.
    """

    def __init__(self, x: Array) -> None:
        indices: dict[bytes, int] = {}
        self.groups = np.array([indices.setdefault(key, len(indices)) for key in get_point_keys(x)], int)
        _, self.first_rows, self.counts = np.unique(self.groups, return_index=True, return_counts=True)

    @property
    def degrees_of_freedom(self) -> int:
        """The number of rows that repeat an earlier one."""
        return len(self.groups) - len(self.counts)

    def compute_means(self, outputs: Array) -> Array:
        """Return the mean of `outputs` (n, columns) in each group."""
        means = np.zeros((len(self.counts), outputs.shape[1]))
        np.add.at(means, self.groups, outputs / self.counts[self.groups, None])
        return means

    def compute_deviations(self, outputs: Array) -> Array:
        """Return the pooled standard deviation within the groups of each column of `outputs`; 0 without noise."""
        with np.errstate(over="ignore", invalid="ignore"):
            errors = outputs - self.compute_means(outputs)[self.groups]
            errors = np.where(np.abs(errors) > _ROUNDING * np.abs(outputs), errors, 0.0)
            return np.sqrt((errors**2).sum(axis=0) / max(self.degrees_of_freedom, 1))

    def average_points(self, points: Points) -> Points:
        """Return one point per group, with the mean values of `points`."""
        objectives, constraints, *others = points.values.arrays
        optional = (None if array is None else self.compute_means(array) for array in others)
        values = Values(self.compute_means(objectives), self.compute_means(constraints), *optional)
        return Points(points.x[self.first_rows], values)


def detect_noise(points: Points) -> bool | None:
    """Return whether the successful replicates among `points` differ, or None if there are none.

    Points in single precision give None, because distinct points may have been rounded to the same one.
    """
    if points.x.dtype != float or len(np.unique(points.x.sum(axis=1))) == len(points.x):
        return None
    x, values = _select_successful(points)
    replicates = Replicates(x)
    return bool(replicates.compute_deviations(values.outputs).any()) if replicates.degrees_of_freedom else None


def _select_successful(points: Points) -> Points:
    return points.select_rows(np.flatnonzero(np.isfinite(points.values.outputs).all(axis=1)))


def sort_by_mean(points: Points) -> Array:
    """Return the order of `points`, best first, by an upper confidence bound on the mean of each point's replicates.

    Without noise in the replicates, it is `Values.order`.
    """
    if points.values.objectives.shape[1] > 1 or not detect_noise(points):
        return points.values.order()
    is_successful = np.isfinite(points.values.outputs).all(axis=1)
    successful = points.select_rows(np.flatnonzero(is_successful))
    replicates = Replicates(successful.x)
    means = replicates.average_points(successful).values
    # The lowest of n means is too low by about sqrt(2 log n) standard errors.
    margin = math.sqrt(2 * math.log(len(replicates.counts))) * replicates.compute_deviations(successful.f[:, None])
    means.objectives += margin / np.sqrt(replicates.counts)[:, None]
    order = np.flatnonzero(is_successful)[means.select_rows(replicates.groups).order()]
    return np.append(order, np.flatnonzero(~is_successful))


def estimate_best(points: Points, is_final: Array) -> Estimate | None:
    """Return the best of `points` by estimated mean, or None if they show no noise or have multiple objectives.

    `is_final` marks replicates that were evaluated after their point had been chosen, so that their mean is unbiased.
    That point is the best, unless a later one is lower by far more than the noise explains.
    """
    if points.values.objectives.shape[1] > 1 or not detect_noise(points):
        return None
    successful = _select_successful(points)
    is_final = is_final[np.isfinite(points.values.outputs).all(axis=1)]
    replicates = Replicates(successful.x)
    deviation = float(replicates.compute_deviations(successful.f[:, None])[0])
    degrees_of_freedom = replicates.degrees_of_freedom
    rows = np.flatnonzero(replicates.groups == replicates.groups[sort_by_mean(successful)[0]])
    if is_final.any():
        final_rows = np.flatnonzero(is_final & (replicates.groups == replicates.groups[is_final][-1]))
        final = _average_rows(successful, final_rows).values
        final.objectives -= _SIGNIFICANT_LEAD * deviation
        is_overtaken = _average_rows(successful, rows).values.get_dominance_matrix(final)[0, 0]
        if not (is_overtaken and (rows[0] > final_rows[0] or not final.feasible[0])):
            rows = final_rows
            if len(rows) >= _MIN_FINAL_COUNT:
                deviation, degrees_of_freedom = float(successful.f[rows].std(ddof=1)), len(rows) - 1
    return Estimate(_average_rows(successful, rows), deviation / math.sqrt(len(rows)), degrees_of_freedom)


def _average_rows(points: Points, rows: Array) -> Points:
    selected = points.select_rows(rows)
    return Replicates(selected.x).average_points(selected)
