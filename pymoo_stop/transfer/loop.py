"""The injection loop, which serves pymoo, DEAP, `Advisor` and the engine."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from pymoo_stop.core.evaluation_log import NO_ID, NO_ROW, EvaluationLog, sort_rows
from pymoo_stop.core.evaluation_table import Origin, get_point_keys
from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import Estimate, estimate_best
from pymoo_stop.search.generator import NO_SOURCE, Acceptance, Candidates, Dispatcher
from pymoo_stop.search.state import HostState
from pymoo_stop.storage.recorder import RunRecorder
from pymoo_stop.transfer.active_method import ActiveMethod
from pymoo_stop.transfer.host import HostAdapter
from pymoo_stop.transfer.log import TransferEvent, TransferLog
from pymoo_stop.transfer.matching import match_requests
from pymoo_stop.transfer.replication import Replication
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.threads import limit_to_one_thread

_MAX_RETRIES = 3  # A simulator may fail at random, so the optimum of a source is evaluated again.
_MAX_ATTEMPTS = 8  # A batch of points that are all known costs nothing, so the generator is asked again.
_MIN_TIMEOUT = 20  # The later evaluations after which a pending point counts as dropped.
_MAX_MATCHED_CANCELLED = 100  # The latest cancelled requests that a point without an ID may still answer.


@dataclass(slots=True)
class _Transfer:
    """One transferred point `x`, which was requested after `evaluation_count` evaluations."""

    x: Array
    run_index: int
    name: str
    candidates: Candidates
    evaluation_count: int
    remaining_retries: int


class InjectionLoop:
    """Receives every evaluation of the run in `log`, and puts the candidates of its `methods` into the host.

    These rules protect the host:

    - Transferred points take at most half of the evaluations so far or, for a stepwise method, of a known budget.
    - A point is evaluated again only if it failed, or was rejected, or is better than the entire population.
    - A failed point never enters the population, and another one only as its `Acceptance` allows.

    Attributes:
        budget: The evaluations that the run may spend, if that is known.
        worker_count: The number of points that are evaluated at once. Candidates then fill such rounds.
        replication: Requests the replicates that detect noise, and that estimate a noisy result.
        recorders: They store the log.
        events: The transfer log.
        transferred_rows: The row of each of the loop's events.
        extra_evaluation_count: The evaluations of points that have replaced no offspring. A host that evaluates beyond
            its offspring skips as many of its evaluations later, and subtracts them.
    """

    def __init__(self, log: EvaluationLog, budget: int | None = None, events: TransferLog | None = None) -> None:
        self.log = log
        self.budget = budget
        self.worker_count = 1
        self.events = TransferLog() if events is None else events
        self.methods: list[ActiveMethod] = []
        self.replication: Replication | None = None
        self.recorders: list[RunRecorder] = []
        self.transferred_rows: list[int] = []
        self.extra_evaluation_count = 0
        self._transfers: dict[int, _Transfer] = {}
        self._event_indices: dict[int, int] = {}
        """The index in `events` of each transferred row of this generation."""
        self._deferred_rows: set[int] = set()
        """The rows that are rejected whatever the other points are. A generator may propose them again."""
        self._retries: list[tuple[int, _Transfer]] = []
        self._backlog: list[int] = []
        """The points of a Pareto front for which the first generation had no slot."""
        self._population: Array | None = None
        self._streak = 0
        self._max_latency = 0
        self._matching_dispatcher: Dispatcher | None = None

    @property
    def is_stepwise(self) -> bool:
        """Whether a method needs the values of its points before it proposes more in the same generation."""
        return any(method.is_stepwise for method in self.methods)

    def add_method(self, method: ActiveMethod | None) -> None:
        """Use `method` from now on, unless it is None."""
        if method is not None:
            self.methods.append(method)
            self.replication = self.replication or method.replication

    def estimate_best(self) -> Estimate | None:
        """Return the best point by estimated mean if replicates show noise, and otherwise None."""
        return estimate_best(self.log.points, np.array(self.log.origins, str) == Origin.ESTIMATE)

    def inject(self, host: HostAdapter) -> None:
        """Insert the points of one generation into `host`. Where it can, they are evaluated first, in rounds."""
        state = host.get_state()
        if not (self.is_stepwise and state.can_evaluate):
            host.insert(*self._request_points(host, state))
            return
        slot_count = state.slot_count
        evaluated: list[int] = []
        while True:
            ids, x = self._request_points(host, state)
            if not ids:
                break
            host.evaluate(ids, x)
            evaluated += ids
            state = host.get_state()
        accepted = self.select_accepted(
            [key for key in self._backlog + evaluated if key in self._transfers], can_reject=state.can_reject
        )
        is_front_incomplete = self.log.objective_count > 1 and not self.log.generations
        self._backlog = accepted[slot_count:] if is_front_incomplete else []
        accepted = accepted[:slot_count]
        self.extra_evaluation_count += len(evaluated) - len(accepted)
        host.insert(accepted, self.log.points.x[self.log.get_rows(accepted)])

    def select_accepted(self, ids: Sequence[int], *, can_reject: bool = True) -> list[int]:
        """Return those of the evaluated, transferred `ids` that enter the population, best first."""
        rows = [row for row in self.log.get_rows(ids).tolist() if row != NO_ROW]
        if not rows:
            return []
        values = self.log.values
        if can_reject:
            rows = [row for row in rows if row not in self._deferred_rows]
            conditional = {
                row for row in rows if self._transfers[self.log.ids[row]].candidates.acceptance is Acceptance.IF_BEST
            }
            if conditional:
                population = [] if self._population is None else self._population.tolist()
                pool = {*population, *range(self.log.generation_start, len(self.log)), *rows} - self._deferred_rows
                pool_rows = np.array(sorted(pool))
                conditional -= set(pool_rows[values.select_rows(pool_rows).get_nondominated_mask()].tolist())
            rows = [row for row in rows if row not in conditional]
        order = values.select_rows(rows).order().tolist() if len(rows) > 1 else range(len(rows))
        return [self.log.ids[rows[index]] for index in order]

    def find_rejected(self, ids: Sequence[int]) -> list[int]:
        """Return the indices into `ids`, of evaluated offspring, of the transferred points that must be replaced."""
        transferred = [evaluation_id for evaluation_id in ids if evaluation_id in self._transfers]
        rejected = set(transferred).difference(self.select_accepted(transferred))
        rejected.update(() if self.replication is None else filter(self._is_replicate, ids))
        return [index for index, evaluation_id in enumerate(ids) if evaluation_id in rejected] if rejected else []

    def _request_points(self, host: HostAdapter, state: HostState) -> tuple[list[int], Array]:
        """Return the IDs and the points of the next requests, within the limits of `state` and of the budget."""
        self._cancel_overdue_requests()
        state.worker_count = self.worker_count
        ids = self._request_replicates(state, is_idle=False)
        if self._streak < state.max_streak or self._event_indices:
            for method in self.methods:
                while (count := min(state.max_count - len(ids), self._get_remaining_count(method, state))) > 0:
                    new_ids = self._request_retries(count) or self.ask_dispatcher(method.dispatcher, count, host, state)
                    ids += new_ids
                    if not (new_ids and self.worker_count > 1 and method.fills_rounds):
                        break
        ids = ids or self._request_replicates(state, is_idle=True)
        return ids, self.get_requested_points(ids)

    def _request_replicates(self, state: HostState, *, is_idle: bool) -> list[int]:
        return [] if self.replication is None else self.replication.request_ids(state, self.budget, is_idle=is_idle)

    def _is_replicate(self, evaluation_id: int) -> bool:
        return self.replication is not None and evaluation_id in self.replication.ids

    def get_requested_points(self, ids: Sequence[int]) -> Array:
        """Return a copy of the points of the pending `ids`."""
        return np.array([self.log.pending[key].x for key in ids]).reshape(len(ids), self.log.dim)

    def _get_remaining_count(self, method: ActiveMethod, state: HostState) -> int:
        pending_count = len(self._transfers.keys() & self.log.pending.keys()) if self.log.pending else 0
        horizon = self.log.evaluation_count + state.offspring_count
        if self.budget is not None:
            horizon = self.budget if method.is_stepwise else min(horizon, self.budget)
        remaining_count = (self.budget or horizon) - self.log.evaluation_count
        if self.replication is not None and (reserved_count := self.replication.get_reserved_count(self.budget)):
            remaining_count -= reserved_count + state.offspring_count * state.can_evaluate
        return min(horizon // 2 - len(self.transferred_rows), remaining_count) - pending_count

    def ask_dispatcher(
        self, dispatcher: Dispatcher, count: int, host: HostAdapter, state: HostState, *, is_host: bool = False
    ) -> list[int]:
        """Request up to `count` points from `dispatcher` for `host` in this `state`, and return their IDs.

        If `is_host`, the generators are the algorithm itself, and only points with a source count as transferred.
        """
        search = dispatcher.state
        search.host = state
        search.budget = self.budget
        search.max_evaluation_count = math.inf if self.budget is None else self.budget // (1 if is_host else 2)
        search.population = self._population
        self._matching_dispatcher = dispatcher
        for _ in range(_MAX_ATTEMPTS):
            with limit_to_one_thread():
                candidates = dispatcher.ask(count)
            if candidates is None:
                break
            if candidates.distribution is not None and state.can_restart:
                mean, covariance = candidates.distribution
                scale = search.space.stretch_at(mean)
                host.set_distribution(search.space.from_unit(mean), covariance * np.outer(scale, scale))
            if candidates.ids and (ids := self._add_requests(candidates, dispatcher, host.encode, is_host)):
                return ids
        return []

    def _add_requests(
        self, candidates: Candidates, dispatcher: Dispatcher, encode: Callable[[Array], Array], is_host: bool
    ) -> list[int]:
        """Add a request for each of `candidates` that is worth evaluating, and link the others to their duplicates."""
        log = self.log
        sources = dispatcher.state.sources
        x = encode(sources.space.from_unit(candidates.x))
        pending_ids = {request.x.tobytes(): key for key, request in log.pending.items()}
        columns = candidates.ids, x, get_point_keys(x), log.find_rows(x).tolist(), candidates.run_indices.tolist()
        ids = []
        for evaluation_id, point, key, row, run_index in zip(*columns, strict=True):
            if key in pending_ids and not candidates.has_replicates:
                log.link_id(evaluation_id, pending_ids[key])
            elif (
                row != NO_ROW
                and not candidates.has_replicates
                and (is_host or not self._needs_reevaluation(row, candidates))
            ):
                log.link_id(evaluation_id, log.ids[row])
            else:
                log.add_request(evaluation_id, point, candidates.origin)
                pending_ids[key] = evaluation_id
                ids.append(evaluation_id)
                if not is_host or run_index != NO_SOURCE:
                    name = sources.name_of(run_index)
                    retries = 0 if is_host else _MAX_RETRIES
                    transfer = _Transfer(point, run_index, name, candidates, log.evaluation_count, retries)
                    self._transfers[evaluation_id] = transfer
        return ids

    def _needs_reevaluation(self, row: int, candidates: Candidates) -> bool:
        values = self.log.values
        if row in self._deferred_rows:
            return not self._is_deferred(row, candidates)
        if self.is_stepwise or self._population is None or row >= self.log.generation_start:
            return False
        return bool(values.select_rows([row]).get_dominance_matrix(values.select_rows(self._population)).all())

    def _is_deferred(self, row: int, candidates: Candidates) -> bool:
        objectives = self.log.values.objectives[row].tolist()
        is_successful = all(objective < math.inf for objective in objectives)
        is_eligible = candidates.acceptance is not Acceptance.NEVER and objectives[0] < candidates.acceptance_threshold
        return not (is_successful and is_eligible)

    def _request_retries(self, count: int) -> list[int]:
        self._retries.sort(key=lambda retry: retry[0])
        transfers = [transfer for start, transfer in self._retries[:count] if start <= len(self.log.generations)]
        del self._retries[: len(transfers)]
        ids = self.log.create_ids(len(transfers))
        for evaluation_id, transfer in zip(ids, transfers, strict=True):
            self.log.add_request(evaluation_id, transfer.x, transfer.candidates.origin)
            self._transfers[evaluation_id] = replace(transfer, evaluation_count=self.log.evaluation_count)
        return ids

    def _cancel_overdue_requests(self) -> None:
        """Cancel the requests that have been pending for twice as many evaluations as any earlier one."""
        deadline = self.log.evaluation_count - max(_MIN_TIMEOUT, 2 * self._max_latency)
        pending = (key for key in self.log.pending if key in self._transfers)
        self.log.cancel_requests([key for key in pending if self._transfers[key].evaluation_count < deadline])

    def tell(self, points: Points, ids: Sequence[int] | None = None, evaluation_count: int | None = None) -> list[int]:
        """Record the evaluated `points`, and return their IDs. The arguments are those of `EvaluationLog.add`.

        If `ids` is None, the points are matched to the requests by their coordinates.
        """
        log = self.log
        if ids is None and self._matching_dispatcher is not None and (log.pending or log.cancelled):
            requests = log.pending | dict(islice(reversed(log.cancelled.items()), _MAX_MATCHED_CANCELLED))
            ids = match_requests(points.x, requests, self._matching_dispatcher.state.space)
        if ids is not None and max(ids) == NO_ID:
            ids = None
        start, _, earlier_count = log.position
        row_ids = log.add(points, ids, evaluation_count)
        self.update_recorders()
        for offset, evaluation_id in enumerate(() if ids is None else ids):
            if evaluation_id != row_ids[offset]:  # It answers no request.
                continue
            if (transfer := self._transfers.get(evaluation_id)) is not None:
                self._max_latency = max(self._max_latency, earlier_count - transfer.evaluation_count)
                self._add_event(transfer, start + offset, earlier_count + offset)
            elif self._is_replicate(evaluation_id):
                self._deferred_rows.add(start + offset)
        return row_ids

    def _add_event(self, transfer: _Transfer, row: int, evaluation_count: int) -> None:
        x, values = self.log.points.select_rows(slice(row, row + 1))
        generation = len(self.log.generations)
        violation = float(values.violation[0]) if values.constraints.size else 0.0
        self.transferred_rows.append(row)
        self._event_indices[row] = len(self.events)
        details = True, transfer.name, violation, transfer.candidates.origin
        self.events.append(
            TransferEvent(generation, evaluation_count, transfer.run_index, x[0].copy(), values.f[0].tolist(), *details)
        )
        if self._is_deferred(row, transfer.candidates):
            self._deferred_rows.add(row)
            if transfer.remaining_retries and values.failed[0] and self._is_source_optimum(transfer):
                delay = 2 ** (_MAX_RETRIES - transfer.remaining_retries)
                retry = replace(transfer, remaining_retries=transfer.remaining_retries - 1)
                self._retries.append((generation + delay, retry))

    def _is_source_optimum(self, transfer: _Transfer) -> bool:
        for sources in (method.sources for method in self.methods):
            optima = np.concatenate([sources.best[sources.indices == transfer.run_index], sources.known.x])
            if np.isclose(optima, sources.space.to_unit(transfer.x), atol=1e-9).all(axis=1).any():
                return True
        return False

    def end_generation(
        self,
        members: Array | None = None,
        size: int | None = None,
        *,
        population: Array | None = None,
        survivors: Iterable[int] | None = None,
    ) -> None:
        """End a generation, unless it has neither new rows nor `members`.

        Args:
            members: The rows to record as its population. `NO_ROW` is ignored.
            size: Without such rows, the best `size` so far are recorded.
            population: The rows that methods see as the population; by default the recorded ones.
            survivors: The rows that the host's selection has kept; by default the recorded ones.
        """
        log = self.log
        members = np.empty(0, int) if members is None else members[members != NO_ROW]
        if not len(members) and log.generation_start == len(log):
            return
        with limit_to_one_thread():
            for method in self.methods:
                method.dispatcher.deliver_outcomes()
        members = sort_rows(log.points, members) if len(members) else log.select_survivors(size)
        log.end_generation(members)
        self.update_recorders()
        self._population = members if population is None else population
        self._streak = self._streak + 1 if self._event_indices else 0
        if self._event_indices:
            for row in self._event_indices.keys() - set(members.tolist() if survivors is None else survivors):
                self.events[self._event_indices[row]] = self.events[self._event_indices[row]]._replace(survived=False)
            self._event_indices = {}

    def update_recorders(self) -> None:
        """Store what is new in the log."""
        for recorder in self.recorders:
            recorder.update()
