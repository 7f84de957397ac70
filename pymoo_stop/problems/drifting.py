"""Rotated functions whose optimum drifts."""

from abc import abstractmethod

import numpy as np

from pymoo_stop.core.box import Box
from pymoo_stop.problems.recurring import RecurringTask
from pymoo_stop.utils.arrays import Array

_SHIFT = 0.3  # The optimum's standard deviation in each variable: 3% of the bounds.
_UNEXPLAINED = 0.15  # The fraction of that which no feature explains.
_BEND = 0.15
_WOBBLE = 0.02


class Drifting(RecurringTask):
    """A function of z = D R (x - optimum) on [-5, 5]^d, with a rotation R and stretches D from 1 to `stretch`.

    The optima lie near a curved surface of three dimensions, and each task's R is turned a little.
    """

    default_dim = 10
    has_variable_dim = True
    spreads = frozendict(dict.fromkeys("abc", (0.0, 1.0)))
    stretch = 10.0
    optimum: Array

    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = Box((-5, 5), dim)
        self.optimum = self.box.clip_points(
            shared_rng.uniform(-3, 3, dim) + compute_shift(self.offsets, self.drift, dim, shared_rng, task_rng)
        )
        perturbed = np.linalg.qr(shared_rng.standard_normal((dim, dim)))[0]
        perturbed = perturbed + self.drift * _WOBBLE * task_rng.standard_normal((dim, dim)) / np.sqrt(dim)
        rotation, triangle = np.linalg.qr(perturbed)
        self._matrix = rotation * np.sign(np.diag(triangle)) * np.geomspace(1, self.stretch, dim)

    @abstractmethod
    def compute_landscape(self, z: Array) -> Array:
        """Return the values of points (n, dim), which are 0 at z = 0."""

    def values(self, x: Array) -> Array:
        return self.compute_landscape((x - self.optimum) @ self._matrix)


def compute_shift(
    offsets: Array, drift: float, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator
) -> Array:
    """Return how far a task's optimum has moved in a box of width 10, given its features."""
    bent = offsets + _BEND * np.roll(offsets, 1) ** 2
    explained = bent @ shared_rng.standard_normal((len(offsets), dim)) / np.sqrt(len(offsets))
    return _SHIFT * (explained + drift * _UNEXPLAINED * task_rng.standard_normal(dim))


class DriftingBowl(Drifting):
    """A quadratic of condition 10,000 near its optimum, which grows faster than a quadratic farther out."""

    family = "drifting-bowl"
    stretch = 100.0

    def compute_landscape(self, z: Array) -> Array:
        return (z**2 + 1e-3 * z**4).sum(axis=1)


class DriftingRugged(Drifting):
    """Rastrigin's function."""

    family = "drifting-rugged"
    stretch = 3.0

    def compute_landscape(self, z: Array) -> Array:
        return (z**2 + 20 * np.sin(np.pi * z) ** 2).sum(axis=1)


class DriftingKinked(Drifting):
    """The sum of absolute values."""

    family = "drifting-kinked"

    def compute_landscape(self, z: Array) -> Array:
        return np.abs(z).sum(axis=1)


class DriftingSteps(Drifting):
    """A quadratic with plateaus, each 0.1 wide."""

    family = "drifting-steps"

    def compute_landscape(self, z: Array) -> Array:
        return ((np.rint(10 * z) / 10) ** 2).sum(axis=1)


class DriftingNoisy(Drifting):
    """A quadratic with uniform noise of width 0.5."""

    family = "drifting-noisy"
    noise = 0.5

    def compute_landscape(self, z: Array) -> Array:
        return (z**2).sum(axis=1)
