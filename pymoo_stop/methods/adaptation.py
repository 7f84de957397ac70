"""How to transfer. An adaptation maps the chosen point x, for one run, given the source's population S
and the target's T, each (size, dim) and best first. The host clips the result to the box."""

import math
from collections.abc import Callable

import numpy as np
lazy from scipy.linalg import block_diag, eigh

from pymoo_stop.methods.second_order import axis_count, principal_axes
from pymoo_stop.sources import kernels
from pymoo_stop.sources.sources import by_rank_quantile
from pymoo_stop.utils.arrays import Array

type Rng = np.random.Generator
type Adaptation = Callable[[Array, Array, Array, Rng], Array]


def mean_shift(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """M1-Tm: x + mean T - mean S."""
    return x + t.mean(axis=0) - s.mean(axis=0)


def elite_shift(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """M1-Te: the shift between the means of the best 40%, rounded up."""
    return mean_shift(x, s[: math.ceil(2 * len(s) / 5)], t[: math.ceil(2 * len(t) / 5)], rng)


def member_shift(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """M1-Tr: the shift between one random member of each top five."""
    return x + t[rng.integers(min(5, len(t)))] - s[rng.integers(min(5, len(s)))]


def elite_scaling(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """M1-M: x times the ratio of the means of the best one or two, chosen at random."""
    count = rng.integers(1, 3)
    return x * (t[:count].mean(axis=0) + 1e-6) / (s[:count].mean(axis=0) + 1e-6)


def moment_matching(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """M2-A: the map, variable by variable, that gives S the mean and variance of T."""
    (mean_s, std_s), (mean_t, std_t) = kernels.compute_moments(s[None]), kernels.compute_moments(t[None])
    return (mean_t + (x - mean_s) * np.sqrt((std_t**2 + 1e-5) / (std_s**2 + 1e-5)))[0]


def pair_by_rank(s: Array, t: Array) -> Array:
    """Return the member of S that has the rank quantile of each member of T."""
    return s[by_rank_quantile(len(s), len(t))]


def _fit_regression(features: Callable[[Array], Array], x: Array, s: Array, t: Array) -> Array:
    """Apply to x the shortest least-squares map from the features of S to T, paired by rank."""
    rows = features(np.vstack([x, pair_by_rank(s, t)]))
    return np.linalg.lstsq(rows[1:].T, rows[0])[0] @ t


def with_ones(x: Array) -> Array:
    """Add a column of ones."""
    return np.column_stack([x, np.ones(len(x))])


def linear_map(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """OC-L: the least-squares linear map from S to T."""
    return _fit_regression(np.asarray, x, s, t)


def affine_map(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """OC-A: the least-squares affine map from S to T."""
    return _fit_regression(with_ones, x, s, t)


def kernel_map(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """OC-K: kernel least squares with (a·b + 0.1)^5."""
    return _fit_regression(lambda rows: (rows @ rows[1:].T + 0.1) ** 5, x, s, t)


def network_map(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """OC-N: least squares on 2d logistic features of (x, 1), with weights uniform in [0, 1]."""
    weights = rng.random((len(x) + 1, 2 * len(x)))
    return _fit_regression(lambda rows: 1 / (1 + np.exp(-with_ones(rows) @ weights)), x, s, t)


def subspace_map(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """SA-L: x A Aᵀ B D Bᵀ, with the principal axes of SA and a diagonal D uniform in [0, 1]."""
    count = axis_count(len(t), len(x))
    a = principal_axes(s[None], count)[0]
    b = principal_axes(t[None], count)[0]
    return (x @ a.T @ a @ b.T * rng.random(count)) @ b


def latent_map(x: Array, s: Array, t: Array, rng: Rng) -> Array:
    """ROC-L: through three latent dimensions in which the better and the worse halves of S and T meet."""

    s, (n, d) = pair_by_rank(s, t), t.shape
    (mean_s, mean_t), spread = kernels.compute_moments(np.array([s, t]))
    std_s, std_t = np.where(spread > 1e-12, spread, 1.0)
    x = (x - mean_s) / std_s
    s = (s - mean_s) / std_s
    t = (t - mean_t) / std_t
    back = None
    if d > n + 1:
        # The eigenvalue 0 repeats in every direction that no member spans. Two of each side's are enough.
        forth, back = (np.linalg.qr(np.vstack([target_values, np.zeros(d)]).T)[0] for target_values in (s, t))
        x = x @ forth
        s = s @ forth
        t = t @ back
        d = n + 1

    better = np.arange(n) < n // 2
    links = (better[:, None] == better) / n**2
    degrees = np.diag(links.sum(axis=1))
    z = block_diag(s.T, t.T)
    g = 0.1 * z @ np.block([[degrees, -links], [-links, degrees]]) @ z.T
    c = block_diag(s.T @ s, -t.T @ t) / n

    matrix = g
    previous = np.inf
    for _ in range(101):
        try:
            p = eigh(matrix, subset_by_index=(0, min(3, 2 * d) - 1), check_finite=False)[1]
        except np.linalg.LinAlgError:  # The fast routine for a subset can fail on repeated eigenvalues.
            p = np.linalg.eigh(matrix)[1][:, :3]
        pulled = c @ p
        loss = np.linalg.norm(p.T @ pulled) + np.trace(p.T @ g @ p)
        if abs(loss - previous) <= 1e-6 * max(loss, 1.0):
            break
        matrix = pulled @ pulled.T + g / 2
        previous = loss
    y = x @ p[:d] @ np.linalg.pinv(p[d:])
    return mean_t + std_t * (y if back is None else back @ y)


ADAPTATIONS: dict[str, Adaptation] = {
    "M1-Tm": mean_shift,
    "M1-Te": elite_shift,
    "M1-Tr": member_shift,
    "M1-M": elite_scaling,
    "M2-A": moment_matching,
    "OC-L": linear_map,
    "OC-A": affine_map,
    "OC-K": kernel_map,
    "OC-N": network_map,
    "SA-L": subspace_map,
    "ROC-L": latent_map,
}
