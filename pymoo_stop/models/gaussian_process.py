"""A Gaussian process for one output: a smooth part, a quadratic, and whatever the sources' models predict.

The settings give each component's weight. They follow the likelihood, so a source that does not fit loses its weight.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pymoo_stop.models.warps import Warp
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit

_CONSTANT = 10.0
_JITTER = 1e-13


class Hyperparameters(NamedTuple):
    """`length` is a power of 2, and the next four are powers of 10, all relative to the smooth part.

    `prior_mean_weight` is the weight of the sources' mean prediction. `metric` maps offsets to where distances are
    measured.
    """

    length: float = 0.0
    linear: float = 0.0
    quadratic: float = 0.0
    source_predictions: float = 0.0
    noise: float = -4.0
    prior_mean_weight: float = 1.0
    warp: float = -1
    metric: Array | None = None


class TrainingSet(NamedTuple):
    """Points with one output `y`. `source_predictions` has what each source predicts there."""

    x: Array
    y: Array
    center: Array
    source_predictions: Array
    is_constraint: bool = False


@jit
def _compute_covariances(products: Array, squares: Array, other_squares: Array, weights: Array) -> Array:
    """Turn inner products into covariances, in place: an inverse multiquadric, a plane and a quadratic."""
    steepness = weights[0]
    linear = weights[1]
    quadratic = weights[2]
    for i in range(products.shape[0]):
        for j in range(products.shape[1]):
            product = products[i, j]
            distance = abs(squares[i] + other_squares[j] - 2.0 * product)
            smooth = 1.0 / math.sqrt(1.0 + steepness * distance)
            products[i, j] = smooth + _CONSTANT + product * (linear + quadratic * product)
    return products


class GaussianProcess:
    """Predictions are warped and standardized. `loss` is minus the log-likelihood; +inf if the fit has failed."""

    def __init__(self, sample: TrainingSet, settings: Hyperparameters) -> None:
        count = len(sample.y)
        self.settings = settings
        self._center = sample.center
        offsets = sample.x - sample.center
        z = offsets if settings.metric is None else offsets @ settings.metric
        self.radius = math.sqrt(np.vdot(z, z) / count) or 1.0
        self._z = z / self.radius
        self._squares = np.einsum("ij,ij->i", self._z, self._z)
        self._weights = np.array([4.0**-settings.length, 10.0**settings.linear, 10.0**settings.quadratic])

        warp = Warp.from_values(int(settings.warp), sample.y, is_constraint=sample.is_constraint)
        targets = warp(sample.y)
        mean = targets.sum() / count
        targets = targets - mean
        spread = math.sqrt(targets @ targets / count) or 1.0
        self.targets = targets / spread
        self.zero = -mean / spread
        """Where a constraint begins to be broken."""

        matrix = _compute_covariances(self._z @ self._z.T, self._squares, self._squares, self._weights)
        residuals = self.targets
        self._source_term = _SourceTerm(sample, self.targets, settings) if sample.source_predictions.size else None
        if self._source_term is not None:
            residuals = residuals - self._source_term.predict(sample.source_predictions)
            matrix += self._source_term.features @ self._source_term.features.T
        diagonal = matrix.ravel()[:: count + 1]
        size = diagonal.sum() / count - _CONSTANT
        diagonal += 10.0**settings.noise + _JITTER * diagonal.max()
        self._cholesky_factor, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failure:  # It then predicts the mean, and any other setting replaces this one.
            self._cholesky_factor = np.eye(count) * math.sqrt(size * count) * 1e3
        self._alpha = lapack.dpotrs(self._cholesky_factor, residuals, lower=True)[0]
        squared_norm = max(residuals @ self._alpha, 0.0) + 0.1 / size / count**2
        self._variance = squared_norm / count
        volume = np.log(self._cholesky_factor.diagonal()).sum() + count * math.log(spread) - warp.log_slope(sample.y)
        self.loss = math.inf if failure else 0.5 * count * math.log(self._variance) + volume
        self._inverse_factor: Array | None = None

    def predict(self, x: Array, source_predictions: Array) -> Array:
        """Predict at points where the sources predict `source_predictions`."""
        return self._predict(x, source_predictions, with_error=False)[0]

    def predict_with_std(self, x: Array, source_predictions: Array) -> tuple[Array, Array]:
        """Predict, with the standard deviation of the noise-free value."""
        return self._predict(x, source_predictions, with_error=True)

    def _predict(self, x: Array, source_predictions: Array, *, with_error: bool) -> tuple[Array, Array]:
        z = (x - self._center) / self.radius
        z = z if self.settings.metric is None else z @ self.settings.metric
        squares = np.einsum("ij,ij->i", z, z)
        between = _compute_covariances(z @ self._z.T, squares, self._squares, self._weights)
        prior_variance = 1 + _CONSTANT + squares * (self._weights[1] + self._weights[2] * squares)
        base: Array | float = 0.0
        if self._source_term is not None:
            features = self._source_term.compute_features(source_predictions)
            between += features @ self._source_term.features.T
            prior_variance += np.einsum("ij,ij->i", features, features)
            base = self._source_term.predict(source_predictions)
        mean = base + between @ self._alpha
        if not with_error:
            return mean, mean[:0]
        if self._inverse_factor is None:
            self._inverse_factor = lapack.dtrtri(self._cholesky_factor, lower=True)[0]
        explained = between @ self._inverse_factor.T
        return mean, np.sqrt(
            self._variance * np.maximum(prior_variance - np.einsum("ij,ij->i", explained, explained), 0)
        )

    @property
    def weights_by_source(self) -> Array:
        """Each source's fraction of the mean prediction."""
        return np.empty(0) if self._source_term is None else self._source_term.weights_by_source


class _SourceTerm:
    """The sources' predictions, standardized at the target's points and weighted by their correlation with it."""

    def __init__(self, sample: TrainingSet, targets: Array, settings: Hyperparameters) -> None:
        count = len(targets)
        self._middle = sample.source_predictions.sum(axis=0) / count
        centered = sample.source_predictions - self._middle
        spread = np.sqrt(np.einsum("ij,ij->j", centered, centered) / count)
        spread = np.maximum(spread, 1e-12) if count > 2 else np.maximum(spread, 0.1)
        correlations = np.clip(targets @ centered / spread / count, -0.999, 0.999)
        evidence = -0.25 * min(max(count - 2, 0), 20) * np.sign(correlations) * np.log1p(-(correlations**2))
        weights_by_source = np.exp(evidence - evidence.max())
        self.weights_by_source = weights_by_source / weights_by_source.sum()
        self._mean_weights = settings.prior_mean_weight * self.weights_by_source / spread
        self._scales = math.sqrt(10.0**settings.source_predictions / len(weights_by_source)) / spread
        self.features = centered * self._scales

    def predict(self, source_predictions: Array) -> Array:
        return (source_predictions - self._middle) @ self._mean_weights

    def compute_features(self, source_predictions: Array) -> Array:
        return (source_predictions - self._middle) * self._scales
