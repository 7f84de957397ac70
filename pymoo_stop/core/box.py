"""The box that maps a task's coordinates to the normalized space and back."""

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.utils.arrays import Array, copy_read_only
from pymoo_stop.utils.validation import InputError

type Bounds = tuple[ArrayLike, ArrayLike]


def parse_bounds(bounds: Bounds, dim: int) -> tuple[Array, Array]:
    """Return the lower and the upper bounds as `dim` numbers each, which may be infinite."""
    try:
        lower, upper = (copy_read_only(np.broadcast_to(np.asarray(side, dtype=float), dim)) for side in bounds)
    except TypeError, ValueError:
        raise InputError(
            f"bounds must be (lower, upper), each a number or {dim} numbers; got {bounds!r:.200}"
        ) from None
    if not (lower <= upper).all():
        raise InputError(f"bounds: variable {np.argmin(lower <= upper)} does not have lower <= upper")
    return lower, upper


class Box:
    """Finite bounds for `dim` variables. A variable whose bounds are equal sits at 0 in the normalized space."""

    def __init__(self, bounds: Bounds, dim: int) -> None:
        lower, upper = parse_bounds(bounds, dim)
        if not (np.isfinite(lower).all() and np.isfinite(upper).all()):
            raise InputError("bounds must be finite: every variable needs a lower and an upper bound")
        self.lower = lower
        self.upper = upper
        self.dim = dim
        self.width = upper - lower
        self._divisor = np.where(self.width > 0, self.width, 1.0)
        rounding = 1e-14 * np.maximum(np.abs(lower), np.abs(upper))
        self._lowest = lower - rounding
        self._highest = upper + rounding

    def to_unit(self, x: Array) -> Array:
        """Map points of this box to the normalized space, without clipping."""
        return (x - self.lower) / self._divisor

    def from_unit(self, u: Array) -> Array:
        """Map points of the normalized space to this box. The result is inside it, rounding included."""
        return self.clip_points(self.lower + u * self.width)

    def clip_points(self, x: Array) -> Array:
        """Return the nearest points of the box."""
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def contains_points(self, x: Array) -> Array:
        """Return which of the points (n, dim) lie in the box, up to rounding."""
        return np.asarray(((x >= self._lowest) & (x <= self._highest)).all(axis=1))

    def get_overshoot(self, x: Array) -> float:
        """Return how far the farthest point lies outside the box, in box widths."""
        return float((np.abs(x - self.clip_points(x)) / self._divisor).max(initial=0.0))

    @property
    def key(self) -> bytes:
        """A value that is equal for equal boxes."""
        return self.lower.tobytes() + self.upper.tobytes()
