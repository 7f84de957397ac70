"""Similarity distributions, each as a quantile function (Eq. 14 of Xue et al.)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pymoo_stop.problems.measures import Histogram, as_similarities
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.validation import InputError, create_choice_error, find_choice, normalize_name

type Distribution = Any
"""A name, a frozen `scipy.stats` distribution, a density function, the similarities themselves, or a `Histogram`."""

DISTRIBUTIONS: dict[str, Callable[[Array], Array]] = {
    "h1": np.ones_like,
    "h2": lambda u: (1 + np.sqrt(u)) / 2,
    "m1": lambda u: u,
    "m2": np.sqrt,
    "m3": lambda u: 1 - np.sqrt(1 - u),
    "m4": lambda u: np.where(u <= 0.5, np.sqrt(u / 2), 1 - np.sqrt((1 - u) / 2)),
    "l1": np.zeros_like,
    "l2": lambda u: (1 - np.sqrt(1 - u)) / 2,
}
_DENSITY_BINS = 4000


def get_distribution_name(distribution: Distribution) -> str:
    """Return the name of a distribution ("hm1" is the authors' spelling of "m1"), or "custom"."""
    if not isinstance(distribution, str):
        return "custom"
    spelled = normalize_name(distribution)
    name = find_choice(spelled, DISTRIBUTIONS) or find_choice(spelled.removeprefix("h"), DISTRIBUTIONS)
    if name:
        return name
    more = "; or a frozen scipy.stats distribution, a density function, k values or a Histogram"
    raise create_choice_error("similarity distribution", distribution, DISTRIBUTIONS, more)


def is_sample(distribution: Distribution) -> bool:
    """Return whether a distribution is given as the similarities themselves."""
    return not isinstance(distribution, str) and hasattr(distribution, "__len__")


def create_quantile_function(distribution: Distribution, count: int) -> Callable[[Array], Array]:
    """Validate `distribution`, and return a function from `count` probabilities to their similarities."""
    if is_sample(distribution):
        similarities = as_similarities(distribution).copy()
        if len(similarities) != count:
            raise InputError(f"{len(similarities)} similarities were given for k = {count} sources; give one for each")
        return lambda _: similarities
    if isinstance(distribution, Histogram):
        return _invert_histogram(distribution.shares)
    if hasattr(distribution, "ppf"):
        low, high = distribution.support()
        if not 0 <= low <= high <= 1:
            raise InputError(f"A similarity distribution must lie on [0, 1]; its support is [{low}, {high}]")
        return lambda u: np.clip(distribution.ppf(u), low, high)
    if callable(distribution):
        centers = (np.arange(_DENSITY_BINS) + 0.5) / _DENSITY_BINS
        return _invert_histogram([distribution(center) for center in centers])
    return DISTRIBUTIONS[get_distribution_name(str(distribution))]


def _invert_histogram(weights: Any) -> Callable[[Array], Array]:
    """Return the quantile function of the distribution that is uniform within equal bins of these `weights`."""
    w = as_float_array("A density", weights).copy()
    if w.ndim != 1 or not (np.isfinite(w).all() and (w >= 0).all() and w.any()):
        raise InputError("A density must be finite and not negative on [0, 1], and positive somewhere")
    nonempty_bins = np.flatnonzero(w)
    ends = np.cumsum(w[nonempty_bins])

    def get_quantiles(u: Array) -> Array:
        indices = np.minimum(np.searchsorted(ends, u * ends[-1]), len(nonempty_bins) - 1)
        fractions = np.clip(1 - (ends[indices] - u * ends[-1]) / w[nonempty_bins[indices]], 0, 1)
        return (nonempty_bins[indices] + fractions) / len(w)

    return get_quantiles
