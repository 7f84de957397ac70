"""A sequential transfer optimization problem."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from pymoo_stop.catalog.deferred import DeferredTasks
from pymoo_stop.core.space import Kind
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems.measures import compute_similarities
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError, check_integer


class Instance:
    """A target, its sources, and the knowledge base of their runs. `generate` and `get_instance` make one.

    Its attribute `jobs` is the number of cores on which slow sources are solved.

    Args:
        name: What results call it.
        target: The task to solve.
        sources: The earlier tasks. If one has another dimension, its variables correspond by position.
        solver: What solves them: the name of a backbone or a surrogate search, a backbone, or a function of
            (objective, rng). The default is "ea", or "nsga2" for multiple objectives.
        source_budget: The evaluations for each source; by default 5,000, or 200 for a surrogate search.
        seed: With `series`, it settles the sources' runs.
        series: The name without k; by default the name.
        knowledge_base: Their runs, if those exist already.

    Examples:
        >>> import pymoo_stop as stop
        >>> stop.get_instance("stop1", k=2).similarities.tolist()
        [1.0, 1.0]
    """

    def __init__(
        self,
        name: str,
        target: BaseTask,
        sources: Sequence[BaseTask],
        solver: Any = None,
        *,
        source_budget: int | None = None,
        seed: int = 0,
        series: str | None = None,
        knowledge_base: KnowledgeBase | None = None,
    ) -> None:
        _check_tasks(name, target, sources)
        if not isinstance(knowledge_base, KnowledgeBase | None):
            raise InputError(f"knowledge_base must be a KnowledgeBase; got {knowledge_base!r:.60}")
        if isinstance(solver, SourceSolver):
            solver, source_budget = solver.solver, solver.budget if source_budget is None else source_budget
        self.name = name
        self.target = target
        self.sources = sources if isinstance(sources, DeferredTasks) else tuple(sources)
        self.solver = SourceSolver.from_options(
            solver or ("ea" if target.n_objectives == 1 else "nsga2"), source_budget
        )
        self.seed = check_integer("seed", seed, 0)
        self.series = series or name
        self.given = knowledge_base is not None
        self._knowledge_base = knowledge_base
        self.jobs: int | None = None

    @property
    def knowledge_base(self) -> KnowledgeBase:
        """One run for each source, in their order. The sources are solved on first access."""
        if self._knowledge_base is None:
            if not self.sources:
                raise InputError(f"{self.name} has no sources of its own. Pass knowledge_base= to transfer.")
            self.solver.check_memory(self.target.dim, len(self.sources))
            label = (self.series, self.seed)
            self._knowledge_base = KnowledgeBase(self.solver.solve(self.sources, label, self.jobs, self.target.dim))
        return self._knowledge_base

    @property
    def stored(self) -> KnowledgeBase | None:
        """The knowledge base if solving the sources would not give it back: read from a file, or added to."""
        base = self._knowledge_base
        return base if base is not None and (self.given or len(base) != len(self.sources)) else None

    @property
    def similarities(self) -> Array:
        """The realized similarity of each source to the target; NaN if an optimum is unknown or the kinds are mixed."""
        optima = [task.unit_optimum for task in (self.target, *self.sources)]
        if any(optimum is None for optimum in optima) or not self.sources:
            return np.full(len(self.sources), np.nan)
        target, *sources = cast(list[Array], optima)
        return compute_similarities(self.target.space, sources, target)

    def __deepcopy__(self, memo: dict[int, Any]) -> Instance:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_knowledge_base": self.stored}

    def __repr__(self) -> str:
        return f"Instance({self.name}, dim={self.target.dim}, k={len(self.sources)}, seed={self.seed})"


def _check_tasks(name: object, target: object, sources: object) -> None:
    """Raise unless `sources` are tasks with the objective count and the kinds of variables of `target`."""
    if not isinstance(name, str):
        raise InputError(f"name must be a string; got {name!r:.60}")
    if not isinstance(target, BaseTask):
        raise InputError(f"target must be a Task or another BaseTask; got {target!r:.60}")
    if not isinstance(sources, Sequence) or isinstance(sources, str):
        raise InputError(f"sources must be a list of tasks; got {sources!r:.60}")
    for index, source in enumerate(() if isinstance(sources, DeferredTasks) else sources):
        if not isinstance(source, BaseTask):
            raise InputError(f"sources[{index}] must be a Task or another BaseTask; got {source!r:.60}")
        count = min(source.dim, target.dim)
        kinds, source_kinds = (np.maximum(task.space.kinds, Kind.LOGARITHMIC) for task in (target, source))
        if not np.array_equal(kinds[:count], source_kinds[:count]) or (
            source.dim != target.dim and Kind.PERMUTATION in kinds
        ):
            raise InputError(f"sources[{index}] has the variables {source.space}, and the target {target.space}")
        if source.n_objectives != target.n_objectives:
            raise InputError(
                f"sources[{index}] has {source.n_objectives} objectives, and the target {target.n_objectives}"
            )
