"""Points between neighbors on the target's Pareto front, where it has its widest gaps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind
from pymoo_stop.models.prior import Prior
from pymoo_stop.search.fronts.weights import create_weights
from pymoo_stop.search.generator import Candidates
from pymoo_stop.search.progress import Progress
from pymoo_stop.search.scheduler import ScheduledGenerator
from pymoo_stop.search.state import SearchState
from pymoo_stop.sources import kernels
from pymoo_stop.utils.arrays import Array, normalize_columns

type Segment = tuple[int, int, float]
"""Two points, and the fraction of the way from the first to the second."""


class FrontInterpolation(ScheduledGenerator):
    """Interpolates while `is_enabled()`. After an unsuccessful batch it pauses, each time for twice as long.

    If `is_supported`, it joins only the points that are best for some weighted sum. Those are the most accurate.
    """

    def __init__(
        self,
        state: SearchState,
        prior: Prior,
        progress: Progress,
        is_enabled: Callable[[], bool],
        *,
        is_supported: bool,
    ) -> None:
        super().__init__(state, prior, progress)
        self.name = "supported_interpolation" if is_supported else "interpolation"
        self._is_enabled = is_enabled
        self._is_supported = is_supported
        self._is_unordered = np.isin(state.space.kinds, (Kind.BINARY, Kind.CHOICE))
        self._next_generation = 0
        self._backoff = 1
        self._tried: set[Segment] = set()

    def create_batch(self) -> Candidates | None:
        rows = self.progress.rows
        if self.state.generation_count < self._next_generation or len(rows) < 2 or not self._is_enabled():
            return None
        points = self.state.points
        scaled = normalize_columns(points.f[rows])
        if self._is_supported:
            supported = np.unique((create_weights(scaled.shape[1], self.settings) @ scaled.T).argmin(axis=1))
            rows, scaled = rows[supported], scaled[supported]
        segments = self._join_neighbors(scaled, rows) if scaled.shape[1] == 2 else self._fill_holes(scaled, rows)
        segments = [segment for segment in segments if segment not in self._tried]
        del segments[self.settings.interpolation_batch_size :]
        if not segments:
            return None
        self._tried.update(segments)
        firsts, seconds, fractions = map(np.array, zip(*segments, strict=True))
        start, end = points.x[firsts], points.x[seconds]
        x = start + fractions[:, None] * (end - start)
        if self._is_unordered.any():  # Nothing lies between two options, so each comes from either end.
            x = np.where(self._is_unordered, np.where(self.state.rng.random(x.shape) < 0.5, start, end), x)
        return replace(self.create_candidates(np.clip(x, 0, 1)), run_indices=self.progress.get_run_indices(firsts))

    def _join_neighbors(self, scaled: Array, rows: Array) -> list[Segment]:
        """Return a step beyond each end of a front of two objectives, and the midpoints by the area of their gaps."""
        settings = self.settings
        order = scaled[:, 0].argsort(kind="stable")
        areas = np.abs(np.diff(scaled[order], axis=0)).prod(axis=1)
        gaps = [gap for gap in (-areas).argsort(kind="stable").tolist() if areas[gap] > settings.min_gap**2]
        members = rows[order].tolist()
        offset = min(len(members) - 1, 3)
        ends = [(members[0], members[offset]), (members[-1], members[-1 - offset])] if gaps else []
        midpoints = [(members[gap], members[gap + 1], 0.5) for gap in gaps]
        half = settings.interpolation_batch_size // 2
        return midpoints[:half] + [(*end, -settings.extrapolation_step) for end in ends] + midpoints[half:]

    def _fill_holes(self, scaled: Array, rows: Array) -> list[Segment]:
        """Of random pairs that are mostly near each other, return those whose midpoints are far from all points."""
        if len(scaled) < 2:
            return []
        settings = self.settings
        count = settings.interpolation_pair_count
        firsts = self.state.rng.integers(len(scaled), size=count)
        ranks = 1 + (self.state.rng.geometric(0.1, count) - 1) % (len(scaled) - 1)
        seconds = kernels.squared_euclidean(scaled[firsts], scaled).argsort(axis=1)[np.arange(count), ranks]
        pairs = np.sort([firsts, seconds], axis=0).T
        segments = [(first, second, 0.5) for first, second in rows[pairs].tolist()]
        midpoints = scaled[pairs].mean(axis=1)
        squared_gaps = kernels.squared_euclidean(midpoints, scaled).min(axis=1)
        squared_gaps *= [segment not in self._tried for segment in segments]
        selected: list[Segment] = []
        while len(selected) < settings.interpolation_batch_size and squared_gaps.max() > settings.min_gap / 4:
            widest = int(squared_gaps.argmax())
            selected.append(segments[widest])
            squared_gaps = np.minimum(squared_gaps, ((midpoints - midpoints[widest]) ** 2).sum(axis=1))
        return selected

    def update(self, batch: Points, rows: Array) -> None:
        if np.isin(rows, self.progress.rows).mean() >= self.settings.min_success_rate:
            self._backoff = 1
        else:
            self._next_generation = self.state.generation_count + self._backoff
            self._backoff *= 2
