"""Dividing the evaluations of a run among generators."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from pymoo_stop.core.values import Values
from pymoo_stop.models.prior import Prior
from pymoo_stop.search.generator import BatchGenerator, CandidateGenerator, Candidates
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.state import SearchState


class ScheduledGenerator(BatchGenerator):
    """A generator that shares a `prior` and the `progress` of its run with the others of a scheduler."""

    def __init__(self, state: SearchState, prior: Prior, progress: Progress) -> None:
        super().__init__(state)
        self.prior = prior
        self.settings = prior.settings
        self.progress = progress
        self.evaluation_count = 0

    @property
    def local_round_size(self) -> int:
        """The points of this round that a local search can use."""
        return min(self.round_size, int(self.settings.round_points_per_variable * (self.state.space.dim + 1)))

    @property
    def is_warming_up(self) -> bool:
        """Whether it is asked before the others, whatever it has improved."""
        return not self.evaluation_count


@dataclass
class _Rate:
    """The exponentially weighted `improvement` and `evaluation_count` of one generator."""

    improvement: float = 0.0
    evaluation_count: float = 0.0


class Scheduler(CandidateGenerator):
    """Asks the `generators` in the order of their recent improvement of `progress` per evaluation.

    An unfinished batch comes first, and then the generators that are warming up, in their given order. `adjust`
    may change each batch of candidates.
    """

    def __init__(
        self,
        state: SearchState,
        progress: Progress,
        generators: list[ScheduledGenerator],
        adjust: Callable[[Candidates], object] | None = None,
    ) -> None:
        super().__init__(state)
        self.generators = generators
        self._progress = progress
        self._adjust = adjust
        self._rates = {generator.name: _Rate() for generator in generators}
        self._owners: dict[int, ScheduledGenerator] = {}

    def ask(self, count: int) -> Candidates | None:
        self._progress.update()
        warming_count = self._count_warming_up()
        for generator in sorted(self.generators, key=self._get_priority, reverse=True):
            if (candidates := generator.ask(count)) is not None:
                if self._adjust is not None:
                    self._adjust(candidates)
                self._owners.update(dict.fromkeys(candidates.ids, generator))
                self._progress.add_candidates(candidates)
                return candidates
        # A generator may have waited for a later one, which has just ended its warm-up without candidates.
        return self.ask(count) if self._count_warming_up() < warming_count else None

    def _count_warming_up(self) -> int:
        return sum(generator.is_warming_up for generator in self.generators)

    def _get_priority(self, generator: ScheduledGenerator) -> tuple[bool, float]:
        rate = self._rates[generator.name]
        is_unrated = generator.is_warming_up or not rate.evaluation_count
        return generator.is_busy, math.inf if is_unrated else rate.improvement / rate.evaluation_count

    def tell(self, ids: list[int], values: Values) -> None:
        self._progress.update()
        for generator, indices in self._group_by_owner(ids).items():
            window = generator.settings.rate_window
            decay = window / (window + len(indices))
            rate = self._rates[generator.name]
            rate.improvement = decay * rate.improvement + self._progress.improvements.pop(generator.name, 0.0)
            rate.evaluation_count = decay * rate.evaluation_count + len(indices)
            generator.evaluation_count += len(indices)
            generator.tell([ids[index] for index in indices], values.select_rows(indices))

    def cancel_ids(self, ids: list[int]) -> None:
        self._progress.update()
        for generator, indices in self._group_by_owner(ids).items():
            generator.cancel_ids([ids[index] for index in indices])

    def _group_by_owner(self, ids: list[int]) -> dict[ScheduledGenerator, list[int]]:
        groups = defaultdict(list)
        for index, evaluation_id in enumerate(ids):
            groups[self._owners.pop(evaluation_id)].append(index)
        return groups
