"""Questions that a user can put to a knowledge base outside a run."""

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.box import Bounds
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.methods.pipeline import Transfer
from pymoo_stop.methods.selection import Selector
from pymoo_stop.problems.measures import similarity
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.array_import import check_bounds
from pymoo_stop.storage.knowledge_base import KnowledgeBase, as_knowledge_base
from pymoo_stop.transfer.strategy import Batch
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError, check_integer


def source_distances(
    method: str | Selector,
    knowledge_base: KnowledgeBase,
    x: ArrayLike,
    f: ArrayLike,
    *,
    generation: int | None = None,
    bounds: Bounds = (0, 1),
    align: str | None = None,
    seed: int = 0,
) -> Array:
    """Return a selector's distance from a population to each source.

    Args:
        method: A selector, or its name.
        knowledge_base: The sources.
        x: The population (size, dim).
        f: Its values.
        generation: The one, from 0, at which each source is taken. By default, and if a source is shorter, its last.
        bounds: (lower, upper) of the bounds, each a number or one for every variable.
        align: As in `minimize`.
        seed: It matters to R alone.

    Returns:
        One distance for each run that has values. It is infinite for a run that does not fit `x`.

    Examples:
        >>> import pymoo_stop as stop
        >>> kb = stop.get_instance("stop5", k=3).knowledge_base
        >>> int(source_distances("E", kb, kb[1][-1].x, kb[1][-1].f).argmin())
        1
    """
    selector = Transfer(method)
    population = Points.of(x, f).best()
    space = Space(bounds, population.x.shape[1])
    sources = Sources.of(as_knowledge_base(knowledge_base), space, align)
    check_bounds(population.x, space)
    if not len(sources):
        return np.empty(0)
    stage = sources.final if generation is None else sources.at_generation(check_integer("generation", generation, 0))
    rngs = [np.random.default_rng(seed)]
    target = Batch(space.to_unit(population.x)[None], population.f[None], 0, generation or 0, 1, rngs)
    indices = np.union1d(sources.indices, sources.skipped_indices)
    distances = np.full(len(indices), np.inf)
    distances[indices.searchsorted(sources.indices)] = selector.compute_distances(stage, target)[0]
    return distances


def recorded_similarities(knowledge_base: KnowledgeBase, *, target: int = -1) -> Array:
    """Return the similarity (Eq. 11) of every other run's last best point to that of the run `target`.

    Args:
        knowledge_base: At least two runs.
        target: The index of the run that the others are compared with.

    Returns:
        One similarity for each other run.

    Examples:
        >>> import pymoo_stop as stop
        >>> kb = stop.get_instance("stop5", k=3).knowledge_base
        >>> recorded_similarities(kb).shape
        (2,)
    """
    if len(as_knowledge_base(knowledge_base)) < 2:
        raise InputError(f"Similarity needs at least 2 runs; the knowledge base has {len(knowledge_base)}")
    target = check_integer("target", target, -len(knowledge_base), len(knowledge_base) - 1)
    sources = Sources(list(knowledge_base), knowledge_base[target].space)
    is_target = sources.indices == target % len(knowledge_base)
    return similarity(sources.best[~is_target], sources.best[is_target])
