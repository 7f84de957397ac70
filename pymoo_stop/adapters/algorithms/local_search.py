"""A control algorithm: a local solver that uses no sources."""

import warnings
from typing import cast

import numpy as np
lazy from scipy import optimize

from pymoo_stop.adapters.algorithms.base import OutsideHost, TransferOfRun
from pymoo_stop.core.values import Values
from pymoo_stop.engine.objective import Objective
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

_FEASIBILITY_MARGIN = 1e-8  # SLSQP approaches an active constraint from outside.
_MAX_MAGNITUDE = 1e100  # It replaces the value of a failed evaluation, because the solvers need finite values.


class LocalSearch(OutsideHost):
    """SciPy's L-BFGS-B, or SLSQP if there are constraints, with finite differences and uniform random restarts."""

    is_baseline = True

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=RuntimeWarning, module="scipy")
            while True:
                _minimize_locally(objective, rng.random(objective.dim))


class CachedOutputs:
    """The outputs of `objective` at normalized points, for SciPy. All outputs at one point cost one evaluation."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._cache: dict[bytes, Values] = {}

    def evaluate(self, unit: Array) -> Values:
        """Return the finite values of the point `unit`."""
        objective = self._objective
        unit = np.clip(np.nan_to_num(unit), 0, 1)
        if unit.tobytes() not in self._cache:
            objective(objective.box.from_unit(unit))
            f, g, h, residuals = (
                None if array is None else np.clip(np.fmin(array, np.inf), -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
                for array in objective.latest.arrays
            )
            self._cache[unit.tobytes()] = Values(cast(Array, f), cast(Array, g), h, residuals)
        return self._cache[unit.tobytes()]

    def compute_objective(self, unit: Array) -> float:
        """Return the objective at `unit`."""
        return float(self.evaluate(unit).f[0])

    def compute_residuals(self, unit: Array) -> Array:
        """Return the residuals at `unit`, of a problem without constraints."""
        values = self.evaluate(unit)
        if values.residuals is None or values.constraints.size:
            raise InputError('A least-squares solver needs a problem with out["residuals"] and without constraints')
        return values.residuals[0]

    def create_constraints(self, start: Array) -> list[optimize.NonlinearConstraint]:
        """Return the inequalities and the equalities, which an evaluation at `start` shows."""
        values = self.evaluate(start)
        count = values.constraints.shape[1] - (0 if values.equalities is None else values.equalities.shape[1])

        def compute_inequalities(unit: Array) -> Array:
            return self.evaluate(unit).constraints[0, :count] + _FEASIBILITY_MARGIN

        constraints = [optimize.NonlinearConstraint(compute_inequalities, -np.inf, 0)] if count else []
        if values.equalities is not None:
            constraints.append(
                optimize.NonlinearConstraint(lambda unit: cast(Array, self.evaluate(unit).equalities)[0], 0, 0)
            )
        return constraints


def _minimize_locally(objective: Objective, start: Array) -> None:
    """Minimize from the normalized point `start`."""
    outputs = CachedOutputs(objective)
    scale = abs(outputs.compute_objective(start)) or 1.0
    options: dict[str, object] = {"method": "L-BFGS-B", "options": {"ftol": 0, "gtol": 0, "maxfun": objective.budget}}
    if objective.n_constraints:
        options = {"method": "SLSQP", "constraints": outputs.create_constraints(start), "options": {"ftol": 1e-14}}
    bounds = [(0, 1)] * len(start)
    optimize.minimize(lambda unit: outputs.compute_objective(unit) / scale, start, bounds=bounds, **options)
