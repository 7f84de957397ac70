"""The best points of a run, and what each origin has contributed to them."""

from collections import defaultdict

import numpy as np

from pymoo_stop.core.evaluation_table import Origin
from pymoo_stop.core.indicators import Hypervolume
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.generator import NO_SOURCE, Acceptance, Candidates
from pymoo_stop.search.state import SearchState
from pymoo_stop.utils.arrays import Array, normalize_columns


class Progress:
    """Follows the log of `state`.

    Attributes:
        rows: The best row or, with multiple objectives, the rows of the Pareto front.
        host_count: The number of rows that the host has proposed.
        improvements: By origin, the improvement of the objective or the hypervolume that has not been collected.
    """

    def __init__(self, state: SearchState, settings: SearchSettings) -> None:
        self.rows = np.empty(0, int)
        self.host_count = 0
        self.improvements: dict[str, float] = defaultdict(float)
        self._state = state
        self._settings = settings
        self._row_count = 0
        self._elite_rows = np.empty(0, int)
        self._new_elite_rows: list[int] = []
        self._acceptances: dict[int, Acceptance] = {}
        self._run_indices: dict[int, int] = {}

    @property
    def best(self) -> Points:
        """The points at `rows`."""
        return self._state.points.select_rows(self.rows)

    @property
    def elite_rows(self) -> Array:
        """The best rows that no local search has proposed, best first."""
        if self._new_elite_rows:
            rows = np.append(self._elite_rows, self._new_elite_rows)
            self._elite_rows = rows[self._state.log.values.select_rows(rows).order()[: self._settings.elite_count]]
            self._new_elite_rows = []
        return self._elite_rows

    def get_run_indices(self, rows: Array) -> Array:
        """Return the index in the knowledge base that each of `rows` is credited to, or `NO_SOURCE`."""
        return np.array([self._run_indices.get(self._state.log.ids[row], NO_SOURCE) for row in rows.tolist()], int)

    def get_transferred_fraction(self, rows: Array) -> float:
        """Return the fraction of `rows` that the host has not proposed; 0 if there are none."""
        return sum(self._state.log.origins[row] != Origin.HOST for row in rows.tolist()) / max(len(rows), 1)

    def get_host_objectives(self) -> Array:
        """Return the finite values of the host's points, in order."""
        f = self._state.log.values.f[np.array(self._state.log.origins) == Origin.HOST]
        return f[np.isfinite(f)]

    def has_lead(self, factor: float) -> bool:
        """Return whether the best point leads the host by `factor` times the range of the better half of its values."""
        f = np.sort(self.get_host_objectives())
        return len(f) >= self._settings.min_host_samples and f[0] - self.best.f[0] > factor * (f[len(f) // 2] - f[0])

    def add_candidates(self, candidates: Candidates) -> None:
        """Note `candidates`, which a generator has just proposed."""
        self._acceptances.update(dict.fromkeys(candidates.ids, candidates.acceptance))
        self._run_indices.update(zip(candidates.ids, candidates.run_indices.tolist(), strict=True))

    def update(self) -> None:
        """Include the new rows of the log."""
        log = self._state.log
        if self._row_count == len(log):
            return
        new_rows = range(self._row_count, len(log))
        self._row_count = len(log)
        self.host_count += log.origins[new_rows.start :].count(Origin.HOST)
        acceptances = [self._acceptances.pop(key, Acceptance.ALWAYS) for key in log.ids[new_rows.start :]]
        pairs = list(zip(new_rows, acceptances, strict=True))
        self._new_elite_rows += [row for row, acceptance in pairs if acceptance is Acceptance.ALWAYS]
        is_front = log.objective_count > 1
        visible = [row for row, acceptance in pairs if acceptance is not Acceptance.NEVER or not is_front]
        if not visible:
            return
        previous = self.rows
        values = log.values
        rows = np.append(previous, visible)
        rows = rows[values.select_rows(rows).get_nondominated_mask()]
        if len(rows) > self._settings.max_front_size:
            rows = np.sort(rows[values.select_rows(rows).order()[: self._settings.max_front_size]])
        self.rows = rows
        entered = rows[rows >= new_rows.start].tolist()
        for origin in {log.origins[row] for row in entered} - {Origin.HOST} if len(previous) else ():
            improved = values.select_rows([row for row in entered if log.origins[row] == origin])
            self.improvements[origin] += self._measure_improvement(values.select_rows(previous), improved)

    def _measure_improvement(self, previous: Values, new: Values) -> float:
        """Return the decrease of the objective, or the hypervolume that `new` adds in the bounds of both."""
        if not new.feasible.any():
            return 0.0
        old = previous.objectives[previous.feasible]
        if new.objectives.shape[1] == 1:
            return float(old[0, 0] - new.objectives[0, 0]) if len(old) else 0.0
        scaled = normalize_columns(np.vstack([old, new.objectives[new.feasible]]))
        volume = Hypervolume(np.full(scaled.shape[1], 1 + self._settings.hypervolume_margin))
        return min(volume(Values.of(scaled[: len(old)])), 0.0) - volume(Values.of(scaled))
