"""Objectives and constraints, and the one ordering of them: feasibility, then front, then crowding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy import moocore

from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.validation import InputError


def replace_nan_by_inf(values: Array) -> Array:
    """Return `values` with +inf in place of NaN."""
    return np.fmin(values, np.inf)


def find_nondominated(objectives: Array) -> Array:
    """Mark the rows that no other dominates. Of equal rows it marks one."""

    return np.asarray(moocore.is_nondominated(objectives)) if len(objectives) else np.zeros(0, bool)


@dataclass(slots=True, eq=False)
class Values:
    """The outputs of n evaluations. It unpacks as (objectives, constraints).

    Attributes:
        objectives: Shape (n, objectives), all minimized. NaN is a failed evaluation, which ranks last.
        constraints: Shape (n, constraints), possibly with no column. A point is feasible if all are at most 0.
        equalities: The signed values (n, q) of the equality constraints, or None. The last q columns of
            `constraints` are their magnitudes minus the tolerance.
        residuals: The residuals (n, residuals) of a least-squares objective, or None.

    Examples:
        >>> Values.of([3.0, 1.0, 2.0], g=[-1.0, 0.5, 0.0]).order().tolist()
        [2, 0, 1]
    """

    objectives: Array
    constraints: Array
    equalities: Array | None = None
    residuals: Array | None = None

    def __iter__(self) -> Iterator[Array]:
        return iter((self.objectives, self.constraints))

    @classmethod
    def of(cls, f: ArrayLike, g: ArrayLike | None = None) -> Values:
        """Take `f` of shape (n,) or (n, objectives), and `g` of shape (n,) or (n, constraints) if there is any."""
        objectives = as_float_array("f", f)
        if objectives.ndim not in (1, 2) or 0 in objectives.shape[1:]:
            raise InputError(f"f must have shape (n,) or (n, objectives); got {objectives.shape}")
        count = len(objectives)
        constraints = np.empty((count, 0)) if g is None else as_float_array("g", g)
        if constraints.ndim not in (1, 2) or len(constraints) != count:
            raise InputError(f"The constraints must have shape ({count},) or ({count}, c); got {constraints.shape}")
        return cls(*(array[:, None] if array.ndim == 1 else array for array in (objectives, constraints)))

    @classmethod
    def from_sequence(cls, batches: Sequence[Values]) -> Values:
        """Concatenate `batches`, which have the same columns."""
        fields = zip(*(batch.arrays for batch in batches), strict=True)
        objectives, constraints, *optional = fields
        return cls(
            np.concatenate(objectives),
            np.concatenate(constraints),
            *(None if arrays[0] is None else np.concatenate(arrays) for arrays in optional),
        )

    @property
    def arrays(self) -> tuple[Array, Array, Array | None, Array | None]:
        """All four attributes."""
        return self.objectives, self.constraints, self.equalities, self.residuals

    @property
    def outputs(self) -> Array:
        """The objectives, followed by the constraints."""
        return np.concatenate([self.objectives, self.constraints], axis=-1)

    @property
    def f(self) -> Array:
        """The objectives, as (n,) where there is one."""
        return self.objectives[..., 0] if self.objectives.shape[-1] == 1 else self.objectives

    @property
    def violation(self) -> Array:
        """The sum of each point's constraints above 0; infinite where one is NaN."""
        return replace_nan_by_inf(np.maximum(self.constraints, 0).sum(axis=-1))

    @property
    def failed(self) -> Array:
        """Whether each point lacks a value."""
        return np.asarray(~(self.objectives < np.inf).all(axis=-1))

    @property
    def feasible(self) -> Array:
        """Whether each point has values, and keeps every constraint."""
        return ~self.failed & (self.violation == 0) if self.constraints.shape[-1] else ~self.failed

    @property
    def is_scalar(self) -> bool:
        """Whether there is one objective and no constraint."""
        return self.objectives.shape[-1] == 1 and self.constraints.shape[-1] == 0

    def select_rows(self, index: Array | slice | list[int] | int) -> Values:
        """Return the values at `index`."""
        index = np.array(index, None if index else int) if isinstance(index, list) else index  # Converted only once.
        equalities = None if self.equalities is None else self.equalities[index]
        residuals = None if self.residuals is None else self.residuals[index]
        return Values(self.objectives[index], self.constraints[index], equalities, residuals)

    def order(self) -> Array:
        """Return the stable order, best first: by violation, then by value or front, then the less crowded first."""
        objectives = replace_nan_by_inf(self.objectives)
        if self.is_scalar:
            return objectives[:, 0].argsort(kind="stable")
        violation = self._get_ranking_violation()
        if objectives.shape[1] == 1:
            return np.lexsort((objectives[:, 0], violation))

        feasible = violation == 0
        front = np.zeros(len(objectives), dtype=int)
        crowding_distance = np.zeros(len(objectives))
        if feasible.any():
            finite = np.clip(objectives[feasible], -1e300, 1e300)
            front[feasible] = moocore.pareto_rank(finite)
            crowding_distance[feasible] = _compute_crowding_distances(finite, front[feasible])
        return np.lexsort((-crowding_distance, front, violation))

    def get_nondominated_mask(self) -> Array:
        """Mark the best point or, with multiple objectives, the distinct feasible non-dominated points."""
        mask = np.zeros(len(self.objectives), bool)
        if self.objectives.shape[1] > 1 and (feasible := self.feasible).any():
            mask[feasible] = find_nondominated(np.maximum(self.objectives[feasible], -1e300))
        else:
            mask[self.order()[:1]] = True
        return mask

    def get_dominance_matrix(self, others: Values) -> Array:
        """Return whether each of these points (rows) is strictly better than each of `others` (columns)."""
        is_lower = np.zeros((len(self.objectives), len(others.objectives)), bool)
        is_higher = is_lower.copy()
        for column, other in zip(
            replace_nan_by_inf(self.objectives).T, replace_nan_by_inf(others.objectives).T, strict=True
        ):
            is_lower |= column[:, None] < other
            is_higher |= column[:, None] > other
        dominates = is_lower & ~is_higher
        violation = self._get_ranking_violation()[:, None]
        other_violation = others._get_ranking_violation()
        return np.where(violation == other_violation, dominates, violation < other_violation)

    def compute_scores(self, population: Values) -> Array:
        """Return one score per point, lower for better, for methods that compare numbers.

        If `is_scalar`, it is the objective. Otherwise it is the number of members of `population` that dominate the
        point, minus the number that it dominates.
        """
        if self.is_scalar:
            return replace_nan_by_inf(self.objectives[:, 0])
        wins = self.get_dominance_matrix(population)
        losses = wins if population is self else population.get_dominance_matrix(self)
        return losses.sum(axis=0) - wins.sum(axis=1).astype(float)

    def _get_ranking_violation(self) -> Array:
        return np.where(self.failed, np.inf, self.violation)


def _compute_crowding_distances(objectives: Array, front: Array) -> Array:
    """Sum, over the objectives, the gap between a point's neighbors in its front, over that front's range."""
    total = np.zeros(len(front))
    for column in objectives.T:
        order = np.lexsort((column, front))
        values = column[order]
        first = np.append(True, np.diff(front[order]) != 0)
        last = np.append(first[1:], True)
        extent = (values[last] - values[first])[first.cumsum() - 1]
        differences = np.where(first | last, 0, np.roll(values, -1) - np.roll(values, 1))
        gap = differences / np.where(extent > 0, extent, np.inf)
        total[order] += np.where((first | last) & (extent > 0), np.inf, gap)
    return total
