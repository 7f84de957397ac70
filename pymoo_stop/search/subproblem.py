"""The step that minimizes a quadratic model within a trust region, bounds and linearized constraints."""

from typing import NamedTuple

import daqp
import numpy as np

from pymoo_stop.utils.arrays import Array

_EQUALITY = 5  # DAQP's codes.
_SOFT = 8
_INFINITY = 1e30
_MAX_DAMPING_ITERATIONS = 12
_RESTORATION_FRACTION = 0.8


class LinearConstraints(NamedTuple):
    """`lower` <= `matrix` step <= `upper`. Equal limits make an equality."""

    matrix: Array
    lower: Array
    upper: Array


class Solution(NamedTuple):
    """A `step`, the `multipliers` of the constraints, and the eigenvalues and eigenvectors of the damped Hessian."""

    step: Array
    multipliers: Array
    curvatures: Array
    directions: Array


def solve_subproblem(
    gradient: Array, hessian: Array, constraints: LinearConstraints, hard_count: int, radius: float
) -> Solution:
    """Minimize gradient·p + p·hessian·p / 2 within `constraints` and about `radius`.

    Negative curvature is mirrored. The first `hard_count` constraints hold at p = 0. If the others cannot hold within
    the radius, they are relaxed to what a shorter step towards them achieves.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    unit = max(np.abs(eigenvalues).max(), np.linalg.norm(gradient) / radius) or 1.0
    curvatures = np.maximum(np.abs(eigenvalues) / unit, 1e-9)
    slopes = gradient @ eigenvectors / (unit * radius)
    norms = np.maximum(np.linalg.norm(constraints.matrix, axis=1), 1e-100)
    lower, upper = (limits / (norms * radius) for limits in constraints[1:])
    rows = np.flatnonzero((lower > -2) | (upper < 2))  # The others are out of reach.
    matrix = constraints.matrix[rows] @ eigenvectors / norms[rows, None]
    scaled = LinearConstraints(matrix, *(np.clip(limits[rows], -_INFINITY, _INFINITY) for limits in (lower, upper)))
    scaled, step = _relax_constraints(scaled, rows >= hard_count)
    active_multipliers = np.zeros(len(rows))
    damping = 0.0
    for _ in range(_MAX_DAMPING_ITERATIONS):
        if (solution := _solve_diagonal(slopes, curvatures + damping, scaled)) is None:
            damping = max(10 * damping, 1e-6)
            continue
        candidate, active_multipliers = solution
        length = np.linalg.norm(candidate)
        step = candidate / max(length / 1.2, 1.0)
        if length < 1.2:
            break
        # Newton's step on 1 / length, which is nearly linear in the damping.
        damping = max(damping + (length - 1) * length**2 / (candidate**2 / (curvatures + damping)).sum(), 2 * damping)
    multipliers = np.zeros(len(norms))
    multipliers[rows] = active_multipliers * unit * radius / norms[rows]
    return Solution(eigenvectors @ (radius * step), multipliers, unit * (curvatures + damping), eigenvectors)


def _relax_constraints(constraints: LinearConstraints, is_soft: Array) -> tuple[LinearConstraints, Array]:
    """Return constraints that can hold within a radius of 1, and a step at which they do."""
    matrix, lower, upper = constraints
    zeros = np.zeros(matrix.shape[1])
    if ((lower <= 0) & (upper >= 0)).all():
        return constraints, zeros
    solution = _solve_diagonal(zeros, zeros + 1, constraints)
    if solution is not None and np.linalg.norm(solution[0]) <= _RESTORATION_FRACTION:
        return constraints, solution[0]
    solution = solution or _solve_diagonal(zeros, zeros + 1, constraints, is_soft)
    step = zeros if solution is None else solution[0]
    step = step / max(np.linalg.norm(step) / _RESTORATION_FRACTION, 1.0)
    reached = matrix @ step
    return LinearConstraints(matrix, np.minimum(lower, reached - 1e-9), np.maximum(upper, reached + 1e-9)), step


def _solve_diagonal(
    slopes: Array, curvatures: Array, constraints: LinearConstraints, is_soft: Array | None = None
) -> tuple[Array, Array] | None:
    """Return the minimizer of a separable quadratic and its multipliers, or None if DAQP finds none."""
    matrix, lower, upper = constraints
    step = -slopes / curvatures
    reached = matrix @ step
    if ((lower <= reached) & (reached <= upper)).all():
        return step, np.zeros(len(matrix))
    sense = _EQUALITY * (lower == upper) if is_soft is None else _SOFT * is_soft
    step, _, status, info = daqp.solve(
        np.diag(curvatures), slopes, matrix, upper, lower, sense.astype(np.int32), primal_tol=1e-10
    )
    return (step, info["lam"]) if status > 0 and np.isfinite(step).all() else None
