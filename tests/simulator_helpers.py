"""A family of convex quadratic problems that can be noisy, raise exceptions, and count rounds of evaluations."""

import math

import numpy as np
from pymoo.core.problem import ElementwiseProblem, Problem

import pymoo_stop as stop

DIM = 4
WEIGHTS = np.arange(1, DIM + 1)


def get_optimum(index):
    return 0.5 + 0.03 * np.random.default_rng(index).standard_normal(DIM)


def compute_regret(x, index):
    return ((np.asarray(x, float) - get_optimum(index)) ** 2 * WEIGHTS).sum(axis=-1)


class Quadratic(Problem):
    """Its minimum is 1. `batch_sizes` has the size of each call."""

    def __init__(self, index, deviation=0.0, seed=0):
        super().__init__(n_var=DIM, xl=0, xu=1)
        self.index = index
        self.deviation = deviation
        self.rng = np.random.default_rng([index, seed])
        self.batch_sizes = []

    def count_rounds(self, worker_count):
        return sum(math.ceil(size / worker_count) for size in self.batch_sizes)

    def _evaluate(self, x, out, *args, **kwargs):
        self.batch_sizes.append(len(x))
        out["F"] = 1 + compute_regret(x, self.index) + self.deviation * self.rng.standard_normal(len(x))


class Elementwise(ElementwiseProblem):
    """`function` returns the objective of one point."""

    def __init__(self, function, **options):
        super().__init__(n_var=DIM, xl=0, xu=1, **options)
        self.function = function

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = self.function(x)


def create_sources(count=4, deviation=0.0):
    """Return runs with 40 points around each optimum, the first of which is evaluated twice."""
    knowledge_base = stop.KnowledgeBase()
    for index in range(100, 100 + count):
        x = get_optimum(index) + 0.05 * np.random.default_rng(index).standard_normal((40, DIM))
        x[:2] = get_optimum(index)
        knowledge_base.add(x, Quadratic(index, deviation).evaluate(x)[:, 0])
    return knowledge_base


def solve(problem, algorithm, budget, knowledge_base=None, **options):
    knowledge_base = stop.KnowledgeBase() if knowledge_base is None else knowledge_base
    termination = ("n_evals", budget) if isinstance(budget, int) else budget
    options = {"seed": 1, "quiet": True} | options
    return stop.minimize(problem, algorithm, termination, knowledge_base=knowledge_base, **options), knowledge_base[-1]
