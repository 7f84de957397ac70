"""Transfer inside the stock algorithms of pymoo and DEAP."""

import warnings
from functools import partial
from importlib import import_module
from itertools import product

import joblib
import numpy as np
from deap import algorithms, base, cma, tools
from pymoo.optimize import minimize

import deap_stop
import pymoo_stop as stop
from benchmarks.sections import main, print_table
from deap_stop.operators import create_individual, create_operators
from deap_stop.registration import add_missing
from pymoo_stop.adapters.pymoo.solver import ObjectiveProblem
from pymoo_stop.analysis.tables import format_number
from pymoo_stop.engine.meter import Meter
from pymoo_stop.engine.objective import Objective, solve

RUNS = 7
PYMOO = {
    "GA": ("ga", {"pop_size": 50}),
    "DE": ("de", {"pop_size": 50}),
    "PSO": ("pso", {}),
    "CMAES": ("cmaes", {}),
    "BIPOPCMAES": ("cmaes", {}),
    "SimpleCMAES": ("cmaes", {"opts": {"verbose": -9}}),
    "NicheGA": ("ga_niching", {"pop_size": 50}),
    "BRKGA": ("brkga", {"n_elites": 10, "n_offsprings": 35, "n_mutants": 5}),
    "EPPSO": ("pso_ep", {}),
    "NRBO": ("nrbo", {}),
    "ES": ("es", {}),
    "SRES": ("sres", {}),
    "ISRES": ("isres", {}),
    "G3PCX": ("g3pcx", {}),
    "RandomSearch": ("random_search", {}),
    "NelderMead": ("nelder", {}),
    "PatternSearch": ("pattern", {}),
}
SEEDED = ("NelderMead", "PatternSearch")
DEAP = ("eaSimple", "eaMuPlusLambda", "eaMuCommaLambda", "cma.Strategy", "StrategyOnePlusLambda", "PSO loop")


def in_pymoo(name: str, method: str, kb: stop.KnowledgeBase, objective: Objective, rng: np.random.Generator) -> None:
    module, options = PYMOO[name]
    hook = {"callback": stop.TransferCallback(method, knowledge_base=kb)}
    if name in SEEDED and method != "N":
        options, hook = {"x0": stop.TransferSampling(method, knowledge_base=kb)}, {}
    algorithm = getattr(import_module(f"pymoo.algorithms.soo.nonconvex.{module}"), name)(**options)
    budget, seed = ("n_evals", objective.budget), int(rng.integers(1, 2**31))
    minimize(ObjectiveProblem(objective, algorithm), algorithm, budget, seed=seed, **hook)


def in_deap(name: str, method: str, kb: stop.KnowledgeBase, objective: Objective, rng: np.random.Generator) -> None:
    toolbox, bounds, endless = base.Toolbox(), (objective.lower.tolist(), objective.upper.tolist()), objective.budget
    toolbox.register("evaluate", lambda individual: (objective(individual),))
    add_missing(toolbox, **create_operators(objective.space, 1))
    deap_stop.inject(toolbox, method, knowledge_base=kb, bounds=bounds, budget=objective.budget)
    population = tools.initRepeat(list, partial(create_individual, deap_stop.Individual, objective.space), 50)
    if name == "PSO loop":
        run_swarm(toolbox, population, objective)
    elif name.startswith("ea"):
        settings = (0.9, 1.0) if name == "eaSimple" else (50, 50 if "Plus" in name else 100, 0.7, 0.3)
        getattr(algorithms, name)(population, toolbox, *settings, endless, verbose=False)
    else:
        start, sigma = population[0], 0.2 * objective.box.width[0]
        if name == "cma.Strategy":
            strategy = cma.Strategy(start, sigma)
        else:
            start.fitness.values = toolbox.evaluate(start)
            strategy = cma.StrategyOnePlusLambda(start, sigma, lambda_=10)
        toolbox.register("generate", strategy.generate, deap_stop.Individual)
        toolbox.register("update", strategy.update)
        algorithms.eaGenerateUpdate(toolbox, endless, verbose=False)


def run_swarm(toolbox: base.Toolbox, particles: list, objective: Objective) -> None:
    """The loop of DEAP's PSO example, with inertia. It runs until the objective ends it."""
    speed, personal_best = np.zeros((len(particles), objective.dim)), np.array(particles)
    personal_best_f = np.full(len(particles), np.inf)
    while True:
        for i, particle in enumerate(particles):
            particle.fitness.values = toolbox.evaluate(particle)
            if particle.fitness.values[0] < personal_best_f[i]:
                personal_best[i], personal_best_f[i] = particle, particle.fitness.values[0]
        x, (near, far) = np.array(particles), np.random.uniform(0, 1.49, (2, *speed.shape))
        speed = 0.73 * speed + near * (personal_best - x) + far * (personal_best[personal_best_f.argmin()] - x)
        for particle, position in zip(particles, objective.box.clip_points(x + speed).tolist(), strict=True):
            particle[:] = position


def median_result(instance: stop.Instance, name: str, method: str, budget: int) -> float:
    """Return the median of the best values within `budget` evaluations."""
    best = []
    for run in range(RUNS):
        meter = Meter([instance.target], [rng := np.random.default_rng(run)], budget, unit=False)
        host = partial(in_pymoo if name in PYMOO else in_deap, name, method, instance.knowledge_base)
        with warnings.catch_warnings(action="ignore"):
            solve(host, Objective(meter), rng)
        best.append(meter.tracker.best[0])
    return float(np.median(best))


def measure_row(instance: stop.Instance, name: str, budget: int) -> str:
    return " / ".join(format_number(median_result(instance, name, method, budget)) for method in ("N", "WD", "auto"))


def show_suite() -> None:
    """Median final value of 7 runs without transfer / with WD / with `auto`. k = 100."""
    hosts = [(name, 5000) for name in (*PYMOO, *DEAP)]
    cells = list(product(("stop1", "stop5", "stop9"), hosts))
    texts = joblib.Parallel(-1)(
        joblib.delayed(measure_row)(stop.get_instance(problem, seed=1), *host) for problem, host in cells
    )
    rows = {}
    for (problem, (name, _)), text in zip(cells, texts, strict=True):
        rows.setdefault(name, {})[problem] = text
    print_table(rows, "Algorithm")


if __name__ == "__main__":
    main(__doc__, show_suite)
