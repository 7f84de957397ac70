"""What a study needs from an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.core.space import Space
from pymoo_stop.engine.meter import Meter
from pymoo_stop.engine.objective import Objective, solve
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.transfer.log import TransferLog
from pymoo_stop.transfer.method import Method
from pymoo_stop.utils.arrays import Array

ONE_OBJECTIVE = "takes one objective. For several there are nsga2, pymoo-nsga2, pymoo-nsga3 and others"
START_FRACTION = 0.8  # A CMA-ES starts in this central fraction of the bounds,
STEP_SIZE = 0.2  # with this fraction of its width as its step size.


class Transferred(NamedTuple):
    """Arrays with one element per transferred point.

    They hold the index of its `run` in the batch, the `evaluations` before it, its `source`, and whether it `survived`
    the selection of its generation.
    """

    run: Array
    evaluations: Array
    source: Array
    survived: Array

    @classmethod
    def from_batches(cls, batches: Sequence[Transferred]) -> Transferred:
        """Join `batches`, of which there may be none."""
        return cls(*np.hstack([np.empty((len(cls._fields), 0), int), *batches]))

    @classmethod
    def from_logs(cls, logs: Sequence[tuple[int, TransferLog]]) -> list[Transferred]:
        """Convert the `logs` of one run, each with the evaluations that were spent before it."""
        rows = [(0, start + event.evaluations, event.source, event.survived) for start, log in logs for event in log]
        return [cls(*np.array(rows).T)] if rows else []

    def select_run(self, run: int, evaluation_count: int) -> Transferred:
        """Return the points of `run` that have a source and are among its first `evaluation_count`."""
        mask = (self.run == run) & (self.source >= 0) & (self.evaluations < evaluation_count)
        return Transferred(*(array[mask] for array in self))


class Host(ABC):
    """An algorithm that a study can run, with or without a method."""

    batch_size = 0
    """The size of its population if it steps many runs together, in the normalized space; otherwise 0."""

    is_baseline = False
    """Whether it runs under N alone."""

    is_surrogate = False

    hits_center = False
    """Whether it evaluates the exact center of the bounds with a positive probability."""

    def describe_incompatibility(self, task: BaseTask) -> str | None:
        """Say why it cannot minimize a task; None if it can."""
        return ONE_OBJECTIVE if task.n_objectives > 1 else None

    def takes_space(self, space: Space) -> bool:
        """Return whether it has operators for the variables of `space`."""
        return not space.is_discrete

    def describe_refusal(self, method: Method) -> str | None:
        """Say why it cannot take a method in this way; None if it can."""
        return None

    @abstractmethod
    def compute_runs(
        self, meter: Meter, rngs: Sequence[np.random.Generator], config: TransferConfig
    ) -> list[Transferred]:
        """Minimize the meter's task once for each of `rngs`."""


@dataclass
class TransferOfRun:
    """What one run transfers. The host adds each log, with the evaluations that were spent before it began."""

    config: TransferConfig
    logs: list[tuple[int, TransferLog]] = field(default_factory=list)


class OutsideHost(Host):
    """An algorithm that calls an objective, one run at a time."""

    @abstractmethod
    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        """Minimize the objective."""

    def compute_runs(
        self, meter: Meter, rngs: Sequence[np.random.Generator], config: TransferConfig
    ) -> list[Transferred]:
        transfer = None if config.method.strategy is None else TransferOfRun(config)
        solve(partial(self.run, transfer=transfer), Objective(meter), rngs[0])
        return Transferred.from_logs([] if transfer is None else transfer.logs)


def sample_cma_start(objective: Objective, rng: np.random.Generator) -> Array:
    """Draw the point from which a CMA-ES starts or restarts."""
    return objective.box.from_unit(0.5 + START_FRACTION * (rng.random(objective.dim) - 0.5))
