"""Recurring designs with several objectives that `auto` was not tuned on."""

import math

import numpy as np
from pymoo.problems import get_problem

import pymoo_stop as stop
from pymoo_stop.core.box import Box
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems.recurring import RecurringTask


class Design(RecurringTask):
    n_objectives = 2

    def values(self, x):
        return self.evaluate(x).objectives


class TwoBarTruss(Design):
    """Volume against stress (Palli et al., 1999)."""

    family = "two-bar-truss"
    n_constraints = 1
    spreads = frozendict({"left": (4.0, 0.4), "load": (100.0, 10.0)})

    def create_model(self, dim, shared_rng, task_rng):
        self.box = Box(([1e-5, 1e-5, 1], [0.01, 0.01, 3]), 3)

    def evaluate(self, x):
        first, second, height = x.T
        left = self.features["left"]
        lengths = np.hypot(left, height), np.hypot(1, height)
        force = self.features["load"] / (left + 1) / height
        stress = force * np.maximum(lengths[0] / first, left * lengths[1] / second)
        return stop.Values.of(np.column_stack([first * lengths[0] + second * lengths[1], stress]), stress / 1e5 - 1)


class DiscBrake(Design):
    """Mass against stopping time (Osyczka and Kundu, 1995)."""

    family = "disc-brake"
    n_constraints = 4
    spreads = frozendict({"width": (20.0, 2.0), "pressure": (0.4, 0.04)})

    def create_model(self, dim, shared_rng, task_rng):
        self.box = Box(([55, 75, 1000, 2], [80, 110, 3000, 20]), 4)

    def evaluate(self, x):
        inner, outer, force, surfaces = x.T
        area = np.maximum(outer**2 - inner**2, 1)
        cubes = np.maximum(outer**3 - inner**3, 100)
        f = [4.9e-5 * area * (surfaces - 1), 9.82e6 * area / (force * surfaces * cubes)]
        g = [
            1 - (outer - inner) / self.features["width"],
            force / (math.pi * area) / self.features["pressure"] - 1,
            2.22e-3 * force * cubes / area**2 - 1,
            1 - 2.66e-2 * force * surfaces * cubes / area / 900,
        ]
        return stop.Values(np.column_stack(f), np.column_stack(g))


class IBeam(Design):
    """Cross-section against deflection, under a limit of stress (Osyczka, 1985)."""

    family = "i-beam"
    n_constraints = 1
    spreads = frozendict({"vertical": (600.0, 60.0), "lateral": (50.0, 5.0)})

    def create_model(self, dim, shared_rng, task_rng):
        self.box = Box(([10, 10, 0.9, 0.9], [80, 50, 5, 5]), 4)

    def evaluate(self, x):
        height, width, web, flange = x.T
        inside = height - 2 * flange
        strong = web * inside**3 + 2 * width * flange * (4 * flange**2 + 3 * height * inside)
        weak = inside * web**3 + 2 * flange * width**3
        stress = 300 * (self.features["vertical"] * height / strong + self.features["lateral"] * width / weak)
        f = [2 * width * flange + web * inside, 100 * self.features["vertical"] / strong]
        return stop.Values.of(np.column_stack(f), stress / 16 - 1)


class Cantilever(Design):
    """Mass against tip deflection, for the heights of 15 segments under a tip load and an even one."""

    family = "cantilever"
    spreads = frozendict({"tip": (1.0, 0.3), "even": (3.0, 0.6)})

    def create_model(self, dim, shared_rng, task_rng):
        self.box = Box((0.5, 4), 15)
        arm = np.linspace(1, 1 / 15, 15)
        self.work = (
            (self.features["tip"] * arm + self.features["even"] * arm**2 / 2)
            * arm
            * self.draw_hidden_factors(task_rng, 0.05, 15)
        )

    def evaluate(self, x):
        return stop.Values.of(np.column_stack([x.mean(axis=1), np.log(x**-3.0 @ self.work)]))


class Drifting(Design):
    """A test problem of pymoo whose distance variables have their optimum on a drifting curve."""

    spreads = frozendict({"level": (0.0, 0.04), "slope": (0.0, 0.04)})

    def create_model(self, dim, shared_rng, task_rng):
        self.box = Box((0, 1), 12)
        count = 13 - self.n_objectives
        self.problem = get_problem(self.family, n_var=12)
        self.level = shared_rng.uniform(0.3, 0.7, count) + self.features["level"] * shared_rng.standard_normal(count)
        self.level *= self.draw_hidden_factors(task_rng, 0.01, count)
        self.slope = 0.1 * shared_rng.standard_normal(count) + self.features["slope"] * shared_rng.standard_normal(
            count
        )

    def evaluate(self, x):
        position, distance = np.split(x, [self.n_objectives - 1], axis=1)
        offset = distance - self.level - self.slope * np.sin(3 * position[:, :1])
        moved = offset**2 if self.family.startswith("zdt") else 0.5 + offset
        return stop.Values.of(self.problem.evaluate(np.hstack([position, moved])))


class ZDT2(Drifting):
    family = "zdt2"


class ZDT3(Drifting):
    family = "zdt3"


class DTLZ2(Drifting):
    family = "dtlz2"
    n_objectives = 3


DESIGNS = (TwoBarTruss, DiscBrake, IBeam, Cantilever, ZDT2, ZDT3, DTLZ2)


def create_design_instance(kind: type[Design], seed: int, k: int = 10) -> stop.Instance:
    target, *sources = (kind(0, 1.0, seed, number) for number in range(k + 1))
    return stop.Instance(kind.family, target, sources, SourceSolver.from_options("nsga2", 3000), seed=seed)
