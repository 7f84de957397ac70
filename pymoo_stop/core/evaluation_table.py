"""The table of a run's evaluations, which both the archive and the journal store."""

from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.utils.arrays import Array

NO_REPLICATE = -1


class State(IntEnum):
    """The state of an evaluation. Only complete and failed evaluations have been computed."""

    COMPLETE = 0
    FAILED = 1
    PENDING = 2
    CANCELLED = 3


class Origin(StrEnum):
    """The origins of points that no candidate generator has proposed. The format accepts any name."""

    UNKNOWN = "unknown"
    HOST = "host"
    RESUME_CHECK = "resume_check"
    NOISE_CHECK = "noise_check"
    SELECTION = "selection"
    ESTIMATE = "estimate"


class ConstraintEncoding(NamedTuple):
    """How the raw constraints of a problem become the constraints of `Values`, which are feasible at or below 0.

    Attributes:
        tolerance: The largest feasible magnitude of an equality.
        inequality_tolerance: The largest feasible value of an inequality.
    """

    tolerance: float = 0.0
    inequality_tolerance: float = 0.0

    def create_values(self, f: Array, g: Array, h: Array | None = None, residuals: Array | None = None) -> Values:
        """Combine the objectives `f`, inequalities `g`, equalities `h` and `residuals`, each of shape (n, columns)."""
        if self.inequality_tolerance:
            g = g - self.inequality_tolerance
        residuals = residuals if residuals is not None and residuals.shape[1] else None
        if h is None or not h.shape[1]:
            return Values(f, g, None, residuals)
        return Values(f, np.hstack([g, np.abs(h) - self.tolerance]), h, residuals)

    def get_inequalities(self, values: Values) -> Array:
        """Return the raw inequalities of `values`."""
        equality_count = 0 if values.equalities is None else values.equalities.shape[1]
        g = values.constraints[:, : values.constraints.shape[1] - equality_count]
        return g + self.inequality_tolerance if self.inequality_tolerance else g


class EvaluationTable(NamedTuple):
    """One row per evaluation, in order of completion.

    Attributes:
        x: The points (n, dim).
        f: The objectives (n, objectives).
        g: The inequality constraints (n, inequalities), feasible at or below 0.
        h: The equality constraints (n, equalities), with their signs.
        residuals: The residuals (n, residuals) of a least-squares objective.
        ids: The identifier of each evaluation, which is unique within the run.
        states: The `State` of each evaluation.
        replicate_of: The ID of the previous evaluation of the same point, or -1.
        origins: The name of what proposed each point.
    """

    x: Array
    f: Array
    g: Array
    h: Array
    residuals: Array
    ids: Array
    states: Array
    replicate_of: Array
    origins: Array

    @classmethod
    def from_points(cls, points: Points, *, has_values: bool) -> EvaluationTable:
        """Create the table of `points` whose origins are unknown. Without `has_values`, they are pending."""
        count = len(points.x)
        empty = np.empty((count, 0))
        states = get_states(points.values) if has_values else np.full(count, State.PENDING, np.int64)
        replicate_of = np.array(link_replicates(get_point_keys(points.x), 0, {}), np.int64)
        ids = np.arange(count, dtype=np.int64)
        return cls(
            points.x,
            points.values.objectives,
            points.g,
            empty,
            empty,
            ids,
            states,
            replicate_of,
            np.full(count, Origin.UNKNOWN),
        )

    def select_rows(self, rows: Array | slice | list[int]) -> EvaluationTable:
        """Return the table of `rows`."""
        return EvaluationTable(*(column[rows] for column in self))

    def to_points(self, encoding: ConstraintEncoding) -> Points:
        """Return the points and their values, with the constraints in this `encoding`."""
        return Points(self.x, encoding.create_values(self.f, self.g, self.h, self.residuals))


def get_states(values: Values) -> Array:
    """Return the state of each evaluation that returned `values`: complete or failed."""
    return values.failed.astype(np.int64)


def get_point_keys(x: Array) -> list[bytes]:
    """Return the bytes of each row of `x` in double precision."""
    rows = np.ascontiguousarray(x, dtype=float)
    return rows.view(f"V{8 * rows.shape[1]}")[:, 0].tolist()


def link_replicates(keys: Sequence[bytes], first_index: int, latest_indices: dict[int, int]) -> list[int]:
    """Return the index of the previous evaluation of each point in `keys`, which start at `first_index`.

    `latest_indices` maps the hash of each earlier key to its latest index, and is updated.
    """
    previous_indices = []
    for index, key in enumerate(map(hash, keys), first_index):
        previous_indices.append(latest_indices.get(key, NO_REPLICATE))
        latest_indices[key] = index
    return previous_indices
