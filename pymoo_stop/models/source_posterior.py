"""The prior of a trust-region search, which is the posterior of the earlier runs."""

from dataclasses import dataclass, field, replace

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import detect_noise
from pymoo_stop.models.forecast import Forecast
from pymoo_stop.models.local_model import Belief, Term
from pymoo_stop.models.quadratic import Metric, Quadratic
from pymoo_stop.models.samples import Group, Samples, has_valid_residuals
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.models.task_model import TaskModel, compute_scales, is_square_smoother
from pymoo_stop.utils.arrays import Array


@dataclass
class _GroupPosterior:
    """The pooled `hessians`, `variances` and `scales` of a group, and each source's center and gradients there."""

    hessians: Array | None
    variances: Array
    scales: Array | None
    fits: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    def compute_gradients(self, point: Array) -> Array:
        """Return the gradients (sources, outputs, dim) at `point`."""
        fits = self.fits.values()
        return np.array([Quadratic(slopes, self.hessians).move_center(point - x).gradients for x, slopes in fits])


class SourcePosterior:
    """Fits one source after another, each with the earlier ones as its prior, so that their information accumulates.

    Only the groups with as many outputs as in the target's `output_counts` are fitted, in the variables at `columns`.
    Each objective is normalized, so the units of a source do not matter.
    """

    def __init__(self, output_counts: dict[Group, int], columns: Array, settings: SearchSettings) -> None:
        self.metric = Metric.create_identity(len(columns))
        self._groups: dict[Group, _GroupPosterior] = {}
        self._is_squared = False
        self._output_counts = output_counts
        self._columns = columns
        self._settings = settings

    def add_source(self, index: int, points: Points, origin: Array | None = None) -> None:
        """Fit the `points` of the source `index` around the nearest to `origin`, or else around the best.

        The variables that are not modeled are equal in all.
        """
        settings = self._settings
        if Group.RESIDUALS not in self._output_counts or not has_valid_residuals(points.values):
            points = Points(points.x, replace(points.values, residuals=None))
        is_noisy = detect_noise(points)
        if Group.OBJECTIVE in self._output_counts and Group.OBJECTIVE not in self._groups and not is_noisy:
            self._is_squared = is_square_smoother(Samples.from_points(points, self._columns), self.metric, settings)
        samples = Samples.from_points(points, self._columns, is_squared=self._is_squared)
        noise = samples.measure_noise() if is_noisy else {}
        samples = samples.average_replicates() if is_noisy else samples
        outputs = {group: y for group, y in samples.outputs.items() if self._output_counts.get(group) == y.shape[1]}
        if not outputs or len(samples.x) < min(len(self._columns) + 2, settings.max_source_samples):
            return
        samples = samples._replace(outputs=outputs)
        center = int(points.values.select_rows(samples.rows).order()[0])
        if origin is not None:
            center = int(np.abs(samples.x - origin[self._columns]).max(axis=1).argmin())
        beliefs = self._create_beliefs(samples.x[center], None)
        beliefs = {group: belief._replace(variances=self._get_variances(group)) for group, belief in beliefs.items()}
        model = TaskModel(samples.x[center], beliefs, self.metric, settings, is_squared=self._is_squared)
        model.noise = noise
        metric = self.metric
        for _ in range(settings.source_rounds if self._groups else settings.first_source_rounds):
            metric = model.metric
            model.fit(samples, center, settings.max_source_samples, settings.source_iterations, settings.min_distance)
            if outputs.keys() != {Group.CONSTRAINTS}:
                gradient, hessian = model.expand_objective(samples, center, np.zeros(len(self._columns)))
                weights = _estimate_multipliers(model, samples, center, gradient, settings.active_distance)
                model.adapt_metric(hessian, weights, settings.source_metric_rate, set(self._output_counts))
        self.metric = model.metric
        for group in outputs:
            self._add_fit(group, model, metric, index, samples.x[center])

    def _add_fit(self, group: Group, model: TaskModel, metric: Metric, index: int, center: Array) -> None:
        """Pool the fit of `group` in `model`, which was made in `metric`."""
        settings = self._settings
        expansion = model.expansions[group]
        squared_slopes = (expansion.gradients**2).sum(axis=1)
        if expansion.hessians is not None:
            squared_slopes += settings.unit_length**2 * (expansion.hessians**2).sum(axis=(1, 2)) / len(center)
        scales = compute_scales(group, squared_slopes)
        gradients, hessians = expansion.transform_variables(metric.factor.T)
        variances = model.models[group].variances
        if group is Group.OBJECTIVE:
            unit = scales.item() / settings.unit_length
            variances = np.clip(variances * (model.models[group].scales / unit) ** 2, 1e-60, 1e60)
            gradients, hessians = gradients / unit, None if hessians is None else hessians / unit
        if group not in self._groups:
            group_scales = None if group is Group.OBJECTIVE else scales
            self._groups[group] = _GroupPosterior(hessians, self._get_variances(group), group_scales)
        posterior = self._groups[group]
        if posterior.fits:
            rate = max(settings.source_rate, 1 / (len(posterior.fits) + 1))
            posterior.variances = posterior.variances ** (1 - rate) * variances**rate
            if hessians is not None and posterior.hessians is not None:
                posterior.hessians = posterior.hessians + rate * (hessians - posterior.hessians)
        posterior.fits[index] = center, gradients

    def _get_variances(self, group: Group) -> Array:
        settings = self._settings
        return np.array(settings.objective_variances if group is Group.OBJECTIVE else settings.output_variances)

    @property
    def objective_sources(self) -> list[int]:
        """The sources whose objective has been fitted, in order."""
        return list(self._groups[Group.OBJECTIVE].fits) if Group.OBJECTIVE in self._groups else []

    def create_model(self, point: Array, forecast: Forecast | None) -> TaskModel:
        """Return the target's model at `point` before any data. `forecast` is from the `objective_sources`."""
        beliefs = self._create_beliefs(point, forecast)
        return TaskModel(point, beliefs, self.metric, self._settings, is_squared=self._is_squared)

    def _create_beliefs(self, point: Array, forecast: Forecast | None) -> dict[Group, Belief]:
        beliefs = {}
        for group, posterior in self._groups.items():
            gradients = posterior.compute_gradients(point)
            mean = gradients.mean(axis=0)
            directions = np.empty((0, len(point)))
            variances = posterior.variances.copy()
            variances[Term.KINK :] = self._get_variances(group)[Term.KINK :]
            if group is Group.OBJECTIVE and forecast is not None and len(forecast.contrasts):
                deviations = (gradients - mean)[:, 0]
                mean = mean + forecast.weights @ deviations
                errors = forecast.contrasts @ deviations / np.sqrt(len(forecast.contrasts))
                eigenvalues = np.linalg.svd(errors @ self.metric.axes, compute_uv=False) ** 2
                if eigenvalues[0] > 0:
                    directions = errors[: len(errors) * self._settings.directions]
                    variances[Term.DRIFT] = 1.0
                    variances[Term.LINEAR] = self._estimate_novelty(eigenvalues, len(gradients)) / len(point)
            beliefs[group] = Belief(Quadratic(mean, posterior.hessians), directions, variances, posterior.scales)
        return beliefs

    def _estimate_novelty(self, eigenvalues: Array, source_count: int) -> float:
        """Return the gradient's variance outside the span of the past errors, whose covariance has `eigenvalues`."""
        settings = self._settings
        rank = min(source_count - 1, len(eigenvalues))
        total = eigenvalues.sum()
        novelty = settings.novelty_factor * rank * eigenvalues[rank - 1] if settings.directions else total
        return float(np.clip(novelty, settings.min_novelty_fraction * total, total))


def _estimate_multipliers(model: TaskModel, samples: Samples, center: int, gradient: Array, distance: float) -> Array:
    """Return the objective's slope over that of each constraint within `distance` of `center`, and else 0."""
    if Group.CONSTRAINTS not in samples.outputs:
        return np.empty(0)
    slopes = np.linalg.norm(model.expansions[Group.CONSTRAINTS].gradients, axis=1) + 1e-100
    is_active = np.abs(samples.outputs[Group.CONSTRAINTS][center]) < distance * slopes
    return is_active * np.linalg.norm(gradient) / slopes
