"""The generator that takes over the local search once replicates have shown noise."""

import math

import numpy as np

from pymoo_stop.core.evaluation_log import NO_ROW
from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import Replicates, sort_by_mean
from pymoo_stop.core.space import get_real_columns
from pymoo_stop.models.prior import Prior
from pymoo_stop.search.generator import Acceptance, BatchGenerator, Candidates
from pymoo_stop.search.local_solver import LocalSolver
from pymoo_stop.search.state import SearchState
from pymoo_stop.utils.arrays import Array


class NoisySearch(BatchGenerator):
    """Searches with `prior` around the best point of a noisy run. It leaves `1 - fraction` of the run to others.

    Attributes:
        is_applicable: Whether the variables allow a trust-region search, and that has not ended.
        is_within_tolerance: Whether the expected gain has fallen below `state.tolerance`.
    """

    name = "noisy_search"

    def __init__(self, state: SearchState, prior: Prior, fraction: float = 1.0) -> None:
        super().__init__(state)
        self.is_within_tolerance = False
        self._prior = prior
        self._settings = settings = prior.settings
        self._fraction = fraction
        self.is_applicable = settings.descent and 0 < len(get_real_columns(state.space)) <= settings.max_dense_variables
        self._solver: LocalSolver | None = None
        self._row_count = 0
        self._credit = 0.0
        """Its fraction of the evaluations since it started, minus its own."""
        self._evaluation_count = 0
        self._known_rows: set[int] = set()

    def create_batch(self) -> Candidates | None:
        state = self.state
        settings = self._settings
        if not (state.is_noisy and self.is_applicable and state.host.can_reject) or self.is_within_tolerance:
            return None
        is_resolved = self._solver is not None and self._solver.is_resolved and self._fraction < 1
        fraction = settings.resolved_fraction if is_resolved else self._fraction
        self._credit += fraction * (len(state.log) - (self._row_count or len(state.log)))
        self._row_count = len(state.log)
        if self._credit < 0 or self._evaluation_count >= settings.max_noisy_evaluations:
            state.is_averaging = not is_resolved and self._evaluation_count < settings.max_noisy_evaluations
            return None
        solver = self._update_solver()
        x = solver.ask_descent(self.round_size)
        self.is_within_tolerance = solver.is_within(state.tolerance)
        state.is_averaging = self.is_applicable = x is not None
        if x is None or self.is_within_tolerance:
            return None
        candidates = self.create_candidates(x, solver.source, Acceptance.IF_BEST)
        candidates.has_replicates = True
        if settings.caution and state.log.evaluation_count < settings.noisy_release_fraction * (state.budget or 0):
            candidates.acceptance_threshold = -math.inf
        return candidates

    def _update_solver(self) -> LocalSolver:
        """Pass the new rows to the solver. Start another if a point with other discrete values is clearly better."""
        points = self.state.points
        rows = np.setdiff1d(np.arange(len(points.x)), list(self._known_rows))
        self._known_rows.update(rows.tolist())
        new = points.select_rows(rows)
        if self._solver is None or (len(rows) and not self._solver.add_points(new) and self._is_better(new.best(1))):
            start = points.select_rows(sort_by_mean(points)[:1]) if self._solver is None else new.best(1)
            self._solver = LocalSolver(self._prior, points, self.state.rng, math.inf, noisy_start=start)
        return self._solver

    def _is_better(self, point: Points) -> bool:
        best = None if self._solver is None else self._solver.estimate_best()
        if best is None:
            return bool(point.values.feasible[0])
        x, values = self.state.points.select_rows(np.flatnonzero(~self.state.log.values.failed))
        best.values.objectives -= self._settings.restart_lead * Replicates(x).compute_deviations(values.objectives)
        return bool(point.values.get_dominance_matrix(best.values)[0, 0])

    def update(self, batch: Points, rows: Array) -> None:
        self._evaluation_count += len(rows)
        self._credit -= len(rows)
        self._known_rows.update(rows[rows != NO_ROW].tolist())
        if self._solver is not None:
            self._solver.tell_descent(batch)

    def recommend_row(self) -> int | None:
        """Return the row with the best mean in the model, or None if there is no model or no feasible point."""
        best = self._update_solver().estimate_best() if self.is_applicable else None
        return None if best is None else int((self.state.points.x == best.x).all(axis=1).argmax())
