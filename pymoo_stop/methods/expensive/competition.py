"""SAS-CKT of Xue et al. (arXiv:2408.07176): the sources' best points compete with the search's own."""

import math
from functools import partial

import numpy as np
lazy from scipy import optimize, stats

from pymoo_stop.methods.expensive.base import SurrogateMethod, fitted_points
from pymoo_stop.models.kriging import Kriging, finite_values
from pymoo_stop.search.sequential import SequentialSearch, Suggestion, Wrapping
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.metadata import Features
from pymoo_stop.transfer.strategy import NUMERIC
from pymoo_stop.utils.arrays import Array

_PERIOD = 20
_FIRST = 50
_STARTS = 9


def _compute_lift(values: Array) -> float:
    """Return what must be added to values so that they have logarithms."""
    return 0.0 if values.min() > 0 else 0.01 * (np.ptp(values) or 1.0) - values.min()


def _fit_decay(values: Array) -> tuple[float, float]:
    """Fit log(value) = level - rate t, with t from 1 for the worst."""
    slope, level = np.polyfit(np.arange(1, len(values) + 1), np.log(np.sort(values)[::-1]), 1)
    return float(level), float(-slope)


def external_improvement(source: Array, y: Array, lowest_prediction: float, similarity: float) -> float:
    """Return the predicted improvement by `source`, given the target's values `y` and the source model's minimum."""
    if similarity <= 0 or np.ptp(source) == 0:
        return 0.0
    lifted = source + _compute_lift(source)
    source_level, source_rate = _fit_decay(lifted)
    reached = (source_level - math.log(max(lowest_prediction + _compute_lift(source), lifted.min()))) / source_rate
    ahead = len(source) - min(max(reached, 0), len(source))
    y = y + _compute_lift(y)
    level, rate = _fit_decay(y)
    return float(similarity * (y.min() - math.exp(level - rate * similarity * (len(y) + ahead))))


def _fit_model(sources: Sources, source: int) -> Kriging:
    points = fitted_points(sources, source)
    return Kriging(points.x, finite_values(points))


def _compute_similarity(model: Kriging, x: Array, y: Array, shift: Array) -> float:
    predicted = model.predict(x - shift)
    is_flat = np.ptp(predicted) == 0 or np.ptp(y) == 0
    return (
        0.0 if is_flat else float((1 - np.abs(shift).max()) * np.corrcoef(stats.rankdata([predicted, y], axis=1))[0, 1])
    )


class _Competition(Wrapping):
    def __init__(self, search: SequentialSearch, sources: Sources, adapts: bool) -> None:
        super().__init__(search)
        self._sources = sources
        self._shifts = np.zeros((len(sources), sources.dim))
        self._needs_adaptation = adapts
        self._unused = list(range(len(sources)))

    def suggest_point(self) -> Suggestion:
        suggestion = super().suggest_point()
        if self.count % _PERIOD or len(self.points.x) < min(_FIRST, max(self.budget // 4, 3)) or not self._unused:
            return suggestion
        x = self.points.x
        y = finite_values(self.points)
        if self._needs_adaptation:
            self._needs_adaptation = False
            self._shifts = np.array([self._best_shift(source, x[:_FIRST], y[:_FIRST]) for source in self._unused])
        promises = [self._estimate_improvement(source, x, y) for source in self._unused]
        scores = self.inner.predict_scores(np.vstack([suggestion.x, x]))
        if max(promises) <= max(scores[1:].min() - scores[0], 0):
            return suggestion
        source = self._unused.pop(int(np.argmax(promises)))
        return Suggestion(self._sources.best[source] + self._shifts[source], source)

    def _estimate_improvement(self, source: int, x: Array, y: Array) -> float:
        model = self._sources.fitted(source, _fit_model)
        shift = self._shifts[source]
        values = finite_values(self._sources.get_history(source).points)
        return external_improvement(
            values, y, float(model.predict(x - shift).min()), _compute_similarity(model, x, y, shift)
        )

    def _best_shift(self, source: int, x: Array, y: Array) -> Array:
        similarity = partial(_compute_similarity, self._sources.fitted(source, _fit_model), x, y)
        dim = self.space.dim
        found = []
        for start in np.vstack([np.zeros(dim), 2 * self.sample(_STARTS) - 1]):
            simplex = np.vstack([start, start - 0.1 * np.diag(np.where(start > 0, 1, -1))])
            options = {"initial_simplex": simplex, "maxfev": 30 * dim}
            bounds = [(-1, 1)] * dim
            found.append(
                optimize.minimize(
                    lambda shift: -similarity(shift), start, method="Nelder-Mead", bounds=bounds, options=options
                )
            )
        return min(found, key=lambda result: result.fun).x


class SASCKT(SurrogateMethod):
    """Competitive knowledge transfer, on any backbone of `SurrogateSearch`.

    Args:
        adapt: Whether to shift each source, once, to where its model ranks the first 50 points best.

    Examples:
        >>> SASCKT(adapt=True).name
        'SAS-CKT-adapted'
    """

    kinds = NUMERIC

    def __init__(self, *, adapt: bool = False) -> None:
        self.adapt = bool(adapt)
        self.name = "SAS-CKT" + "-adapted" * self.adapt

    def guided(self, search: SequentialSearch, features: Features) -> SequentialSearch:
        return _Competition(search, self.sources, self.adapt)
