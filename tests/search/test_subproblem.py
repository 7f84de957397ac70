"""The trust-region subproblem, against SLSQP."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import optimize

from pymoo_stop.search.subproblem import LinearConstraints, solve_subproblem


@given(st.integers(0, 10**6))
def test_step_and_multipliers_satisfy_the_optimality_conditions(seed):
    rng = np.random.default_rng(seed)
    root, gradient, matrix = rng.normal(size=(4, 4)), rng.normal(size=4), rng.normal(size=(3, 4))
    hessian, upper = root @ root.T + np.eye(4), 0.1 * rng.normal(size=3)
    lower = np.array([-np.inf, -np.inf, upper[2]])

    def compute_model(step):
        return gradient @ step + step @ hessian @ step / 2

    constraints = [optimize.LinearConstraint(matrix[rows], lower[rows], upper[rows]) for rows in ([0, 1], [2])]
    expected = optimize.minimize(compute_model, np.zeros(4), method="SLSQP", constraints=constraints, tol=1e-12)
    step, multipliers, *_ = solve_subproblem(gradient, hessian, LinearConstraints(matrix, lower, upper), 0, 100.0)
    assert step == pytest.approx(expected.x, abs=1e-4)
    assert gradient + hessian @ step + multipliers @ matrix == pytest.approx(0, abs=1e-6)


@given(st.integers(0, 10**6))
def test_step_descends_within_the_radius_for_any_curvature(seed):
    rng = np.random.default_rng(seed)
    matrix, gradient = rng.normal(size=(4, 4)), rng.normal(size=4)
    bounds = LinearConstraints(np.eye(4), -rng.random(4), rng.random(4))
    step = solve_subproblem(gradient, matrix + matrix.T, bounds, 4, 0.1).step
    assert gradient @ step + step @ (matrix + matrix.T) @ step / 2 < 0 and np.linalg.norm(step) < 0.1201
    assert (bounds.lower - 1e-9 <= step).all() and (step <= bounds.upper + 1e-9).all()


def test_distant_constraint_is_approached():
    constraint = LinearConstraints(np.array([[1.0, 0.0]]), np.array([5.0]), np.array([np.inf]))
    assert solve_subproblem(np.array([1.0, 0.0]), np.eye(2), constraint, 0, 1.0).step == pytest.approx(
        [0.8, 0], abs=1e-6
    )
