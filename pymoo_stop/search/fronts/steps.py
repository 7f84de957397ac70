"""Trust-region steps onto a Pareto front. Each part of the front has its own model, with the sources as its prior."""

from dataclasses import dataclass

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.samples import Samples
from pymoo_stop.models.scalarization import Scalarization
from pymoo_stop.models.task_model import TaskModel
from pymoo_stop.search.fronts.targets import Target
from pymoo_stop.search.integer_grid import IntegerGrid
from pymoo_stop.search.model_step import ModelStep
from pymoo_stop.utils.arrays import Array


@dataclass
class Region:
    """The part of the front around the objective vector `position`, or the end where `objective` is lowest."""

    position: Array
    objective: int | None
    scalarization: Scalarization
    model: TaskModel
    radius: float
    step: ModelStep | None = None
    sample_count: int = 0
    """The samples since the latest evaluation, which take different directions."""


class FrontSteps:
    """Plans steps in the variables at `columns`, with `prior`."""

    def __init__(self, prior: Prior, columns: Array) -> None:
        self.regions: list[Region] = []
        self._prior = prior
        self._settings = prior.settings
        self._columns = columns
        self._grid = IntegerGrid(prior.sources.space, columns)

    def find_region(self, points: Points, front: Array, scales: Array, target: Target) -> Region:
        """Return the region of `target` on the `front` of `points`, whose objectives have these `scales`."""
        settings = self._settings
        position = _get_goal(points, target)
        regions = [region for region in self.regions if region.objective == target.objective]
        distances = [np.linalg.norm((region.position - position) / scales) for region in regions]
        if regions and min(distances) < settings.region_radius * (len(scales) - 1):
            return regions[int(np.argmin(distances))]
        scalarization = self._create_scalarization((front - position) / scales, scales, target)
        center = points.select_rows([target.center])
        model, radius = self._prior.create_front_model(center, self._columns, scalarization)
        self.regions.append(Region(position, target.objective, scalarization, model, radius))
        return self.regions[-1]

    def _create_scalarization(self, offsets: Array, scales: Array, target: Target) -> Scalarization:
        """Weight the objectives by the normal of the front, whose points have these normalized `offsets`."""
        count = len(scales)
        if target.objective is not None:
            weights = np.where(np.arange(count) == target.objective, 1.0, self._settings.end_weight)
            return Scalarization(weights / weights.sum() / scales)
        nearest = offsets[np.linalg.norm(offsets, axis=1).argsort()[: 2 * count - 2]]
        normal = np.abs(np.linalg.svd(nearest - nearest.mean(axis=0))[2][-1])
        weights = np.maximum(normal / normal.sum(), self._settings.end_weight)
        return Scalarization(weights / scales, np.linalg.svd(weights[None])[2][1:] / scales)

    def plan_point(self, points: Points, region: Region, target: Target, remaining_count: int) -> tuple[Array, bool]:
        """Return the next point for `target`, and whether it is a step. Otherwise it is a sample of the gradient.

        A sample is taken if the error of the gradient would cost more on the front than the step would add.
        """
        settings = self._settings
        model = region.model
        origin = points.x[target.center]
        is_comparable = np.delete(points.x == origin, self._columns, axis=1).all(axis=1)
        scalarized = region.scalarization(points, _get_goal(points, target)).select_rows(np.flatnonzero(is_comparable))
        samples = Samples.from_points(scalarized, self._columns, is_squared=model.is_squared)
        center = int(np.abs(samples.x - origin[self._columns]).max(axis=1).argmin())
        previous = region.step
        if previous is not None:
            rate = min(settings.metric_rate / len(self._columns), 0.5)
            model.adapt_metric(previous.hessian, previous.multipliers, rate, set(samples.outputs))
        model.fit(samples, center, max(settings.max_samples, 2 * len(self._columns)), settings.round_iterations)
        radius = region.radius
        if target.neighbor is not None:
            span = (points.x[target.neighbor] - origin)[self._columns] @ model.metric.factor
            radius = max(radius, settings.gap_radius * float(np.linalg.norm(span)))
        limits = np.array([np.zeros(len(self._columns)), np.ones(len(self._columns))])
        multipliers = None if previous is None else previous.multipliers
        step = region.step = ModelStep(model, samples, center, radius, limits, multipliers, settings)
        errors, losses = step.find_uncertain_directions(is_unrestricted=False)
        if target.neighbor is None:
            needs_sample = (
                step.decrease < settings.step_threshold * losses.sum() and points.values.feasible[target.center]
            )
        else:
            needs_sample = settings.front_sample_weight * remaining_count * losses.sum() > target.size
        offset = step.step
        if is_sample := bool(needs_sample and region.sample_count < len(losses)):
            error = errors[region.sample_count]
            region.sample_count += 1
            length = max(float(np.linalg.norm(error)), 1e-300)
            offset = (
                error
                * np.clip(
                    settings.sample_fraction * length, settings.min_sample_fraction * region.radius, region.radius
                )
                / length
            )
        move = self._grid.adjust_moves((model.metric.axes @ offset)[None])[0]
        ends = self._grid.round_points(origin[self._columns] + np.array([move, -move]))
        distances = np.linalg.norm(ends - origin[self._columns], axis=1)
        x = origin.copy()
        x[self._columns] = ends[int(is_sample and distances[0] < 0.9 * distances[1])]
        return x, not is_sample

    def adapt_radius(self, region: Region, *, is_success: bool) -> None:
        """Expand the radius of `region` after a step that reached the front, and otherwise shrink it."""
        settings = self._settings
        length = 0.0 if region.step is None else float(np.linalg.norm(region.step.step))
        if is_success:
            region.radius = max(region.radius / 2, min(settings.expansion * length, settings.expansion * region.radius))
        else:
            region.radius = settings.shrinkage * min(
                region.radius, max(settings.radius_slack * length, region.radius / 4)
            )
        region.radius = max(region.radius, settings.min_front_radius)


def _get_goal(points: Points, target: Target) -> Array:
    """Return the objective vector midway between the points of `target`."""
    return points.f[[target.center, target.center if target.neighbor is None else target.neighbor]].mean(axis=0)
