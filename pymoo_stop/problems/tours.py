"""The family tsp: cities on a circle, whose shortest tour follows the circle."""

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.space import Kind, Space
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array, copy_read_only
from pymoo_stop.utils.validation import InputError

TOUR_FAMILY = "tsp"
MIN_CITY_COUNT = 4
_SMALL_CHANGE_COUNTS = {4: (0, 2), 5: (0, 2, 3, 5)}  # From 6 cities on, every count but 1 is possible.


class TourTask(BaseTask):
    """The length of a tour minus the shortest. City `optimum[i]` is on the unit circle, at the i-th of `angles`."""

    name = TOUR_FAMILY
    optimum: Array

    def __init__(self, optimum: ArrayLike, angles: ArrayLike) -> None:
        self.optimum = copy_read_only(np.ravel(optimum))
        self.angles = copy_read_only(np.reshape(angles, len(self.optimum)))
        self.space = Space((0, len(self.optimum) - 1), len(self.optimum), kinds=Kind.PERMUTATION)
        if not (np.diff(self.angles, append=self.angles[0] + 2 * np.pi) > 0).all():
            raise InputError("angles must increase strictly, within one turn")
        order = self._check_tours(self.optimum[None])
        self._cities = np.exp(1j * self.angles)[order[0].argsort()]
        self._shortest = self._compute_lengths(order)[0]

    def _check_tours(self, x: Array) -> Array:
        if not (np.sort(x, axis=1) == np.arange(self.dim)).all():
            raise InputError(
                f"A tour must contain each of 0 to {self.dim - 1} once. In pymoo, use PermutationRandomSampling, "
                "OrderCrossover and InversionMutation."
            )
        return x.astype(int)

    def _compute_lengths(self, tours: Array) -> Array:
        """The edges are summed in sorted order, so that all rotations and reflections of a tour have one length."""
        stops = self._cities[tours]
        edges = stops - np.roll(stops, 1, axis=1)
        return np.sort(np.sqrt(edges.real**2 + edges.imag**2), axis=1).sum(axis=1)

    def values(self, x: Array) -> Array:
        return self._compute_lengths(self._check_tours(x)) - self._shortest

    def unit_values(self, u: Array) -> Array:
        return self._compute_lengths(u.argsort(axis=1, kind="stable")) - self._shortest


def draw_angles(city_count: int, rng: np.random.Generator) -> Array:
    """Return one random angle in each of `city_count` equal sectors, with a gap between the sectors."""
    return 2 * np.pi * (np.arange(city_count) + 0.9 * rng.random(city_count)) / city_count


def change_edges(tour: Array, similarity: float, rng: np.random.Generator) -> Array:
    """Return a tour that shares with `tour` the nearest possible fraction of its undirected edges to `similarity`."""
    size = len(tour)
    counts = np.array(_SMALL_CHANGE_COUNTS.get(size) or [0, *range(2, size + 1)])
    change_count = counts[np.abs(counts - (1 - similarity) * size).argmin()]
    positions = np.arange(size)
    # Cut that many edges, and join the segments at random until no join restores an edge.
    while np.isin((positions - np.roll(positions, 1)) % size, (1, size - 1), invert=True).sum() != change_count:
        cuts = np.sort(rng.choice(size, change_count, replace=False))
        first, *segments = np.split(np.roll(np.arange(size), -cuts[0]), cuts[1:] - cuts[0])
        positions = np.concatenate(
            [first, *(segments[i][:: rng.choice((1, -1))] for i in rng.permutation(len(segments)))]
        )
    return tour[positions]
