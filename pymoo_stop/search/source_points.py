"""The generators that propose the optima of the sources, and their recombinations."""

import numpy as np

from pymoo_stop.core.embedding import decode_one_hot, encode_one_hot
from pymoo_stop.core.evaluation_log import NO_ROW
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.models.prior import Prior
from pymoo_stop.search.generator import NO_SOURCE, Acceptance, Candidates
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.recombination import ProbesAndBlends
from pymoo_stop.search.scheduler import ScheduledGenerator
from pymoo_stop.search.state import SearchState
from pymoo_stop.utils.arrays import Array


class StartPoints(ScheduledGenerator):
    """Proposes the start points of the prior, once."""

    name = "start"
    _is_done = False

    @property
    def _is_parallel(self) -> bool:
        """Whether `StartSamples` can use the rest of the round."""
        return self.state.worker_count > 1 and self.state.host.can_reject

    def create_batch(self) -> Candidates | None:
        if self._is_done:
            return None
        self._is_done = True
        host = self.state.host  # If it cannot evaluate them first, this is the only batch in its first generation.
        return self.create_candidates(
            *self.prior.get_start_points(0 if host.can_evaluate or self._is_parallel else host.max_count)
        )


class StartSamples(ScheduledGenerator):
    """Fills the first round of parallel evaluations with points around the predicted optimum."""

    name = "start_samples"

    @property
    def is_warming_up(self) -> bool:
        return not len(self.state.log)

    def create_batch(self) -> Candidates | None:
        state = self.state
        if len(state.log) or state.worker_count == 1 or not state.host.can_reject:
            return None
        x = self.prior.sample_start(self.local_round_size, state.rng)
        return self.create_candidates(x, self.prior.order[0], Acceptance.IF_BEST)


class Recombination(ScheduledGenerator):
    """Probes and blends `points`, one per source, of which those at `probed` have been evaluated.

    It proposes one batch per generation of the host, and further ones while each gives a new best point.
    """

    name = "recombination"

    def __init__(self, state: SearchState, prior: Prior, progress: Progress, points: Array, probed: Array) -> None:
        super().__init__(state, prior, progress)
        self.is_improving = True
        self._points = ProbesAndBlends(encode_one_hot(state.space, points), 1, self.settings)
        self._points.tried[0, probed] = True
        self._generation = 0
        self._elites = Values.of(np.empty(0))

    @property
    def is_warming_up(self) -> bool:
        return self.is_improving and self.state.log.objective_count == 1

    @property
    def is_ready(self) -> bool:
        """Whether it may propose a batch now."""
        return self._generation < self.state.generation_count or (self.is_improving and self.is_ahead)

    @property
    def is_ahead(self) -> bool:
        """Whether the best point was transferred."""
        return self.state.log.objective_count == 1 and self.progress.get_transferred_fraction(self.progress.rows) > 0

    def create_batch(self) -> Candidates | None:
        if not (self.is_ready and len(self.progress.elite_rows)):
            return None
        state = self.state
        self._generation = state.generation_count
        x, self._elites = state.points.select_rows(self.progress.elite_rows)
        x = encode_one_hot(state.space, np.clip(x, 0, 1))
        count = min(self.settings.max_probe_count + self.settings.max_blend_count, max(len(state.sources), 4))
        scores = self._elites.compute_scores(self._elites)
        has_points = self._points.propose(x[None], scores[None], count, [state.rng], is_relative=True)
        is_used = self._points.source[0] != NO_SOURCE
        if not (has_points and is_used.any()):
            self.is_improving = False
            return None
        x = np.clip(decode_one_hot(state.space, self._points.x[0, is_used]), 0, 1)
        return self.create_candidates(x, self._points.source[0, is_used])

    def update(self, batch: Points, rows: Array) -> None:
        is_used = self._points.source[0] != NO_SOURCE
        scores = np.full(len(is_used), np.nan)
        scores[is_used] = np.where(rows == NO_ROW, np.nan, batch.values.compute_scores(self._elites))
        self._points.observe(scores[None])
        self.is_improving &= bool(np.isin(self.progress.rows, rows).any())
