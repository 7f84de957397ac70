"""MSTOP's embeddings, which turn and bend a task's Pareto set. Each sends 0 to 0."""

from dataclasses import dataclass, field

import numpy as np

from pymoo_stop.utils.arrays import Array

IDENTITY, ROTATION, LOGISTIC = range(3)
_WEIGHTS = 2.5


@dataclass(frozen=True, eq=False)
class Embedding:
    """The map w, w R or logistic(w Wᵀ + v) - logistic(v) of a row w. `matrix` is R or W, and `bias` is v."""

    kind: int = IDENTITY
    matrix: Array = field(default_factory=lambda: np.empty((0, 0)))
    bias: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def from_kind(cls, kind: int, dim: int, rng: np.random.Generator) -> Embedding:
        """Draw an embedding as the authors do."""
        if kind == ROTATION:
            q, r = np.linalg.qr(rng.random((dim, dim)))
            return cls(kind, q * np.sign(r.diagonal()))
        if kind == LOGISTIC:
            return cls(kind, rng.uniform(-_WEIGHTS, _WEIGHTS, (dim, dim)), rng.uniform(-_WEIGHTS, _WEIGHTS, dim))
        return cls()

    def __call__(self, w: Array) -> Array:
        if self.kind == LOGISTIC:
            return _apply_logistic(w @ self.matrix.T + self.bias) - _apply_logistic(self.bias)
        return w @ self.matrix if self.kind == ROTATION else w

    def compute_inverse(self) -> Array:
        """Return what undoes it, as kernels take it: a matrix M, and below it the rows v and logistic(v), or NaN.

        A row e becomes e M, or else (logit(e + logistic(v)) - v) M.
        """
        if self.kind == LOGISTIC:
            return np.vstack([np.linalg.inv(self.matrix).T, self.bias, _apply_logistic(self.bias)])
        return np.vstack([self.matrix.T, np.full((2, len(self.matrix)), np.nan)])


def _apply_logistic(s: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(s / 2)
