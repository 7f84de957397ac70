"""The search behind `SurrogateSearch` for multiple objectives."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.core.values import Values
from pymoo_stop.models.landscapes import LandscapePrior
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.fronts.probes import combine_fronts, create_front_tree, is_correlated
from pymoo_stop.search.fronts.steps import FrontSteps, Region
from pymoo_stop.search.fronts.targets import FrontTargets, Target
from pymoo_stop.search.fronts.weighted_sum import estimate_scales
from pymoo_stop.search.local_solver import get_modeled_columns
from pymoo_stop.search.sequential import SequentialSearch, Suggestion
from pymoo_stop.search.wide_steps import WideSteps
from pymoo_stop.sources.sources import Sources
from pymoo_stop.utils.arrays import Array

MAX_OBJECTIVES = 4


class _Plan(NamedTuple):
    """What a pending point is for. A wide step has no `target`, and a sample no `region`."""

    target: Target | None
    region: Region | None


class FrontSearch(SequentialSearch):
    """Starts from the front that the sources of `prior` predict, or from a Latin hypercube.

    Each later point is a trust-region step into the largest gap of the front or beyond one of its ends, or a wide step
    on a random scalarization. The two kinds alternate by their recent gains in hypervolume.
    """

    def __init__(self, space: Space, budget: int, rng: np.random.Generator, prior: Prior | None = None) -> None:
        super().__init__(space, budget, rng)
        self.prior = prior or Prior(Sources([], space), {}, SearchSettings())
        self.settings = settings = self.prior.settings
        self._design_size = max(min(settings.design_points_per_variable * (space.dim + 1), budget // 4), 3)
        self._design: list[Array] = []
        self._probes, self._probe_objectives = self._select_probes()
        self._probed = np.array([self.round_points(probe.x) for probe in self._probes])
        self._is_similar: bool | None = None if self._probes else False
        columns = get_modeled_columns(space, settings)
        self._has_steps = settings.descent and 0 < len(columns) <= settings.max_dense_variables
        self._steps = FrontSteps(self.prior, columns)
        self._targets = FrontTargets(settings)
        self._plans: dict[bytes, _Plan] = {}
        self._rates = {False: 0.0, True: 0.0}
        """The recent gain per point, by whether the point is a wide step."""
        self._gains: list[float] = []

    @cached_property
    def _wide(self) -> WideSteps:
        return WideSteps(self, LandscapePrior(), self.settings)

    def _select_probes(self) -> tuple[list[Suggestion], Array]:
        """Return points that cover the predicted front, or else that of one source, and their objectives there."""
        prior = self.prior
        settings = self.settings
        order = prior.order[: settings.max_start_points]
        trees = combine_fronts(prior, prior.regressed.tolist() or order * settings.blends)
        trees = trees or [
            (source, prior.sources.fitted(source, create_front_tree)) for source in order[:1] * settings.probes
        ]
        for source, tree in trees:
            count = min(1 + settings.front_probes_per_objective * tree.objectives.shape[1], max(self.budget // 4, 1))
            return [Suggestion(x, source) for x in tree.x[:count]], tree.objectives[:count]
        return [], np.empty((0, 0))

    def suggest_point(self) -> Suggestion:
        if self._probes:
            return self._probes.pop(0)
        if self._is_similar is None and (outcomes := self.find_outcomes(self._probed)) is not None:
            self._is_similar = is_correlated(self._probe_objectives, outcomes.values.objectives, self.settings)
        needs_design = self._is_similar is False and self.count < self._design_size + len(self._probed)
        if needs_design or self.points.values.failed.all():
            self._design = self._design or list(self.sample(self._design_size))
            return Suggestion(self._design.pop())
        self.stop_reason = self._find_stop_reason()
        x, plan = self._plan_point()
        self._plans[self.round_points(x).tobytes()] = plan
        return Suggestion(x)

    def _find_stop_reason(self) -> str:
        count = self.settings.front_tolerance_window * self.points.values.objectives.shape[1] + self.space.dim
        if len(self._gains) < count or not (
            sum(self._gains[-count:]) < self.tolerance and self.points.values.feasible.any()
        ):
            return ""
        return f"the last {count} points added less than tolerance={self.tolerance:g} to the normalized hypervolume"

    def _find_front(self) -> tuple[Array, Array, Array]:
        """Return the rows of the front, its ideal point, and the scale of each objective."""
        values = self.points.values
        rows = np.flatnonzero(values.get_nondominated_mask())
        front = np.clip(values.objectives[rows], -1e100, 1e100)
        extent = np.ptp(front, axis=0)
        fallback = estimate_scales(values)
        is_spread = len(rows) > 2 and (extent > 1e-6 * fallback).all()
        return rows, front.min(axis=0), extent if is_spread else np.maximum(extent, fallback)

    def _plan_point(self) -> tuple[Array, _Plan]:
        settings = self.settings
        points = self.points
        rows, ideal, scales = self._find_front()
        min_share = settings.min_share if self.space.is_discrete or not self._is_similar else settings.min_front_share
        share = (self._rates[True] + 1e-300) / (sum(self._rates.values()) + 2e-300) * any(self._rates.values())
        if self._has_steps and self.rng.random() > np.clip(share, min_share, 1 - settings.min_share):
            target = self._targets.choose_target((points.f[rows] - ideal) / scales, rows)
            self._targets.add_attempt(target)
            try:
                with np.errstate(all="ignore"):
                    region = self._steps.find_region(points, points.f[rows], scales, target)
                    x, is_step = self._steps.plan_point(points, region, target, self.budget - self.count)
            except np.linalg.LinAlgError:  # The model has overflowed.
                pass
            else:
                if np.isfinite(x).all() and self.is_new(x):
                    if not is_step:
                        self._targets.remove_attempt(target)
                    return x, _Plan(target, region if is_step else None)
        with np.errstate(all="ignore"):
            weighted = (points.f - ideal) / scales * self.rng.dirichlet(np.ones(len(scales)))
            scores = weighted.max(axis=1) + settings.end_weight * weighted.sum(axis=1)
        scalarized = Points(points.x, Values(scores[:, None], points.g))
        return self._wide.suggest_point(scalarized, 0.0, is_sampling=False), _Plan(None, None)

    def tell(self, points: Points, answered: list[Array]) -> None:
        for row, x in enumerate(answered):
            point = points.select_rows([row])
            if (plan := self._plans.pop(x.tobytes(), None)) is not None:
                self._add_outcome(plan, point.values)
            super().tell(point, [x])
        for region in self._steps.regions:
            region.sample_count = 0

    def _add_outcome(self, plan: _Plan, values: Values) -> None:
        rows, ideal, scales = self._find_front()
        front = self.points.values.select_rows(rows)
        is_success = not (values.failed[0] or front.get_dominance_matrix(values).any())
        gain = 0.0
        if is_success and values.feasible[0] and front.feasible[0]:
            gain = self._targets.compute_gain((front.f - ideal) / scales, (values.f[0] - ideal) / scales)
        self._gains.append(gain)
        is_wide = plan.target is None
        memory = self.settings.local_gain_memory
        self._rates[is_wide] = memory * self._rates[is_wide] + (1 - memory) * gain
        if plan.target is None:
            self._wide.adapt_step(has_improved=is_success)
        elif plan.region is not None:
            self._targets.add_outcome(plan.target, gain if front.feasible[0] else self.settings.initial_end_size)
            self._steps.adapt_radius(plan.region, is_success=is_success)
