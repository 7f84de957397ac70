"""A Bayesian Taylor expansion of several outputs around one evaluated point."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pymoo_stop.models.quadratic import Quadratic, sum_outer_products
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.utils.arrays import Array


class Term(IntEnum):
    """The independent parts of an output's deviation from its prior mean. Each has one variance."""

    DRIFT = 0
    """A gradient in the directions in which the gradients of the sources vary."""
    LINEAR = 1
    RADIAL = 2
    """A multiple of the metric as the Hessian."""
    QUADRATIC = 3
    CUBIC = 4
    REMAINDER = 5
    """Independent at each point, and of the third order in its distance, so that far points count less."""
    KINK = 6
    """The same, of the first order."""
    NOISE = 7


class Belief(NamedTuple):
    """A Gaussian prior on some outputs.

    Attributes:
        mean: Their expected expansion.
        directions: Rows (n, dim) whose outer products sum to the covariance of `Term.DRIFT`.
        variances: The expected variance of each `Term`.
        scales: The unit of each output in those variances, or None for one output whose unit must be inferred.
    """

    mean: Quadratic
    directions: Array
    variances: Array
    scales: Array | None


class NoiseFloor(NamedTuple):
    """The standard `deviations` of the outputs' rounding errors or, if `is_measured`, of a few replicates."""

    deviations: Array
    is_measured: bool


class LocalModel:
    """The posterior of `belief`, given the `changes` (n, outputs) from the center to the offsets `z`, nearest first.

    All outputs share one kernel and one factorization. The variances make `iterations` steps from `variances`. The
    noise is at least the `floor` of a typical output. A measured floor holds only until the data show the noise.

    Attributes:
        variances: The estimated variance of each `Term`.
        scales: The unit of each output in the variances.
        deviations: The same, corrected by how well each output is predicted.
        loss: The negative log-likelihood.
    """

    def __init__(
        self,
        belief: Belief,
        variances: Array,
        z: Array,
        changes: Array,
        floor: NoiseFloor,
        settings: SearchSettings,
        iterations: int,
    ) -> None:
        self.variances = variances
        self.scales = self.deviations = np.ones(1) if belief.scales is None else belief.scales
        self.loss = 0.0
        self._belief = belief
        self._floor = floor
        self._settings = settings
        self._z = z
        self._drift = z @ belief.directions.T
        self._squares = np.einsum("ij,ij->i", z, z)
        self._inverse_factor = np.empty((0, 0))
        self._weights = changes
        self._noise_degrees = 0.0
        if not len(z):
            return
        kernels = self._compute_kernels(z).reshape(Term.REMAINDER, -1)
        diagonals = np.array([self._squares**3, self._squares, np.ones(len(z))])
        expected = belief.mean.predict_changes(z)
        self._condition_on_data(kernels, diagonals, changes, expected)
        for _ in range(iterations):
            self._update_variances(kernels, diagonals)
            self._condition_on_data(kernels, diagonals, changes, expected)

    @property
    def noise(self) -> float:
        """The standard deviation of the noise at a deviation of 1, or 0 if the data do not show any."""
        return math.sqrt(self.variances[Term.NOISE]) * (self._noise_degrees > self._settings.min_noise_degrees)

    def _compute_kernels(self, z: Array) -> Array:
        """Return the covariances (terms, len(z), n) of the correlated terms with the data, at variance 1."""
        kernels = np.empty((Term.REMAINDER, len(z), len(self._z)))
        np.matmul(z @ self._belief.directions.T, self._drift.T, out=kernels[Term.DRIFT])
        products = np.matmul(z, self._z.T, out=kernels[Term.LINEAR])
        np.outer(np.einsum("ij,ij->i", z, z), self._squares, out=kernels[Term.RADIAL])
        np.multiply(products, products, out=kernels[Term.QUADRATIC])
        np.multiply(products, kernels[Term.QUADRATIC], out=kernels[Term.CUBIC])
        return kernels

    def _condition_on_data(self, kernels: Array, diagonals: Array, changes: Array, expected: Array) -> None:
        count = len(changes)
        variances = self.variances
        matrix = (variances[: Term.REMAINDER] @ kernels).reshape(count, count)
        matrix += variances[Term.NOISE]  # The noise of the center is in every change.
        diagonal = matrix.ravel()[:: count + 1]
        jitter = self._settings.jitter
        diagonal += variances[Term.REMAINDER :] @ diagonals
        failure = True
        while failure:
            diagonal *= 1 + jitter
            jitter *= 100
            factor, failure = lapack.dpotrf(matrix.T, lower=True)
            if jitter > 1:
                factor, failure = np.eye(count), False
        self._inverse_factor = inverse_factor = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        if self._belief.scales is None:
            self.scales = _estimate_scale(inverse_factor @ changes, inverse_factor @ expected)
            expected = expected * self.scales
        whitened = inverse_factor @ ((changes - expected) / self.scales)
        self._weights = inverse_factor.T @ whitened
        squares = np.einsum("ij,ij->j", whitened, whitened)
        self.deviations = self.scales * np.sqrt((squares + 1) / (count + 1))
        self.loss = squares.sum() / 2 - np.log(inverse_factor.diagonal()).sum() + count * np.log(self.scales).sum()

    def _update_variances(self, kernels: Array, diagonals: Array) -> None:
        """Make one fixed-point step (MacKay's) on the likelihood, under a log-normal prior on each variance."""
        settings = self._settings
        output_count = self._weights.shape[1]
        moments = np.empty((2, *self._inverse_factor.shape))
        np.matmul(self._weights / output_count, self._weights.T, out=moments[0])
        np.matmul(self._inverse_factor.T, self._inverse_factor, out=moments[1])
        traces = np.hstack([moments.reshape(2, -1) @ kernels.T, moments.diagonal(axis1=1, axis2=2) @ diagonals.T])
        traces[:, Term.NOISE] += moments.sum(axis=(1, 2))
        observed, degrees = np.maximum(traces, 0) * self.variances * min(output_count, settings.max_effective_outputs)
        self._noise_degrees = degrees[Term.NOISE]
        weight = settings.variance_prior_weight
        pull = weight * np.log(self._belief.variances / self.variances)
        ratios = (observed + weight + np.maximum(pull, 0)) / (degrees + weight + np.maximum(-pull, 0))
        # Kinks and noise would excuse any wrong model, so they need more evidence, and stay negligible without it.
        rough = slice(Term.KINK, None)
        penalty = settings.roughness_penalty * np.minimum(degrees[rough], 1)
        penalty[-1] *= not self._floor.is_measured
        ratios[rough] = observed[rough] / (degrees[rough] + penalty + 1e-300)
        variances = self.variances * np.clip(ratios, 1 / settings.max_variance_change, settings.max_variance_change)
        variances[rough] = np.maximum(variances[rough], settings.min_rough_degrees / (np.abs(traces[1, rough]) + 1e-99))
        self._apply_noise_floor(variances)
        # A higher term that took the place of a lower one would leave the gradient and the Hessian unlearned.
        dim = self._z.shape[1]
        variances[Term.QUADRATIC] = max(
            variances[Term.QUADRATIC],
            settings.min_anisotropy * variances[Term.RADIAL] / dim,
            settings.min_curvature_change * self._squares[: 2 * dim + 1][-1] * variances[Term.CUBIC],
        )
        variances[Term.LINEAR] = max(
            variances[Term.LINEAR], settings.min_linear_fraction * self._belief.variances[Term.LINEAR]
        )
        self.variances = np.clip(variances, 1e-60, 1e60)

    def _apply_noise_floor(self, variances: Array) -> None:
        settings = self._settings
        deviations = self._floor.deviations / self.scales
        if not self._floor.is_measured:
            if (floor := np.median(deviations) ** 2) > variances[Term.NOISE]:
                variances[Term.NOISE] = floor
                self._noise_degrees = np.inf
            return
        if self._noise_degrees < settings.min_fitted_noise_degrees:  # Deterministic constraints share the noise.
            variances[Term.NOISE] = max(variances[Term.NOISE], np.median(deviations[deviations > 0]) ** 2)
        self._noise_degrees = np.inf
        # Noisy sources understate how far their gradients differ, because each fit has the earlier ones as its prior.
        floor = settings.min_noisy_gradient * math.sqrt(variances[Term.NOISE]) / self._z.shape[1]
        variances[Term.LINEAR] = max(variances[Term.LINEAR], floor)

    def estimate_noise(self) -> Array:
        """Return the posterior mean (1 + n, outputs) of the noise at the center and at each offset."""
        return self.variances[Term.NOISE] * self.scales * np.vstack([-self._weights.sum(axis=0), self._weights])

    def compute_expansion(self) -> Quadratic:
        """Return the posterior mean to the second order, in the units of the outputs."""
        variances = self.variances
        mean = self._belief.mean
        factor = self.scales.item() if self._belief.scales is None else 1.0
        weights = (self._weights * self.scales).T
        gradients = factor * mean.gradients + weights @ self._compute_gradient_covariances(self._z)
        if mean.hessians is None:
            return Quadratic(gradients, None)
        hessians = factor * mean.hessians + 2 * variances[Term.QUADRATIC] * sum_outer_products(weights, self._z)
        hessians += 2 * variances[Term.RADIAL] * (weights @ self._squares)[:, None, None] * np.eye(self._z.shape[1])
        return Quadratic(gradients, hessians)

    def _compute_gradient_covariances(self, z: Array) -> Array:
        """Return the prior covariances (n, dim) of the changes at `z` with the gradient."""
        directions = self._belief.directions
        return self.variances[Term.DRIFT] * z @ directions.T @ directions + self.variances[Term.LINEAR] * z

    def compute_gradient_covariance(self) -> Array:
        """Return the posterior covariance (dim, dim) of the gradient, at a deviation of 1."""
        explained = self._inverse_factor @ self._compute_gradient_covariances(self._z)
        return self._compute_gradient_covariances(np.eye(self._z.shape[1])) - explained.T @ explained

    def _compute_moments(self, steps: Array) -> tuple[Array, Array]:
        """Return the posterior variance of the change at each of `steps`, and its whitened covariance with the data."""
        squares = np.einsum("ij,ij->i", steps, steps)
        drift = ((steps @ self._belief.directions.T) ** 2).sum(axis=1)
        prior = self.variances @ [
            drift,
            squares,
            squares**2,
            squares**2,
            squares**3,
            squares**3,
            squares,
            2 * squares**0,
        ]
        covariances = np.einsum("i,ijk", self.variances[: Term.REMAINDER], self._compute_kernels(steps))
        explained = (covariances + self.variances[Term.NOISE]) @ self._inverse_factor.T
        return np.maximum(prior - (explained**2).sum(axis=1), self._settings.jitter * prior), explained

    def compute_errors(self, step: Array) -> Array:
        """Return the standard deviation of each output's change at `step`."""
        return self.deviations * math.sqrt(self._compute_moments(step[None])[0][0])

    def compute_information(self, direction: Array, steps: Array) -> Array:
        """Return by how much an evaluation at each of `steps` would reduce the variance of the slope in `direction`."""
        variances, explained = self._compute_moments(steps)
        covariances = self._compute_gradient_covariances(steps) @ direction
        covariances -= explained @ (self._inverse_factor @ (self._compute_gradient_covariances(self._z) @ direction))
        return covariances**2 / np.maximum(variances, 1e-300)

    def compute_curvature_errors(self, directions: Array) -> Array:
        """Return the curvature's standard deviation along each unit column of `directions`, at a deviation of 1."""
        radial, quadratic = self.variances[[Term.RADIAL, Term.QUADRATIC]]
        explained = self._inverse_factor @ (quadratic * (self._z @ directions) ** 2 + radial * self._squares[:, None])
        return 2 * np.sqrt(np.maximum(radial + quadratic - (explained**2).sum(axis=0), 0))


def _estimate_scale(changes: Array, expected: Array) -> Array:
    """Return the most likely s > 0 in `changes` = s (`expected` + standard normal errors), with shape (1,)."""
    square = np.vdot(changes, changes)
    product = np.vdot(changes, expected)
    if not square > 0:
        return np.full(1, 1e-100)
    root = math.sqrt(product**2 + 4 * square * len(changes))
    return np.array([2 * square / (product + root) if product > 0 else (root - product) / (2 * len(changes))])
