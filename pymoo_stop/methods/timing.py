"""When to transfer. A rule gives the probability for one run, from the chosen source's population S
and the target's T, each (size, dim) and best first."""

from collections.abc import Callable

import numpy as np
lazy from scipy.optimize import brentq

from pymoo_stop.methods.gaussians import broad_fit, log_density
from pymoo_stop.sources import kernels
from pymoo_stop.utils.arrays import Array

type Timing = Callable[[Array, Array, np.random.Generator], float]


def get_constant_probability(s: Array, t: Array, rng: np.random.Generator) -> float:
    """Return 0.5."""
    return 0.5


def compute_overlap_probability(s: Array, t: Array, rng: np.random.Generator) -> float:
    """D-G: logistic(5 · the mean over variables of (std S + std T - |mean S - mean T|))."""
    (mean_s, std_s), (mean_t, std_t) = kernels.compute_moments(s[None]), kernels.compute_moments(t[None])
    return float(1 / (1 + np.exp(-5 * (std_s + std_t - np.abs(mean_s - mean_t)).mean())))


def rank_agreement(s: Array, t: Array, rng: np.random.Generator) -> float:
    """D-P: how well the other's best point explains each population's ranks, against its own best."""

    def compute_rank_error(population: Array, center: Array) -> int:
        by_distance = np.argsort(((population - center) ** 2).sum(axis=1), kind="stable")
        return int(np.abs(by_distance - np.arange(len(population))).sum())

    def divide_errors(self_error: int, cross_error: int) -> float:
        return self_error / cross_error if cross_error else (np.inf if self_error else 1.0)

    return min(
        1.0,
        (
            divide_errors(compute_rank_error(s, s[0]), compute_rank_error(s, t[0]))
            + divide_errors(compute_rank_error(t, t[0]), compute_rank_error(t, s[0]))
        )
        / 2,
    )


def mixture_likelihood(s: Array, t: Array, rng: np.random.Generator) -> float:
    """D-M: the p that maximizes the sum of log((1 - p/4) own density + (p/4) other density), plus noise."""
    model_s = broad_fit(s, rng)
    model_t = broad_fit(t, rng)
    density_ratio = np.concatenate(
        [log_density(s, *model_t) - log_density(s, *model_s), log_density(t, *model_s) - log_density(t, *model_t)]
    )
    gain = np.expm1(np.minimum(density_ratio, 600))

    def compute_slope(p: float) -> float:  # It falls with p, because the likelihood is concave.
        return float((gain / (4 + p * gain)).sum())

    best = (
        float(compute_slope(0) > 0)
        if compute_slope(0) <= 0 or compute_slope(1) >= 0
        else brentq(compute_slope, 0, 1, xtol=1e-06)
    )
    return min(max(best + rng.normal(0, 0.01), 0.0), 1.0)


TIMINGS: dict[str, Timing] = {
    "coin": get_constant_probability,
    "D-G": compute_overlap_probability,
    "D-P": rank_agreement,
    "D-M": mixture_likelihood,
}
