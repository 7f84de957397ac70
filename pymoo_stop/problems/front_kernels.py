"""MSTOP's tasks as compiled functions."""

import math

import numpy as np

from pymoo_stop.problems import kernels
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit, jit_inline

CONCAVE, INVERTED_CONCAVE, CONVEX, LINEAR, INVERTED_LINEAR = range(5)


@jit_inline
def _invert_embedding(inverse: Array, w: Array, row: Array) -> None:
    """Undo one embedding of a point in place. Unlike BLAS, this rounds alike in any batch."""
    dim = w.size
    is_logistic = not np.isnan(inverse[dim, 0])
    for j in range(dim):
        row[j] = w[j]
        w[j] = 0.0
    for j in range(dim * is_logistic):
        q = row[j] + inverse[dim + 1, j]
        q = 0.01 if q <= 0.0 else (0.99 if q >= 1.0 else q)  # Not a clip: 0.001 stays.
        row[j] = math.log(q / (1.0 - q)) - inverse[dim, j]
    for k in range(dim):
        for j in range(dim):
            w[j] += row[k] * inverse[k, j]


@jit_inline
def _compute_front_point(shape: int, t: Array, h: Array) -> None:
    """Write the point of the front at the positions `t` into `h`."""
    last = t.size
    is_linear = shape >= LINEAR
    carried = 1.0
    for j in range(last):
        h[last - j] = carried * (1.0 - t[j] if is_linear else math.sqrt(kernels.compute_sin2(0.5 * t[j])))
        carried *= t[j] if is_linear else math.sqrt(kernels.compute_sin2(0.5 - 0.5 * t[j]))
    h[0] = carried
    for j in range(last + 1):
        if shape == CONVEX:
            h[j] = h[j] ** 2 if j == last else h[j] ** 4
        elif shape in (INVERTED_CONCAVE, INVERTED_LINEAR):
            h[j] = 1.0 - h[j]


@jit_inline
def _evaluate_landscape(code: int, z: Array, penalty: float, uncounted: int) -> float:
    """Return g. The authors' Ackley and Rastrigin count `uncounted` more variables than they sum."""
    if code == kernels.ACKLEY:
        return penalty * kernels.evaluate_ackley(z, uncounted)
    value = kernels.evaluate_point(code, z)
    if code == kernels.SCHWEFEL:  # Its product is not penalised.
        return value + (penalty - 1.0) * np.abs(z).sum()
    return penalty * (value + 10.0 * uncounted * (code == kernels.RASTRIGIN))


@jit
def compute_objectives(
    points: Array,
    center: Array,
    inverses: Array,
    intervals: Array,
    code: int,
    width: float,
    uncounted: int,
    shape: int,
    is_product: bool,
    noise: Array,
) -> Array:
    """Return the objectives of points of the normalized space. `noise` is empty, or what is added to each g."""
    count, dim = points.shape
    positions = intervals.shape[1]
    f = np.empty((count, positions + 1))
    t = np.empty(positions)
    h = np.empty(positions + 1)
    w = np.empty(dim)
    z = np.empty(dim - positions)
    buffer = np.empty(dim)
    for i in range(count):
        for j in range(dim):
            w[j] = points[i, j] - center[j]
        for step in range(len(inverses)):
            _invert_embedding(inverses[step], w, buffer)
        penalty = 1.0
        for j in range(positions):
            u = w[j] + 0.5
            low = intervals[0, j]
            high = intervals[1, j]
            t[j] = min(max((u - low) / (high - low), 0.0), 1.0)
            penalty += max(low - u, 0.0) + max(u - high, 0.0)
        for j in range(z.size):
            z[j] = width * w[positions + j]
        g = _evaluate_landscape(code, z, penalty, uncounted) + (noise[i] if noise.size else 0.0)
        _compute_front_point(shape, t, h)
        for j in range(h.size):
            f[i, j] = h[j] * (1.0 + g) if is_product else h[j] + g
    return f
