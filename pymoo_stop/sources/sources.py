"""The knowledge base as a method sees it: runs in the target's normalized space, and nothing else."""

from collections.abc import Callable, Container, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.sources.alignment import Alignment
from pymoo_stop.sources.cache import Cache
from pymoo_stop.sources.stage import Stage
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features
from pymoo_stop.storage.run import History, Run
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import check_choice

_HALF_WIDTH = 0.5 + 1e-6  # Of the normalized space, with a tolerance for points in single precision.


class Stacked(NamedTuple):
    """Several sources' points one after another: `x` (total, dim), and each source's `first` row and its size."""

    x: Array
    first: Array
    sizes: Array


class Known(NamedTuple):
    """Points (n, dim) that have no values, and the index in the knowledge base of the run of each."""

    x: Array
    indices: Array


def check_align(align: str | None) -> str | None:
    """Check the `align` option."""
    return None if align is None else check_choice("align", align, ("native", "box"))


def by_rank_quantile(size: int, count: int) -> Array:
    """Return the `count` ranks of a population of `size` that pair with ranks 0 to count - 1."""
    return (2 * np.arange(count) + 1) * size // (2 * count)


class Sources:
    """Recorded runs, aligned with one target's variables. `len(sources)` is k, and the latest run comes last.

    Attributes:
        space: The target's variables. Where it has no bounds, these are wide enough for the sources.
        indices: Each source's index in the knowledge base.
        skipped_indices: The indices of the runs that do not fit the target, such as those of another dimension.
        known: The points that were added without values, whose runs are no sources.

    Args:
        runs: The recorded runs.
        space: The target's variables.
        align: "native" or "box" for one rule for all runs, as in `minimize`.
        left_out: The IDs of runs to leave out.

    Examples:
        >>> import pymoo_stop as stop
        >>> sources = stop.Sources(list(stop.get_instance("stop5", k=2).knowledge_base), stop.Space((-32, 32), 25))
        >>> sources.best.shape
        (2, 25)
    """

    def __init__(
        self, runs: Sequence[Run], space: Space, align: str | None = None, left_out: Container[str] = ()
    ) -> None:
        included = [(index, run) for index, run in enumerate(runs) if run.id not in left_out]
        self._all = runs
        self._alignment = Alignment([run for _, run in included], space, check_align(align))
        usable = [(index, run) for index, run in included if self._alignment.is_compatible(run)]
        self.skipped_indices = sorted({index for index, _ in included} - {index for index, _ in usable})
        self._runs = [run for _, run in usable if run.about.has_values]
        self.indices = np.array([index for index, run in usable if run.about.has_values], dtype=int)
        self.space = self._alignment.space
        self.dim = space.dim
        self.cache = Cache()
        unvalued = [(index, run) for index, run in reversed(usable) if not run.about.has_values]
        self.known = Known(
            np.concatenate([np.empty((0, self.dim)), *(self._alignment(run, run.points.x) for _, run in unvalued)]),
            np.array([index for index, run in unvalued for _ in run.points.x], dtype=int),
        )

    @classmethod
    def of(
        cls, knowledge_base: KnowledgeBase, space: Space, align: str | None = None, left_out: Container[str] = ()
    ) -> Sources:
        """Return the sources of a knowledge base as it is now, without the IDs `left_out`. The latest is reused."""
        runs = list(knowledge_base)
        key = (space.key, align, [None if run.id in left_out else run for run in runs])
        latest = cast(tuple[object, Sources] | None, knowledge_base.cache.get("sources"))
        if latest is None or latest[0] != key:
            knowledge_base.cache["sources"] = latest = (key, cls(runs, space, align, left_out))
        return latest[1]

    def __len__(self) -> int:
        return len(self._runs)

    def __deepcopy__(self, memo: dict[int, object]) -> Sources:
        return self

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing at all to transfer."""
        return not self._runs and not len(self.known.x)

    @cached_property
    def has_fronts(self) -> bool:
        """Whether most sources have multiple objectives."""
        return 2 * sum(run.best.f.ndim > 1 for run in self._runs) > len(self)

    @cached_property
    def option_mismatch(self) -> str:
        """A sentence on the options of the sources' best points that the target lacks, or an empty string."""
        unmatched = self._alignment.find_unmatched_options()
        listed = ", ".join(f"{name} = {labels!r:.100}" for name, labels in list(unmatched.items())[:5])
        return listed and f"The problem has no options that match the earlier runs' {listed}, so others replace them."

    def describe_unknown_features(self, features: Features) -> str:
        """Return a sentence on the names in `features` that no source has, or an empty string."""
        names = sorted({name for run in self._runs for name in run.features}) if features else []
        unknown = [name for name in features if name not in names]
        if not (unknown and self._runs):
            return ""
        available = f"their features are {names!r:.200}" if names else "they have no features"
        return f"No earlier run has the features {unknown!r:.200}, so those are ignored; {available}."

    @property
    def ids(self) -> list[str]:
        """The IDs of the runs that it is made of."""
        return [self._all[index].id for index in np.union1d(self.indices, self.known.indices).tolist()]

    def name_of(self, index: int) -> str:
        """Return the name of the run at an index of the knowledge base; an empty text for -1."""
        return self._all[index].name if index >= 0 else ""

    def features(self, source: int) -> Features:
        """Return what the user has said of a source's task."""
        return self._runs[source].features

    # One source.

    def is_noisy(self, source: int) -> bool | None:
        """Return whether the replicates in a source differ, or None if it has none."""
        return self._runs[source].is_noisy

    def population(self, source: int, generation: int) -> Array:
        """Return one population (size, dim), best first. Generation -1 is the last."""
        run = self._runs[source]
        return self._alignment(run, run.points.x.take(run.get_members(generation), axis=0))

    def get_populations(self, chosen: Array, generations: Array) -> Array:
        """Return one population of each chosen source, (count, size, dim). They must be of one size."""
        firsts = self._spent.first[chosen] + chosen + generations
        starts = self._starts[firsts].tolist()
        size = self._starts[firsts[0] + 1] - starts[0]
        if not self._are_aligned:
            return np.array(list(map(self.population, chosen.tolist(), generations.tolist(), strict=True)))
        x = np.empty((len(chosen), size, self.dim), self._runs[0].points.x.dtype)
        for source, start, out in zip(chosen.tolist(), starts, x, strict=True):
            history = self._runs[source].history
            history.points.x.take(history.members[start : start + size], 0, out, "clip")  # That mode needs no buffer.
        return x

    def get_sizes(self, generations: Array) -> Array:
        """Return the size of one generation of each source."""
        firsts = self._spent.first + np.arange(len(self)) + generations
        return self._starts[firsts + 1] - self._starts[firsts]

    @cached_property
    def _starts(self) -> Array:
        return np.concatenate([run.history.starts for run in self._runs])

    @cached_property
    def _are_aligned(self) -> bool:
        """Whether the stored points are in the target's space, and of one type, like those of generated sources."""
        first = self._runs[0].points.x
        stored = ((run, run.points.x[:1]) for run in self._runs)
        return all(x.dtype == first.dtype and self._alignment(run, x) is x for run, x in stored)

    def get_history(self, source: int) -> History:
        """Return a source's record. Its points are in its own variables, and not aligned."""
        return self._runs[source].history

    def evaluated(self, source: int, *, clip: bool = True) -> Points:
        """Return every point that a source has evaluated, with its values on that source's own task.

        Unless `clip`, points outside the target's bounds keep their coordinates.
        """
        run = self._runs[source]
        return Points(self._alignment(run, run.points.x, clip=clip).astype(float, copy=False), run.points.values)

    def find_best_inside(self, source: int) -> Array:
        """Return the best point (0 or 1, dim) of `source` within the target's bounds, if its optimum is outside."""
        run = self._runs[source]
        if not (np.abs(self._alignment(run, run.best.x, clip=False) - 0.5) > _HALF_WIDTH).any():
            return np.empty((0, self.dim))
        points = self.evaluated(source, clip=False)
        is_inside = (np.abs(points.x - 0.5) <= _HALF_WIDTH).all(axis=1) & ~points.values.failed
        return np.clip(points.select_rows(np.flatnonzero(is_inside)).best(1).x, 0, 1)

    def best_points(self, source: int, share: float) -> Array:
        """Return the best `share` of the distinct points that were ever in one source's population."""
        run = self._runs[source]
        members = run.points.select_rows(np.unique(run.history.members))
        distinct = members.select_rows(np.unique(members.x, axis=0, return_index=True)[1])
        return self._alignment(run, distinct.best(max(1, int(share * len(distinct.x)))).x).astype(float)

    def fitted[T](self, source: int, function: Callable[[Sources, int], T]) -> T:
        """Return `function(self, source)`, cached with that run. `function` must not read other sources."""
        run = self._runs[source]
        key: Hashable = (function, self._alignment.get_cache_key(run))
        if key not in run.cache:
            run.cache[key] = function(self, source)
        return cast(T, run.cache[key])

    # All sources.

    @cached_property
    def best(self) -> Array:
        """Each source's best point, (k, dim)."""
        bests = [self._alignment(run, run.best.x) for run in self._runs]
        return np.concatenate([np.empty((0, self.dim)), *bests])

    @cached_property
    def finals(self) -> Stacked:
        """The last populations."""
        return _stack_arrays([self.population(source, -1).astype(float) for source in range(len(self))])

    def final_members(self, chosen: Array, u: Array) -> Array:
        """Return the member at rank quantile `u` of the last population of each chosen source."""
        finals = self.finals
        return finals.x[finals.first[chosen] + (u * finals.sizes[chosen]).astype(int)]

    @cached_property
    def paths(self) -> tuple[Array, Array]:
        """The best member of every generation as columns (dim, total), and each source's first column."""
        paths = []
        for run in self._runs:
            x = self._alignment(run, run.points.x[run.history.members[run.history.starts[:-1]]])
            paths.append(x[np.append(True, (x[1:] != x[:-1]).any(axis=1))])
        stacked = _stack_arrays(paths)
        return np.ascontiguousarray(stacked.x.T), stacked.first

    @cached_property
    def _spent(self) -> Stacked:
        return _stack_arrays([run.evaluations for run in self._runs])

    @cached_property
    def _moments(self) -> Array:
        return np.unique(self._spent.x)

    def at(self, evaluations: int) -> Stage:
        """Return each source's last population that had cost at most `evaluations`, or else its first."""
        moment = int(np.searchsorted(self._moments, evaluations, side="right"))

        def find_generations() -> Array:
            return np.maximum(np.add.reduceat(self._spent.x <= evaluations, self._spent.first, dtype=int) - 1, 0)

        return Stage(self, moment, find_generations)

    def at_generation(self, generation: int) -> Stage:
        """Return each source's population of that number, or its last."""
        return Stage(self, ("generation", generation), lambda: np.minimum(generation, self._spent.sizes - 1))

    @property
    def final(self) -> Stage:
        """The sources' last populations."""
        return Stage(self, len(self._moments), lambda: self._spent.sizes - 1)


def _stack_arrays(parts: list[Array]) -> Stacked:
    sizes = np.array([len(part) for part in parts])
    return Stacked(np.concatenate(parts), np.cumsum(sizes) - sizes, sizes)
