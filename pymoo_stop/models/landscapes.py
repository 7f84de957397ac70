"""Earlier runs' landscapes as models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.embedding import encode_one_hot
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.models.gaussian_process import GaussianProcess, Hyperparameters, TrainingSet
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.models.tuning import CONE, Tuner
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit
from pymoo_stop.utils.random_streams import create_rng

_NONE = np.empty(0)


def get_modeled_outputs(points: Points, settings: SearchSettings) -> Array:
    """Return what is modeled, (n, outputs): the objective and the constraints, with NaN for what is not finite."""
    g = points.g
    g = g if g.shape[1] <= settings.max_wide_constraints else g.max(axis=1, keepdims=True)
    outputs = np.column_stack([points.values.objectives[:, 0], g])
    return np.where(np.isfinite(outputs), np.clip(outputs, -1e100, 1e100), np.nan)


def select_spread_rows(x: Array, order: Array, separation: float, max_count: int) -> Array:
    """Return up to `max_count` rows of `order`, none near an earlier one. `separation` grows until all are reached."""
    while True:
        kept, reached = _select_separated(x, order, separation**2, max_count)
        if reached == len(order):
            return kept
        separation *= 1.6


@jit
def _select_separated(x: Array, order: Array, min_square: float, max_count: int) -> tuple[Array, int]:
    """Keep rows greedily. A row may lie nearer to the others the nearer it is to the first."""
    kept = np.empty(max_count, np.int64)
    count = 0
    for index in range(order.size):
        row = order[index]
        needed = min_square
        for other in range(count):
            square = 0.0
            for j in range(x.shape[1]):
                square += (x[row, j] - x[kept[other], j]) ** 2
            if other == 0:
                needed = min_square * (1.0 + 400.0 * square)
            if square <= needed:
                break
        else:
            if count == max_count:
                return kept, index
            kept[count] = row
            count += 1
    return kept[:count], order.size


def is_scattered(x: Array, settings: SearchSettings) -> bool:
    """Return whether a run's best points, best first, lie far apart instead of around one optimum."""
    return len(x) > 1 and bool(np.median(np.linalg.norm(x[1:6] - x[0], axis=1)) > settings.min_elite_scatter)


def fit_landscape(space: Space, points: Points, settings: SearchSettings) -> list[GaussianProcess | None]:
    """Fit a model to each output of one run's points in the normalized space; None where it has too few values."""
    points = points.select_rows(np.flatnonzero(np.isfinite(points.x).all(axis=1))[-settings.max_considered_samples :])
    x = encode_one_hot(space, points.x)
    outputs = get_modeled_outputs(points, settings)
    order = points.values.order()
    rows = select_spread_rows(
        x,
        order,
        settings.landscape_separation,
        settings.max_scattered_samples if is_scattered(x[order[:6]], settings) else settings.max_landscape_samples,
    )
    models: list[GaussianProcess | None] = []
    for output, y in enumerate(outputs.T):
        entry = rows[~np.isnan(y[rows])]
        is_informative = len(entry) > 2 and np.ptp(y[entry]) > 0
        models.append(
            _tune_model(TrainingSet(x[entry], y[entry], x[entry[0]], _NONE, output > 0), settings)
            if is_informative
            else None
        )
    return models


def _tune_model(sample: TrainingSet, settings: SearchSettings) -> GaussianProcess:
    """Tune from the default settings and, for what may be a distance, from those of its square too."""
    may_be_distance = not sample.is_constraint and sample.y.min() >= 0
    tuners = [
        Tuner(first, create_rng("landscape"), settings, max_noise=0)
        for first in (Hyperparameters(), CONE)[: 1 + may_be_distance]
    ]
    return min((tuner.fit(sample, settings.landscape_trials) for tuner in tuners), key=lambda model: model.loss)


class LandscapePrior(NamedTuple):
    """Some `sources`' landscapes, their best points, and more good ones.

    If it `is_noisy`, small steps show nothing.
    """

    landscapes: Sequence[list[GaussianProcess | None]] = ()
    bests: Array = _NONE
    sources: Sequence[int] = ()
    elites: Array = _NONE
    is_noisy: bool = False

    def find_modeled(self, output: int, outputs: int) -> list[int]:
        """Return the indices of the sources with a model of an output. Constraints match only if their numbers do."""
        fits = [output == 0 or len(entry) == outputs for entry in self.landscapes]
        return [index for index, entry in enumerate(self.landscapes) if fits[index] and entry[output] is not None]

    def predict(self, x: Array, output: int, indices: Sequence[int]) -> Array:
        """Return what the sources at `indices` predict (n, len(indices)) for embedded points."""
        models = filter(None, (self.landscapes[index][output] for index in indices))
        return np.array([model.predict(x, _NONE) for model in models]).reshape(len(indices), len(x)).T
