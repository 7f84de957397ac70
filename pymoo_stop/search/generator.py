"""The ask and tell protocol of everything that proposes points."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from pymoo_stop.core.evaluation_log import NO_ROW
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.search.state import SearchState
from pymoo_stop.utils.arrays import Array

NO_SOURCE = -1


class Acceptance(Enum):
    """When an evaluated candidate enters the host's population.

    The points of a local search are near duplicates, which would take over a population. They use `IF_BEST`.
    """

    ALWAYS = auto()
    IF_BEST = auto()
    NEVER = auto()


@dataclass(slots=True)
class Candidates:
    """Points that a generator asks to have evaluated.

    Attributes:
        ids: Their IDs in the evaluation log.
        x: The points (n, dim), in the normalized space.
        run_indices: The index in the knowledge base of the run that each is credited to, or `NO_SOURCE`.
        origin: The name of the generator.
        acceptance: When they enter the host's population.
        acceptance_threshold: They enter it only with a first objective below this value.
        distribution: A mean and a covariance from which a host with a distribution continues.
        has_replicates: Whether a point is evaluated even if it repeats another.
    """

    ids: list[int]
    x: Array
    run_indices: Array
    origin: str
    acceptance: Acceptance = Acceptance.ALWAYS
    acceptance_threshold: float = math.inf
    distribution: tuple[Array, Array] | None = None
    has_replicates: bool = False

    def select_rows(self, rows: slice) -> Candidates:
        """Return the candidates at `rows`."""
        return replace(self, ids=self.ids[rows], x=self.x[rows], run_indices=self.run_indices[rows])


class CandidateGenerator(ABC):
    """Proposes points for the run that `state` describes. `name` is their origin in the logs.

    Each ID that `ask` returns is passed exactly once to `tell` or to `cancel_ids`, at any later time and in any order.
    The evaluated point, which is in the log, may differ from the proposed one, and may be an earlier evaluation.
    """

    name = ""

    def __init__(self, state: SearchState) -> None:
        self.state = state
        self._credited_runs = np.append(state.sources.indices, NO_SOURCE)

    @abstractmethod
    def ask(self, count: int) -> Candidates | None:
        """Return up to `count` candidates, or None if there is nothing to propose now."""

    def tell(self, ids: list[int], values: Values) -> None:  # noqa: B027
        """Receive the `values` of the candidates `ids`."""

    def cancel_ids(self, ids: list[int]) -> None:  # noqa: B027
        """Receive the candidates `ids` that will not be evaluated."""

    def create_candidates(
        self, x: Array, sources: Array | int = NO_SOURCE, acceptance: Acceptance = Acceptance.ALWAYS
    ) -> Candidates:
        """Assign IDs to the points `x`, which are credited to `sources`: one index or one per point."""
        run_indices = self._credited_runs[np.full(len(x), sources)]
        return Candidates(self.state.log.create_ids(len(x)), x, run_indices, self.name, acceptance)


class BatchGenerator(CandidateGenerator):
    """A generator that creates a batch of points, and needs the outcome of all of them before the next batch.

    Attributes:
        round_size: The number of points that the current round of parallel evaluations still holds.
    """

    def __init__(self, state: SearchState) -> None:
        super().__init__(state)
        self.round_size = 1
        self._batch: Candidates | None = None
        self._asked_count = 0
        self._resolved_count = 0

    @abstractmethod
    def create_batch(self) -> Candidates | None:
        """Return the next batch, of any size, or None."""

    def update(self, batch: Points, rows: Array) -> None:
        """Receive the `batch` as it was evaluated, and its `rows`. A cancelled point has `NO_ROW` and NaN values."""

    @property
    def is_busy(self) -> bool:
        """Whether a batch is unfinished."""
        return self._batch is not None

    def ask(self, count: int) -> Candidates | None:
        if self._batch is None:
            self.round_size = min(count, self.state.worker_count)
            batch = self.create_batch()
            if batch is None or not batch.ids:
                return batch if batch is not None and batch.distribution is not None else None
            self._batch = batch
            self._asked_count = self._resolved_count = 0
        candidates = self._batch.select_rows(slice(self._asked_count, self._asked_count + count))
        self._asked_count += len(candidates.ids)
        self._batch.distribution = None
        return candidates if candidates.ids else None

    def tell(self, ids: list[int], values: Values) -> None:
        self._resolve_ids(ids)

    def cancel_ids(self, ids: list[int]) -> None:
        self._resolve_ids(ids)

    def _resolve_ids(self, ids: list[int]) -> None:
        self._resolved_count += len(ids)
        if self._batch is None or self._resolved_count < len(self._batch.ids):
            return
        batch = self._batch
        self._batch = None
        rows = self.state.log.get_rows(batch.ids)
        if not len(self.state.log):
            self.update(Points(batch.x, Values.of(np.full(len(rows), np.nan))), rows)
            return
        self.update(self.state.points.select_evaluated(rows, batch.x), rows)


class FixedPoints(BatchGenerator):
    """Proposes the points `x` once, under the origin `name`, credited to `run_indices` of the knowledge base."""

    def __init__(self, state: SearchState, name: str, x: Array, run_indices: Array | int = NO_SOURCE) -> None:
        super().__init__(state)
        self.name = name
        self._x = x
        self._run_indices = np.broadcast_to(run_indices, len(x))

    def create_batch(self) -> Candidates | None:
        if not len(self._x):
            return None
        batch = replace(self.create_candidates(self._x), run_indices=self._run_indices)
        self._x = self._x[:0]
        return batch


class Dispatcher:
    """Asks `generators` in their order, and passes the outcome of each candidate back from the log of `state`."""

    def __init__(self, state: SearchState, generators: list[CandidateGenerator]) -> None:
        self.state = state
        self.generators = generators
        self._outstanding: dict[CandidateGenerator, list[int]] = {}

    def ask(self, count: int) -> Candidates | None:
        """Return up to `count` candidates of the first generator that has any."""
        self.deliver_outcomes()
        for generator in self.generators:
            if (candidates := generator.ask(count)) is not None:
                self._outstanding.setdefault(generator, []).extend(candidates.ids)
                return candidates
        return None

    def deliver_outcomes(self) -> None:
        """Call `tell` or `cancel_ids` for every candidate that is no longer pending."""
        log = self.state.log
        for generator, ids in list(self._outstanding.items()):
            resolved = [key for key in ids if not log.is_pending(key)]
            ids[:] = filter(log.is_pending, ids)
            if not ids:
                del self._outstanding[generator]
            rows = dict(zip(resolved, log.get_rows(resolved).tolist(), strict=True))
            if computed := [key for key in resolved if rows[key] != NO_ROW]:
                generator.tell(computed, log.values.select_rows([rows[key] for key in computed]))
            if cancelled := [key for key in resolved if rows[key] == NO_ROW]:
                generator.cancel_ids(cancelled)
