"""What a candidate generator may know about its run."""

import math
from dataclasses import dataclass

import numpy as np

from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.points import Points
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.metadata import Features
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.growable_array import GrowableArray


@dataclass(slots=True)
class HostState:
    """What a host can do in the current generation.

    Attributes:
        max_count: The largest number of candidates that it accepts now.
        slot_count: The number of offspring that transferred points may replace.
        offspring_count: The number of offspring that it has yet to evaluate, including those.
        can_evaluate: Whether it can evaluate candidates now, before its offspring.
        can_reject: Whether it can keep an evaluated candidate out of its population.
        has_distribution: Whether it samples from a distribution, so that points alone have little effect on it.
        can_restart: Whether `set_distribution` works now.
        max_streak: The largest number of consecutive generations with transferred points.
        worker_count: The number of points that it evaluates at once.
    """

    max_count: int = 0
    slot_count: int = 0
    offspring_count: int = 0
    can_evaluate: bool = False
    can_reject: bool = False
    has_distribution: bool = False
    can_restart: bool = False
    max_streak: float = math.inf
    worker_count: int = 1


class SearchState:
    """The evaluation `log` of a run in the normalized space of `sources`, with the target task's `features`.

    Attributes:
        budget: The evaluations that the run may spend, if that is known.
        max_evaluation_count: The evaluations that the generators may spend together.
        is_noisy: Whether replicates of a point differ, or None before that has been checked.
        is_averaging: Whether a search for noisy problems has replaced the other local searches.
        tolerance: The expected gain below which the run ends; 0 if it spends its budget.
        host: The state of the host.
        population: The rows of the host's population, or None before its first generation has ended.
    """

    def __init__(self, log: EvaluationLog, sources: Sources, features: Features, rng: np.random.Generator) -> None:
        self.log = log
        self.sources = sources
        self.space = sources.space
        self.features = features
        self.rng = rng
        self.budget: int | None = None
        self.max_evaluation_count = math.inf
        self.is_noisy: bool | None = None
        self.is_averaging = False
        self.tolerance = 0.0
        self.host = HostState()
        self.population: Array | None = None
        self._x = GrowableArray(log.dim)

    @property
    def points(self) -> Points:
        """All evaluated points, in the normalized space."""
        points = self.log.points
        if len(self._x) < len(points.x):
            self._x.append(self.space.to_unit(points.x[len(self._x) :]))
        return Points(self._x.rows, points.values)

    @property
    def worker_count(self) -> int:
        """The number of points that are evaluated at once."""
        return self.host.worker_count

    @property
    def pending_points(self) -> Array:
        """The points (n, dim) that are being evaluated, in the normalized space."""
        return self.space.to_unit(np.reshape([request.x for request in self.log.pending.values()], (-1, self.log.dim)))

    @property
    def generation_count(self) -> int:
        """The number of the host's generations that have ended."""
        return len(self.log.generations)
