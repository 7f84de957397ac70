"""A user's function as an algorithm."""

import inspect
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.adapters.advisor import CallerAdapter
from pymoo_stop.adapters.algorithms.base import OutsideHost, TransferOfRun
from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.engine.objective import Objective
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.transfer.loop import InjectionLoop
from pymoo_stop.transfer.method import Method
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import check_integer


class FunctionHost(OutsideHost):
    """Calls `function(objective, rng)`. If it has a parameter `transfer`, it can host methods."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function
        self.is_baseline = "transfer" not in inspect.signature(function).parameters

    def describe_incompatibility(self, task: BaseTask) -> str | None:
        return None

    def takes_space(self, space: Space) -> bool:
        return True

    def describe_refusal(self, method: Method) -> str | None:
        return "cannot be seeded; leave out the methods with +seed" if method.seeds else None

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        if self.is_baseline:
            self.function(objective, rng)
        else:
            self.function(objective, rng, transfer=_Transfer(objective, rng, transfer))


class _Transfer:
    """`transfer(x, f, count)` takes a population, and returns up to `count` evaluated points and their values."""

    def __init__(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        self._objective = objective
        self._loop = loop = InjectionLoop(EvaluationLog(objective.dim), objective.budget)
        if transfer is not None:
            sources = transfer.config.load_sources(objective.space)
            loop.add_method(transfer.config.start_method(sources, loop.log, rng.spawn(1)[0]))
            objective.watch = loop.tell
            transfer.logs.append((0, loop.events))

    def __call__(self, x: ArrayLike, f: ArrayLike, count: int) -> tuple[Array, Array]:
        population = Points.of(x, f)
        caller = CallerAdapter(check_integer("count", count), count)
        if not self._loop.methods:
            return np.empty((0, self._objective.dim)), population.f[:0]
        self._loop.end_generation(self._loop.log.find_rows(population.x), len(population.x))
        self._loop.inject(caller)
        return caller.x, self._objective(caller.x)
