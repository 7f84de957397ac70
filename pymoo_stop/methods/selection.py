"""What to transfer. A selector gives the distance (runs, k) from each run to each source.

S and T stand for a source's and the target's population. WD, KLD, SA and ROC depart from the
authors' code; docs/departures.md says how and why.
"""

from collections.abc import Callable

import numpy as np

from pymoo_stop.core.distances import encode_neighbors, sum_distances
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.methods.second_order import kullback_leibler, subspace_alignment
from pymoo_stop.sources import kernels
from pymoo_stop.sources.sources import Sources, by_rank_quantile
from pymoo_stop.sources.stage import Stage
from pymoo_stop.transfer.strategy import Batch
from pymoo_stop.utils.arrays import Array

type Selector = Callable[[Stage, Batch], Array]


def at_random(sources: Stage, target: Batch) -> Array:
    """R: uniform random numbers."""
    return target.random(len(sources))


def compute_hamming(sources: Stage, target: Batch) -> Array:
    """H: the smallest distance between T's best and the best of any generation of the source."""
    _, first = sources.sources.paths
    return np.array([np.minimum.reduceat(_measure_paths(sources.sources, x[0]), first) for x in target.x])


def _is_numeric(space: Space) -> bool:
    return bool(space.kinds.max() < Kind.CHOICE)


def _measure_paths(sources: Sources, point: Array) -> Array:
    """Return the distance from `point` to the best of each generation of each source."""
    space = sources.space
    if _is_numeric(space):
        return kernels.manhattan_to_columns(point, sources.paths[0])
    return sum_distances(space, encode_neighbors(space, point[None]), sources.final.statistic(_encode_paths))


def _encode_paths(final: Stage) -> Array:
    return encode_neighbors(final.sources.space, final.sources.paths[0].T[:, None])


def nearest_best(sources: Sources, source: int, point: Array) -> Array:
    """Return what H transfers: the one of the source's generation bests that is nearest to `point`."""
    bests, first = sources.paths
    path = bests[:, first[source] : first[source + 1] if source + 1 < len(first) else None].T
    if _is_numeric(space := sources.space):
        return path[np.abs(path - point).sum(axis=1).argmin()]
    encoded = encode_neighbors(space, np.vstack([point, path]))
    return path[sum_distances(space, encoded[:1], encoded[1:, None]).argmin()]


def compute_euclidean(sources: Stage, target: Batch) -> Array:
    """E: ‖mean S - mean T‖."""
    return np.sqrt(kernels.squared_euclidean(target.mean, sources.mean))


def compute_wasserstein(sources: Stage, target: Batch) -> Array:
    """WD: sqrt(‖mean S - mean T‖² + ‖std S - std T‖²), the 2-Wasserstein distance of diagonal Gaussians."""
    means = kernels.squared_euclidean(target.mean, sources.mean)
    return np.sqrt(means + kernels.squared_euclidean(target.std, sources.std))


def ordinal_correlation(sources: Stage, target: Batch) -> Array:
    """OC: the sum of the distances between members of equal rank."""
    runs, size, _ = target.x.shape
    if not _is_numeric(space := sources.sources.space):
        members = sources.statistic(_encode_paired, size)
        return np.array([sum_distances(space, x, members) for x in encode_neighbors(space, target.x)])
    return kernels.compute_manhattan(
        target.x.reshape(runs, -1), sources.statistic(_pair_by_rank, size).reshape(len(sources), -1)
    )


def relaxed_ordinal_correlation(sources: Stage, target: Batch, *, only_nearest: bool = False) -> Array:
    """ROC: like OC between three classes of c = n // 3 ranks, for each member in its farthest variable.

    With `only_nearest`, which is many times faster, the other sources' distances may be too low, but stay above it.
    """
    size = target.x.shape[1]
    c = size // 3
    ends = np.array([0, c, 2 * c, size] if c else [0, size])
    members = sources.statistic(_pair_by_rank, size)
    sums = [kernels.bound_farthest_variables(np.ascontiguousarray(x), members, ends, only_nearest) for x in target.x]
    return np.array(sums) / (size * (c or size))


def _pair_by_rank(sources: Stage, size: int) -> Array:
    return sources.map_populations(lambda x: (x if x.shape[1] == size else x[:, by_rank_quantile(x.shape[1], size)],))[
        0
    ]


def _encode_paired(sources: Stage, size: int) -> Array:
    return encode_neighbors(sources.sources.space, _pair_by_rank(sources, size))


DISTANCE_SELECTORS = (at_random, compute_hamming, ordinal_correlation)
"""They need only the distance between two points, which every space has. The others need means or coordinates."""
SELECTORS: dict[str, Selector] = {
    "R": at_random,
    "H": compute_hamming,
    "E": compute_euclidean,
    "KLD": kullback_leibler,
    "WD": compute_wasserstein,
    "OC": ordinal_correlation,
    "ROC": relaxed_ordinal_correlation,
    "SA": subspace_alignment,
}
