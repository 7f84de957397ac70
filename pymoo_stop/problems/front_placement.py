"""Placing the centers of an MSTOP target and its sources in the normalized space."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from pymoo_stop.problems.embeddings import Embedding
from pymoo_stop.problems.mstop import compute_latent_set
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

_ATTEMPTS = 10_000


def draw_target_center(
    embedding: Embedding, dim: int, objectives: int, layout: str, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw the position intervals and the center. In the exact layout, the Pareto set lies within the bounds."""
    corners = np.array(list(product((0.0, 1.0), repeat=objectives - 1)))
    for _ in range(_ATTEMPTS):
        intervals = (rng.random((2, objectives - 1)) + np.array([[0], [1]])) / 2
        if layout == "reference":
            return intervals, rng.random(dim)
        # Each coordinate of the set is monotone in each position, so its extremes are at the corners.
        reach = embedding(compute_latent_set(intervals, corners, dim))
        lowest = -reach.min(axis=0)
        highest = 1 - reach.max(axis=0)
        if (lowest <= highest).all():
            return intervals, rng.uniform(lowest, highest)
    raise InputError('No Pareto set of this embedding fits into the box; choose another seed, or layout="reference"')


def draw_source_center(target: Array, similarity: float, layout: str, draws: Iterator[Array]) -> Array:
    """Return a source's center, towards the first of the uniform `draws` that does not end in a corner."""
    distance = 1 - similarity
    for _, draw in zip(range(_ATTEMPTS), draws, strict=False):
        center = np.clip(target + distance * (draw - target) / np.abs(draw - target).max(), 0, 1)
        if not np.isin(center, (0, 1)).all():
            break
    if layout == "exact" and np.abs(center - target).max() < distance - 1e-14:
        column = np.abs(target - 0.5).argmax()
        center[column] = np.clip(target[column] + (distance if target[column] < 0.5 else -distance), 0, 1)
    return center
