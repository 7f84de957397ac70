"""`warm`: the warm start that a user would write by hand, and the baseline on recurring problems."""

import numpy as np

from pymoo_stop.core.space import Kind
from pymoo_stop.search.sequential import SequentialSearch, Suggestion
from pymoo_stop.storage.metadata import Features
from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy

_STEP = 0.02


class Warm(Strategy):
    """Puts each earlier run's best point into the first population, the latest first, up to half of it.

    A CMA-ES gets all of them, and then starts at the best with a step of 2% of the bounds. With multiple objectives
    the points are the last run's final population; what finds no place in the first generation follows in the second.
    """

    name = "warm"
    revision = "2"
    kinds = frozenset(Kind)
    opens = True
    stepwise = True

    def start(self, runs: int) -> None:
        self._offered = 0
        self._has_restarted = False
        self._source = np.arange(len(self.sources))[::-1]
        self._x = self.sources.best[::-1]
        if self.sources.has_fronts:
            self._x = self.sources.population(len(self.sources) - 1, -1)
            self._source = np.full(len(self._x), len(self.sources) - 1)

    def guided(self, search: SequentialSearch, features: Features) -> SequentialSearch:
        search.queue += map(Suggestion, self._x[: search.budget // 4 + 1], self._source.tolist(), strict=False)
        return search

    def opening(self, target: Batch) -> Proposal | None:
        part = slice(self._offered, self._offered + min(target.room, target.places))
        self._offered += len(self._x[part])
        return Proposal.for_all(len(target.rngs), self._x[part], self._source[part])

    def propose(self, target: Batch) -> Proposal | None:
        is_second_generation = self.sources.has_fronts and not target.is_first
        if (target.can_restart or is_second_generation) and self._offered < len(self._x):
            return self.opening(target)
        if not target.can_restart or self._has_restarted:
            return None
        self._has_restarted = True
        return Proposal.of_restart(target.archive[0].best(1).x[0], _STEP**2 * np.eye(self.sources.dim))
