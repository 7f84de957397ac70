"""KLD and SA, the selectors that need whole covariance matrices.

Both come down to the inner product of a symmetric matrix of the source with one of the target. With
few variables the sources' matrices are kept, packed. With many, only their thin factors are, so
that time and memory grow with d and not with d².
"""

import math
from collections.abc import Iterator

import numpy as np

from pymoo_stop.methods import matrix_kernels
from pymoo_stop.methods.eigenvectors import leading_eigenvectors
from pymoo_stop.sources import kernels
from pymoo_stop.sources.stage import Stage
from pymoo_stop.transfer.strategy import Batch
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.threads import limit_to_one_thread

PACKED_UP_TO = 128
"""The largest number of variables at which whole matrices are kept."""


@limit_to_one_thread()
def kullback_leibler(sources: Stage, target: Batch) -> Array:
    """KLD: KL(T ‖ S) of Gaussian fits, with each covariance C shrunk to 0.9 C + (0.1 tr C / d + 1e-12) I."""
    dim = target.x.shape[2]
    if dim <= PACKED_UP_TO:
        precision, mean, source_logdet = sources.statistic(_compute_precisions)
        covariance, logdet = _compute_covariance(target.x)
        quadratic = matrix_kernels.expected_quadratic(
            matrix_kernels.pack_symmetric(covariance, 1.0), target.mean, precision, mean
        )
    else:
        factor, ridge, logdet = _low_rank(target.x)
        quadratic = np.empty((len(factor), len(sources)))
        source_logdet = np.empty(len(sources))
        trace = (factor**2).sum(axis=(1, 2)) + dim * ridge
        for indices, w, mean, source_ridge, source_logdet[indices] in sources.statistic(_apply_woodbury):
            size = (w**2).sum(axis=(1, 2))
            for run, shift in enumerate(target.mean[:, None] - mean):
                explained = _compute_overlap(w, factor[run]) + ((w @ shift[:, :, None]) ** 2).sum(axis=(1, 2))
                full = trace[run] + (shift**2).sum(axis=1)
                quadratic[run, indices] = (full - explained - ridge[run] * size) / source_ridge
    return np.maximum(0.5 * (quadratic - dim + source_logdet - logdet[:, None]), 0)


@limit_to_one_thread()
def subspace_alignment(sources: Stage, target: Batch) -> Array:
    """SA: ‖A Aᵀ B - B‖, where A and B are the first min(ceil(d / 2), n - 1) principal axes of S and T."""
    runs, size, dim = target.x.shape
    count = axis_count(size, dim)
    axes = principal_axes(target.x, count)
    if dim <= PACKED_UP_TO:
        shared = kernels.compute_inner_products(
            matrix_kernels.pack_symmetric(_compute_gram(axes), 1.0), sources.statistic(_compute_projectors, count)
        )
    else:
        shared = np.empty((runs, len(sources)))
        for indices, source_axes in sources.statistic(_compute_axes, count):
            shared[:, indices] = [_compute_overlap(source_axes, target_axes) for target_axes in axes]
    return np.sqrt(np.maximum(count - shared, 0))


def axis_count(size: int, dim: int) -> int:
    """Return the number of principal axes that SA compares."""
    return min(math.ceil(dim / 2), size - 1)


def principal_axes(x: Array, count: int) -> Array:
    """Return up to `count` principal axes, as rows, of each of the populations (m, n, d)."""
    centered = _center_populations(x)
    _, size, dim = x.shape
    count = min(count, size - 1)
    if dim <= size:
        return leading_eigenvectors(_compute_gram(centered), count)
    # With more variables than members, the members' own inner products are the smaller problem.
    axes = leading_eigenvectors(centered @ centered.mT, count) @ centered
    lengths = np.linalg.norm(axes, axis=2, keepdims=True)
    return axes / np.where(lengths > 1e-7 * lengths[:, :1], lengths, np.inf)


def _center_populations(x: Array) -> Array:
    return matrix_kernels.center_rows(x)[0]


def _compute_gram(rows: Array) -> Array:
    return rows.mT @ rows


def _compute_overlap(factors: Array, other: Array) -> Array:
    """Return ‖F Gᵀ‖² for each of the factors F (m, r, d) and one factor G."""
    products = factors.reshape(-1, factors.shape[2]) @ other.T
    return (products**2).reshape(len(factors), products.size // len(factors)).sum(axis=1)


def _shrink_covariance(x: Array) -> tuple[Array, Array]:
    """Return Y and λ with which the shrunk covariance is YᵀY + λ I."""
    factor = _center_populations(x) * math.sqrt(_compute_scale(x))
    return factor, _compute_ridge(np.einsum("mij,mij->m", factor, factor), x)


def _compute_scale(x: Array) -> float:
    return 0.9 / max(x.shape[1] - 1, 1)


def _compute_ridge(trace: Array, x: Array) -> Array:
    return trace / (9 * x.shape[2]) + 1e-12


def _add_ridge(factor: Array, ridge: Array) -> tuple[Array, Array]:
    """Return YᵀY + λ I and its Cholesky factor."""
    matrix = _compute_gram(factor)
    np.einsum("mii->mi", matrix)[...] += ridge[:, None]
    return matrix, np.linalg.cholesky(matrix)


def _compute_logdet(cholesky: Array) -> Array:
    return 2 * np.log(np.einsum("mii->mi", cholesky)).sum(axis=1)


def _compute_covariance(x: Array) -> tuple[Array, Array]:
    covariance, cholesky = _add_ridge(*_shrink_covariance(x))
    return covariance, _compute_logdet(cholesky)


def _compute_precisions(sources: Stage) -> tuple[Array, ...]:
    def fit(x: Array) -> tuple[Array, ...]:
        centered, means = matrix_kernels.center_rows(x)
        products = _compute_gram(centered)
        ridges = _compute_ridge(_compute_scale(x) * np.einsum("mii->m", products), x)
        precisions, logdets = matrix_kernels.packed_inverses(products, _compute_scale(x), ridges)
        return precisions, means, logdets

    return sources.map_populations(fit)


def _compute_dual(x: Array) -> tuple[Array, Array, Array, Array]:
    """Return Y, λ, the Cholesky factor of YYᵀ + λ I, and the log-determinant of YᵀY + λ I."""
    factor, ridge = _shrink_covariance(x)
    cholesky = _add_ridge(factor.mT, ridge)[1]
    return factor, ridge, cholesky, _compute_logdet(cholesky) + (x.shape[2] - x.shape[1]) * np.log(ridge)


def _low_rank(x: Array) -> tuple[Array, Array, Array]:
    factor, ridge, _, logdet = _compute_dual(x)
    return factor, ridge, logdet


def _apply_woodbury(sources: Stage) -> list[tuple[Array, ...]]:
    """For each chunk of sources, W and λ with which the inverse covariance is (I - WᵀW) / λ."""

    def fit_populations() -> Iterator[tuple[Array, ...]]:
        for indices, x in sources.iterate_chunks():
            factor, ridge, cholesky, logdet = _compute_dual(x)
            w = matrix_kernels.triangular_inverse(cholesky) @ factor
            yield indices, w, x.mean(axis=1, dtype=float), ridge, logdet

    return list(fit_populations())


def _compute_axes(sources: Stage, count: int) -> list[tuple[Array, Array]]:
    return [(indices, principal_axes(x, count)) for indices, x in sources.iterate_chunks()]


def _compute_projectors(sources: Stage, count: int) -> Array:
    def project_axes(x: Array) -> tuple[Array]:
        axes = principal_axes(x, count)
        return (matrix_kernels.pack_symmetric(_compute_gram(axes), 2.0),)

    return sources.map_populations(project_axes)[0]
