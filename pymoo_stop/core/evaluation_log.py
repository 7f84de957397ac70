"""The record of one run."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from pymoo_stop.core.evaluation_table import (
    NO_REPLICATE,
    ConstraintEncoding,
    EvaluationTable,
    Origin,
    State,
    get_point_keys,
    get_states,
    link_replicates,
)
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.growable_array import GrowableArray
from pymoo_stop.utils.validation import InputError

NO_ID = -1
NO_ROW = -1


class Position(NamedTuple):
    """The length of an evaluation log."""

    point_count: int = 0
    generation_count: int = 0
    evaluation_count: int = 0


class Request(NamedTuple):
    """A point `x` that `origin` has proposed, and that has no values."""

    x: Array
    origin: str


class EvaluationLog:
    """The evaluations of one run on `dim` variables, and its generations.

    An evaluation has an ID from the time that its point is proposed. It is pending until it is computed or cancelled.
    A computed evaluation, complete or failed, gets the next row of `points`, and never changes.

    Attributes:
        evaluation_count: The cost so far. It excludes points that came with their values.
        ids: The ID of each row.
        origins: The name of what proposed each row.
        pending: The pending evaluations by ID.
        cancelled: The cancelled evaluations by ID. Their values are still accepted.
        generations: The rows of each generation's population, best first.
        generation_ends: The position after each generation.
    """

    def __init__(self, dim: int) -> None:
        self.dim = dim
        self.evaluation_count = 0
        self.ids: list[int] = []
        self.origins: list[str] = []
        self.pending: dict[int, Request] = {}
        self.cancelled: dict[int, Request] = {}
        self.generations: list[Array] = []
        self.generation_ends: list[Position] = []
        self._next_id = 0
        self._rows: dict[int, int] = {}
        self._aliases: dict[int, int] = {}
        self._widths: tuple[int, ...] = (dim, 1, 0, 0, 0)
        """The column counts of x and of the arrays of `Values`. The first rows set them."""
        self._columns = list(map(GrowableArray, self._widths))
        self._previous_rows: list[int] = []
        self._rows_by_hash: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def position(self) -> Position:
        """The current length."""
        return Position(len(self.ids), len(self.generations), self.evaluation_count)

    @property
    def generation_start(self) -> int:
        """The first row after the latest generation."""
        return self.generation_ends[-1].point_count if self.generation_ends else 0

    @property
    def values(self) -> Values:
        """A view of the values of all rows."""
        _, objectives, constraints, equalities, residuals = self._columns
        *_, equality_count, residual_count = self._widths
        return Values(
            objectives.rows,
            constraints.rows,
            equalities.rows if equality_count else None,
            residuals.rows if residual_count else None,
        )

    @property
    def points(self) -> Points:
        """A view of all rows."""
        return Points(self._columns[0].rows, self.values)

    @property
    def objective_count(self) -> int:
        """The number of objectives; 1 before the first row."""
        return self._widths[1]

    def create_ids(self, count: int) -> list[int]:
        """Return `count` new IDs. One that is neither requested nor linked counts as cancelled."""
        self._next_id += count
        return list(range(self._next_id - count, self._next_id))

    def add_request(self, evaluation_id: int, x: Array, origin: str) -> None:
        """Add a pending evaluation of the point `x`."""
        self.pending[evaluation_id] = Request(x.copy(), origin)

    def link_id(self, alias: int, evaluation_id: int) -> None:
        """Let the new ID `alias` stand for `evaluation_id`, which has the same point."""
        self._aliases[alias] = evaluation_id

    def cancel_requests(self, ids: Iterable[int]) -> None:
        """Cancel those of `ids` that are pending."""
        for evaluation_id in [evaluation_id for evaluation_id in ids if evaluation_id in self.pending]:
            self.cancelled[evaluation_id] = self.pending.pop(evaluation_id)

    def add(
        self,
        points: Points,
        ids: Sequence[int] | None = None,
        evaluation_count: int | None = None,
        origin: str = Origin.HOST,
    ) -> list[int]:
        """Append a copy of the evaluated `points`, and return their IDs.

        Args:
            points: The points as they were evaluated, which may differ from the requested ones.
            ids: The request that each point answers. `NO_ID`, or an ID that has been answered, gets a new ID.
            evaluation_count: Their cost; by default one evaluation each.
            origin: What proposed the points that answer no request.
        """
        count = len(points.x)
        self._append_arrays(points)
        if ids is None:
            row_ids = self.create_ids(count)
            self.origins += [origin] * count
        else:
            row_ids, origins = [NO_ID] * count, [origin] * count
            for index, key in enumerate(ids):
                if key != NO_ID and (request := self.pending.pop(key, None) or self.cancelled.pop(key, None)):
                    row_ids[index], origins[index] = key, request.origin
            new_ids = iter(self.create_ids(row_ids.count(NO_ID)))
            row_ids = [next(new_ids) if key == NO_ID else key for key in row_ids]
            self.origins += origins
        self._rows.update(zip(row_ids, range(len(self.ids), len(self.ids) + count), strict=True))
        self.ids += row_ids
        self.evaluation_count += count if evaluation_count is None else evaluation_count
        return row_ids

    def restore_rows(self, points: Points, ids: list[int], origins: list[str], evaluation_count: int) -> None:
        """Fill an empty log with the stored `points`, their `ids` and `origins`, which cost `evaluation_count`."""
        self.pending = {key: Request(x, origin) for key, x, origin in zip(ids, points.x, origins, strict=True)}
        self._next_id = max(ids, default=-1) + 1
        self.add(points, ids, evaluation_count)

    def _append_arrays(self, points: Points) -> None:
        arrays = (points.x, *points.values.arrays)
        widths = tuple(0 if array is None else array.shape[1] for array in arrays)
        if widths != self._widths:
            if self.ids or widths[0] != self.dim:
                raise InputError(
                    f"This run has (variables, objectives, constraints, equalities, residuals) = {self._widths}; "
                    f"got {widths}"
                )
            self._widths = widths
            self._columns = list(map(GrowableArray, widths))
        for column, array in zip(self._columns, arrays, strict=True):
            if array is not None:
                column.append(array)

    def is_pending(self, evaluation_id: int) -> bool:
        """Return whether `evaluation_id` is waiting for its values."""
        return self._aliases.get(evaluation_id, evaluation_id) in self.pending

    def get_rows(self, ids: Iterable[int]) -> Array:
        """Return the row of each of `ids`, or `NO_ROW` if it has not been computed."""
        return np.array([self._rows.get(self._aliases.get(key, key), NO_ROW) for key in ids], int)

    def find_rows(self, x: Array) -> Array:
        """Return the latest row with exactly the point of each row of `x`, or `NO_ROW`."""
        self._update_index()
        return np.fromiter(map(self._rows_by_hash.get, map(hash, get_point_keys(x)), repeat(NO_ROW)), int, len(x))

    def _update_index(self) -> None:
        start = len(self._previous_rows)
        if start < len(self.ids):
            keys = get_point_keys(self._columns[0].rows[start:])
            self._previous_rows += link_replicates(keys, start, self._rows_by_hash)

    def end_generation(self, members: Array) -> None:
        """Append a generation whose population is the rows `members`, best first."""
        self.generations.append(members)
        self.generation_ends.append(self.position)

    def select_survivors(self, size: int | None = None) -> Array:
        """Return the best `size` rows of the latest generation and after it; by default, that generation's size."""
        parents = self.generations[-1] if self.generations else None
        return select_survivors(self.points, parents, self.generation_start, size)

    def get_table(self, encoding: ConstraintEncoding, start: int = 0, stop: int | None = None) -> EvaluationTable:
        """Return the rows from `start` up to `stop`. Without `stop`, pending and cancelled evaluations follow."""
        self._update_index()
        rows = slice(start, stop)
        x, values = self.points.select_rows(rows)
        h, residuals = (np.empty((len(x), 0)) if array is None else array for array in values.arrays[2:])
        replicate_of = [row if row == NO_REPLICATE else self.ids[row] for row in self._previous_rows[rows]]
        table = EvaluationTable(
            x,
            values.objectives,
            encoding.get_inequalities(values),
            h,
            residuals,
            np.array(self.ids[rows], np.int64),
            get_states(values),
            np.array(replicate_of, np.int64),
            np.array(self.origins[rows], str),
        )
        return table if stop is not None or not (self.pending or self.cancelled) else self._append_requests(table)

    def _append_requests(self, table: EvaluationTable) -> EvaluationTable:
        requests = self.pending | self.cancelled
        columns: list[Any] = [
            [request.x for request in requests.values()],
            *(np.full((len(requests), array.shape[1]), np.nan) for array in table[1:5]),
            list(requests),
            [State.PENDING] * len(self.pending) + [State.CANCELLED] * len(self.cancelled),
            [NO_REPLICATE] * len(requests),
            [request.origin for request in requests.values()],
        ]
        return EvaluationTable(*map(np.concatenate, zip(table, columns, strict=True)))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_previous_rows": [], "_rows_by_hash": {}}  # Hashes differ between processes.


def sort_rows(points: Points, rows: Array) -> Array:
    """Sort `rows` of `points`, best first. Points with a non-finite variable are dropped, unless all have one."""
    rows = rows[points.values.select_rows(rows).order()]
    is_finite = np.isfinite(points.x.take(rows, axis=0).sum(axis=1))
    return rows[is_finite] if is_finite.any() else rows


def select_survivors(points: Points, parents: Array | None, start: int, size: int | None = None) -> Array:
    """Return the best `size` of the rows `parents` and those from `start` on; by default, as many as `parents`."""
    offspring = np.arange(start, len(points.x))
    if parents is None:
        return sort_rows(points, offspring)[:size]
    return sort_rows(points, np.concatenate([parents, offspring]))[: size or len(parents)]
