"""Points together with their values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.values import Values
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.validation import InputError


class Points(NamedTuple):
    """Evaluated points, such as one generation of a run.

    Attributes:
        x: Shape (n, dim). A categorical value is the index of its option.
        values: Their objectives and constraints.

    Examples:
        >>> Points.of([[0.0], [1.0]], [5, 2]).best(1).x.tolist()
        [[1.0]]
    """

    x: Array
    values: Values

    @classmethod
    def of(cls, x: ArrayLike, f: ArrayLike, g: ArrayLike | None = None) -> Points:
        """Take a user's arrays, or say what is wrong with them."""
        rows = as_float_array("x", x)
        if rows.ndim != 2 or not rows.size:
            raise InputError(f"A population must have shape (size, dim); got {rows.shape}")
        if not np.isfinite(rows).all():
            raise InputError("x holds NaN or infinite coordinates; only the values f may")
        if np.shape(as_float_array("f", f))[:1] != (len(rows),):
            raise InputError(f"f must have shape ({len(rows)},) or ({len(rows)}, objectives); got {np.shape(f)}")
        return cls(rows, Values.of(f, g))

    @classmethod
    def from_sequence(cls, batches: Sequence[Points]) -> Points:
        """Concatenate `batches`, which have the same columns."""
        return cls(np.concatenate([x for x, _ in batches]), Values.from_sequence([values for _, values in batches]))

    @property
    def f(self) -> Array:
        """The objectives: (n,), or (n, objectives)."""
        return self.values.f

    @property
    def g(self) -> Array:
        """The constraints (n, constraints), at most 0 where they hold."""
        return self.values.constraints

    @property
    def violation(self) -> Array | None:
        """Each point's sum of the constraints above 0, or None if there are no constraints."""
        return self.values.violation if self.g.shape[-1] else None

    def select_rows(self, index: Array | slice | list[int]) -> Points:
        """Return the points at `index`."""
        return Points(self.x[index], self.values.select_rows(index))

    def select_evaluated(self, rows: Array, proposed: Array) -> Points:
        """Return the points at `rows`. A negative row gives that row of `proposed`, with NaN values."""
        points = self.select_rows(rows)
        if (is_missing := rows < 0).any():
            points.x[is_missing] = proposed[is_missing]
            for array in points.values.arrays:
                if array is not None:
                    array[is_missing] = np.nan
        return points

    def best(self, count: int | None = None) -> Points:
        """Return a copy, best first, of the best `count` points or of all."""
        return self.select_rows(self.values.order()[:count])
