"""The problems of a study."""

import inspect
import os
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeIs

import numpy as np

from pymoo_stop.adapters.lookup import find_instance, is_pymoo, pymoo_problem
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.catalog.names import get_canonical_name
from pymoo_stop.core.variables import Variables
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.storage.knowledge_base import KnowledgeBase, as_knowledge_base
from pymoo_stop.storage.metadata import Features
from pymoo_stop.study import signatures
from pymoo_stop.utils.files import as_path
from pymoo_stop.utils.random_streams import create_rng, seed_global_generators
from pymoo_stop.utils.validation import InputError, get_object_name
lazy from pymoo_stop.adapters.pymoo.problem import ProblemTask


@dataclass(frozen=True, eq=False)
class StudyInstance:
    """Instance `number` of a `problem`: either an `Instance`, or a name and the `defaults` to build it with.

    A task of a sequence has the `features` that methods see, and the `previous` task unless it is the first.
    """

    problem: str
    number: int
    source: Instance | str
    defaults: Mapping[str, Any] = field(default_factory=dict)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    features: Features | None = None
    previous: StudyInstance | None = None

    def list_sequence(self) -> list[StudyInstance]:
        """Return the earlier tasks of its sequence, followed by itself."""
        tasks = [self]
        while tasks[-1].previous is not None:
            tasks.append(tasks[-1].previous)
        return tasks[::-1]

    def build(self) -> Instance:
        """Return the instance."""
        if isinstance(self.source, Instance):
            return self.source
        instance = find_instance(self.source, {}, self.defaults)
        if instance is None:
            raise InputError(f"{self.source} is not known here; do all workers have the same pymoo-stop?")
        instance.jobs = 1
        return instance

    def create_signature(self) -> signatures.Signature:
        """Return the signature that distinguishes this problem from another with the same name."""
        instance = self.source
        if isinstance(instance, str):
            alias = "" if get_canonical_name(instance) == self.problem else instance
            return signatures.create_builtin_signature(alias + self.build().target.revision)
        tasks = [
            (task.box.key, np.array(task.optimum, float).tobytes()) for task in (instance.target, *instance.sources)
        ]
        runs = [(run[-1].x.tobytes(), run.evaluations.tobytes(), run.space.key) for run in instance.stored or ()]
        fixed_data = repr((tasks, runs, instance.solver.budget, instance.seed))
        fixed_data += "" if self.features is None else repr(sorted(self.features.items()))
        return signatures.create_user_signature((instance.target, instance.sources, instance.solver.solver), fixed_data)


def create_instances(
    name: str | None,
    problem: object,
    count: int,
    defaults: Mapping[str, Any],
    knowledge_base: KnowledgeBase | None,
    variables: Variables | None = None,
) -> list[StudyInstance]:
    """Return `count` instances of a generated problem or a factory, with successive seeds, or else one."""
    if isinstance(problem, str | os.PathLike):
        text = os.fspath(problem)
        name = name or get_canonical_name(text)
        resolved = find_instance(problem, {}, defaults)
        if resolved is not None and not os.path.exists(as_path(text)):  # noqa: PTH110  (It accepts any text.)
            numbers = range(1 if "@seed=" in text.lower() else count)
            instances = [StudyInstance(name, i, text, {**defaults, "seed": defaults["seed"] + i}) for i in numbers]
            if knowledge_base is None:
                return instances
            return [
                StudyInstance(name, planned.number, as_instance(planned.build(), knowledge_base))
                for planned in instances
            ]
        if resolved is None and "@" in text:
            raise InputError(f"{text}: only this package's problems take options and sweeps")
        problem = resolved or pymoo_problem(text)
    if is_factory(problem):
        options = {"k": defaults["k"]} if "k" in defaults and accepts_keyword(problem, "k") else {}
        created = [_call_factory(problem, defaults["seed"] + number, options) for number in range(count)]
        name = name or get_object_name(problem).strip("<>")
        return [StudyInstance(name, i, as_instance(one, knowledge_base, variables)) for i, one in enumerate(created)]
    instance = as_instance(problem, knowledge_base, variables)
    return [StudyInstance(name or instance.name, 0, instance)]


def is_factory(problem: object) -> TypeIs[Callable[..., Any]]:
    """Return whether `problem` is a function from a seed to a problem."""
    return callable(problem) and not isinstance(problem, type | BaseTask) and not is_pymoo(problem, "Problem")


def accepts_keyword(function: Callable[..., Any], name: str) -> bool:
    """Return whether `function` can be called with a seed and the keyword argument `name`."""
    try:
        inspect.signature(function).bind_partial(0, **{name: None})
    except TypeError, ValueError:
        return False
    return True


def _call_factory(factory: Callable[..., Any], seed: int, options: Mapping[str, object]) -> object:
    try:
        inspect.signature(factory).bind(seed, **options)
    except (TypeError, ValueError) as error:
        raise InputError(f"A function in problems must take a seed, and return a problem; {error}") from None
    with seed_global_generators(create_rng("factory", seed)):
        return factory(seed, **options)


def get_optimal_value(task: BaseTask) -> float | None:
    """Return the minimum of a single-objective `task`, or None if it is unknown."""
    front = task.pareto_front()
    return float(front.min()) if front is not None and front.size and np.isfinite(front).all() else None


def as_instance(problem: Any, knowledge_base: KnowledgeBase | None, variables: Variables | None = None) -> Instance:
    """Return `problem` as an instance, with `knowledge_base` instead of its sources unless that is None.

    `variables` describes those of a user's pymoo problem.
    """
    if isinstance(problem, type) and hasattr(problem, "evaluate"):
        problem = problem()
    if type(problem).__name__ == "StopProblem":
        problem = problem.instance
    if isinstance(problem, Instance):
        if knowledge_base is None:
            return problem
        problem = problem.target
    if is_pymoo(problem, "Problem"):
        knowledge_base = getattr(problem, "knowledge_base", None) if knowledge_base is None else knowledge_base
        problem = ProblemTask(problem, variables=variables)
    if not isinstance(problem, BaseTask):
        raise InputError(
            "A problem must be a name, a path, an Instance, a task, a pymoo problem, or a function from a seed to "
            f"one of those; got {problem!r:.80}"
        )
    runs = None if knowledge_base is None else KnowledgeBase(as_knowledge_base(knowledge_base))
    return Instance(problem.name, problem, [], knowledge_base=runs)
