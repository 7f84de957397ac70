"""What is measured of a set of evaluated points."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy import moocore

from pymoo_stop.core.values import Values, find_nondominated
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit
from pymoo_stop.utils.validation import InputError

_PARTS_KEPT = 64
_EXACT_UP_TO = 4  # With more objectives, an exact hypervolume can take hours.
_DIRECTIONS = 2048


class Indicator(ABC):
    """One number for a set of points, lower for better. `name` is its column in a study's results.

    Examples:
        >>> BestValue()(Values.of([3.0, 1.0], g=[0.0, 2.0]))
        3.0
    """

    name: str

    @abstractmethod
    def __call__(self, values: Values) -> float:
        """Measure the points that have these values."""


class BestValue(Indicator):
    """The lowest feasible value, or +inf."""

    name = "best"

    def __call__(self, values: Values) -> float:
        return float(values.objectives[values.feasible, 0].min(initial=np.inf))


class Violation(Indicator):
    """The lowest violation among the points that have a value: 0 if one is feasible."""

    name = "violation"

    def __call__(self, values: Values) -> float:
        return float(values.violation[~values.failed].min(initial=np.inf))


class FrontSoFar(ABC):
    """A growing set of finite objective vectors, and its score."""

    def __init__(self, objectives: int) -> None:
        self._parts = [np.empty((0, objectives))]

    def add(self, objectives: Array) -> None:
        """Take more points (n, objectives)."""
        self._parts.append(objectives)
        if len(self._parts) > _PARTS_KEPT:
            self.get_front()

    def get_front(self) -> Array:
        """Return the distinct points that no other dominates."""
        points = np.concatenate(self._parts)
        self._parts = [points[find_nondominated(points)]]
        return self._parts[0]

    @abstractmethod
    def compute_score(self) -> float:
        """Measure all points so far; +inf if there are none."""


class FrontIndicator(Indicator):
    """An indicator of the feasible points of multiple objectives, which can follow a run."""

    @abstractmethod
    def create_tracker(self) -> FrontSoFar:
        """Return an empty set that it scores."""

    def __call__(self, values: Values) -> float:
        points = self.create_tracker()
        points.add(values.objectives[values.feasible])
        return points.compute_score()


@dataclass(frozen=True, eq=False)
class IGD(FrontIndicator):
    """The mean distance from the points of a known `front` to the nearest feasible point."""

    front: Array
    name = "igd"

    def create_tracker(self) -> FrontSoFar:
        return _Distances(self.front, -np.inf)


class IGDPlus(IGD):
    """IGD+ of Ishibuchi et al.: a distance counts only the objectives in which the point is worse than the front's."""

    name = "igd_plus"

    def create_tracker(self) -> FrontSoFar:
        return _Distances(self.front, 0.0)


class _Distances(FrontSoFar):
    def __init__(self, known: Array, min_difference: float) -> None:
        super().__init__(known.shape[1])
        self._min_difference = min_difference
        self._known = np.array(known.T, float, order="C")
        self._ends = np.array([known.min(axis=0), known.max(axis=0)], float)
        self._squares = np.full(len(known), np.inf)
        self._score = np.inf

    def add(self, objectives: Array) -> None:
        super().add(objectives)
        self._score = _lower_distances(
            self._squares, self._known, self._ends, objectives, self._score, self._min_difference
        )

    def compute_score(self) -> float:
        return self._score


@jit
def _lower_distances(
    squares: Array, known: Array, ends: Array, points: Array, score: float, min_difference: float
) -> float:
    """Lower the squared distances from the columns of `known` to their nearest point, and return the new IGD."""
    point_squares = np.empty(squares.size)
    farthest = squares.max()
    has_changed = False
    for point in points:
        min_square = 0.0  # Its distance to the box around the known front spares most points the rest.
        for j in range(point.size):
            min_square += max(min(ends[0, j] - point[j], -min_difference), point[j] - ends[1, j], 0.0) ** 2
        if min_square == np.inf:  # The square overflows. So far away, the front is one point.
            score = min(score, np.abs(point).max() * np.sqrt(((point / np.abs(point).max()) ** 2).sum()))
        if min_square >= farthest:
            continue
        has_changed = True
        for k in range(point_squares.size):
            point_squares[k] = 0.0
        for j in range(point.size):
            for k in range(point_squares.size):
                point_squares[k] += max(point[j] - known[j, k], min_difference) ** 2
        for k in range(point_squares.size):
            squares[k] = point_squares[k] if point_squares[k] < squares[k] else squares[k]
    return np.sqrt(squares).mean() if has_changed else score


@dataclass(frozen=True, eq=False)
class Hypervolume(FrontIndicator):
    """Minus the volume that the feasible points dominate, up to the `reference` point."""

    reference: Array
    name = "hypervolume"

    @property
    def is_estimate(self) -> bool:
        """Whether the volume is estimated from a fixed set of directions."""
        return len(self.reference) > _EXACT_UP_TO

    def create_tracker(self) -> FrontSoFar:
        return _ScoredFront(len(self.reference), self._score_front)

    def _score_front(self, front: Array) -> float:
        if not self.is_estimate:
            return 0.0 - float(moocore.hypervolume(front, ref=self.reference))
        offsets = front[(front < self.reference).all(axis=1)] - self.reference
        if not len(offsets):
            return 0.0
        # The directions are uniform, so the estimate is accurate only if all objectives have the same extent.
        extent = -offsets.min(axis=0)
        volume = moocore.hv_approx(offsets / extent, ref=np.zeros(len(extent)), nsamples=_DIRECTIONS)
        return -float(volume * extent.prod())


@dataclass(frozen=True, eq=False)
class FunctionIndicator(FrontIndicator):
    """A user's `function` of the non-dominated objective vectors (n, objective_count). Lower is better."""

    function: Callable[[Array], float]
    objective_count: int
    name = "indicator"

    def create_tracker(self) -> FrontSoFar:
        return _ScoredFront(self.objective_count, self._score_front)

    def _score_front(self, front: Array) -> float:
        score = np.asarray(self.function(front.copy()), float)
        if score.size != 1 or np.isnan(score).any():
            raise InputError(f"indicator must return one number that is not NaN; got {score!r:.80}")
        return float(score.item())


class _ScoredFront(FrontSoFar):
    def __init__(self, objectives: int, score_front: Callable[[Array], float]) -> None:
        super().__init__(objectives)
        self._score_front = score_front

    def compute_score(self) -> float:
        front = self.get_front()
        return self._score_front(front) if len(front) else np.inf
