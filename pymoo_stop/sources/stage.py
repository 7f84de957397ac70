"""Every source's population at one point of its run."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

import numpy as np

from pymoo_stop.sources import kernels
from pymoo_stop.utils.arrays import Array
lazy from pymoo_stop.sources.sources import Sources

_CHUNK_VALUES = 2**16  # So many stay in the processor's cache through all the steps of a statistic.


class Stage:
    """Every source's population at one point of its run, which is what a selector gets. `len(stage)` is k.

    Args:
        sources: All the sources.
        key: What distinguishes this stage from their other stages.
        generations: Returns the number of each source's generation.

    Examples:
        >>> import pymoo_stop as stop
        >>> sources = stop.Sources(list(stop.get_instance("stop5", k=2).knowledge_base), stop.Space((-32, 32), 25))
        >>> sources.at(500).population(0).shape
        (50, 25)
    """

    def __init__(self, sources: Sources, key: Hashable, generations: Callable[[], Array]) -> None:
        self.sources = sources
        self._key = key
        self._find = generations

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def _generations(self) -> Array:
        return self.sources.cache.get_or_compute(Stage, self._key, self._find)

    def population(self, source: int) -> Array:
        """Return one source's population (size, dim), best first."""
        return self.sources.population(source, self._generations[source]).astype(float)

    def get_objectives(self, source: int) -> Array:
        """Return the objectives (size, m) of that population, on the source's own task."""
        history = self.sources.get_history(source)
        generation = self._generations[source]
        return history.points.values.objectives[history.members[slice(*history.starts[generation : generation + 2])]]

    def statistic[T](self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Return `function(self, *arguments)`, computed once for all the runs that reach this stage."""
        return self.sources.cache.get_or_compute((function, arguments), self._key, lambda: function(self, *arguments))

    def iterate_chunks(self) -> Iterator[tuple[Array, Array]]:
        """Yield all sources in small groups of one size, as (indices, populations (m, size, dim))."""
        sizes = self.sources.get_sizes(self._generations)
        for size in np.unique(sizes):
            group = np.flatnonzero(sizes == size)
            step = max(1, _CHUNK_VALUES // (size * self.sources.dim))
            for start in range(0, len(group), step):
                indices = group[start : start + step]
                yield indices, self.sources.get_populations(indices, self._generations[indices])

    def map_populations(self, function: Callable[[Array], tuple[Array, ...]]) -> tuple[Array, ...]:
        """Apply `function` to each chunk of populations, and put its results in the order of the sources."""
        results: list[Array] = []
        for indices, x in self.iterate_chunks():
            parts = function(x)
            results = results or [np.empty((len(self), *part.shape[1:]), part.dtype) for part in parts]
            for n, part in enumerate(parts):
                results[n] = results[n].astype(np.result_type(results[n], part), copy=False)
                results[n][indices] = part
        return tuple(results)

    @property
    def mean(self) -> Array:
        """The populations' means, (k, dim)."""
        return self.statistic(_compute_moments)[0]

    @property
    def std(self) -> Array:
        """The populations' sample standard deviations, (k, dim)."""
        return self.statistic(_compute_moments)[1]


def _compute_moments(stage: Stage) -> tuple[Array, ...]:
    return stage.map_populations(lambda x: kernels.compute_moments(x))
