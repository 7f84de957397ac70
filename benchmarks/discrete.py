"""`auto` against `warm` on a drifting knapsack, a drifting tour and a mixed-variable design, in pymoo and in DEAP."""

import random
from collections.abc import Callable
from itertools import product

import joblib
import numpy as np
import pandas as pd
from deap import algorithms, base, tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.mixed import MixedVariableGA
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Choice, Integer, Real
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling, PermutationRandomSampling
from pymoo.problems.functional import FunctionalProblem

import deap_stop
import pymoo_stop as stop
from benchmarks.sections import format_ratios, main, print_table
from pymoo_stop.analysis.speed_up import compute_speed_up

SEEDS = range(2000, 2008)
SIZE = 50
SOURCES = 10
SOURCE_BUDGET = 3000
BUDGET = 1000


class Knapsack:
    """50 items whose prices and weights move by a tenth. Each unit of excess weight costs more than any is worth."""

    def __init__(self, shared: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.prices, self.weights = shared.uniform(10, 100, (2, 50)) * task_rng.lognormal(0, 0.1, (2, 50))
        self.capacity = 0.4 * self.weights.sum()

    def __call__(self, x) -> float:
        return 15 * max(self.weights @ x - self.capacity, 0) - self.prices @ x

    def in_pymoo(self):
        operators = {"crossover": TwoPointCrossover(), "mutation": BitflipMutation()}
        return FunctionalProblem(50, self, xl=0, xu=1, vtype=bool), GA(SIZE, BinaryRandomSampling(), **operators)

    def in_deap(self, toolbox: base.Toolbox) -> dict:
        toolbox.register("genes", lambda: [random.randint(0, 1) for _ in range(50)])
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=0.03)
        return {}


class Tour:
    """25 cities in the unit square, each of which moves by about 0.03."""

    def __init__(self, shared: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.cities = shared.random((25, 2)) + task_rng.normal(0, 0.03, (25, 2))

    def __call__(self, x) -> float:
        return np.linalg.norm(self.cities[x] - self.cities[np.roll(x, 1)], axis=1).sum()

    def in_pymoo(self):
        operators = {"crossover": OrderCrossover(), "mutation": InversionMutation()}
        return FunctionalProblem(25, self, xl=0, xu=24, vtype=int), GA(SIZE, PermutationRandomSampling(), **operators)

    def in_deap(self, toolbox: base.Toolbox) -> dict:
        toolbox.register("genes", random.sample, range(25), 25)
        toolbox.register("mate", tools.cxOrdered)
        toolbox.register("mutate", tools.mutInversion)
        return {}


class _Mixed(ElementwiseProblem):
    def __init__(self, cost: Callable[[list], float], variables: dict) -> None:
        super().__init__(vars=variables)
        self.cost = cost

    def _evaluate(self, x, out, *args, **kwargs) -> None:
        out["F"] = self.cost([x[name] for name in self.vars])


class Vessels:
    """Two pressure vessels with whole plate gauges and a choice of metal, under moving loads and prices."""

    METALS = ("steel", "alloy", "titanium")
    LOWER = [1, 1, 10.0, 10.0, 0] * 2
    UPPER = [40, 40, 100.0, 200.0, 2] * 2

    def __init__(self, shared: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.loads = shared.uniform(0.7, 1.3, (2, 2)) * task_rng.lognormal(0, 0.08, (2, 2))
        self.prices = dict(zip(self.METALS, np.array([1, 1.45, 2.4]) * task_rng.lognormal(0, 0.08, 3), strict=True))

    def __call__(self, x) -> float:
        return sum(self._compute_cost(*part, *loads) for part, loads in zip((x[:5], x[5:]), self.loads, strict=True))

    def _compute_cost(self, shell, head, radius, length, metal, pressure, volume) -> float:
        shell, head, stress = shell / 16, head / 16, pressure * radius / 1.4 ** self.METALS.index(metal)
        cost = (
            0.6224 * shell * radius * length + 1.7781 * head * radius**2 + shell**2 * (3.1661 * length + 19.84 * radius)
        )
        held = np.pi * radius**2 * (length + 4 * radius / 3) / 1_296_000
        broken = np.maximum([0.0193 * stress - shell, 0.00954 * stress - head, volume - held], 0).sum()
        return self.prices[metal] * cost + 1e5 * broken

    def _create_variables(self) -> dict:
        kinds = {"shell": Integer, "head": Integer, "radius": Real, "length": Real, "metal": Choice}
        parts = zip(product("12", kinds), self.LOWER, self.UPPER, strict=True)
        return {
            name + vessel: Choice(options=self.METALS) if name == "metal" else kinds[name](bounds=(lower, upper))
            for (vessel, name), lower, upper in parts
        }

    def in_pymoo(self):
        return _Mixed(self, self._create_variables()), MixedVariableGA(SIZE)

    def _draw_gene(self, column: int, near=None):
        lower, upper = self.LOWER[column], self.UPPER[column]
        if column % 5 == 4:
            return random.choice(self.METALS)
        value = random.uniform(lower, upper) if near is None else random.gauss(near, 0.05 * (upper - lower))
        value = min(max(value, lower), upper)
        return round(value) if isinstance(lower, int) else value

    def _mutate_genes(self, individual):
        for column in random.sample(range(10), 2):
            individual[column] = self._draw_gene(column, individual[column])
        return (individual,)

    def in_deap(self, toolbox: base.Toolbox) -> dict:
        toolbox.register("genes", lambda: list(map(self._draw_gene, range(10))))
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", self._mutate_genes)
        variables = {name: getattr(variable, "options", None) for name, variable in self._create_variables().items()}
        return {"bounds": (self.LOWER, self.UPPER), "variables": variables}


def solve(task, framework: str, kb: stop.KnowledgeBase, method: str, budget: int, seed: int) -> np.ndarray:
    """Add a run to `kb`, and return its curve."""
    if framework == "pymoo":
        stop.minimize(*task.in_pymoo(), ("n_evals", budget), seed=seed, knowledge_base=kb, method=method, quiet=True)
    else:
        random.seed(seed)
        toolbox = base.Toolbox()
        about = task.in_deap(toolbox)
        toolbox.register("population", lambda: [deap_stop.Individual(toolbox.genes()) for _ in range(SIZE)])
        toolbox.register("evaluate", lambda individual: (task(individual),))
        toolbox.register("select", tools.selTournament, tournsize=3)
        deap_stop.inject(toolbox, method, knowledge_base=stop.KnowledgeBase(kb), budget=budget, **about)
        deap_stop.record(toolbox, kb, **about)
        algorithms.eaMuPlusLambda(toolbox.population(), toolbox, SIZE, SIZE, 0.5, 0.5, budget // SIZE, verbose=False)
    values = kb[-1].points.f[:budget]
    return np.column_stack([np.arange(1, len(values) + 1), np.fmin.accumulate(values)])


def measure_speed_up(family: type, framework: str, seed: int) -> dict:
    target, *earlier = (
        family(np.random.default_rng(seed), np.random.default_rng([seed, n])) for n in range(SOURCES + 1)
    )
    kb = stop.KnowledgeBase()
    for number, task in enumerate(earlier):
        solve(task, framework, kb, "N", SOURCE_BUDGET, seed + number)
    auto, warm = (solve(target, framework, stop.KnowledgeBase(kb), name, BUDGET, seed) for name in ("auto", "warm"))
    return {"family": family.__name__, "framework": framework, "speed_up": compute_speed_up(auto, warm, BUDGET)}


def show_discrete() -> None:
    """Speed-up over `warm`: 10 sources of 3,000 evaluations, a budget of 1,000, no features, 8 instances each."""
    cases = product((Knapsack, Tour, Vessels), ("pymoo", "DEAP"), SEEDS)
    runs = pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(measure_speed_up)(*case) for case in cases))
    table = runs.pivot_table("speed_up", "family", "framework", format_ratios, sort=False)
    table.loc["All"] = runs.groupby("framework")["speed_up"].agg(format_ratios)
    print_table(table, "Problem")


if __name__ == "__main__":
    main(__doc__, show_discrete)
