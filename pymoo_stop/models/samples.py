"""Evaluated points as a local model sees them."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import Replicates
from pymoo_stop.core.values import Values
from pymoo_stop.utils.arrays import Array

_MAX_MAGNITUDE = 1e30  # A larger value is a penalty for a failure.
_ORDER_TOLERANCE = 1e-4
_DIGIT_COUNTS = np.arange(3, 11)


class Group(Enum):
    """Outputs that share a kernel. Residuals replace the objective."""

    OBJECTIVE = auto()
    RESIDUALS = auto()
    CONSTRAINTS = auto()


class Samples(NamedTuple):
    """Successful evaluations: the variables `x` (n, dim), and `outputs` (n, outputs) by group.

    The constraints end with the signed values of `equality_count` equalities. `rows` are those in the original points.
    """

    x: Array
    outputs: dict[Group, Array]
    equality_count: int
    rows: Array

    @classmethod
    def from_points(cls, points: Points, columns: Array, *, is_squared: bool = False) -> Samples:
        """Return the `columns` of those `points` whose outputs are finite. The objective may be squared."""
        outputs = split_outputs(points.values)
        arrays = points.x, points.values.objectives, *outputs.values()
        rows = np.flatnonzero(np.all([(np.abs(array) < _MAX_MAGNITUDE).all(axis=1) for array in arrays], axis=0))
        outputs = {group: array[rows] for group, array in outputs.items()}
        if is_squared and Group.OBJECTIVE in outputs:
            outputs[Group.OBJECTIVE] *= np.abs(outputs[Group.OBJECTIVE])
        equalities = points.values.equalities
        return cls(points.x[np.ix_(rows, columns)], outputs, 0 if equalities is None else equalities.shape[1], rows)

    def select_rows(self, index: Array) -> Samples:
        """Return the samples at `index`."""
        outputs = {group: array[index] for group, array in self.outputs.items()}
        return Samples(self.x[index], outputs, self.equality_count, self.rows[index])

    def average_replicates(self) -> Samples:
        """Return one sample per distinct point, with the mean of its outputs."""
        replicates = Replicates(self.x)
        outputs = {group: replicates.compute_means(array) for group, array in self.outputs.items()}
        return self.select_rows(replicates.first_rows)._replace(outputs=outputs)

    def measure_noise(self) -> dict[Group, Array]:
        """Return the standard deviation of each output among replicates, for the groups in which they differ."""
        replicates = Replicates(self.x)
        deviations = {group: replicates.compute_deviations(array) for group, array in self.outputs.items()}
        return {group: array for group, array in deviations.items() if array.any()}

    @property
    def objective(self) -> Array:
        """The objective, or the sum of the squared residuals."""
        residuals = self.outputs.get(Group.RESIDUALS)
        return self.outputs[Group.OBJECTIVE][:, 0] if residuals is None else (residuals**2).sum(axis=1)

    def compute_violations(self, constraints: Array) -> Array:
        """Return the violation of each of the values `constraints` (..., outputs)."""
        count = constraints.shape[-1]
        return np.where(
            np.arange(count) >= count - self.equality_count, np.abs(constraints), np.maximum(constraints, 0)
        )


def split_outputs(values: Values) -> dict[Group, Array]:
    """Return the modeled outputs of `values` by group."""
    outputs = {Group.OBJECTIVE: values.objectives} if values.residuals is None else {Group.RESIDUALS: values.residuals}
    if values.equalities is not None:
        inequalities = values.constraints[:, : -values.equalities.shape[1]]
        outputs[Group.CONSTRAINTS] = np.hstack([inequalities, values.equalities])
    elif values.constraints.shape[1]:
        outputs[Group.CONSTRAINTS] = values.constraints
    return outputs


def estimate_resolutions(outputs: Array) -> Array:
    """Return the rounding unit of each column of `outputs` that was printed with 4 to 10 digits, and else 0."""
    magnitudes = np.where(outputs == 0, np.nan, np.abs(outputs))[..., None]
    units = 10.0 ** (np.floor(np.log10(magnitudes)) + 1 - _DIGIT_COUNTS)
    scaled = magnitudes / units
    is_multiple = np.abs(scaled - scaled.round()) < 1e-14 * scaled
    resolutions = np.where(np.isnan(scaled), np.inf, units * is_multiple).max(axis=2).min(axis=0)
    is_round = (is_multiple[..., 0] | np.isnan(scaled[..., 0])).all(axis=0)  # Such numbers may well be exact.
    return np.where(is_round, 0.0, resolutions)


def has_valid_residuals(values: Values) -> bool:
    """Return whether each point with an objective has residuals, and the objective increases with their squares."""
    if values.residuals is None:
        return False
    is_successful = np.abs(values.f) < _MAX_MAGNITUDE
    with np.errstate(over="ignore"):
        sums = (values.residuals[is_successful] ** 2).sum(axis=1)
    order = np.lexsort((sums, values.f[is_successful]))
    return bool((sums[order[1:]] >= (1 - _ORDER_TOLERANCE) * sums[order[:-1]]).all() and np.isfinite(sums).all())
