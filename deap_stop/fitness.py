"""Our problems as DEAP fitness functions."""

import random
import struct
from typing import Any

import numpy as np

from deap_stop.individuals import AnyIndividual
from pymoo_stop.catalog.names import get_instance
from pymoo_stop.engine.meter import compute_penalized_objectives
from pymoo_stop.problems.families import Compiled
from pymoo_stop.problems.kernels import evaluate_packed
from pymoo_stop.problems.mstop import FrontTask
from pymoo_stop.problems.tasks import Task
from pymoo_stop.utils.validation import InputError


class Fitness:
    """A picklable `evaluate` for one of our problems, which returns the tuple of an individual's objectives.

    Noise comes from Python's `random`, like DEAP's other draws. A pickled copy holds the target task alone, so workers
    never receive the sources.

    Args:
        problem: As in `pymoo_stop.get_problem`.
        maximize: Whether to negate the values.
        **options: As in `pymoo_stop.get_problem`.

    Examples:
        >>> len(Fitness("mstop1", k=1)([0.0] * 50))
        2
    """

    def __init__(self, problem: Any, *, maximize: bool = False, **options: Any) -> None:
        self.task = task = get_instance(problem, **options).target
        self.sign = -1.0 if maximize else 1.0
        self.noise = task.noise
        self._is_bare = isinstance(task, FrontTask)
        function = task.family.function if isinstance(task, Task) and task.is_shifted_only else None
        self._code = function.code if isinstance(function, Compiled) else None
        self._has_options = bool(task.space.options)
        self._optimum: Any = task.optimum
        self._layout = f"{task.dim}d"

    def __call__(self, individual: AnyIndividual) -> tuple[float, ...]:
        values = self.evaluate_without_noise(individual)
        return self.add_noise(individual, values) if self.noise else values

    def evaluate_without_noise(self, individual: AnyIndividual) -> tuple[float, ...]:
        """Evaluate without noise."""
        individual = self.task.space.encode([individual])[0] if self._has_options else individual
        try:
            if type(individual).__iter__ is np.ndarray.__iter__ and individual.shape == (self.task.dim,):
                x = np.asarray(individual, float).tobytes()
            else:
                x = struct.pack(self._layout, *individual)
        except struct.error, TypeError, AttributeError:
            raise InputError(
                f"An individual of {self.task.name} must be {self.task.dim} numbers; got {individual!r:.100}"
            ) from None
        if self._code is not None:
            return (self.sign * evaluate_packed(self._code, x, self._optimum),)
        values = self.task.evaluate(np.frombuffer(bytearray(x)).reshape(1, -1))
        return tuple(
            (self.sign * (values.f if self._is_bare else compute_penalized_objectives(values))).ravel().tolist()
        )

    def add_noise(self, individual: AnyIndividual, values: tuple[float, ...]) -> tuple[float, ...]:
        """Add one draw of the noise to an individual's noise-free values."""
        if len(values) == 1:
            return (values[0] + self.sign * self.noise * random.random(),)
        f = self.task.add_noise(
            np.array([individual], float), self.sign * np.array([values]), np.array([random.random()])
        )
        return tuple((self.sign * f[0]).tolist())
