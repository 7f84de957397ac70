"""What all searches for expensive problems share: they choose one point at a time, in the normalized space."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.evaluation_table import Origin
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.core.values import Values
from pymoo_stop.models.kriging import Kriging, finite_values
from pymoo_stop.search.generator import NO_SOURCE, CandidateGenerator, Candidates
from pymoo_stop.search.state import SearchState
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.threads import limit_to_one_thread

_REPEATS = 30
_RANDOM_TRIES = 2000


def describe_convergence(tolerance: float) -> str:
    """Return the reason for a stop at `tolerance`."""
    return f"the local model expects less than tolerance={tolerance:g} from further steps"


class Suggestion(NamedTuple):
    """A point, and the source that it is taken from, if any."""

    x: Array
    source: int = NO_SOURCE


class SequentialSearch(ABC):
    """Never suggests a point twice.

    Attributes:
        points: All that has been evaluated.
        worker_count: The number of points that are evaluated at once.
        is_averaging: As in `SearchState`, like `tolerance`.
        stop_reason: Why it suggests no more points although the space has some, or an empty string.
        pending: The points that have been asked for and not told.
        queue: The points that come before any choice of its own, the first first.
    """

    def __init__(self, space: Space, budget: int, rng: np.random.Generator) -> None:
        self.space = space
        self.budget = budget
        self.rng = rng
        self.points = Points(np.empty((0, space.dim)), Values.of(np.empty(0)))
        self.worker_count = 1
        self.is_averaging = False
        self.tolerance = 0.0
        self.stop_reason = ""
        self.pending: list[Array] = []
        self.queue: list[Suggestion] = []
        self._used: set[bytes] = set()
        self._rows: dict[bytes, int] = {}

    @abstractmethod
    def suggest_point(self) -> Suggestion:
        """Choose the next point."""

    def predict_scores(self, x: Array) -> Array:
        """Return what it expects of points, in the units of the values."""
        return Kriging(self.points.x, finite_values(self.points)).predict(x)

    @property
    def count(self) -> int:
        """The points that have been evaluated or are pending."""
        return len(self.points.x) + len(self.pending)

    def ask(self, count: int) -> list[Suggestion]:
        """Return new, valid points: fewer than `count` only if the space has no more, or with a `stop_reason`."""
        found: list[Suggestion] = []
        with limit_to_one_thread():
            while len(found) < count and (suggestion := self._suggest_new_point()) is not None:
                self._used.add(self._get_key(suggestion.x))
                self.pending.append(suggestion.x)
                found.append(suggestion)
        return found

    def _suggest_new_point(self) -> Suggestion | None:
        while self.queue:
            suggestion = self.queue.pop(0)
            if self.is_new(suggestion.x):
                return suggestion._replace(x=self.round_points(suggestion.x))
        for _ in range(_REPEATS):
            suggestion = self.suggest_point()
            if self.stop_reason:
                return None
            if self.is_new(suggestion.x):
                return suggestion._replace(x=self.round_points(suggestion.x))
        return next((Suggestion(x) for x in self.sample(_RANDOM_TRIES) if self.is_new(x)), None)

    def tell(self, points: Points, answered: list[Array]) -> None:
        """Take evaluated points. They end the wait for the pending ones in `answered`, which they need not equal."""
        over = {x.tobytes() for x in answered}
        self.pending = [x for x in self.pending if x.tobytes() not in over]
        for asked in points.x, answered:
            self._rows.update((self._get_key(x), len(self.points.x) + index) for index, x in enumerate(asked))
        self._used.update(map(self._get_key, points.x))
        self.points = Points.from_sequence([self.points, points]) if len(self.points.x) else points

    def find_pending(self, x: Array) -> Array:
        """Mark those of the valid points `x` that are pending."""
        keys = set(map(self._get_key, self.pending))
        return np.array([self._get_key(point) in keys for point in x], bool)

    def find_outcomes(self, x: Array) -> Points | None:
        """Return the valid points `x` as evaluated, or None if one is pending. A dropped one has NaN values."""
        if self.find_pending(x).any():
            return None
        return self.points.select_evaluated(np.array([self._rows.get(self._get_key(point), -1) for point in x]), x)

    def is_new(self, x: Array) -> bool:
        """Return whether a point has been neither evaluated nor asked for."""
        return self._get_key(self.round_points(x)) not in self._used

    def round_points(self, x: Array) -> Array:
        """Return the nearest points that the space has."""
        inside = np.minimum(np.maximum(x, 0), 1) * (self.space.upper > self.space.lower)
        return self.space.round_unit(inside)

    def sample(self, count: int) -> Array:
        """Return a Latin hypercube, in which each value of a discrete variable is as likely as the others."""
        strata = self.rng.permuted(np.tile(np.arange(count), (self.space.dim, 1)), axis=1).T
        u = (strata + self.rng.random(strata.shape)) / count
        steps = np.maximum(self.space.upper - self.space.lower, 1)
        is_integer = np.isin(self.space.kinds, (Kind.INTEGER, Kind.BINARY, Kind.CHOICE))
        return self.round_points(np.where(is_integer, np.floor(u * (steps + 1)) / steps, u))

    @staticmethod
    def _get_key(x: Array) -> bytes:
        return (x.round(13) + 0.0).tobytes()  # A point comes back from the problem's own units a little changed.


class Wrapping(SequentialSearch):
    """A search that leaves most choices to an `inner` one, which receives every result."""

    def __init__(self, inner: SequentialSearch) -> None:
        super().__init__(inner.space, inner.budget, inner.rng)
        self.inner = inner

    def tell(self, points: Points, answered: list[Array]) -> None:
        super().tell(points, answered)
        self.inner.tell(points, [])

    def suggest_point(self) -> Suggestion:
        self.inner.pending = self.pending
        self.inner.worker_count = self.worker_count
        return self.inner.suggest_point()


class SequentialGenerator(CandidateGenerator):
    """The `search` as a generator. It learns from every row of the log, whatever proposed it."""

    name = "surrogate"

    def __init__(self, state: SearchState, search: SequentialSearch) -> None:
        super().__init__(state)
        self.search = search
        self._suggested: dict[int, Array] = {}
        self._row_count = 0

    def ask(self, count: int) -> Candidates | None:
        log = self.state.log
        rows = [row for row in range(self._row_count, len(log)) if log.origins[row] != Origin.RESUME_CHECK]
        self._row_count = len(log)
        if rows:
            points = self.state.points.select_rows(rows)
            answered = [self._suggested.pop(log.ids[row], x) for row, x in zip(rows, points.x, strict=True)]
            self.search.tell(points, answered)
        self._suggested = {key: x for key, x in self._suggested.items() if log.is_pending(key)}
        pending = zip(log.pending, self.state.pending_points, strict=True)
        self.search.pending = [self._suggested.get(key, x) for key, x in pending]
        self.search.worker_count = self.state.worker_count
        self.search.is_averaging = self.state.is_averaging
        self.search.tolerance = self.state.tolerance
        suggestions = self.search.ask(count)
        if not suggestions:
            return None
        x, sources = map(np.array, zip(*suggestions, strict=True))
        candidates = self.create_candidates(x, sources)
        self._suggested.update(zip(candidates.ids, x, strict=True))
        return candidates
