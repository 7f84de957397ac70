"""Keeping transferred points out of a host that is likely to find better ones by itself.

A point that is far better than the first population, and yet in the wrong basin, takes over a population. The host
then ends worse than it would have without transfer.
"""

import math

from pymoo_stop.models.prior import Prior
from pymoo_stop.search.generator import Candidates
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.scheduler import ScheduledGenerator
from pymoo_stop.search.state import SearchState


class Deferral(ScheduledGenerator):
    """Rejects all candidates for a fraction of the budget. It then proposes the best one again, if it still leads.

    With discrete variables, the deferral ends as soon as the best point leads the host.
    """

    name = "release"

    def __init__(self, state: SearchState, prior: Prior, progress: Progress) -> None:
        super().__init__(state, prior, progress)
        has_constraints = len(prior.order) > 0 and state.sources.get_history(prior.order[0]).points.g.size > 0
        self._is_released = not self.settings.caution or has_constraints
        self._has_rejected = False

    @property
    def is_warming_up(self) -> bool:
        return True

    @property
    def is_deferring(self) -> bool:
        """Whether candidates are rejected. That needs a known budget, one objective and no constraints."""
        state = self.state
        is_possible = state.budget is not None and state.host.can_reject and state.log.values.is_scalar
        return is_possible and not (self._is_released or state.host.has_distribution)

    def adjust_acceptance(self, candidates: Candidates) -> None:
        """Reject `candidates` while `is_deferring`."""
        if self.is_deferring:
            candidates.acceptance_threshold = -math.inf
            self._has_rejected = True

    def create_batch(self) -> Candidates | None:
        release_count = self.settings.release_fraction * (self.state.budget or 0) - 1  # The release is an evaluation.
        if (
            self.is_deferring
            and self.state.space.is_discrete
            and self.progress.has_lead(self.settings.min_discrete_lead)
        ):
            self._is_released = True
        if self.is_deferring and self.state.log.evaluation_count < release_count:
            return None
        self._is_released |= self.state.generation_count > 0 or self._has_rejected
        rows = self.progress.rows
        if not (self._has_rejected and len(rows)):
            return None
        self._has_rejected = False
        if not self.progress.get_transferred_fraction(rows):
            return None
        candidates = self.create_candidates(self.progress.best.x)
        candidates.run_indices = self.progress.get_run_indices(rows)
        return candidates
