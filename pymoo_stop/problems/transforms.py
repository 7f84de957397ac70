"""A rotation and constraints for a shifted family. Both keep its optimum."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.stats import special_ortho_group

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit

_MAX_CURVATURE = 0.6  # Over the dimension. The curvature then moves a boundary by about a tenth of the bounds.
_BLOCK_SIZE = 32
_SLACK_RANGE = 0.1, 0.5
_PROBE_DISTANCES = np.array([0.1, 0.01, 0.001])


@jit
def multiply_rows(rows: Array, matrix: Array) -> Array:
    """Return `rows` @ `matrix`. Unlike with BLAS, a row's result does not depend on the other rows."""
    count, dim = rows.shape
    products = np.zeros((count, matrix.shape[1]))
    for start in range(0, count, _BLOCK_SIZE):  # The rows of a block read the matrix from the processor's cache.
        for j in range(0, dim, 4):
            second, third, fourth = min(j + 1, dim - 1), min(j + 2, dim - 1), min(j + 3, dim - 1)
            for i in range(start, min(start + _BLOCK_SIZE, count)):
                a, b = rows[i, j], rows[i, second] if j + 1 < dim else 0.0
                c, d = rows[i, third] if j + 2 < dim else 0.0, rows[i, fourth] if j + 3 < dim else 0.0
                for k in range(matrix.shape[1]):
                    products[i, k] += (
                        a * matrix[j, k] + b * matrix[second, k] + c * matrix[third, k] + d * matrix[fourth, k]
                    )
    return products


def draw_rotation(dim: int, rng: np.random.Generator) -> Array:
    """Return a uniformly distributed rotation of `dim` variables. Its transpose is contiguous."""
    return np.asfortranarray(special_ortho_group.rvs(dim, random_state=rng)) if dim > 1 else np.ones((1, 1))


class Constraints(NamedTuple):
    """g = z `normals` + `curvatures` |z|² - `slacks`, for normalized offsets z from the optimum.

    The objective is reduced by g times `multipliers`, which are positive where the slack is 0, and otherwise 0.
    `normals` has one unit column per constraint.
    """

    normals: Array
    curvatures: Array
    slacks: Array
    multipliers: Array

    def evaluate(self, z: Array) -> Array:
        """Return the constraints (n, count) at the offsets `z` (n, dim)."""
        return multiply_rows(z, self.normals) + self.curvatures * (z * z).sum(axis=1, keepdims=True) - self.slacks

    def select_variables(self, dim: int) -> Constraints:
        """Return the constraints on the first `dim` variables."""
        normals = self.normals[:dim]
        return self._replace(normals=normals / np.linalg.norm(normals, axis=0))


def draw_constraints(count: int, dims: tuple[int, int], bound_column: int, rng: np.random.Generator) -> Constraints:
    """Return `count` constraints for tasks with between `dims[0]` and `dims[1]` variables. Their multipliers are 1.

    Half are active, but fewer than the variables. Every active one falls with the variable `bound_column`. So the
    feasible set has an interior at any optimum that is above the lower bound in that variable. It also has one at the
    target's, which lies on that bound and on no other.
    """
    is_active = np.arange(count) < min((count + 1) // 2, dims[0] - 1)
    normals = rng.standard_normal((dims[1], count))
    normals[bound_column] = np.abs(normals[bound_column])
    curvatures = rng.uniform(0, _MAX_CURVATURE / dims[1], count)
    slacks = rng.uniform(*_SLACK_RANGE, count) * ~is_active
    return Constraints(normals, curvatures, slacks, is_active.astype(float)).select_variables(dims[1])


def scale_multipliers(
    constraints: Constraints, compute_rise: Callable[[Array], Array], dim: int, bound_column: int
) -> Constraints:
    """Scale the multipliers so that the constraints bind: the objective falls from the optimum to their outside.

    `compute_rise` gives the unconstrained objective minus its minimum, at normalized offsets in `dim` variables.
    """
    selected = constraints.select_variables(dim)
    normals = selected.normals[:, selected.multipliers > 0].T * (np.arange(dim) != bound_column)
    direction = np.linalg.lstsq(normals, np.ones(len(normals)))[0]
    z = np.outer(_PROBE_DISTANCES, direction / np.linalg.norm(direction))
    ratio = float((compute_rise(z) / (selected.evaluate(z) @ selected.multipliers)).max())
    return constraints._replace(multipliers=2 * (ratio if ratio > 0 else 1.0) * constraints.multipliers)
