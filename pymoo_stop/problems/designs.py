"""Recurring designs under changing loads and goals."""

import math

import numpy as np

from pymoo_stop.core.box import Box
from pymoo_stop.core.values import Values
from pymoo_stop.problems.recurring import RecurringTask
from pymoo_stop.utils.arrays import Array


class PressureVessel(RecurringTask):
    """The cheapest vessel for a pressure and a volume: two thicknesses, the radius and the length.

    At the nominal features it is the continuous form of Sandgren's problem, whose least cost is 5885.33.
    """

    family = "pressure-vessel"
    default_dim = 4
    n_constraints = 3
    spreads = frozendict({"pressure": (1.0, 0.08), "volume": (1.0, 0.08)})

    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = Box(([0.0625, 0.0625, 10, 10], [6.1875, 6.1875, 200, 200]), 4)

    def values(self, x: Array) -> Array:
        shell, head, radius, length = x.T
        material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
        return material + shell**2 * (3.1661 * length + 19.84 * radius)

    def evaluate(self, x: Array) -> Values:
        shell, head, radius, length = x.T
        stress = self.features["pressure"] * radius
        volume = math.pi * radius**2 * (length + 4 * radius / 3)
        g = [0.0193 * stress - shell, 0.00954 * stress - head, self.features["volume"] - volume / 1_296_000]
        return Values(self.values(x)[:, None], np.column_stack(g))


class Spring(RecurringTask):
    """The lightest tension spring for a load and a deflection: the wire's and the coil's diameter, and the turns.

    At the nominal features it is Belegundu and Arora's problem, whose least weight is 0.012665.
    """

    family = "spring"
    default_dim = 3
    n_constraints = 4
    spreads = frozendict({"load": (1.0, 0.08), "deflection": (1.0, 0.08)})

    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = Box(([0.05, 0.25, 2], [2, 1.3, 15]), 3)

    def values(self, x: Array) -> Array:
        wire, coil, coil_count = x.T
        return (coil_count + 2) * coil * wire**2

    def evaluate(self, x: Array) -> Values:
        wire, coil, coil_count = x.T
        load = self.features["load"]
        gap = np.maximum(coil - wire, 1e-9)  # A wire as thick as its coil is far from feasible.
        shear = (4 * coil - wire) * coil / (12566 * wire**3 * gap) + 1 / (5108 * wire**2)
        g = [
            self.features["deflection"] - load * coil**3 * coil_count / (71785 * wire**4),
            load * shear - 1,
            1 - 140.45 * wire / (coil**2 * coil_count),
            (coil + wire) / 1.5 - 1,
        ]
        return Values(self.values(x)[:, None], np.column_stack(g))


class ReachingArm(RecurringTask):
    """A planar arm of length 1 reaches for a moving goal. Each joint turns by up to a full circle over `dim`."""

    family = "reaching-arm"
    default_dim = 10
    has_variable_dim = True
    spreads = frozendict({"distance": (0.75, 0.04), "bearing": (0.8, 0.12)})

    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = Box((-2 * math.pi / dim, 2 * math.pi / dim), dim)
        self._goal = min(self.features["distance"], 0.99) * np.exp(1j * self.features["bearing"])

    def values(self, x: Array) -> Array:
        return np.abs(np.exp(1j * x.cumsum(axis=1)).mean(axis=1) - self._goal)
