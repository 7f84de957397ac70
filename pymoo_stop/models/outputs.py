"""The models of a problem's objective and constraints that choose a wide step."""

from typing import NamedTuple

import numpy as np

from pymoo_stop.models.gaussian_process import GaussianProcess, Hyperparameters, TrainingSet
from pymoo_stop.models.landscapes import LandscapePrior
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.models.tuning import Tuner
from pymoo_stop.utils.arrays import Array


class Fitted(NamedTuple):
    """The model of one `output`, and the `indices` in the prior of the sources that it uses."""

    model: GaussianProcess
    output: int
    indices: list[int]


class OutputModels:
    """Output 0 is the objective. A last, further output is 1 where an evaluation failed, and -1 elsewhere."""

    def __init__(self, prior: LandscapePrior, rng: np.random.Generator, settings: SearchSettings) -> None:
        self.fitted: list[Fitted] = []
        self._prior = prior
        self._rng = rng
        self._settings = settings
        self._unweighted_start: Hyperparameters | None = None
        self._tuners: dict[int, Tuner] = {}
        self._source_predictions: dict[int, Array] = {}
        """What all the sources predict for each output at the target's points."""

    def remove_prior_weight(self) -> None:
        """Begin with the default settings and no weight on the sources, which must earn any."""
        self._unweighted_start = Hyperparameters(prior_mean_weight=0.0, source_predictions=-3.0)

    def fit(self, x: Array, outputs: Array, rows: Array, center: Array) -> None:
        """Fit to the `rows` of all embedded points and their outputs. One of them must have an objective."""
        has_failed = np.isnan(outputs.sum(axis=1))
        self.fitted = []
        for output, y in enumerate(outputs.T):
            entry = rows[~np.isnan(y[rows])]
            if len(entry) and (output == 0 or y[entry].max() > 0):
                self._fit(x, y, entry, center, output, self._prior.find_modeled(output, outputs.shape[1]))
        if has_failed[rows].any():
            self._fit(x, 2.0 * has_failed - 1, rows, center, outputs.shape[1], [])

    def _fit(self, x: Array, y: Array, rows: Array, center: Array, output: int, indices: list[int]) -> None:
        prior = self._prior
        settings = self._settings
        if output not in self._tuners:
            nearest = prior.landscapes[indices[0]][output] if indices else None
            first = self._unweighted_start or (Hyperparameters() if nearest is None else nearest.settings)
            max_noise = 0 if prior.is_noisy else settings.max_noise_exponent
            first = first._replace(
                noise=min(first.noise, max_noise), length=max(first.length, settings.min_length_exponent)
            )
            self._tuners[output] = Tuner(first, self._rng, settings, max_noise, settings.min_length_exponent)
            self._source_predictions[output] = np.empty((0, len(indices)))
        if len(x) > settings.late_sample_count + 2 * x.shape[1] and not prior.is_noisy:
            indices = []
        if indices:
            known = self._source_predictions[output]
            self._source_predictions[output] = np.vstack([known, prior.predict(x[len(known) :], output, indices)])
        source_predictions = self._source_predictions[output][rows] if indices else np.empty((len(rows), 0))
        kept = list(range(len(indices)))
        if len(x) > settings.early_sample_count and len(indices) > settings.kept_source_count:
            kept = np.argsort(-_compute_agreement(source_predictions, y[rows]), kind="stable")[
                : settings.kept_source_count
            ].tolist()
        indices = [indices[column] for column in kept]
        sample = TrainingSet(x[rows], y[rows], center, source_predictions[:, kept], output > 0)
        trials = settings.early_trials if len(x) <= settings.early_sample_count else 1
        self.fitted.append(
            Fitted(
                self._tuners[output].fit(sample, trials if output == 0 else max(trials // 2, len(x) % 2)),
                output,
                indices,
            )
        )

    def score_points(self, x: Array, exploration_weight: float) -> tuple[Array, Array]:
        """Return the objective less `exploration_weight` standard deviations, and the predicted violation."""
        (mean, error), *constraints = (
            entry.model.predict_with_std(x, self._predict_sources(x, entry)) for entry in self.fitted
        )
        violation = np.zeros(len(x))
        for (level, std), entry in zip(constraints, self.fitted[1:], strict=True):
            excess = level - entry.model.zero
            violation += np.maximum(excess + self._settings.wide_margin * std, 0)
        return mean - exploration_weight * error, violation

    def _predict_sources(self, x: Array, fitted: Fitted) -> Array:
        return self._prior.predict(x, fitted.output, fitted.indices)


def _compute_agreement(source_predictions: Array, y: Array) -> Array:
    ranks = y.argsort().argsort() - (len(y) - 1) / 2
    return ranks @ source_predictions.argsort(axis=0).argsort(axis=0)
