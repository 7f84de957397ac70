"""Evaluating the individuals of one call of `toolbox.map` or `toolbox.evaluate`."""

import math
import threading
from collections.abc import Callable, Iterator

from deap_stop.adapter import replace_rejected
from deap_stop.fitness import Fitness
from deap_stop.individuals import AnyIndividual
from deap_stop.repairs import Function
from deap_stop.toolbox_run import ToolboxRun
from pymoo_stop.storage.journal_writer import SYNC_INTERVAL_SECONDS
from pymoo_stop.utils.failures import Catching, Failure
from pymoo_stop.utils.partial_results import Mapper, iterate_results


def get_noisy_fitness(evaluate: object) -> Fitness | None:
    """Return the `Fitness` behind `evaluate`, if it has noise."""
    fitness = getattr(evaluate, "func", evaluate)
    return fitness if isinstance(fitness, Fitness) and fitness.noise else None


def map_untracked(mapper: Mapper, evaluate: Function, individuals: list[AnyIndividual]) -> list[object]:
    """Return `mapper(evaluate, individuals)`. Noise is drawn here, so that it is the same with any workers."""
    fitness = get_noisy_fitness(evaluate)
    if fitness is None:
        return list(mapper(evaluate, individuals))
    return list(map(fitness.add_noise, individuals, mapper(fitness.evaluate_without_noise, individuals), strict=True))


class Evaluation:
    """Evaluates individuals of `run` with `function`, through `mapper` if there is one, and tells the run.

    `lock` guards the run, and `on_finished` is called after each group of finished individuals.
    """

    def __init__(
        self,
        run: ToolboxRun,
        function: Function,
        mapper: Mapper | None,
        lock: threading.RLock,
        on_finished: Callable[[ToolboxRun, list[AnyIndividual]], None],
    ) -> None:
        self._run = run
        self._function = function
        self._mapper = mapper
        self._lock = lock
        self._on_finished = on_finished
        self._values: dict[int, object] = {}
        self._has_attached_results = False

    def evaluate(self, individuals: list[AnyIndividual]) -> None:
        """Evaluate the distinct `individuals`, which hold transferred points, and keep their values."""
        self._values.update(zip(map(id, individuals), self._evaluate_group(individuals)[0], strict=True))

    def complete_batch(self, individuals: list[AnyIndividual], rejected: list[AnyIndividual]) -> list[object]:
        """Evaluate the rest of `individuals`, replace the `rejected` ones and any others, and return all values."""
        remaining = [individual for individual in individuals if id(individual) not in self._values]
        values, ids = self._evaluate_group(remaining) if remaining else ([], [])
        if not self._run.loop.methods:
            return values
        with self._lock:
            rejected = rejected + [remaining[index] for index in self._run.loop.find_rejected(ids)]
            replacements = {} if self._has_attached_results else replace_rejected(self._run, rejected)
        new_values = iter(values)
        values = [self._values[id(one)] if id(one) in self._values else next(new_values) for one in individuals]
        return [replacements.get(id(one), value) for one, value in zip(individuals, values, strict=True)]

    def _evaluate_group(self, individuals: list[AnyIndividual]) -> tuple[list[object], list[int]]:
        """Return the values of `individuals`, and the requests that they answered."""
        run = self._run
        with self._lock:
            x = run.get_codec(individuals).encode(individuals)  # The objective may change its argument.
            ids = run.take_ids(individuals, x)
        attributes = list(map(id, vars(individuals[0]).values()))
        values: list[object] = [None] * len(individuals)
        try:
            for indices, results in self._iterate_results(individuals):
                finished = [individuals[index] for index in indices]
                with self._lock:
                    run.tell(finished, x[indices], [ids[index] for index in indices], results)
                    self._on_finished(run, finished)
                for index, result in zip(indices, results, strict=True):
                    values[index] = result
        except BaseException:
            with self._lock:
                run.interrupt_run()
            raise
        # If `evaluate` attaches results to an individual, a copy of another point would have the wrong ones.
        self._has_attached_results |= attributes != list(map(id, vars(individuals[0]).values()))
        return values, ids

    def _iterate_results(self, individuals: list[AnyIndividual]) -> Iterator[tuple[list[int], list[object]]]:
        fitness = None if self._mapper is None else get_noisy_fitness(self._function)
        function: Function = self._function if fitness is None else fitness.evaluate_without_noise
        function = Catching(function, self._run.options.catch) if self._run.options.catch else function
        if self._mapper is None:
            yield [0], [_replace_failure(individuals[0], function(individuals[0]))]
            return
        is_serial = getattr(self._mapper, "func", self._mapper) is map
        timeout = SYNC_INTERVAL_SECONDS if is_serial else math.inf
        for indices, results in iterate_results(self._mapper, function, individuals, timeout):
            finish = _replace_failure if fitness is None else fitness.add_noise
            yield indices, [finish(individuals[i], result) for i, result in zip(indices, results, strict=True)]


def _replace_failure(individual: AnyIndividual, result: object) -> object:
    """Return `result`, or the worst values for `individual` if it is a `Failure`."""
    if type(result) is not Failure:
        return result
    return tuple(math.copysign(math.inf, -weight) for weight in individual.fitness.weights)
