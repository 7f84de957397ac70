"""The Gaussian processes of the published methods, fitted by maximum likelihood."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy import linalg, optimize, special
lazy from scipy.spatial.distance import cdist

from pymoo_stop.core.points import Points
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

MAX_EVALUATIONS = 2000
_MIN_NOISE = 0.01
_ITERATIONS = 30


def check_budget(budget: int) -> None:
    """Refuse a run in which fitting to all points after each evaluation would take days."""
    if budget > MAX_EVALUATIONS:
        raise InputError(
            f"saea, bo-lcb and RGPE take at most {MAX_EVALUATIONS:,} evaluations; got a budget of {budget:,}"
        )


class Form(NamedTuple):
    """The squared exponential with one length and a linear mean; or Matérn 5/2 with a length for each variable."""

    is_matern: bool


AUTHORS = Form(is_matern=False)
MATERN = Form(is_matern=True)


def finite_values(points: Points) -> Array:
    """Return one finite number a point for these methods: failed and infeasible ones are above all others."""
    values = points.values
    f = np.clip(values.objectives[:, 0], -1e100, 1e100)
    is_good = values.feasible
    if is_good.all():
        return f
    worst = f[is_good].max() if is_good.any() else 0.0
    extent = (np.ptp(f[is_good]) if is_good.any() else 0.0) or 1.0
    return np.where(is_good, f, worst + extent * (values.order().argsort() + 1 - is_good.sum()) / len(f))


class Kriging:
    """Variables and values are standardized. `parameters` are the logarithms of the amplitude, noise and lengths."""

    def __init__(self, x: Array, y: Array, form: Form = AUTHORS, start: Array | None = None) -> None:
        self._form = form
        self._middle = x.mean(axis=0)
        self._widths = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
        self._level = y.mean()
        self._spread = y.std() or 1.0
        self._z = (x - self._middle) / self._widths
        self._y = (y - self._level) / self._spread
        self._is_linear = not form.is_matern and len(x) >= x.shape[1] + 2
        lengths = np.zeros(x.shape[1] if form.is_matern else 1)
        first = np.append([-0.5 * math.log(2)] * 2, lengths) if start is None else start
        bounds = [(-7, 7), (math.log(_MIN_NOISE), 2), *[(-4, 6)] * len(lengths)]
        options = {"maxiter": _ITERATIONS, "ftol": 1e-5}
        self.parameters = optimize.minimize(self._compute_loss, first, jac=True, bounds=bounds, options=options).x
        self._compute_loss(self.parameters)

    def _compute_correlations(self, z: Array, parameters: Array) -> tuple[Array, Array]:
        """Return the correlations with the fitted points, and minus twice their slopes in the squared distance."""
        lengths = np.exp(parameters[2:])
        squares = cdist(z / lengths, self._z / lengths, "sqeuclidean")
        if not self._form.is_matern:
            return (np.exp(-squares / 2),) * 2
        r = np.sqrt(5 * squares)
        decay = np.exp(-r)
        return (1 + r + r**2 / 3) * decay, 5 / 3 * (1 + r) * decay

    def _compute_basis(self, z: Array) -> Array:
        return np.column_stack([np.ones(len(z)), z[:, : z.shape[1] * self._is_linear]])

    def _compute_loss(self, parameters: Array) -> tuple[float, Array]:
        """Return minus the log-likelihood and its gradient, and keep the fit."""
        amplitude, noise = np.exp(2 * parameters[:2])
        correlations, slopes = self._compute_correlations(self._z, parameters)
        matrix = amplitude * correlations + (noise + 1e-10 * amplitude) * np.eye(len(self._y))
        root = linalg.cholesky(matrix, lower=True, check_finite=False)
        self._root = root
        lower = linalg.lapack.dpotri(root, lower=True)[0]
        self._inverse = lower + np.tril(lower, -1).T
        basis = self._compute_basis(self._z)
        weighted = basis.T @ self._inverse
        self._trend = np.linalg.solve(weighted @ basis + 1e-10 * np.eye(len(weighted)), weighted @ self._y)
        residuals = self._y - basis @ self._trend
        self._alpha = self._inverse @ residuals
        change = self._inverse - np.outer(self._alpha, self._alpha)
        pulls = amplitude * change * slopes
        scaled = self._z / np.exp(parameters[2:])
        by_length = pulls.sum(axis=1) @ scaled**2 - (pulls @ scaled * scaled).sum(axis=0)
        by_size = [amplitude * (change * correlations).sum(), noise * change.trace()]
        loss = 0.5 * residuals @ self._alpha + np.log(root.diagonal()).sum()
        return float(loss), np.append(by_size, by_length if self._form.is_matern else by_length.sum())

    def predict(self, x: Array) -> Array:
        """Predict the values."""
        return self._predict(x)[0]

    def predict_with_std(self, x: Array) -> tuple[Array, Array]:
        """Predict the values and their standard deviations, which include the noise."""
        mean, between = self._predict(x)
        amplitude, noise = np.exp(2 * self.parameters[:2])
        explained = linalg.solve_triangular(self._root, between.T, lower=True, check_finite=False)
        return mean, self._spread * np.sqrt(np.maximum(amplitude - (explained**2).sum(axis=0), 0) + noise)

    def _predict(self, x: Array) -> tuple[Array, Array]:
        z = (x - self._middle) / self._widths
        between = math.exp(2 * self.parameters[0]) * self._compute_correlations(z, self.parameters)[0]
        return self._level + self._spread * (self._compute_basis(z) @ self._trend + between @ self._alpha), between

    def left_out_means(self) -> Array:
        """Return what each fitted value would be predicted as without it."""
        return self._level + self._spread * (self._y - self._alpha / self._inverse.diagonal())


def expected_improvement(mean: Array, error: Array, below: float) -> Array:
    """Return the expected improvement of normal values on `below`."""
    u = (below - mean) / error
    return error * (u * special.ndtr(u) + np.exp(-(u**2) / 2) / math.sqrt(2 * math.pi))


def normal_scores(y: Array) -> Array:
    """Return the normal quantiles of the values' ranks. Tied values share their mean position."""
    count = len(y)
    if count < 2:
        return np.zeros(count)
    ordered = np.sort(y)
    below = (ordered.searchsorted(y) + ordered.searchsorted(y, side="right") - 1) / 2
    min_quantile = 1 / (4 * count**0.25 * math.sqrt(math.pi * math.log(count)))
    return special.ndtri(np.clip(below / count, min_quantile, 1 - min_quantile))
