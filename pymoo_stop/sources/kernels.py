"""The inner loops of the selectors. A run's result never depends on the other runs of its batch."""

import math

import numpy as np

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit, jit_inline

_ABSOLUTE, _SQUARE, _PRODUCT = range(3)
_SINGLE_ROUNDING = 2e-7


@jit
def compute_moments(x: Array) -> tuple[Array, Array]:
    """Return the means and sample standard deviations of populations (m, n, d)."""
    m, n, d = x.shape
    mean = np.zeros((m, d))
    std = np.zeros((m, d))
    for p in range(m):
        for i in range(n):
            for j in range(d):
                mean[p, j] += x[p, i, j]
        for j in range(d):
            mean[p, j] /= n
        for i in range(n):
            for j in range(d):
                std[p, j] += (x[p, i, j] - mean[p, j]) ** 2
        for j in range(d):
            std[p, j] = math.sqrt(std[p, j] / max(n - 1, 1))
    return mean, std


@jit_inline
def _sum_pairwise(a: Array, b: Array, term: int) -> Array:
    """Sum a term over the columns, for each row of a with each row of b. The compiler drops the unused terms."""
    out = np.empty((a.shape[0], b.shape[0]))
    for s in range(b.shape[0]):
        for r in range(a.shape[0]):
            total = 0.0
            for j in range(a.shape[1]):
                u = a[r, j]
                v = b[s, j]
                total += u * v if term == _PRODUCT else abs(u - v) if term == _ABSOLUTE else (u - v) ** 2
            out[r, s] = total
    return out


@jit
def compute_manhattan(a: Array, b: Array) -> Array:
    """Return the L1 distance from each row of a to each row of b."""
    return _sum_pairwise(a, b, _ABSOLUTE)


@jit
def manhattan_to_columns(a: Array, b: Array) -> Array:
    """Return the L1 distance from one point to each column of b: faster than rows when they are short."""
    out = np.zeros(b.shape[1])
    for j in range(a.size):
        value = a[j]
        row = b[j]
        for s in range(row.size):
            out[s] += abs(value - row[s])
    return out


@jit
def squared_euclidean(a: Array, b: Array) -> Array:
    """Return the squared distance from each row of a to each row of b."""
    return _sum_pairwise(a, b, _SQUARE)


@jit
def compute_inner_products(a: Array, b: Array) -> Array:
    """Return the inner product of each row of a with each row of b."""
    return _sum_pairwise(a, b, _PRODUCT)


@jit_inline
def _get_larger(a: float, b: float) -> float:
    return a if a > b else b  # One instruction, unlike max.


@jit_inline
def _sum_farthest_variables(target: Array, class_sums: Array, members: Array, ends: Array) -> float:
    """Sum, over a source's members (size, d), the largest over the variables of Σ |difference| to the target's class.

    Class c is the rows from `ends[c]` to `ends[c + 1]`. |a - b| = 2 max(a, b) - a - b takes half the additions.
    """
    dim = target.shape[1]
    sums = np.empty(dim)
    member_values = np.empty(dim)
    total = 0.0
    for c in range(ends.size - 1):
        start = ends[c]
        end = ends[c + 1]
        for member in range(start, end):
            for j in range(dim):
                member_values[j] = members[member, j]
                sums[j] = -0.5 * (class_sums[c, j] + (end - start) * member_values[j])
            for i in range(start, end - 1, 2):
                for j in range(dim):
                    sums[j] += _get_larger(member_values[j], target[i, j]) + _get_larger(
                        member_values[j], target[i + 1, j]
                    )
            for j in range(dim * ((end - start) % 2)):
                sums[j] += _get_larger(member_values[j], target[end - 1, j])
            farthest = 0.0
            for j in range(dim):
                farthest = _get_larger(sums[j], farthest)
            total += 2.0 * farthest
    return total


def bound_farthest_variables(target: Array, sources: Array, ends: Array, only_nearest: bool) -> Array:
    """Return `_sum_farthest_variables` for each of the sources (k, size, d).

    With `only_nearest`, one that cannot be the nearest gets a lower bound instead, which is above the least distance:
    Σ |s - t| is at least |Σ (s - t)|. Summing that bound stops as soon as it is too high.
    """
    class_sums = np.add.reduceat(target, ends[:-1])
    means = (class_sums / (ends[1:] - ends[:-1])[:, None]).astype(np.float32)
    order = np.abs(sources[:, 0] - means[0]).max(axis=1).argsort()
    return _bound_in_order(target, class_sums, means, sources, order, ends, only_nearest)


@jit
def _bound_in_order(
    target: Array, class_sums: Array, means: Array, sources: Array, order: Array, ends: Array, only_nearest: bool
) -> Array:
    out = np.empty(len(sources))
    min_distance = np.inf
    for s in order:
        bound = 0.0
        for c in range((ends.size - 1) * only_nearest):
            for member in range(ends[c], ends[c + 1] * (bound <= min_distance)):
                bound += (ends[c + 1] - ends[c]) * (_farthest_from(means[c], sources[s, member]) - _SINGLE_ROUNDING)
        out[s] = bound if bound > min_distance else _sum_farthest_variables(target, class_sums, sources[s], ends)
        min_distance = min(min_distance, out[s])
    return out


@jit_inline
def _farthest_from(mean: Array, point: Array) -> float:
    # The bits of floats that are not negative have their order, and a maximum of integers vectorizes.
    highest = np.int32(0)
    for j in range(mean.size):
        highest = max(highest, np.float32(abs(np.float32(point[j]) - mean[j])).view(np.int32))
    return float(np.int32(highest).view(np.float32))
