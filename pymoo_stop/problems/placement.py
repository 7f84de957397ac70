"""Placing the optima of a target and its sources in the normalized space (Eqs. 14 to 16 of Xue et al.)."""

from collections.abc import Callable, Sequence

import numpy as np

from pymoo_stop.utils.arrays import Array

LAYOUTS = ("exact", "reference")


def create_even_grid(k: int) -> Array:
    """Return the probabilities at which the authors take the similarities of k sources."""
    return np.linspace(0, 1, k) if k > 1 else np.ones(1)


def draw_target_optimum(dim: int, rng: np.random.Generator, shared_count: int | None = None) -> Array:
    """Draw a uniform point with `dim` coordinates, and set the smallest of the first `shared_count` to 0."""
    target = rng.random(dim)
    target[target[:shared_count].argmin()] = 0.0
    return target


def draw_source_optima(
    target: Array, get_quantiles: Callable[[Array], Array], dims: Sequence[int], layout: str, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the optima of sources around `target`, and one uniform number per source that selects its family.

    A source with fewer of `dims` than the target equals it in the remaining coordinates. Each source uses one row of
    random numbers, so the first sources stay the same when their number grows.
    """
    k = len(dims)
    draws = rng.random((k, len(target) + 2))
    distance = 1 - get_quantiles(draws[:, 0] if layout == "exact" else create_even_grid(k))

    direction = (draws[:, 2:] - target) * (np.arange(len(target)) < np.array(dims)[:, None])
    direction /= np.abs(direction).max(axis=1, keepdims=True)
    sources = np.clip(target + distance[:, None] * direction, 0, 1)  # Eq. 15
    if layout == "exact":
        # Clipping can break Eq. 16. Where the target is 0, any distance up to 1 fits within the bounds.
        short = np.abs(sources - target).max(axis=1) < distance - 1e-14
        sources[short, target.argmin()] = distance[short]
    return sources, draws[:, 1]
