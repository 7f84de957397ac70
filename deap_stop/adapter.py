"""The offspring of a DEAP run as the host of its injection loop."""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from deap_stop.individuals import AnyIndividual, has_constraints
from deap_stop.strategies import is_cma
from deap_stop.toolbox_run import ToolboxRun
from pymoo_stop.adapters.gaussian_hosts import add_distribution
from pymoo_stop.core.evaluation_table import Origin
from pymoo_stop.search.state import HostState
from pymoo_stop.transfer.host import HostAdapter
from pymoo_stop.utils.arrays import Array

type Evaluate = Callable[[list[AnyIndividual]], None]
"""Evaluates individuals, and tells the run."""


class DeapAdapter(HostAdapter):
    """`slot_count` of the next `offspring_count` individuals of `run`, which are like `template`.

    With `evaluate`, each candidate overwrites the next of the individuals `slots`, and is evaluated there. With
    several workers, the last of `others` that are left fill its round.

    Attributes:
        inserted_ids: The pending evaluations that the caller must write into offspring.
        evaluated: By the ID of its evaluation, each individual that has been evaluated and not accepted.
    """

    def __init__(
        self,
        run: ToolboxRun,
        template: AnyIndividual,
        slot_count: int,
        offspring_count: int,
        slots: Sequence[AnyIndividual] = (),
        evaluate: Evaluate | None = None,
        others: Sequence[AnyIndividual] = (),
    ) -> None:
        self.inserted_ids: list[int] = []
        self.evaluated: dict[int, AnyIndividual] = {}
        self._run = run
        self._template = template
        self._slots = list(slots)
        self._others = list(others)
        self._evaluate = evaluate
        # The loop sets constraints on the individual, so a copy of another point would have the wrong ones.
        can_reject = not has_constraints(template)
        self._state = HostState(slot_count, slot_count, offspring_count, evaluate is not None, can_reject)
        if is_cma(run.strategy):
            self._state = add_distribution(self._state, can_restart=True)
        self._limit_round()

    @property
    def remaining_slots(self) -> list[AnyIndividual]:
        """The slots that have not been evaluated."""
        return self._slots

    def _limit_round(self) -> None:
        if self._evaluate is not None and self._run.loop.is_stepwise:
            worker_count = self._run.loop.worker_count
            self._state.max_count = len(self._slots) if worker_count == 1 else min(len(self._slots), worker_count)

    def get_state(self) -> HostState:
        return self._state

    def encode(self, x: Array) -> Array:
        return self._run.repair_points(self._template, x)

    def evaluate(self, ids: list[int], x: Array) -> None:
        individuals, self._slots = self._slots[: len(ids)], self._slots[len(ids) :]
        for evaluation_id, individual in zip(ids, individuals, strict=True):
            self._run.write_request(individual, evaluation_id)
            self.evaluated[evaluation_id] = individual
        while len(individuals) < self._run.loop.worker_count and (self._others or self._slots):
            individuals.append((self._others or self._slots).pop())
        self._limit_round()
        self._state.offspring_count -= len(individuals)
        if self._evaluate is not None:
            self._evaluate(individuals)

    def insert(self, ids: list[int], x: Array) -> None:
        self.inserted_ids = [evaluation_id for evaluation_id in ids if self.evaluated.pop(evaluation_id, None) is None]

    def set_distribution(self, mean: Array, covariance: Array) -> None:
        self._run.distribution = mean, covariance


def replace_rejected(run: ToolboxRun, individuals: Sequence[AnyIndividual]) -> dict[int, tuple[float, ...]]:
    """Overwrite the rejected `individuals` with the latest points of the host. Return their new values by `id`."""
    log = run.loop.log
    if not individuals or has_constraints(individuals[0]):
        return {}
    host_rows = (row for row in reversed(range(len(log))) if log.origins[row] == Origin.HOST)
    x, values = log.points.select_rows(list(islice(host_rows, run.size or run.open_count)))
    rows = np.flatnonzero(~values.failed)
    replacements = {}
    for age, individual in enumerate(individuals if len(rows) else (), run.open_count):
        row = rows[age % len(rows)]
        if np.array_equal(run.repair_points(individual, x[[row]])[0], x[row]):
            run.write_point(individual, x[row])
            signs = -np.sign(individual.fitness.weights)
            replacements[id(individual)] = tuple((values.objectives[row] * signs).tolist())
    return replacements
