"""The step that a task's model suggests, what it promises, and what is lost by not knowing the gradient."""

import numpy as np

from pymoo_stop.models.samples import Group, Samples
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.models.task_model import TaskModel
from pymoo_stop.search.subproblem import LinearConstraints, solve_subproblem
from pymoo_stop.utils.arrays import Array


class ModelStep:
    """Minimizes the fitted `model` of `samples` within `radius` of the row `center` and between `limits` (2, dim).

    Constraints and residuals are linearized again at each trial step, so the step follows their curvature.
    `multipliers` are the previous ones of the constraints. Vectors are in the variables of the model's metric.
    A `plane` (normal, limit) is a further bound on the step.

    Attributes:
        step: The step.
        is_on_plane: Whether `plane` limits it.
        hessian: The Hessian of the objective.
        multipliers: Its multipliers, one per constraint.
        decrease: The predicted decrease of the objective.
        violations: The predicted violation of each constraint.
        min_penalties: For each constraint, the objective's slope over its own.
    """

    def __init__(
        self,
        model: TaskModel,
        samples: Samples,
        center: int,
        radius: float,
        limits: Array,
        multipliers: Array | None,
        settings: SearchSettings,
        plane: tuple[Array, float] | None = None,
    ) -> None:
        x = samples.x[center]
        self._model = model
        self._samples = samples
        self._center = center
        self._radius = radius
        self._settings = settings
        self._bounds = LinearConstraints(model.metric.axes, limits[0] - x, limits[1] - x)
        if plane is not None:
            rows = plane[0][None], np.array([-np.inf]), np.array([plane[1]])
            self._bounds = LinearConstraints(*map(np.concatenate, zip(self._bounds, rows, strict=True)))
        self._hard_count = hard_count = len(self._bounds.matrix)
        self._constraints = self._bounds
        self.step = np.zeros(len(x))
        self.min_penalties = self.violations = np.empty(0)
        constraints = samples.outputs.get(Group.CONSTRAINTS, np.empty((len(samples.x), 0)))[center]
        self.multipliers = np.zeros(len(constraints)) if multipliers is None else multipliers
        for _ in range(1 if samples.outputs.keys() == {Group.OBJECTIVE} else settings.step_iterations):
            gradient, hessian = model.expand_objective(samples, center, self.step)
            self.hessian = hessian
            if len(constraints):
                gradient, hessian = self._include_constraints(constraints, gradient)
            self._solution = solve_subproblem(gradient, hessian, self._constraints, hard_count, radius)
            self.step = self._solution.step
            # Constraints that can barely hold together have multipliers without bound.
            limit = settings.max_multiplier * self.min_penalties
            self.multipliers = np.clip(self._solution.multipliers[hard_count:], -limit, limit)
        self.is_on_plane = bool(self._solution.multipliers[len(x) : hard_count].any())
        changes = {
            group: quadratic.predict_changes(self.step[None])[0] for group, quadratic in model.expansions.items()
        }
        self._weights = {Group.OBJECTIVE: np.ones(1), Group.CONSTRAINTS: self.multipliers}
        """The derivative of the Lagrangian by each output."""
        if Group.RESIDUALS in changes:
            residuals = samples.outputs[Group.RESIDUALS][center]
            self._weights[Group.RESIDUALS] = 2 * (residuals + changes[Group.RESIDUALS])
            self.decrease = float(-changes[Group.RESIDUALS] @ (2 * residuals + changes[Group.RESIDUALS]))
        else:
            self.decrease = float(-changes[Group.OBJECTIVE][0])
        if len(constraints):
            self.violations = samples.compute_violations(constraints + changes[Group.CONSTRAINTS])

    def _include_constraints(self, values: Array, gradient: Array) -> tuple[Array, Array]:
        """Linearize the constraints with the center's `values`. Return the gradient and Hessian of the subproblem."""
        settings = self._settings
        expansion = self._model.expansions[Group.CONSTRAINTS]
        values, jacobian = expansion.compute_tangent(values, self.step)
        is_equality = np.arange(len(values)) >= len(values) - self._samples.equality_count
        norms = np.maximum(np.linalg.norm(jacobian, axis=1), 1e-100)
        errors = settings.margin * self._model.models[Group.CONSTRAINTS].compute_errors(self.step)
        margins = settings.min_margin * norms + np.minimum(
            errors, settings.max_margin * norms * np.linalg.norm(self.step)
        )
        upper = -values - margins * ~is_equality
        rows = jacobian, np.where(is_equality, upper, -np.inf), upper
        self._constraints = LinearConstraints(*map(np.concatenate, zip(self._bounds, rows, strict=True)))
        self.min_penalties = (np.linalg.norm(gradient) or 1.0) / norms
        curvature = expansion.combine_hessians(self.multipliers)
        hessian = self.hessian + curvature
        gradient = gradient - curvature @ self.step
        is_active = self.multipliers != 0
        if is_active.any() and (lowest := np.linalg.eigvalsh(hessian)[0]) < 0:
            # An augmented Lagrangian removes negative curvature across the active constraints, and keeps the solution.
            normals = jacobian[is_active] / norms[is_active, None]
            weight = -settings.augmentation * lowest
            gradient = gradient - weight * (upper / norms)[is_active] @ normals
            hessian = hessian + weight * normals.T @ normals
        return gradient, hessian

    def _get_deviation(self, group: Group) -> float:
        return float(np.linalg.norm(self._weights[group] * self._model.models[group].deviations))

    @property
    def noise(self) -> float:
        """The standard deviation of the noise in the Lagrangian."""
        return sum(self._get_deviation(group) * local.noise for group, local in self._model.models.items())

    def find_uncertain_directions(self, *, is_unrestricted: bool) -> tuple[Array, Array]:
        """Return the expected errors (n, dim) of the step, and the loss in the objective from each, largest first.

        They are the eigenvectors of the gradient's covariance in the metric of the inverse Hessian. Unless
        `is_unrestricted`, they keep to the constraints that are active beyond doubt.
        """
        models = self._model.models.items()
        covariance = np.sum([self._get_deviation(g) ** 2 * m.compute_gradient_covariance() for g, m in models], axis=0)
        matrix, lower, upper = self._constraints
        is_fixed = lower == upper
        is_fixed[self._hard_count :] &= not is_unrestricted
        active = np.flatnonzero(is_fixed if is_unrestricted else is_fixed | (self._solution.multipliers != 0))
        curvatures, basis = self._solution.curvatures, self._solution.directions
        if len(active):
            inverse = np.linalg.pinv(matrix[active].T)
            variances = (inverse @ covariance * inverse).sum(axis=1)
            active = active[(self._solution.multipliers[active] ** 2 > variances) | is_fixed[active]]
        if len(active):
            tangents = np.linalg.svd(matrix[active])[2][len(active) :]
            if not tangents.size:
                return np.empty((0, len(covariance))), np.empty(0)
            projected = tangents @ basis
            curvatures, vectors = np.linalg.eigh(projected * curvatures @ projected.T)
            basis = tangents.T @ vectors
        slopes = np.sqrt(np.maximum((covariance @ basis * basis).sum(axis=0), 0))
        basis = basis / np.sqrt(np.maximum(np.maximum(curvatures, slopes / self._radius), 1e-200))
        eigenvalues, vectors = np.linalg.eigh(basis.T @ covariance @ basis)
        eigenvalues = np.maximum(eigenvalues[::-1], 0)
        return (basis @ vectors[:, ::-1] * np.sqrt(eigenvalues)).T, eigenvalues / 2
