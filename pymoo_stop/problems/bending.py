"""The conformal bending of Sun et al. (Eqs. 2 to 10), in any dimension."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.utils.arrays import Array, as_float_array, copy_read_only
from pymoo_stop.utils.jit import jit
from pymoo_stop.utils.validation import InputError, check_positive

PARAMETERS = ("xi", "psi", "upsilon", "varpi")
_FAR = 1e30  # Stands for infinity at the pole, and is small enough for a base to take its fourth power.


@jit
def _invert_points(x: Array, before: Array, after: Array) -> Array:
    """Invert in the unit sphere between two coordinate-wise affine maps, each rows (scale, shift)."""
    y = np.empty_like(x)
    for i in range(x.shape[0]):
        norm = 0.0
        for j in range(x.shape[1]):
            y[i, j] = x[i, j] * before[0, j] + before[1, j]
            norm += y[i, j] * y[i, j]
        for j in range(x.shape[1]):
            w = _FAR if norm < 1.0 / (_FAR * _FAR) else y[i, j] / norm
            y[i, j] = w * after[0, j] + after[1, j]
    return y


@dataclass(frozen=True, kw_only=True)
class Bending:
    """The map from the box [-L/2, L/2]^d, with L = `length`, to the point where the base is evaluated.

        q = (2 / L) (xi x1, psi x2, ..., psi xd)        w = q / |q|²
        y1 = (L / 2) (w1 / upsilon - 1)                 yj = (L / 2) (1 / sqrt(d - 1) - wj / varpi)

    At d = 2 this is the paper's map. The origin is a pole; it maps to a far but finite point.

    Args:
        xi: Stretches the first variable before the inversion.
        psi: Stretches the others.
        upsilon: Shrinks the first variable after it.
        varpi: Shrinks the others.
        length: The side L of the bounds.

    Examples:
        >>> Bending().optimum().tolist()
        [2.5, 2.5]
    """

    xi: float = 1.0
    psi: float = 1.0
    upsilon: float = 1.0
    varpi: float = 1.0
    length: float = 10.0

    def __post_init__(self) -> None:
        for name in (*PARAMETERS, "length"):
            object.__setattr__(self, name, check_positive(name, getattr(self, name)))

    @property
    def label(self) -> str:
        """The parameters that differ from 1, as they are written in a problem's name."""
        chosen = {name: getattr(self, name) for name in PARAMETERS}
        return "".join(f"@{name}={value:.15g}" for name, value in chosen.items() if value != 1)

    def forward(self, x: ArrayLike) -> Array:
        """Map one point or an array of points x to y."""
        return self._map_points(x, backwards=False)

    def inverse(self, y: ArrayLike) -> Array:
        """Map one point or an array of points y back to x."""
        return self._map_points(y, backwards=True)

    def optimum(self, dim: int = 2, base_optimum: ArrayLike = 0.0) -> Array:
        """Return the point that maps to the base's optimum; refuse parameters that put it outside the bounds."""
        x = self.inverse(np.full(dim, base_optimum, dtype=float))
        if not np.abs(x).max() <= self.length / 2 * (1 + 1e-12):
            raise InputError(
                f"{self} puts the optimum at {np.array2string(x, precision=3, threshold=6)}, outside the bounds "
                f"±{self.length / 2:g}. Raise xi, psi, upsilon or varpi."
            )
        return np.clip(x, -self.length / 2, self.length / 2)

    def _map_points(self, points: ArrayLike, backwards: bool) -> Array:
        x = as_float_array("points", points)
        dim = x.shape[-1] if x.ndim else 0
        if dim < 2:
            raise InputError(f"Bending needs points of at least 2 variables; got shape {x.shape}")
        rows = np.ascontiguousarray(x.reshape(-1, dim))
        return _invert_points(rows, *_create_affine_maps(self, dim, backwards)).reshape(x.shape)


@lru_cache(maxsize=256)
def _create_affine_maps(bending: Bending, dim: int, backwards: bool) -> tuple[Array, Array]:
    half = bending.length / 2
    rest = dim - 1
    before = np.array([[bending.xi] + [bending.psi] * rest, [0.0] * dim]) / half
    after = half * np.array(
        [[1 / bending.upsilon] + [-1 / bending.varpi] * rest, [-1.0] + [1 / math.sqrt(rest)] * rest]
    )
    if backwards:
        before, after = (np.array([1 / scale, -shift / scale]) for scale, shift in (after, before))
    return copy_read_only(before), copy_read_only(after)
