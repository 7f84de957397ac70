"""The engine, the Advisor, and every supported algorithm of both frameworks behind one call, which gives a Trial."""

import random
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

import numpy as np
from deap import algorithms, base, cma, tools
from helpers import Counted, get_small_instance
from pymoo.optimize import minimize
from pymoo.util.ref_dirs import get_reference_directions

import deap_stop
import pymoo_stop as stop
from pymoo_stop.adapters.algorithms.in_engine import EngineHost
from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.adapters.pymoo.problem import ProblemTask
from pymoo_stop.engine.backbones import BACKBONES
from pymoo_stop.engine.meter import Meter

PYMOO = {
    "ga.GA": {"pop_size": 12},
    "ga_niching.NicheGA": {"pop_size": 12},
    "brkga.BRKGA": {"n_elites": 4, "n_offsprings": 10, "n_mutants": 2},
    "de.DE": {"pop_size": 12},
    "pso.PSO": {"pop_size": 12},
    "pso_ep.EPPSO": {"pop_size": 12},
    "nrbo.NRBO": {"pop_size": 12},
    "es.ES": {"n_offsprings": 28},
    "sres.SRES": {"n_offsprings": 28},
    "isres.ISRES": {"n_offsprings": 28},
    "g3pcx.G3PCX": {"pop_size": 20},
    "random_search.RandomSearch": {"n_points_per_iteration": 12},
    "cmaes.CMAES": {},
    "cmaes.BIPOPCMAES": {},
    "cmaes.SimpleCMAES": {"opts": {"verbose": -9}},
    "nsga2.NSGA2": {"pop_size": 12},
    "moead.MOEAD": {"ref_dirs": get_reference_directions("uniform", 2, n_partitions=11), "n_neighbors": 5},
}
DEAP = ["eaSimple", "eaMuPlusLambda", "eaMuCommaLambda", "cma", "one-plus-lambda", "one-plus-one", "pso", "by-hand"]
DEAP += ["steady-de", "two-objects"]


class Trial(NamedTuple):
    points: np.ndarray
    counted: int
    log: list


def create_algorithm(name, **options):
    module, kind = name.split(".")
    package = "moo" if module in ("nsga2", "moead") else "soo.nonconvex"
    return getattr(import_module(f"pymoo.algorithms.{package}.{module}"), kind)(**PYMOO.get(name, {}), **options)


def create_counted_problem(name="ga.GA"):
    return Counted(get_small_instance().target.optimum, objectives=2 if name.startswith(("nsga2", "moead")) else 1)


def run_pymoo(name, seed, method, kb):
    problem = create_counted_problem(name)
    options = {"knowledge_base": kb, "method": method, "record": False, "quiet": True}
    result = stop.minimize(problem, create_algorithm(name), ("n_evals", 300), seed=seed, **options)
    return Trial(np.array(problem.points), result.algorithm.evaluator.n_eval, result.data["transfer"])


def run_callback(name, seed, method, kb):
    problem = create_counted_problem()
    callback = stop.TransferCallback(method, knowledge_base=kb)
    result = minimize(problem, create_algorithm("ga.GA"), ("n_evals", 300), seed=seed, callback=callback)
    return Trial(np.array(problem.points), result.algorithm.evaluator.n_eval, callback.log)


def run_advisor(name, seed, method, kb):
    problem = create_counted_problem()
    rng = np.random.default_rng(seed)
    advisor = stop.Advisor(kb, bounds=(problem.xl, problem.xu), budget=300, method=method, record=False, seed=seed)
    while advisor.evaluations < 300:
        x = np.vstack([advisor.ask(6), rng.uniform(-100, 100, (12, 6))])[:12]
        advisor.tell(x, problem.evaluate(x))
    return Trial(np.array(problem.points), advisor.evaluations, advisor.log)


def run_engine(name, seed, method, kb):
    problem = create_counted_problem()
    rngs = [np.random.default_rng(seed)]
    meter = Meter([ProblemTask(problem)], rngs, 300)
    transferred = EngineHost(replace(BACKBONES[name], size=12)).compute_runs(
        meter, rngs, TransferConfig.from_options(method, kb)
    )
    log = []
    for part in transferred:
        for spent, source in zip(part.evaluations, part.source, strict=True):
            x = problem.points[spent]
            log.append(stop.TransferEvent(spent // 12, spent, source, x, get_small_instance().target(x), True, ""))
    return Trial(np.array(problem.points), meter.spent, log)


def create_user_toolbox(kind=deap_stop.Individual, sign=1, optimum=None):
    """A toolbox as a user builds it, and the list of all the points that it evaluates."""
    toolbox, points = base.Toolbox(), []
    optimum = get_small_instance().target.optimum if optimum is None else optimum

    def evaluate(individual):
        points.append(list(individual))
        return (sign * float(((np.array(individual) - optimum) ** 2).sum()),)

    toolbox.register("evaluate", evaluate)
    toolbox.register("individual", lambda: kind([random.uniform(-100, 100) for _ in optimum]))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=15, low=-100, up=100)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=15, low=-100, up=100, indpb=0.2)
    toolbox.register("select", tools.selTournament, tournsize=3)
    return toolbox, points


def deap_loop(name, toolbox, seed, kind=deap_stop.Individual, generations=25):
    """Run a stock loop, and return the number of evaluations that it has counted."""
    random.seed(seed)
    np.random.seed(seed)
    population, before = toolbox.population(n=12), 0
    if loop := {"pso": run_swarm, "by-hand": by_hand, "steady-de": steady_de, "two-objects": two_objects}.get(name):
        return loop(toolbox, population, generations)
    if name.startswith("ea"):
        sizes = () if name == "eaSimple" else (12, 24)
        _, logbook = getattr(algorithms, name)(population, toolbox, *sizes, 0.6, 0.3, generations, verbose=False)
    else:
        if name == "cma":
            strategy = cma.Strategy(population[0], 20.0)
        else:
            population[0].fitness.values, before = toolbox.evaluate(population[0]), 1
            strategy = cma.StrategyOnePlusLambda(population[0], 20.0, lambda_=1 if name == "one-plus-one" else 8)
        toolbox.register("generate", strategy.generate, kind)
        toolbox.register("update", strategy.update)
        _, logbook = algorithms.eaGenerateUpdate(toolbox, generations, verbose=False)
    return before + sum(logbook.select("nevals"))


def run_swarm(toolbox, particles, generations):
    def update_particle(particle, leader):
        x = np.array(particle)
        pulls = [np.random.uniform(0, 1.5, len(x)) * (np.array(point) - x) for point in (particle.best, leader)]
        particle.speed = 0.7 * getattr(particle, "speed", 0) + sum(pulls)
        for i, gene in enumerate(np.clip(x + particle.speed, -100, 100)):
            particle[i] = gene

    toolbox.register("update", update_particle)
    leader = None
    for _ in range(generations):
        for particle in particles:
            particle.fitness.values = toolbox.evaluate(particle)
            if not hasattr(particle, "best") or particle.best.fitness < particle.fitness:
                particle.best = type(particle)(list(particle))
                particle.best.fitness.values = particle.fitness.values
            if leader is None or leader.fitness < particle.fitness:
                leader = particle.best
        for particle in particles:
            toolbox.update(particle, leader)
    return generations * len(particles)


def by_hand(toolbox, population, generations):
    """The loop of DEAP's tutorial, with Python's own map."""
    count = 0
    for generation in range(generations):
        if generation:
            population = algorithms.varAnd(toolbox.select(population, len(population)), toolbox, 0.6, 0.3)
        changed = [individual for individual in population if not individual.fitness.valid]
        for individual, values in zip(changed, map(toolbox.evaluate, changed), strict=True):
            individual.fitness.values = values
        count += len(changed)
    return count


def steady_de(toolbox, population, generations):
    """As in DEAP's DE example, each trial is cloned, changed and evaluated in turn, and keeps its old fitness."""
    for individual, values in zip(population, toolbox.map(toolbox.evaluate, population), strict=True):
        individual.fitness.values = values
    for _ in range(generations):
        for index, parent in enumerate(population):
            trial, (a, b) = toolbox.clone(parent), random.sample(population, 2)
            for i in range(len(trial)):
                trial[i] = min(max(trial[i] + 0.5 * (a[i] - b[i]) + random.gauss(0, 0.01), -100), 100)
            trial.fitness.values = toolbox.evaluate(trial)
            population[index] = max(parent, trial, key=lambda one: one.fitness)
    return (generations + 1) * len(population)


def two_objects(toolbox, population, generations):
    """As in DEAP's one-fifth example, parent and child swap two objects."""
    parent, child = population[:2]
    parent.fitness.values = toolbox.evaluate(parent)
    for _ in range(10 * generations):
        for i, gene in enumerate(parent):
            child[i] = min(max(random.gauss(gene, 3), -100), 100)
        child.fitness.values = toolbox.evaluate(child)
        if child.fitness > parent.fitness:
            parent, child = child, parent
    return 1 + 10 * generations


def run_deap(name, seed, method, kb):
    toolbox, points = create_user_toolbox()
    deap_stop.inject(toolbox, method, knowledge_base=kb, bounds=(-100, 100))
    count = deap_loop(name, toolbox, seed)
    return Trial(np.array(points), count, deap_stop.transfer_log(toolbox))


def run(name, seed, method, kb=None):
    kb = get_small_instance().knowledge_base if kb is None else kb
    return HOSTS[name](name, seed, method, kb)


HOSTS = {
    **dict.fromkeys(BACKBONES, run_engine),
    **dict.fromkeys(PYMOO, run_pymoo),
    **dict.fromkeys(DEAP, run_deap),
    "callback": run_callback,
    "Advisor": run_advisor,
}
