"""Second-order expansions, and the metric that makes one of them isotropic."""

from typing import NamedTuple

import numpy as np

from pymoo_stop.utils.arrays import Array


class Quadratic(NamedTuple):
    """The `gradients` (outputs, dim) and `hessians` (outputs, dim, dim) of some outputs. Hessians may be omitted."""

    gradients: Array
    hessians: Array | None

    def predict_changes(self, offsets: Array) -> Array:
        """Return the changes (n, outputs) of the outputs at `offsets` (n, dim)."""
        changes = offsets @ self.gradients.T
        if self.hessians is None:
            return changes
        if len(self.hessians) > offsets.shape[1]:  # This order needs less memory.
            return changes + _compute_outer_products(offsets) @ self.hessians.reshape(len(self.hessians), -1).T / 2
        return changes + np.einsum("kin,ni->nk", self.hessians @ offsets.T, offsets) / 2

    def move_center(self, offset: Array) -> Quadratic:
        """Return the expansion around the point at `offset`."""
        return self if self.hessians is None else Quadratic(self.gradients + self.hessians @ offset, self.hessians)

    def transform_variables(self, matrix: Array) -> Quadratic:
        """Return the expansion in the variables z of x = `matrix` z."""
        return Quadratic(self.gradients @ matrix, None if self.hessians is None else matrix.T @ self.hessians @ matrix)

    def compute_tangent(self, values: Array, offset: Array) -> tuple[Array, Array]:
        """Return the value at the center and the Jacobian of the tangent at `offset`, given the center's `values`."""
        if self.hessians is None:
            return values, self.gradients
        changes = self.hessians @ offset
        return values - changes @ offset / 2, self.gradients + changes

    def combine_hessians(self, weights: Array) -> Array:
        """Return the sum of the Hessians with these `weights`."""
        dim = self.gradients.shape[1]
        return np.zeros((dim, dim)) if self.hessians is None else np.einsum("i,ijk", weights, self.hessians)


def _compute_outer_products(rows: Array) -> Array:
    return (rows[:, :, None] * rows[:, None]).reshape(len(rows), rows.shape[1] ** 2)


def sum_outer_products(weights: Array, rows: Array) -> Array:
    """Return, for each row of `weights` (m, n), the weighted sum (dim, dim) of the outer products of `rows`."""
    dim = rows.shape[1]
    if len(weights) > dim:  # This order needs less memory.
        return (weights @ _compute_outer_products(rows)).reshape(-1, dim, dim)
    return (weights[:, None] * rows.T) @ rows


class Metric(NamedTuple):
    """The length |z| of an offset x = `axes` z, where z = x `factor`. Both matrices have the determinant ±1."""

    factor: Array
    axes: Array

    @classmethod
    def create_identity(cls, dim: int) -> Metric:
        """Return the Euclidean metric."""
        return cls(np.eye(dim), np.eye(dim))

    def blend_curvatures(self, curvatures: Array, directions: Array, rate: float, max_condition: float) -> Metric:
        """Move by the fraction `rate` towards the positive `curvatures` along the columns of `directions`, in z."""
        if not 0 < curvatures.mean() < np.inf:
            return self
        factor = self.factor @ directions
        blended = factor * (1 - rate + rate * curvatures / curvatures.mean()) @ factor.T
        eigenvalues, eigenvectors = np.linalg.eigh(blended)
        logarithms = np.log(np.maximum(eigenvalues, eigenvalues.max() / max_condition))
        lengths = np.exp((logarithms - logarithms.mean()) / 2)
        return Metric(eigenvectors * lengths, eigenvectors / lengths)
