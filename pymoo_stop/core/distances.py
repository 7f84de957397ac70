"""The distance between two points of any space.

It is the sum of the normalized differences of the numeric variables, 1 for each categorical variable that differs, and
1 for each undirected edge of a permutation, read as a tour, that the other point lacks.
"""

import numpy as np

from pymoo_stop.core.space import Kind, Space
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit


def encode_neighbors(space: Space, unit: Array) -> Array:
    """Return the normalized points `unit` (..., dim) as numbers, options, and each item's successor and predecessor."""
    positions = unit[..., space.get_columns(Kind.PERMUTATION)]
    tours = positions.argsort(axis=-1, kind="stable")
    ranks = tours.argsort(axis=-1)
    neighbors = [np.take_along_axis(np.roll(tours, shift, axis=-1), ranks, axis=-1) for shift in (-1, 1)]
    choices = space.get_columns(Kind.CHOICE)
    options = np.rint(unit[..., choices] * space.upper[choices])
    return np.concatenate([unit[..., space.kinds < Kind.CHOICE], options, *neighbors], axis=-1, dtype=np.float32)


def sum_distances(space: Space, points: Array, groups: Array) -> Array:
    """Return, for each of `groups` (k, n, ...), the summed distance of its rows from those of `points` (n, ...).

    Both come from `encode_neighbors`.
    """
    ends = int((space.kinds < Kind.CHOICE).sum()), int((space.kinds <= Kind.CHOICE).sum())
    return _sum_distances(np.ascontiguousarray(points), np.ascontiguousarray(groups), *ends, space.dim)


@jit
def _sum_distances(points: Array, groups: Array, numeric_end: int, choice_end: int, dim: int) -> Array:
    sums = np.zeros(len(groups))
    item_count = dim - choice_end
    for group in range(len(groups)):
        for row in range(len(points)):
            first, second = points[row], groups[group, row]
            total = 0.0
            for j in range(numeric_end):
                total += abs(first[j] - second[j])
            count = 0
            for j in range(numeric_end, choice_end):
                count += first[j] != second[j]
            for j in range(choice_end, dim):
                count += (first[j] != second[j]) & (first[j] != second[j + item_count])
            sums[group] += total + count
    return sums
