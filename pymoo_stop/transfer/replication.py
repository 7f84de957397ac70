"""Evaluating the best point again: once to detect noise and, if there is any, at the end to estimate its mean."""

import math

import numpy as np

from pymoo_stop.core.evaluation_log import NO_ROW
from pymoo_stop.core.evaluation_table import Origin
from pymoo_stop.core.replicates import Replicates, detect_noise, sort_by_mean
from pymoo_stop.models.prior import Prior
from pymoo_stop.search.noisy_search import NoisySearch
from pymoo_stop.search.state import HostState, SearchState
from pymoo_stop.utils.arrays import Array


class Replication:
    """Requests the replicates of the run in `state`, and sets `state.is_noisy`.

    The check comes first if the problem `is_declared_noisy` or the sources of `prior` are noisy, last if they are
    deterministic, and otherwise after a fraction of the budget. The model of `search` chooses the result.
    Without one, the best few points compete with replicates.
    """

    def __init__(self, state: SearchState, prior: Prior, search: NoisySearch, *, is_declared_noisy: bool) -> None:
        self.ids: set[int] = set()
        """Those of all its requests."""
        self._state = state
        self._log = state.log
        self._prior = prior
        self._settings = prior.settings
        self._search = search
        self._expects_noise = is_declared_noisy or prior.is_noisy
        self._is_declared_noisy = is_declared_noisy
        self._check_ids: list[int] = []
        self._pending_ids: list[int] = []
        self._selection_rows: list[int] = []
        self._is_finishing = False
        self._is_last_round = False
        self._final_count = 0
        self._queue: list[int] = []
        self._origin = Origin.NOISE_CHECK

    def get_reserved_count(self, budget: int | None) -> int:
        """Return the evaluations of `budget` that transfer must leave for replicates."""
        if budget is None or self._is_finishing or self._log.objective_count > 1:
            return len(self._queue)
        if self._state.is_noisy is None:
            return int(self._expects_noise or budget >= self._settings.min_checked_budget)
        return self._get_final_count(budget) * self._state.is_noisy

    @property
    def _has_model(self) -> bool:
        """Whether a model will choose the result."""
        return self._search.is_applicable

    def _get_final_count(self, budget: int) -> int:
        settings = self._settings
        count = np.clip(settings.final_fraction * budget, settings.min_final_count, settings.max_final_count)
        return math.ceil(min(count * (1 if self._has_model else 2), budget / 3))

    def request_ids(self, host: HostState, budget: int | None, *, is_idle: bool, is_ending: bool = False) -> list[int]:
        """Request the replicates that are due, as many as `host` accepts.

        Args:
            host: The state of the host.
            budget: The evaluations that the run may spend, if that is known.
            is_idle: Whether no method has further points for this generation.
            is_ending: Whether the run is about to stop before its budget.
        """
        log = self._log
        if self.update_noise_flag() is False or log.objective_count > 1 or not len(log):
            return []
        remaining_count = math.inf if budget is None else budget - log.evaluation_count - len(log.pending)
        self._pending_ids = list(filter(log.is_pending, self._pending_ids))
        if not (self._queue or self._pending_ids):
            final_count = self._get_final_count(budget or self._settings.assumed_budget)
            spare_count = (
                remaining_count - self._count_blocked_generations(host, is_idle=is_idle) * host.offspring_count
            )
            is_closing = is_ending or spare_count <= final_count
            self._is_last_round = (
                not (host.can_evaluate and host.worker_count == 1) and remaining_count <= host.offspring_count
            )
            self._plan_replicates(budget, int(min(final_count, remaining_count)), is_closing=is_closing)
        count = int(max(min(host.max_count, remaining_count), 0))
        rows, self._queue = self._queue[:count], self._queue[count:]
        ids = log.create_ids(len(rows))
        for evaluation_id, row in zip(ids, rows, strict=True):
            log.add_request(evaluation_id, log.points.x[row], self._origin)
        self.ids.update(ids)
        self._pending_ids += ids
        self._check_ids += ids * (self._origin is Origin.NOISE_CHECK)
        return ids

    def _count_blocked_generations(self, host: HostState, *, is_idle: bool) -> int:
        """Return the generations of `host` that pass before the final replicates can start, if they wait now."""
        if host.can_evaluate and host.worker_count == 1:  # They precede the offspring of a generation.
            return 1 + is_idle
        # Each stage needs the values of the previous one, and takes a generation.
        return 1 + (self._state.is_noisy is None) + (not self._has_model)

    def _plan_replicates(self, budget: int | None, final_count: int, *, is_closing: bool) -> None:
        if self._state.is_noisy is None:
            if self._needs_check(budget, is_closing=is_closing):
                self._queue = self._find_best_rows(1) * (self._settings.noisy_check_count if self._expects_noise else 1)
        elif self._selection_rows:
            rows = self._find_replicates(self._selection_rows)
            self._selection_rows = []
            self._start_estimate([int(rows[sort_by_mean(self._log.points.select_rows(rows))[0]])], self._final_count)
        elif is_closing and not self._is_finishing:
            self._start_selection(final_count)

    def _find_replicates(self, rows: Array | list[int]) -> Array:
        """Return all rows that have the point of one of `rows`."""
        latest_rows = self._log.find_rows(self._log.points.x)
        return np.flatnonzero(np.isin(latest_rows, latest_rows[rows]))

    def _needs_check(self, budget: int | None, *, is_closing: bool) -> bool:
        settings = self._settings
        prior = self._prior
        if len(self._check_ids) >= settings.max_check_count:
            return False
        if self._expects_noise and len(prior.sources) and not (prior.is_scattered or prior.is_ambiguous):
            return True
        if (budget or settings.assumed_budget) < settings.min_checked_budget and not self._expects_noise:
            return False
        is_late = budget is not None and prior.is_noisy is False and not self._expects_noise
        evaluation_count = len(self._log) - self._log.origins.count(Origin.RESUME_CHECK)
        return is_closing or (
            not is_late and evaluation_count >= settings.check_fraction * (budget or settings.assumed_budget)
        )

    def update_noise_flag(self) -> bool | None:
        """Return whether the problem is noisy, or None until a check has succeeded."""
        if self._state.is_noisy is not None or not self._check_ids or any(map(self._log.is_pending, self._check_ids)):
            return self._state.is_noisy
        rows = self._log.get_rows(self._check_ids)
        self._state.is_noisy = detect_noise(self._log.points.select_rows(self._find_replicates(rows[rows != NO_ROW])))
        if self._is_declared_noisy and self._state.is_noisy is not None:
            self._state.is_noisy = True
        return self._state.is_noisy

    def _find_best_rows(self, count: int) -> list[int]:
        """Return the rows of the best `count` distinct, successful points."""
        points = self._log.points
        order = sort_by_mean(points)
        order = order[~points.values.failed[order]]
        return order[Replicates(points.x[order]).first_rows[:count]].tolist() if len(order) else []

    def _start_selection(self, count: int) -> None:
        """Spend `count` evaluations on choosing the result, and then on its estimate."""
        self._is_finishing = True
        if (row := self._search.recommend_row()) is not None:
            self._start_estimate([row], count)
            return
        rows = self._find_best_rows(min(self._settings.max_finalist_count, count // 4))
        if len(rows) < 2 or self._is_last_round:
            self._start_estimate(self._find_best_rows(1), count)
            return
        self._selection_rows = rows
        self._queue = rows * (count // 2 // len(rows))
        self._origin = Origin.SELECTION
        self._final_count = count - len(self._queue)

    def _start_estimate(self, rows: list[int], count: int) -> None:
        self._queue = rows * count
        self._origin = Origin.ESTIMATE
