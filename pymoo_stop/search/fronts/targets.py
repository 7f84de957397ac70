"""Where a Pareto front should get its next point."""

from collections import Counter
from typing import NamedTuple

import numpy as np
lazy import moocore
lazy from scipy.spatial.distance import cdist

from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.utils.arrays import Array


class Target(NamedTuple):
    """A step from the row `center` towards the row `neighbor`, or else along the objective `objective` of an end.

    `size` is the normalized hypervolume that a success is expected to add.
    """

    center: int
    neighbor: int | None
    objective: int | None
    size: float


class FrontTargets:
    """Chooses among the gaps and the ends of a front by their size, which each unsuccessful attempt reduces."""

    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings
        self._attempts: Counter[tuple[int, int]] = Counter()
        self._end_sizes: dict[int, float] = {}

    def choose_target(self, scaled: Array, rows: Array) -> Target:
        """Return the best target of the front at `rows`, whose normalized objectives are `scaled`."""
        settings = self._settings
        ends = scaled.argmin(axis=0).tolist()
        targets = [
            Target(int(rows[end]), None, objective, self._end_sizes.get(objective, settings.initial_end_size))
            for objective, end in enumerate(ends)
        ]
        return max([*targets, *self._list_gaps(scaled, rows)], key=lambda target: target.size)

    def _list_gaps(self, scaled: Array, rows: Array) -> list[Target]:
        """Return the pairs of near points between which no other lies, with the hypervolume of their midpoint."""
        settings = self._settings
        count, objective_count = scaled.shape
        if count < 2:
            return []
        if objective_count == 2:
            order = scaled[:, 0].argsort()
            pairs = np.column_stack([order[:-1], order[1:]])
        else:
            neighbors = cdist(scaled, scaled).argsort(axis=1)[:, 1 : 1 + settings.gap_neighbors * objective_count]
            pairs = np.column_stack([np.repeat(np.arange(count), neighbors.shape[1]), neighbors.ravel()])
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        midpoints = scaled[pairs].mean(axis=1)
        widest = (-cdist(midpoints, scaled).min(axis=1, initial=np.inf)).argsort(kind="stable")
        discounts = np.array([settings.gap_discount ** self._attempts[tuple(rows[pair])] for pair in pairs])
        widest = (
            widest[(-discounts[widest]).argsort(kind="stable")][: settings.max_gap_count]
            if objective_count > 2
            else widest
        )
        return [
            Target(
                int(rows[pairs[index, 0]]),
                int(rows[pairs[index, 1]]),
                None,
                discounts[index] * self.compute_gain(scaled, midpoints[index]),
            )
            for index in widest
        ]

    def compute_gain(self, scaled: Array, point: Array) -> float:
        """Return the hypervolume that the normalized `point` adds to the front `scaled`."""
        reference = np.full(len(point), 1 + self._settings.hypervolume_margin)
        covered = moocore.hypervolume(np.maximum(scaled, point), ref=reference)
        return max(float(np.maximum(reference - point, 0).prod() - covered), 0.0)

    def add_attempt(self, target: Target) -> None:
        """Note that a point has been proposed for `target`."""
        if target.objective is None:
            self._attempts[target.center, target.neighbor or 0] += 1
        else:
            self._end_sizes[target.objective] = target.size * self._settings.end_discount

    def remove_attempt(self, target: Target) -> None:
        """Undo `add_attempt` for a gap, because the point was only a sample."""
        if target.neighbor is not None:
            self._attempts[target.center, target.neighbor] -= 1

    def add_outcome(self, target: Target, gain: float) -> None:
        """Note the hypervolume `gain` of the point for `target`."""
        if target.objective is not None:
            self._end_sizes[target.objective] = max(self._end_sizes[target.objective], gain)
