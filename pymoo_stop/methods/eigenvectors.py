"""The leading eigenvectors of many small symmetric matrices. SA needs them for every source and generation.

LAPACK takes about three times as long at 50 rows, because it finds all of them, one scalar step after another. Here
each step after the reduction to three diagonals works on all the wanted eigenvalues at once, and so vectorizes.
"""

import math

import numpy as np

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit, jit_inline

_LANES = 16
_SMALLEST = 1e-12  # This and the gaps are relative to the trace.
_BISECTIONS = 27
_MIN_RELATIVE_GAP = 1e-4
_MIN_GAP = 1e-10
_TINY = 1e-290


def leading_eigenvectors(matrices: Array, count: int) -> Array:
    """Return `count` eigenvectors as rows, the largest first, of each positive semi-definite matrix (m, n, n)."""
    vectors, is_doubtful = _find_leading(matrices, count)
    if is_doubtful.any():  # Eigenvalues that are nearly equal need LAPACK's care.
        vectors[is_doubtful] = np.linalg.eigh(matrices[is_doubtful])[1].mT[:, ::-1][:, :count]
    return vectors


@jit
def _find_leading(matrices: Array, count: int) -> tuple[Array, Array]:
    size = matrices.shape[1]
    width = (size + _LANES - 1) // _LANES * _LANES
    lanes = (count + _LANES) // _LANES * _LANES  # One eigenvalue more is found, to know the last gap.
    result = np.empty((len(matrices), count, size))
    is_doubtful = np.zeros(len(matrices), np.bool_)
    work = np.zeros((size, width))
    reflectors = np.zeros((size, width))
    diagonal = np.empty(size)
    off_diagonal = np.zeros(size)
    vectors = np.empty((size, lanes))
    for number in range(len(matrices)):
        trace = 0.0
        for i in range(size):
            trace += matrices[number, i, i]
        is_doubtful[number] = size < 3 or count >= size or not 1e-200 < trace < 1e200
        if is_doubtful[number]:
            continue
        for i in range(size):
            for j in range(size):
                work[i, j] = matrices[number, i, j] * (1.0 / trace)
        _reduce_to_tridiagonal(work, reflectors, diagonal, off_diagonal)
        values = _bisect_eigenvalues(diagonal, off_diagonal, lanes)
        for k in range(count):
            is_doubtful[number] |= values[k] - values[k + 1] < max(_MIN_RELATIVE_GAP * values[k], _MIN_GAP)
        if is_doubtful[number]:
            continue
        for _ in range(2):
            _solve_twisted(diagonal, off_diagonal, values, vectors)
        _reflect_back(reflectors, vectors)
        for k in range(count):
            for i in range(size):
                result[number, k, i] = vectors[i, k]
            is_doubtful[number] |= np.isnan(vectors[0, k])
    return result, is_doubtful


@jit_inline
def _reduce_to_tridiagonal(work: Array, reflectors: Array, diagonal: Array, off_diagonal: Array) -> None:
    """Householder's reduction, from the last row up. `beside[i]` joins the rows i - 1 and i."""
    size, width = work.shape
    pulled = np.empty(width)
    for row in range(size - 1, 0, -1):
        end = (row + _LANES - 1) // _LANES * _LANES
        v = reflectors[row]
        square = 0.0
        for j in range(end):
            v[j] = work[row, j] if j < row else 0.0
            square += v[j] * v[j]
            pulled[j] = 0.0
        diagonal[row] = work[row, row]
        off_diagonal[row] = -math.copysign(math.sqrt(square), v[row - 1])
        scale = 1.0 / math.sqrt(square - off_diagonal[row] * v[row - 1] + _TINY)  # The reflection is then I - v vᵀ.
        v[row - 1] -= off_diagonal[row]
        for j in range(end):
            v[j] *= scale
        for i in range(row):
            weight = v[i]
            for j in range(end):
                pulled[j] += weight * work[i, j]
        half = 0.0
        for j in range(end):
            half += 0.5 * v[j] * pulled[j]
        for j in range(end):
            pulled[j] = pulled[j] - half * v[j] if j < row else 0.0
        for i in range(row):
            first = v[i]
            second = pulled[i]
            for j in range(end):
                work[i, j] -= first * pulled[j] + second * v[j]
    diagonal[0] = work[0, 0]


@jit_inline
def _bisect_eigenvalues(diagonal: Array, off_diagonal: Array, lanes: int) -> Array:
    """Find the largest eigenvalues by halving their logarithms. Negative pivots count the eigenvalues below a value."""
    size = diagonal.size
    middle = np.full(lanes, math.sqrt(_SMALLEST))
    pivots = np.empty(lanes)
    below = np.empty(lanes)
    factor = _SMALLEST**-0.25
    for _ in range(_BISECTIONS):
        for k in range(lanes):
            pivots[k] = 1.0
            below[k] = 0.0
        for i in range(size):
            current = diagonal[i]
            square = off_diagonal[i] * off_diagonal[i] + _TINY
            for k in range(lanes):
                pivot = current - middle[k] - square / pivots[k]
                pivots[k] = pivot
                below[k] += 1.0 if pivot < 0.0 else 0.0
        for k in range(lanes):
            middle[k] *= 1.0 / factor if below[k] >= size - k else factor
        factor = math.sqrt(factor)
    return middle


@jit_inline
def _solve_twisted(diagonal: Array, off_diagonal: Array, values: Array, vectors: Array) -> None:
    """Solve for each vector from its largest entry out (Dhillon's twisted factorization), and improve its value."""
    size, lanes = vectors.shape
    down = np.empty((size, lanes))  # The ratio of an entry to the one after it, and then to the one before it.
    up = np.empty((size, lanes))
    residuals = np.full(lanes, np.inf)
    twist = np.zeros(lanes)
    for k in range(lanes):
        down[0, k] = 0.0
        up[size - 1, k] = 0.0
    for i in range(1, size):
        j = size - i
        for k in range(lanes):
            down[i, k] = -off_diagonal[i] / (diagonal[i - 1] - values[k] + off_diagonal[i - 1] * down[i - 1, k])
        following = off_diagonal[j + 1] if j + 1 < size else 0.0
        for k in range(lanes):
            up[j - 1, k] = -off_diagonal[j] / (diagonal[j] - values[k] + following * up[j, k])
    for i in range(size):
        following = off_diagonal[i + 1] if i + 1 < size else 0.0
        for k in range(lanes):
            residual = diagonal[i] - values[k] + off_diagonal[i] * down[i, k] + following * up[i, k]
            is_lowest = abs(residual) < abs(residuals[k])
            twist[k] = i if is_lowest else twist[k]
            residuals[k] = residual if is_lowest else residuals[k]
    for k in range(lanes):
        vectors[0, k] = 1.0
    for i in range(1, size):
        for k in range(lanes):
            vectors[i, k] = up[i - 1, k] * vectors[i - 1, k] if i > twist[k] else 1.0
    squares = np.empty(lanes)
    for k in range(lanes):
        squares[k] = vectors[size - 1, k] ** 2
    for i in range(size - 2, -1, -1):
        for k in range(lanes):
            vectors[i, k] = down[i + 1, k] * vectors[i + 1, k] if i < twist[k] else vectors[i, k]
            squares[k] += vectors[i, k] ** 2
    for k in range(lanes):
        values[k] += residuals[k] / squares[k]
        squares[k] = 1.0 / math.sqrt(squares[k])
    for i in range(size):
        for k in range(lanes):
            vectors[i, k] *= squares[k]


@jit_inline
def _reflect_back(reflectors: Array, vectors: Array) -> None:
    size, lanes = vectors.shape
    along = np.empty(lanes)
    for row in range(1, size):
        for k in range(lanes):
            along[k] = 0.0
        for i in range(row):
            weight = reflectors[row, i]
            for k in range(lanes):
                along[k] += weight * vectors[i, k]
        for i in range(row):
            weight = reflectors[row, i]
            for k in range(lanes):
                vectors[i, k] -= weight * along[k]
