"""The rounds of parallel evaluations in one generation of a pymoo algorithm."""

import math

from pymoo.core.problem import Problem

from pymoo_stop.utils.workers import count_workers


def count_runner_workers(problem: Problem) -> int | None:
    """Return the worker count of the elementwise runner of `problem`, or None if that does not show it."""
    return count_workers(problem.elementwise_runner) if problem.elementwise else 1


class Rounds:
    """The rounds in which `worker_count` workers evaluate `offspring_count` offspring, which transfer may not exceed.

    Candidates use the idle workers, and those of up to `max_skipped_count` offspring.
    """

    def __init__(self, worker_count: int, offspring_count: int, max_skipped_count: float) -> None:
        self._worker_count = worker_count
        self._max_skipped_count = max_skipped_count
        self.capacity = worker_count * math.ceil(offspring_count / worker_count)
        """The evaluations that the remaining rounds hold."""

    def get_max_count(self, waiting_count: int) -> int:
        """Return how many candidates fit into the next round while `waiting_count` offspring are unevaluated."""
        return int(min(self._worker_count, self.capacity - max(waiting_count - self._max_skipped_count, 0)))

    def start_round(self, candidate_count: int) -> int:
        """Count a round with `candidate_count` candidates, and return the number of offspring that fill it."""
        self.capacity -= self._worker_count
        return self._worker_count - candidate_count
