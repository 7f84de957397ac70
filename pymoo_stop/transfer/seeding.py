"""Seeding by a method that ranks sources.

A uniform sample says nothing about the target, so the sources cannot be ranked before some search. The host's own
first generations are that pilot, which is why seeding costs no evaluations of its own.
"""

from itertools import cycle

import numpy as np

from pymoo_stop.sources.sources import Sources
from pymoo_stop.transfer.strategy import Proposal
from pymoo_stop.utils.arrays import Array

PILOT_GENERATIONS = 4
_ELITES_PER_SOURCE = 5


def propose_elites(sources: Sources, distances: Array, count: int) -> Proposal:
    """Propose to each run `count` distinct members of the nearest sources' last populations, or all there are."""
    count = min(count, len(np.unique(sources.finals.x[: 64 * count], axis=0)))
    chosen = [_select_nearest_elites(sources, order, count) for order in distances.argsort(kind="stable")]
    return Proposal(np.array([x for x, _ in chosen]), np.array([source for _, source in chosen]))


def _select_nearest_elites(sources: Sources, order: Array, count: int) -> tuple[Array, Array]:
    found: dict[bytes, tuple[Array, int]] = {}
    for source in cycle(order.tolist()):
        full = min(count, len(found) + _ELITES_PER_SOURCE)
        for x in sources.population(source, -1).astype(float):
            if len(found) < full:
                found.setdefault(x.tobytes(), (x, source))
        if len(found) == count:
            break
    points, credited = zip(*found.values(), strict=True)
    return np.array(points), np.array(credited)
