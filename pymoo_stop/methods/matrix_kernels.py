"""The inner loops of KLD and SA, on many small matrices."""

import math

import numpy as np

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit

_LANES = 8
_BLOCK = 4


@jit
def expected_quadratic(covariance: Array, mean: Array, precision: Array, source_mean: Array) -> Array:
    """Return tr(P C) + δᵀ P δ for each run and source, with δ the difference of their means.

    C and P are packed upper triangles, and P's entries off the diagonal are doubled.
    """
    d = mean.shape[1]
    out = np.empty((mean.shape[0], precision.shape[0]))
    shift = np.empty(d)
    pulled = np.empty(d)
    for s in range(precision.shape[0]):
        p = precision[s]
        for r in range(mean.shape[0]):
            total = 0.0
            for j in range(p.size):
                total += p[j] * covariance[r, j]
            for j in range(d):
                shift[j] = mean[r, j] - source_mean[s, j]
                pulled[j] = 0.0
            start = 0
            for i in range(d):
                row = p[start : start + d - i]
                rest = pulled[i:]
                value = shift[i]
                for j in range(row.size):
                    rest[j] += value * row[j]
                start += d - i
            for j in range(d):
                total += pulled[j] * shift[j]
            out[r, s] = total
    return out


@jit
def triangular_inverse(lower: Array) -> Array:
    """Invert lower triangular matrices (m, n, n)."""
    m, n, _ = lower.shape
    out = np.zeros((m, n, n))
    row = np.empty(n)
    for p in range(m):
        for i in range(n):
            for j in range(n):
                row[j] = 1.0 if j == i else 0.0
            for q in range(i):
                weight = lower[p, i, q]
                for j in range(n):
                    row[j] -= weight * out[p, q, j]
            for j in range(n):
                out[p, i, j] = row[j] / lower[p, i, i]
    return out


@jit
def packed_inverses(products: Array, scale: float, ridges: Array) -> tuple[Array, Array]:
    """Invert scaled symmetric matrices (m, n, n) plus ridges.

    It returns the inverses `pack_symmetric` with the factor 2, and the log-determinants of what they invert.

    Sweeping every pivot gives minus the inverse, and the ridges make pivoting needless. A pass over the matrix
    applies `_BLOCK` sweeps, whose rows have first been brought up to date.
    """
    count, size, _ = products.shape
    width = (size + _LANES - 1) // _LANES * _LANES
    out = np.empty((count, size * (size + 1) // 2))
    logdets = np.zeros(count)
    work = np.zeros((size, width))
    rows = np.zeros((_BLOCK, width))
    scaled = np.zeros((_BLOCK, width))
    for number in range(count):
        unit = 0.1 / ridges[number]  # The sweeps subtract 1 from the pivots, which must be of that size.
        for i in range(size):
            for j in range(size):
                work[i, j] = unit * scale * products[number, i, j]
            work[i, i] += unit * ridges[number]
        for first in range(0, size, _BLOCK):
            rows[:] = 0.0
            for b in range(min(_BLOCK, size - first)):
                k = first + b
                for j in range(width):
                    rows[b, j] = work[k, j]
                for earlier in range(b):
                    weight = scaled[earlier, k]
                    for j in range(width):
                        rows[b, j] -= weight * rows[earlier, j]
                pivot = rows[b, k]
                logdets[number] += math.log(pivot / unit)
                # With this entry, the standard update also sweeps row and column k, but for -2 on the diagonal.
                rows[b, k] = pivot - 1.0
                for j in range(width):
                    scaled[b, j] = rows[b, j] / pivot
            for i in range(size):
                w0, w1, w2, w3 = scaled[0, i], scaled[1, i], scaled[2, i], scaled[3, i]
                for j in range(width):
                    work[i, j] -= w0 * rows[0, j] + w1 * rows[1, j] + w2 * rows[2, j] + w3 * rows[3, j]
        start = 0
        for i in range(size):
            row = out[number, start : start + size - i]
            for j in range(row.size):
                row[j] = -2.0 * unit * work[i, i + j]
            row[0] = unit * (2.0 - work[i, i])
            start += row.size
    return out, logdets


@jit
def center_rows(x: Array) -> tuple[Array, Array]:
    """Return populations (m, n, d) less their means, in double precision, and those means."""
    count, size, dim = x.shape
    out = np.empty((count, size, dim))
    means = np.zeros((count, dim))
    for p in range(count):
        for i in range(size):
            for j in range(dim):
                means[p, j] += x[p, i, j]
        for j in range(dim):
            means[p, j] /= size
        for i in range(size):
            for j in range(dim):
                out[p, i, j] = x[p, i, j] - means[p, j]
    return out, means


@jit
def pack_symmetric(matrices: Array, factor: float) -> Array:
    """Return the upper triangles of matrices (m, n, n), with the entries off the diagonal times `factor`."""
    count, size, _ = matrices.shape
    out = np.empty((count, size * (size + 1) // 2))
    for number in range(count):
        start = 0
        for i in range(size):
            row = out[number, start : start + size - i]
            for j in range(row.size):
                row[j] = factor * matrices[number, i, i + j]
            row[0] = matrices[number, i, i]
            start += row.size
    return out
