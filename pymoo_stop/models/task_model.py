"""The local models of all outputs of one task, and the metric that they share."""

import numpy as np

from pymoo_stop.models.local_model import Belief, LocalModel, NoiseFloor, Term
from pymoo_stop.models.quadratic import Metric, Quadratic
from pymoo_stop.models.samples import Group, Samples, estimate_resolutions
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.utils.arrays import Array


class TaskModel:
    """Fits each group of outputs around a center, from `beliefs` about them at the point `origin`.

    Attributes:
        is_squared: Whether the square of the objective is modeled.
        models: The latest fit of each group, in the variables z of `metric`.
        expansions: Their means.
        center: The center of that fit.
        rows: Its other samples.
        noise: The least standard deviation of each output's noise, for the groups in which it has been measured.
    """

    def __init__(
        self,
        origin: Array,
        beliefs: dict[Group, Belief],
        metric: Metric,
        settings: SearchSettings,
        *,
        is_squared: bool = False,
    ) -> None:
        self.metric = metric
        self.beliefs = beliefs
        self.is_squared = is_squared
        self.models: dict[Group, LocalModel] = {}
        self.expansions: dict[Group, Quadratic] = {}
        self.center = 0
        self.rows = np.empty(0, int)
        self.noise: dict[Group, Array] = {}
        self._origin = origin
        self._settings = settings

    def fit(self, samples: Samples, center: int, max_count: int, iterations: int, min_distance: float = 0.0) -> None:
        """Fit to the `max_count` of `samples` nearest to the row `center`, in `iterations` steps on the variances.

        Samples that are nearer than the fraction `min_distance` of the farthest of those are left out.
        """
        self.center = center
        z = (samples.x - samples.x[center]) @ self.metric.factor
        squares = np.einsum("ij,ij->i", z, z)
        rows = squares.argsort(kind="stable")
        self.rows = rows = rows[squares[rows] > max(min_distance**2 * squares[rows[:max_count][-1]], 1e-30)][:max_count]
        for group, outputs in samples.outputs.items():
            changes = outputs[rows] - outputs[center]
            if group not in self.beliefs:
                self.beliefs[group] = self._create_belief(group, z[rows], changes)
            belief = self.beliefs[group]
            mean = belief.mean.move_center(samples.x[center] - self._origin).transform_variables(self.metric.axes)
            belief = belief._replace(mean=mean, directions=belief.directions @ self.metric.axes)
            variances = self.models[group].variances if group in self.models else belief.variances
            rounding = self._estimate_rounding(group, outputs[[center, *rows[: self._settings.rounding_samples]]])
            floor = NoiseFloor(self.noise.get(group, rounding), group in self.noise)
            self.models[group] = LocalModel(belief, variances, z[rows], changes, floor, self._settings, iterations)
            self.expansions[group] = self.models[group].compute_expansion()

    def remove_noise(self, samples: Samples, center: int) -> Samples:
        """Return `samples`, which have just been fitted around `center`, with posterior means as their noisy outputs.

        Samples outside the fit, and inequalities, get a margin on the safe side.
        """
        settings = self._settings
        outputs = dict(samples.outputs)
        for group, deviations in self.noise.items():
            errors = np.tile(
                -settings.unfitted_margin * deviations * (group is not Group.RESIDUALS), (len(samples.x), 1)
            )
            errors[[center, *self.rows]] = self.models[group].estimate_noise() * (deviations > 0)
            if group is Group.CONSTRAINTS:
                errors -= (
                    settings.noisy_margin * deviations * (np.arange(len(deviations))[::-1] >= samples.equality_count)
                )
            outputs[group] = outputs[group] - errors
        return samples._replace(outputs=outputs)

    def _estimate_rounding(self, group: Group, outputs: Array) -> Array:
        """Return the standard deviation of the rounding error of each column of `outputs`."""
        if group is Group.OBJECTIVE and self.is_squared:
            roots = np.sqrt(np.abs(outputs))
            return 2 * roots[0] * estimate_resolutions(roots) / np.sqrt(12)
        return estimate_resolutions(outputs) / np.sqrt(12)

    def _create_belief(self, group: Group, z: Array, changes: Array) -> Belief:
        """Return a belief with the mean 0, and with the steepest slopes in the data as its scales."""
        dim = z.shape[1]
        count = changes.shape[1]
        has_hessians = count * dim**2 <= self._settings.max_hessian_entries
        mean = Quadratic(np.zeros((count, dim)), np.zeros((count, dim, dim)) if has_hessians else None)
        variances = np.array(self._settings.initial_variances)
        if group is Group.OBJECTIVE:
            return Belief(mean, np.empty((0, dim)), variances, None)
        variances[Term.RADIAL] = variances[Term.QUADRATIC] / dim
        squared_slopes = (changes**2 / np.einsum("ij,ij->i", z, z)[:, None]).max(axis=0, initial=0)
        return Belief(mean, np.empty((0, dim)), variances, compute_scales(group, squared_slopes))

    def expand_objective(self, samples: Samples, center: int, step: Array) -> tuple[Array, Array]:
        """Return the objective's gradient at `center` and its Hessian. Residuals are linearized at `step`."""
        if Group.RESIDUALS not in samples.outputs:
            expansion = self.expansions[Group.OBJECTIVE]
            return expansion.gradients[0], expansion.combine_hessians(np.ones(1))
        residuals = samples.outputs[Group.RESIDUALS][center]
        values, jacobian = self.expansions[Group.RESIDUALS].compute_tangent(residuals, step)
        return 2 * values @ jacobian, 2 * jacobian.T @ jacobian

    def adapt_metric(self, hessian: Array, constraint_weights: Array, rate: float, groups: set[Group]) -> None:
        """Move the metric by `rate` towards the objective's `hessian`, and those of the weighted constraints.

        The task has these `groups`. The fit is then outdated.
        """
        settings = self._settings
        squares = hessian @ hessian
        weights = {Group.OBJECTIVE: np.ones(1)}
        if (constraints := self.expansions.get(Group.CONSTRAINTS)) is not None and constraints.hessians is not None:
            weights[Group.CONSTRAINTS] = constraint_weights
            weighted = (constraint_weights[:, None, None] * constraints.hessians)[constraint_weights != 0]
            squares += (weighted @ weighted).sum(axis=0)
        eigenvalues, eigenvectors = np.linalg.eigh(squares)
        for group in filter(self.models.__contains__, weights):  # A curvature that is unknown must not count as small.
            local = self.models[group]
            eigenvalues += ((weights[group] * local.deviations) ** 2).sum() * local.compute_curvature_errors(
                eigenvectors
            ) ** 2
        curvatures = np.sqrt(np.abs(eigenvalues))
        max_condition = settings.max_residual_condition if Group.RESIDUALS in groups else settings.max_condition
        if Group.CONSTRAINTS in groups:
            max_condition = settings.max_constrained_condition
        self.metric = self.metric.blend_curvatures(curvatures, eigenvectors, rate, max_condition)


def compute_scales(group: Group, squared_slopes: Array) -> Array:
    """Return the scales of the outputs of `group` with these `squared_slopes`. Residuals share one."""
    squared_slopes = np.full_like(squared_slopes, squared_slopes.mean()) if group is Group.RESIDUALS else squared_slopes
    return np.where(squared_slopes > 0, np.sqrt(squared_slopes), 1.0)


def is_square_smoother(samples: Samples, metric: Metric, settings: SearchSettings) -> bool:
    """Return whether the square of a nonnegative objective is clearly easier to model, as for a distance."""
    f = samples.outputs.get(Group.OBJECTIVE)
    if f is None or len(f) < samples.x.shape[1] + 3 or not 0 <= f.min() < settings.max_squared_minimum * f.max():
        return False
    center = int(f.argmin())
    losses = []
    for power in 1, 2:
        model = TaskModel(samples.x[center], {}, metric, settings, is_squared=power == 2)
        powered = samples._replace(outputs={Group.OBJECTIVE: f**power})
        model.fit(powered, center, settings.max_samples, settings.source_iterations)
        losses.append(model.models[Group.OBJECTIVE].loss - (power - 1) * np.log(2 * f[model.rows] + 1e-300).sum())
    return bool(losses[1] + settings.square_evidence < losses[0])
