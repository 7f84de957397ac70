"""Similarity (Eq. 11), its histogram (Eq. 12) and optimum coverage (Eq. 9) of Xue et al."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.box import Bounds, Box
from pymoo_stop.core.distances import encode_neighbors, sum_distances
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.validation import InputError, check_integer


def _in_unit_box(name: str, points: ArrayLike, bounds: Bounds) -> Array:
    x = np.atleast_2d(as_float_array(name, points))
    if x.ndim != 2 or not x.size:
        raise InputError(f"{name} must have shape (k, dim); got {x.shape}")
    box = Box(bounds, x.shape[1])
    if not box.get_overshoot(x) <= 1e-9:
        raise InputError(f"{name} must be finite and lie within the bounds; pass bounds=(lower, upper)")
    return np.clip(box.to_unit(x), 0, 1)


def similarity(sources: ArrayLike, target: ArrayLike, *, bounds: Bounds = (0, 1)) -> Array:
    """Return 1 minus the Chebyshev distance, in the normalized space, from each source optimum to the target's.

    Args:
        sources: The sources' optima (k, dim).
        target: The target's optimum.
        bounds: (lower, upper) of the bounds, each a number or one for every variable.

    Returns:
        The k similarities, from 0 to 1.

    Examples:
        >>> similarity([[1.0, 4.0]], [2.0, 2.0], bounds=(0, 10)).tolist()
        [0.8]
    """
    s = _in_unit_box("sources", sources, bounds)
    t = _in_unit_box("target", target, bounds)
    if t.shape != (1, s.shape[1]):
        raise InputError(f"target must be one point of {s.shape[1]} variables; got shape {np.shape(target)}")
    return 1 - np.abs(s - t).max(axis=1)


def compute_similarities(space: Space, sources: Sequence[Array], target: Array) -> Array:
    """Return the similarity of each normalized optimum in `sources` to `target`, over their shared variables.

    By `space`, it is the fraction of equal bits or of the shared undirected edges of two tours, or Eq. 11.
    """
    dims = np.array([min(len(source), len(target)) for source in sources])
    padded = np.array([np.append(source[:dim], target[dim:]) for source, dim in zip(sources, dims, strict=True)])
    if space.common_kind in (Kind.BINARY, Kind.PERMUTATION):
        encoded = encode_neighbors(space, np.vstack([target, padded]))
        return 1 - sum_distances(space, encoded[:1], encoded[1:, None]) / dims
    return similarity(padded, target) if (space.kinds <= Kind.INTEGER).all() else np.full(len(sources), np.nan)


def as_similarities(values: ArrayLike) -> Array:
    """Check that `values` is a list of numbers in [0, 1]."""
    s = as_float_array("similarities", values)
    if s.ndim != 1 or not s.size or not ((s >= 0) & (s <= 1)).all():
        raise InputError(f"similarities must be a list of numbers in [0, 1]; got {s!r:.100}")
    return s


@dataclass(frozen=True, eq=False)
class Histogram:
    """The `shares` of the sources in equal bins of similarity. `generate` takes it as a distribution.

    Args:
        shares: One for each bin, from similarity 0 to 1.

    Examples:
        >>> Histogram(np.array([0.25, 0.75])).density.tolist()
        [0.5, 1.5]
    """

    shares: Array

    @property
    def edges(self) -> Array:
        """The edges of the bins."""
        return np.arange(len(self.shares) + 1) / len(self.shares)

    @property
    def density(self) -> Array:
        """The shares divided by the width of a bin, so that the area is 1."""
        return self.shares * len(self.shares)


def similarity_histogram(similarities: ArrayLike, *, bins: int = 20) -> Histogram:
    """Count similarities in bins that are closed on the right; 0 counts in the first.

    Args:
        similarities: Numbers from 0 to 1.
        bins: The number of equal bins.

    Returns:
        The histogram, which `generate` takes as a distribution.

    Examples:
        >>> similarity_histogram([0.1, 0.5, 0.7, 0.9], bins=2).shares.tolist()
        [0.5, 0.5]
    """
    s = as_similarities(similarities)
    bins = check_integer("bins", bins, 1, 10**6)
    index = np.searchsorted(np.arange(1, bins + 1) / bins, s - 1e-12)
    return Histogram(np.bincount(index, minlength=bins) / len(s))


def optimum_coverage(optima: ArrayLike, *, bounds: Bounds = (0, 1), bins: int = 100) -> float:
    """Return the fraction of the cells, on a grid of `bins` per variable, that hold an optimum.

    Args:
        optima: Points (k, dim).
        bounds: (lower, upper) of the bounds, each a number or one for every variable.
        bins: The cells along each variable.

    Returns:
        A share from 0 to 1.

    Examples:
        >>> optimum_coverage([[0.1, 0.1], [0.9, 0.1]], bins=2)
        0.5
    """
    u = _in_unit_box("optima", optima, bounds)
    bins = check_integer("bins", bins, 1, 10**9)
    cells = np.minimum((u * bins).astype(np.int64), bins - 1)
    return len(np.unique(cells, axis=0)) * float(bins) ** -u.shape[1]
