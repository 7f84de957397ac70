"""What the sources say about the target before its first evaluation."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.embedding import decode_one_hot, encode_one_hot
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import get_real_columns
from pymoo_stop.core.values import Values
from pymoo_stop.models.designs import extend_offsets
from pymoo_stop.models.forecast import Forecast, create_forecast
from pymoo_stop.models.samples import Group, split_outputs
from pymoo_stop.models.scalarization import Scalarization
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.models.source_posterior import SourcePosterior
from pymoo_stop.models.task_model import TaskModel
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.metadata import Features
from pymoo_stop.utils.arrays import Array


class Spread(NamedTuple):
    """The covariance of the optimum: `scale` squared times `shape`, whose mean variance is 1."""

    scale: float
    directions: Array
    isotropic_fraction: float

    @property
    def shape(self) -> Array:
        """The isotropic part plus the outer products of the rows of `directions`."""
        isotropic = self.isotropic_fraction * np.eye(self.directions.shape[1])
        return isotropic + (1 - self.isotropic_fraction) * self.directions.T @ self.directions


class Prediction(NamedTuple):
    """The predicted optimum `point`, and the leave-one-out `errors` of the nearest sources."""

    point: Array
    errors: Array


class Prior:
    """The start points, the covariance of the optimum and the local model, from `sources` and the target's `features`.

    Attributes:
        order: The sources: those with the nearest features first, and then the most recent.
        regressed: The sources of a regression on the features; none if fewer than two have the features.
    """

    def __init__(self, sources: Sources, features: Features, settings: SearchSettings) -> None:
        self.sources = sources
        self.settings = settings
        indices, differences = _compare_features(sources, features if settings.prediction else {})
        nearest = sort_by_norm(differences)
        self.order = list(dict.fromkeys([*indices[nearest].tolist(), *reversed(range(len(sources)))]))
        nearest = nearest[: settings.max_regressed_sources * (len(nearest) > 1)]
        self.regressed = indices[nearest]
        self._differences = differences[nearest]

    @cached_property
    def prediction(self) -> Prediction | None:
        """The optimum that the features predict."""
        if not len(self.regressed):
            return None
        space = self.sources.space
        # An outlier, such as a run that did not converge, would distort the regression.
        relevant = self.order[: self.settings.max_start_points]
        outliers = set(relevant) - set(self._cluster) if self.order[0] in self._cluster else set()
        sources = [source for source in self.regressed.tolist() if source not in outliers]
        point, errors = self.predict_rows(encode_one_hot(space, self.sources.best[sources]), sources)
        return Prediction(decode_one_hot(space, np.clip(point, 0, 1)[None])[0], errors[:, : space.dim])

    @cached_property
    def _distances(self) -> Array:
        """The root mean square distance of the optimum of each of the most relevant sources from their median."""
        optima = self.sources.best[self.order[: self.settings.max_start_points]]
        return np.sqrt(((optima - np.median(optima, axis=0)) ** 2).mean(axis=1)) if len(optima) else np.empty(0)

    @cached_property
    def is_scattered(self) -> bool:
        """Whether the optima of the most relevant sources lie far apart, instead of in one region."""
        return not len(self.sources) or bool(np.median(self._distances) > self.settings.max_agreeing_scatter)

    @cached_property
    def is_ambiguous(self) -> bool:
        """Whether there are so many distinct optima that the best of them is likely to be better than a forecast."""
        settings = self.settings
        is_many = len(self.sources) > settings.few_sources
        return is_many and bool(np.quantile(self._distances, 0.9) > settings.max_dense_scatter)

    @cached_property
    def is_noisy(self) -> bool | None:
        """Whether the most relevant source that has replicates is noisy, or None if none has any."""
        flags = map(self.sources.is_noisy, self.order[: self.settings.max_start_points])
        return next((flag for flag in flags if flag is not None), None)

    @cached_property
    def _cluster(self) -> list[int]:
        """The most relevant sources without outliers, if their optima agree. The most relevant one is the last."""
        if self.is_scattered or self.is_ambiguous:
            return []
        is_typical = self._distances <= self.settings.outlier_distance * np.quantile(self._distances, 0.6)
        return [self.order[index] for index in np.flatnonzero(is_typical)[::-1]]

    def predict_rows(self, rows: Array, sources: list[int]) -> Prediction:
        """Predict the target's row from `rows`, one for each of `sources`."""
        weights, contrasts = self._create_forecast(sources, rows)
        return Prediction(weights @ rows, contrasts[: self.settings.neighbor_count] @ rows)

    def _create_forecast(self, sources: list[int], rows: Array | None = None) -> Forecast:
        """Return the best forecast of `rows`, one for each of `sources`; by default of their optima."""
        if rows is None:
            rows = encode_one_hot(self.sources.space, self.sources.best[sources])
        by_source = dict(zip(self.regressed.tolist(), self._differences, strict=True))
        has_features = len(sources) > 1 and by_source.keys() >= set(sources)
        differences = np.array([by_source[source] for source in sources]) if has_features else None
        return create_forecast(rows, np.array(sources), differences, self.settings)

    def get_start_points(self, min_count: int = 0) -> tuple[Array, Array]:
        """Return the first points to evaluate, and the source of each: a predicted optimum, and source optima.

        There are `min_count` of them, if there are enough sources.
        """
        settings = self.settings
        sources = self.sources
        predicted = []
        probe_count = settings.max_start_points
        if self.prediction is not None:
            predicted.append(self.prediction.point)
        elif len(self._cluster) > 1 and settings.blends and not sources.space.is_discrete:
            predicted.append(self._create_forecast(self._cluster).weights @ sources.best[self._cluster])
        order = self.order
        # A rounded prediction is less accurate. One evaluation of many outputs says enough about a typical task.
        if predicted and not sources.space.is_discrete:
            latest = len(sources) - 1  # It has converged furthest, if the sequence is still converging.
            order = list(dict.fromkeys([latest, *order]))
            values = sources.get_history(latest).points.values
            has_many_outputs = values.residuals is not None or values.constraints.size > 0
            probe_count = int(not (has_many_outputs and latest in self._cluster))
        probed = order[: max(probe_count, min(min_count - 1, settings.max_start_points)) * settings.probes]
        pairs = [(point, self.order[0]) for point in predicted] + [(sources.best[index], index) for index in probed]
        for index in self.order[: settings.max_scattered_sources * settings.probes]:
            pairs += [(point, index) for point in sources.find_best_inside(index)]
        return np.reshape([point for point, _ in pairs], (-1, sources.dim)), np.array([pair[1] for pair in pairs], int)

    def sample_start(self, count: int, rng: np.random.Generator) -> Array:
        """Return up to `count` points around the first start point, which give its gradient in the same round."""
        columns = get_real_columns(self.sources.space)
        starts = self.get_start_points()[0]
        is_local = not (self.is_scattered or self.is_ambiguous) and self.settings.descent
        if not (is_local and len(starts) and count > 0 and 0 < len(columns) <= self.settings.max_dense_variables):
            return np.empty((0, self.sources.dim))
        spread = self.estimate_spread(starts[0], columns)
        variances, axes = np.linalg.eigh(spread.shape)
        offsets = self.settings.start_sample_fraction * spread.scale * (axes * np.sqrt(variances)).T[::-1]
        x = np.tile(starts[0], (count, 1))
        x[:, columns] = 1 - np.abs(1 - np.abs(x[:, columns] + extend_offsets(offsets, count, rng)))
        return x

    def create_model(
        self, start: Points, columns: Array, weights: Array | None, *, is_noisy: bool = False
    ) -> tuple[TaskModel, float]:
        """Return the model of the variables at `columns` around the point `start`, and the first radius.

        With `weights`, the objective is that weighted sum of the objectives of the sources. If the target `is_noisy`,
        it is not squared.
        """
        settings = replace(self.settings, square_evidence=np.inf) if is_noisy else self.settings
        x = start.x[0, columns]
        nearest = self.find_nearest(start.x[0]).tolist()
        sources = nearest[: settings.max_scattered_sources][::-1]
        if weights is None and nearest and nearest[0] in self._cluster:
            sources = self._cluster
        counts = {group: outputs.shape[1] for group, outputs in split_outputs(start.values).items()}
        posterior = SourcePosterior(counts, columns, settings)
        if weights is not None:
            self._fit_sources(posterior, sources, columns, weights)
        elif sources:
            key = tuple(sources), tuple(counts.items()), columns.tobytes(), settings
            fit = partial(self._fit_sources, posterior, sources, columns, None)
            posterior = self.sources.cache.get_or_compute(SourcePosterior, key, fit)
        model = posterior.create_model(x, self._create_forecast(posterior.objective_sources))
        if not settings.constraints:
            model.beliefs.pop(Group.CONSTRAINTS, None)
        if len(sources) < 2 or weights is not None:
            return model, settings.default_radius if sources else settings.cold_radius
        errors = self._create_forecast(sources).contrasts @ self.sources.best[np.ix_(sources, columns)]
        radius = settings.radius_factor * np.linalg.norm(errors @ model.metric.factor) / np.sqrt(len(errors))
        return model, float(np.clip(radius, settings.min_initial_radius, settings.cold_radius * np.sqrt(len(columns))))

    def create_front_model(
        self, start: Points, columns: Array, scalarization: Scalarization
    ) -> tuple[TaskModel, float]:
        """Like `create_model`, for the `scalarization` of a Pareto front around the point `start`.

        Each source is fitted around the point of its front that is nearest to `start`.
        """
        settings = replace(self.settings, square_evidence=np.inf)
        counts = {group: outputs.shape[1] for group, outputs in split_outputs(scalarization(start).values).items()}
        posterior = SourcePosterior(counts, columns, settings)
        sources = self.order[: settings.max_front_sources * settings.landscape][::-1]
        for source in sources:
            points = self.sources.evaluated(source, clip=False)
            points = points.select_rows(np.flatnonzero(np.delete(points.x == start.x, columns, axis=1).all(axis=1)))
            if points.values.objectives.shape[1] == len(scalarization.weights) and len(points.x):
                front = points.x[points.values.get_nondominated_mask()]
                posterior.add_source(source, scalarization(points), front[sort_by_norm(front - start.x)[0]])
        model = posterior.create_model(start.x[0, columns], self._create_forecast(posterior.objective_sources))
        return model, settings.default_radius if sources else settings.cold_radius

    def _fit_sources(
        self, posterior: SourcePosterior, sources: list[int], columns: Array, weights: Array | None
    ) -> SourcePosterior:
        others = np.setdiff1d(np.arange(self.sources.dim), columns)
        for source in sources if self.settings.landscape else ():
            points = self.sources.evaluated(source, clip=False)
            if points.values.objectives.shape[1] != (1 if weights is None else len(weights)):
                continue
            if weights is not None:
                points = Scalarization(weights)(points)
            if len(others):
                is_comparable = (points.x[:, others] == points.best(1).x[:, others]).all(axis=1)
                points = points.select_rows(np.flatnonzero(is_comparable))
            posterior.add_source(source, points)
        return posterior

    def collect_failures(self, point: Array, columns: Array) -> Points:
        """Return the `columns` of the points of the most relevant sources that had failed evaluations.

        The points equal `point` in the other variables. Their value is NaN if they failed, and otherwise 0.
        """
        x, f = [np.empty((0, len(columns)))], [np.empty(0)]
        for source in self.order[: self.settings.boundary_source_count]:
            if self.sources.get_history(source).points.values.failed.any():
                points = self.sources.evaluated(source, clip=False)
                rows = np.delete(points.x == point, columns, axis=1).all(axis=1) & np.isfinite(points.x).all(axis=1)
                x.append(points.x[rows][:, columns])
                f.append(np.where(points.values.failed[rows], np.nan, 0.0))
        return Points(np.concatenate(x), Values.of(np.concatenate(f)))

    def find_nearest(self, point: Array) -> Array:
        """Return the sources, sorted by the distance of their optima from `point`."""
        space = self.sources.space
        return sort_by_norm(encode_one_hot(space, self.sources.best) - encode_one_hot(space, point[None]))

    def estimate_spread(self, point: Array, columns: Array) -> Spread:
        """Return the covariance of the optimum around `point`, in the variables at `columns`."""
        settings = self.settings
        if self.prediction is not None and np.allclose(self.prediction.point, point):
            errors = self.prediction.errors[:, columns]
        else:
            optima = self.sources.best[:, columns]
            optima = optima[sort_by_norm(optima - point[columns])[: settings.neighbor_count]]
            errors = optima - optima.mean(axis=0) if len(optima) else optima
        count, dim = errors.shape
        variance = (errors**2).sum() / max(count - 1, 1) / max(dim, 1)
        if not settings.directions or count < 3 or not variance > 0:
            return Spread(settings.default_scale, np.empty((0, dim)), 1.0)
        scale = float(np.clip(np.sqrt(variance), settings.min_scale, settings.max_scale))
        return Spread(scale, errors / np.sqrt((count - 1) * variance), settings.isotropic_fraction)


def sort_by_norm(rows: Array) -> Array:
    """Return the stable order of `rows`, from the shortest to the longest."""
    return (rows**2).sum(axis=1).argsort(kind="stable")


def _compare_features(sources: Sources, features: Features) -> tuple[Array, Array]:
    """Return the `sources` that have the known `features`, and their standardized differences from them."""
    known = [sources.features(source) for source in range(len(sources))] if features else []
    names = [name for name in features if any(name in source_features for source_features in known)]
    indices = [index for index, source_features in enumerate(known) if source_features.keys() >= set(names)]
    if not names or not indices:
        return np.empty(0, int), np.empty((0, 0))
    columns = []
    for name in names:
        values = [known[index][name] for index in indices]
        if any(isinstance(value, str) for value in (*values, features[name])):
            columns.append(2.0 * np.array([value != features[name] for value in values]))
        else:
            differences = np.array(values, float) - float(features[name])
            columns.append(differences / (differences.std() or np.abs(differences).max() or 1.0))
    return np.array(indices), np.column_stack(columns)
