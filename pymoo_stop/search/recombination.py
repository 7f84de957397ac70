"""Probes, which are source optima, and blends, which are their weighted recombinations, for a batch of runs."""

import math
from collections.abc import Sequence

import numpy as np

from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.generator import NO_SOURCE
from pymoo_stop.utils.arrays import Array

_FIRST_ROW = 1  # Row 0 of a proposal is reserved for a point that the host has lost.


def _compute_squares(points: Array, x: Array) -> Array:
    offsets = points - x
    return np.einsum("ij,ij->i", offsets, offsets)


def _select_probes(points: Array, candidates: Array, count: int, min_square: float) -> list[int]:
    """Return the first `count` of the rows `candidates` of `points` with squared distances of at least `min_square`."""
    probes: list[int] = []
    while len(probes) < count and len(candidates):
        probes.append(candidates[0])
        candidates = candidates[1:][_compute_squares(points[candidates[1:]], points[candidates[0]]) >= min_square]
    return probes


def _create_blends(
    nearest: Array, near_count: int, count: int, settings: SearchSettings, rng: np.random.Generator
) -> Array:
    """Return `count` random convex combinations of the first points of `nearest`, extrapolated from a larger group."""
    sizes = np.minimum((2 * ((near_count + 1) / 2) ** rng.random(count)).astype(int), near_count)  # Log-uniform.
    # Normalized exponential weights are uniform on the simplex.
    weights = rng.standard_exponential((count, near_count)) * (np.arange(near_count) < sizes[:, None])
    blends = weights @ nearest[:near_count] / weights.sum(axis=1, keepdims=True)
    group_sizes = np.minimum(settings.extrapolation_group * sizes, len(nearest))
    group_means = nearest[: group_sizes.max()].cumsum(axis=0)[group_sizes - 1] / group_sizes[:, None]
    return blends + settings.max_extrapolation * rng.random((count, 1)) * (blends - group_means)


class ProbesAndBlends:
    """Probes those of the source optima `bests` that are nearest to the best point, and blends those close to it.

    Attributes:
        tried: Whether each of the `runs` has probed each source.
        x: The latest points (runs, count, dim).
        source: The source (runs, count) of each, or `NO_SOURCE` for an unused row.
    """

    def __init__(self, bests: Array, runs: int, settings: SearchSettings) -> None:
        k, dim = bests.shape
        self.bests = bests
        self.tried = np.zeros((runs, k), dtype=bool)
        self.x = np.empty((runs, 0, dim))
        self.source = np.empty((runs, 0), dtype=int)
        self._settings = settings
        self._max_counts = settings.max_probe_count, settings.max_blend_count
        self._rates = np.tile(np.multiply(self._max_counts, [settings.probes, settings.blends], dtype=float), (runs, 1))
        self._credits = np.zeros((runs, 2))
        self._counts: dict[int, tuple[int, int]] = {}
        """The numbers of probes and blends of each run that has any in `x`."""
        self._thresholds = np.full(runs, np.inf)
        self.best_x = np.full((runs, dim), np.nan)
        self.best_f = np.full(runs, np.inf)
        self.best_source = np.full(runs, NO_SOURCE)

    def propose(
        self, x: Array, f: Array, count: int, rngs: Sequence[np.random.Generator], *, is_relative: bool
    ) -> bool:
        """Create up to `count` points for each population `x` with the scores `f`. Return whether there are any.

        If `is_relative`, the scores cannot be compared with those of an earlier call.
        """
        runs, size, dim = x.shape
        if np.isnan(self.best_x[0, 0]):
            self.best_x[:] = x[:, 0]
        if is_relative:
            self.best_f[:] = np.inf
        self._note_best(x[:, 0], f[:, 0], NO_SOURCE)
        # A host without elitism loses a good transferred point, so it is proposed again.
        is_lost = (self.best_f < f[:, 0]) & (self.best_source != NO_SOURCE)
        self._credits = self._credits % 1 + self._rates  # A rate of 1/4 is one point in four calls.
        active_runs = np.flatnonzero(self._credits.max(axis=1) >= 1).tolist()
        self._counts = {}
        batches = {run: self._create_points(run, x[run], count - int(is_lost[run]), rngs[run]) for run in active_runs}
        row_count = max(map(sum, self._counts.values()), default=0)
        if not row_count and not is_lost.any():
            return False
        self.x = np.zeros((runs, _FIRST_ROW + row_count, dim))
        self.source = np.full((runs, _FIRST_ROW + row_count), NO_SOURCE)
        self.x[:, 0] = self.best_x
        self.source[is_lost, 0] = self.best_source[is_lost]
        for run, (points, sources) in batches.items():
            rows = slice(_FIRST_ROW, _FIRST_ROW + len(sources))
            self.x[run, rows], self.source[run, rows] = points, sources
        self._thresholds = np.where(is_lost, self.best_f, f[:, int(self._settings.success_quantile * size)])
        return True

    def _create_points(
        self, run: int, population: Array, max_count: int, rng: np.random.Generator
    ) -> tuple[Array, list[int]]:
        """Return up to `max_count` probes and then blends for `run`, and the source of each.

        Many copies of one good but wrong point would take over the `population`. So a generation has no near-duplicate
        probes and, if that leaves it short of probes, no more blends than probes.
        """
        settings = self._settings
        squares = _compute_squares(self.bests, self.best_x[run])
        order = squares.argsort(kind="stable")
        untried = order[~self.tried[run, order]]
        near_count = int(np.count_nonzero(squares <= settings.blend_radius**2 * population.shape[1]))
        probe_count = min(int(self._credits[run, 0]), len(untried))
        blend_count = min(int(self._credits[run, 1]), max_count * (near_count > 1))
        if probe_count + blend_count > max_count:
            probe_count = math.ceil(probe_count * max_count / (probe_count + blend_count))
            blend_count = max_count - probe_count
        probes = []
        if probe_count:
            variance = _compute_squares(population, population.mean(axis=0)).sum() / max(len(population) - 1, 1)
            probes = _select_probes(self.bests, untried, probe_count, settings.duplicate_fraction**2 * variance)
            blend_count = blend_count if len(probes) == probe_count else min(blend_count, len(probes))
            self.tried[run, probes] = True
        points = self.bests[probes]
        if blend_count:
            near_count = min(near_count, settings.max_blended_sources)
            nearest = self.bests[order[: settings.extrapolation_group * near_count]]
            points = np.vstack([points, _create_blends(nearest, near_count, blend_count, settings, rng)])
        self._counts[run] = len(probes), blend_count
        return points, probes + [order[0]] * blend_count

    def observe(self, f: Array) -> None:
        """Receive the scores `f` of `x`, with NaN for the points that were not evaluated.

        The rate of a kind of point doubles after a success, and otherwise falls to a quarter.
        """
        for run, (probe_count, blend_count) in self._counts.items():
            probes = slice(_FIRST_ROW, _FIRST_ROW + probe_count)
            self.tried[run, self.source[run, probes]] = ~np.isnan(f[run, probes])
            for kind, scores in enumerate((f[run, probes], f[run, probes.stop : probes.stop + blend_count])):
                best_score, rate = np.fmin.reduce(scores, initial=np.nan), self._rates[run, kind]
                if best_score < self._thresholds[run]:
                    self._rates[run, kind] = min(max(2 * rate, 2), self._max_counts[kind])
                elif not np.isnan(best_score):
                    self._rates[run, kind] = rate / 4
        best = np.arange(len(f)), np.fmin(f, np.inf).argmin(axis=1)
        self._note_best(self.x[best], f[best], self.source[best])

    def _note_best(self, x: Array, f: Array, source: Array | int) -> None:
        better = f < self.best_f
        if better.any():
            self.best_x[better] = np.clip(x[better], 0, 1)
            self.best_f[better] = f[better]
            self.best_source = np.where(better, source, self.best_source)
