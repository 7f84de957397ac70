"""Predicting a property of the target task as a weighted sum of those of the sources."""

from typing import NamedTuple

import numpy as np

from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.utils.arrays import Array


class Forecast(NamedTuple):
    """The `weights` of the sources, which sum to 1, and `contrasts` (n, sources) that give leave-one-out errors."""

    weights: Array
    contrasts: Array


def create_forecast(rows: Array, times: Array, differences: Array | None, settings: SearchSettings) -> Forecast:
    """Return the forecast with the smallest errors on `rows`, one per source, which were recorded at `times`.

    It is the mean, moved towards the latest source, or a kernel ridge regression on the `differences` of the sources'
    features from the target's.
    """
    if len(rows) < 2:
        return Forecast(np.ones(len(rows)), np.empty((0, len(rows))))
    forecasts = _list_autoregressions(times.argsort(), settings)
    forecasts += [] if differences is None else _list_regressions(differences, settings)
    return min(forecasts, key=lambda forecast: np.linalg.norm(forecast.contrasts @ rows, axis=1).sum())


def _list_autoregressions(order: Array, settings: SearchSettings) -> list[Forecast]:
    count = len(order)
    identity = np.eye(count)
    others = (1 - identity) / (count - 1)
    previous = identity[order[[1, *range(count - 1)]][order.argsort()]]
    latest = identity[order[-1]]
    return [
        Forecast((1 - weight) / count + weight * latest, identity - (1 - weight) * others - weight * previous)
        for weight in settings.latest_weights
    ]


def _list_regressions(differences: Array, settings: SearchSettings) -> list[Forecast]:
    count = len(differences)
    features = np.vstack([differences, np.zeros(differences.shape[1])])
    features = (features - differences.mean(axis=0)) / np.sqrt(features.shape[1])
    squared_distances = ((features[:, None] - features) ** 2).sum(axis=2)
    forecasts = []
    for nonlinear_weight in settings.nonlinear_weights:
        kernel = 1 + features @ features.T + nonlinear_weight * np.exp(-squared_distances / 8)
        eigenvalues, eigenvectors = np.linalg.eigh(kernel[:-1, :-1])
        for ridge in settings.ridges:
            inverse = eigenvectors / (np.maximum(eigenvalues, 0) + ridge) @ eigenvectors.T
            centered = inverse - inverse.mean(axis=1, keepdims=True)
            forecasts.append(Forecast(1 / count + kernel[-1, :-1] @ centered, centered / inverse.diagonal()[:, None]))
    return forecasts
