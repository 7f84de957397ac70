"""A trust-region search on a noisy problem, which ranks points by the model's mean and then averages the noise out."""

from typing import Any

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import Replicates
from pymoo_stop.models.designs import extend_offsets
from pymoo_stop.models.samples import Group, Samples
from pymoo_stop.search.model_step import ModelStep
from pymoo_stop.search.trust_region import TrustRegion
from pymoo_stop.utils.arrays import Array

_LENGTH_FACTORS = 2.0 ** np.linspace(-1, 1, 5)


class NoisyTrustRegion(TrustRegion):
    """Descends as usual while the expected gain exceeds the noise.

    After that, each batch has the model's optimum and pairs of opposite samples around it. They lie as far out as the
    model stays accurate, because the error of the optimum falls with their distance.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._sample_length = self.radius
        self._averaged_count = 0
        self.is_resolved = False
        """Whether it expects a gain that is negligible beside the noise."""
        self._replicated_merit = np.inf
        """The merit at which the noise was last measured. The noise may be proportional to the value."""

    def _collect_samples(self) -> Samples:
        return super()._collect_samples().average_replicates()

    def _choose_center(self) -> int:
        """Replace the values of the samples by the model's means, and return the best sample."""
        self.model.noise = self._measure_noise()
        measured = self._collect_samples()
        self.model.fit(measured, self._center, self._settings.max_noisy_samples, self._settings.noisy_iterations)
        self._samples = self.model.remove_noise(measured, self._center)
        return super()._choose_center()

    def _fit_model(self) -> None:
        if self.model.center != self._center:
            self.model.fit(self._collect_samples(), self._center, self._settings.max_noisy_samples, 1)

    def _find_best_sample(self) -> int:
        samples = self._samples
        constraints = samples.outputs.get(Group.CONSTRAINTS)
        if constraints is None or samples.equality_count:
            violations = self.points.values.violation[samples.rows]
        else:
            violations = samples.compute_violations(constraints).sum(axis=1)
        return int(np.lexsort((samples.objective, violations))[0])

    def _measure_noise(self) -> dict[Group, Array]:
        """Return the standard deviation of each output at the latest point with replicates."""
        samples = super()._collect_samples()
        replicates = Replicates(samples.x)
        repeated = replicates.groups[replicates.counts[replicates.groups] > 1]
        return samples.select_rows(np.isin(replicates.groups, repeated[-1:])).measure_noise()

    def _update_squaring(self) -> None:
        """Keep the objective as it is, because the mean of its square is another function."""

    def _plan_points(self) -> Array | None:
        x = super()._plan_points()
        return self._create_averaging_batch(self._step) if x is None or not len(x) else x

    def _has_converged(self, potential: float, noise: float) -> bool:
        self.is_resolved = bool(potential < self._settings.resolved_gain * noise)
        return super()._has_converged(potential, noise) or potential < self._settings.averaging_threshold * noise

    def _create_averaging_batch(self, step: ModelStep | None) -> Array | None:
        settings = self._settings
        if step is None:
            return None
        errors, losses = step.find_uncertain_directions(is_unrestricted=True)
        if not len(losses) or not np.isfinite(losses).all():
            return None
        self._trial = None
        self._failure_count = self._stall_count = 0
        end = self._grid.round_points(self._get_end_point(step)[None])
        merit = float(self._compute_merits()[self._center])
        needs_replicates = self._replicated_merit - merit > settings.replicated_descent * step.noise
        self._replicated_merit = merit if needs_replicates else self._replicated_merit
        ends = np.repeat(end, settings.noisy_check_count, axis=0) if needs_replicates else self._select_new(end)
        count = max(settings.min_averaging_batch, settings.averaging_growth * self._averaged_count)
        count = self._round_size * int(np.ceil(count / self._round_size)) - len(ends) * (self._round_size > 1)
        directions = errors[: max((count + 1) // 2, 1)]
        directions = directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
        self._adapt_sample_length(step, directions[0])
        offsets = extend_offsets(self._sample_length * directions, max(count, 1), self._rng)
        samples = self._create_samples(offsets, end[0])
        self._averaged_count += len(samples)
        return np.vstack([ends, samples])

    def _adapt_sample_length(self, step: ModelStep, direction: Array) -> None:
        """Move the length towards the most informative one, within a limit on the rise of the objective."""
        settings = self._settings
        lengths = self._sample_length * _LENGTH_FACTORS
        model = next(iter(self.model.models.values()))
        information = model.compute_information(direction, np.outer(lengths, direction))
        length = lengths[(information >= settings.averaging_information * information.max()).argmax()]
        curvature = np.abs(np.linalg.eigvalsh(step.hessian)).mean()
        max_length = np.sqrt(2 * settings.max_averaging_rise * step.noise / max(curvature, 1e-300)) or length
        self._sample_length = float(min(length, max(max_length, lengths[0]), settings.max_averaging_length))
        self.radius = max(self.radius, self._sample_length)

    def add_points(self, points: Points) -> None:
        self.points = Points.from_sequence([self.points, points])
        self._samples = self._collect_samples()

    def estimate_best(self) -> Points | None:
        """Return the evaluated point with the best mean in the model, and that mean; None if it is infeasible."""
        try:
            with np.errstate(all="ignore"):
                self._center = self._choose_center()
        except np.linalg.LinAlgError:
            return None
        best = self._find_best_sample()
        samples = self._samples
        point = self.points.select_rows([samples.rows[best]])
        constraints = samples.outputs.get(Group.CONSTRAINTS)
        if constraints is not None and not samples.equality_count:
            point.values.constraints = constraints[[best]]
        if Group.OBJECTIVE in samples.outputs and not self.model.is_squared:
            point.values.objectives = samples.objective[[best], None]
        return point if point.values.feasible[0] else None
