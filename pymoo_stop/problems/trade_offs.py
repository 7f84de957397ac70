"""Recurring designs with two objectives."""

import math

import numpy as np

from pymoo_stop.core.box import Box
from pymoo_stop.core.values import Values
from pymoo_stop.problems.recurring import RecurringTask
from pymoo_stop.utils.arrays import Array


class WeldedBeam(RecurringTask):
    """The cost of a welded beam against its deflection: the weld's height and length, the bar's depth and width.

    At the nominal features it is the problem of Deb and Sundar (2006), in pounds and inches.
    """

    family = "welded-beam"
    default_dim = 4
    n_objectives = 2
    n_constraints = 4
    spreads = frozendict({"load": (6000.0, 600.0), "span": (14.0, 1.0)})

    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = Box(([0.125, 0.1, 0.1, 0.125], [5, 10, 10, 5]), 4)

    def values(self, x: Array) -> Array:
        weld, seam, depth, width = x.T
        span = self.features["span"]
        cost = 1.10471 * weld**2 * seam + 0.04811 * depth * width * (span + seam)
        deflection = 4 * self.features["load"] * span**3 / (30e6 * depth**3 * width)
        return np.column_stack([cost, deflection])

    def evaluate(self, x: Array) -> Values:
        weld, seam, depth, width = x.T
        load = self.features["load"]
        span = self.features["span"]
        radius = np.hypot(seam, weld + depth) / 2
        inertia = math.sqrt(2) * weld * seam * (seam**2 / 12 + (weld + depth) ** 2 / 4)
        direct = load / (math.sqrt(2) * weld * seam)
        torsion = load * (span + seam / 2) * radius / inertia
        shear = np.sqrt(direct**2 + torsion**2 + direct * torsion * seam / radius)
        bending = 6 * load * span / (width * depth**2)
        buckling = 64746.022 * (14 / span) ** 2 * (1 - 0.0282346 * depth * 14 / span) * depth * width**3
        g = [shear / 13_600 - 1, bending / 30_000 - 1, (weld - width) / 4.875, 1 - buckling / load]
        return Values(self.values(x), np.column_stack(g))


class CraneMove(RecurringTask):
    """A crane moves a hanging load in 10 seconds. Each variable is its acceleration during one equal part of them.

    The objectives are the effort, and how far the end is from rest at the goal: place, speed and swing together.
    """

    family = "crane-move"
    default_dim = 10
    has_variable_dim = True
    n_objectives = 2
    spreads = frozendict({"distance": (8.0, 0.8), "rope": (10.0, 1.0)})

    def create_model(self, dim: int, shared_rng: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = Box((-1, 1), dim)
        left = np.linspace(10, 0, dim + 1)  # The seconds that remain when each part begins.
        rate = math.sqrt(9.81 / self.features["rope"]) * self.draw_hidden_factors(task_rng, 0.01)[0]
        # What an acceleration from then on does to the place, the speed, the swing and the swing's speed at the end.
        effects = np.column_stack([left**2 / 2, 3 * left, 3 * (1 - np.cos(rate * left)), 3 * np.sin(rate * left)])
        self._effects = -np.diff(effects, axis=0)
        self._goal = np.array([self.features["distance"], 0, 0, 0])

    def values(self, x: Array) -> Array:
        return np.column_stack([(x**2).mean(axis=1), np.linalg.norm(x @ self._effects - self._goal, axis=1)])
