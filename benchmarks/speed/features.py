"""Each feature through each interface, at a usual size and at ten times that."""

import random
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from deap import algorithms, base
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA

import deap_stop
import pymoo_stop as stop
from benchmarks.sections import print_table
from benchmarks.speed.timing import measure_once
from pymoo_stop.analysis.tables import format_number

# For each row: the problem, the option that grows, and its usual value.
SOLVED = {
    "Variables": ("Ellipsoid-Ta-h2-{}-10", "dim", 10),
    "Sources": ("Ellipsoid-Ta-h2-10-{}", "k", 20),
    "Budget": ("Rastrigin-Ta-h2-10-10", "budget", 200),
    "Workers": ("Ellipsoid-Ta-h2-10-10", "workers", 4),
    "Constraints": ("Ellipsoid-Ta-h2-10-10@constraint_count={}", "count", 10),
    "Rotated variables": ("Ellipsoid-Ta-h2-{}-10@rotated=true", "dim", 10),
    "Budget with noise": ("Quartic-Ta-h2-10-10", "budget", 200),
    "Bits": ("Trap-Ta-h2-{}-10", "dim", 40),
    "Cities": ("Tsp-Ta-h2-{}-10", "dim", 15),
    "Budget with two objectives": ("mstop8@dim=10@k=10", "budget", 100),
}


def run_pymoo(instance: stop.Instance, budget: int, workers: int, *, is_surrogate: bool = False) -> None:
    problem = stop.get_problem(instance)
    operators = problem.operators
    algorithm = (GA if problem.n_obj == 1 else NSGA2)(40, **operators)
    algorithm = stop.SurrogateSearch(sampling=operators.get("sampling")) if is_surrogate else algorithm
    stop.minimize(problem, algorithm, ("n_evals", budget), seed=1, workers=workers, quiet=True)


def run_deap(instance: stop.Instance, budget: int, workers: int) -> None:
    random.seed(1)
    deap_stop.register(toolbox := base.Toolbox(), instance)
    deap_stop.inject(toolbox, "auto", knowledge_base=instance.knowledge_base, budget=budget, workers=workers)
    algorithms.eaMuPlusLambda(toolbox.population(n=40), toolbox, 40, 40, 0.9, 0.1, budget // 40 - 1, verbose=False)


def run_study(instance: stop.Instance, budget: int, workers: int) -> None:
    stop.compare(instance, methods="auto", runs=1, budget=budget, jobs=1)


def format_growth(create_call: Callable[[int], Callable[[], object]], size: int) -> str:
    """Return the CPU seconds of the calls for `size` and for ten times that, after a warm-up."""
    create_call(size)()
    return " / ".join(format_number(measure_once(create_call(value)), 2) for value in (size, 10 * size))


def show_solving() -> None:
    """CPU seconds for one run with `auto` and 200 evaluations, including the models of the sources."""
    interfaces = {
        "pymoo": run_pymoo,
        "SurrogateSearch": partial(run_pymoo, is_surrogate=True),
        "DEAP": run_deap,
        "Study": run_study,
    }

    def create_call(run: Callable[..., None], name: str, option: str, value: int) -> Callable[[], None]:
        instance = stop.get_instance(name.format(value), source_budget=1000)
        len(instance.knowledge_base)
        return partial(run, instance, value if option == "budget" else 200, value if option == "workers" else 1)

    rows = {}
    with warnings.catch_warnings(action="ignore"):
        for label, (name, option, size) in SOLVED.items():
            rows[f"{label}: {size} / {10 * size:,}"] = {
                interface: format_growth(partial(create_call, run, name, option), size)
                for interface, run in interfaces.items()
                if (interface, option) != ("Study", "workers")
            }
    print_table(rows, "What grows")


def _prepare_advisor(budget: int) -> Callable[[], None]:
    instance = stop.get_instance("Rastrigin-Ta-h2-10-10", source_budget=1000)
    advisor = stop.Advisor(instance.knowledge_base, bounds=(-5.12, 5.12), dim=10, budget=budget, record=False)
    rng = np.random.default_rng(0)

    def run() -> None:
        for _ in range(budget):
            x = next(iter(advisor.ask(1)), rng.uniform(-5, 5, 10))
            advisor.tell(x, instance.target(x))

    return run


def _prepare_table(directory: Path, row_count: int) -> Callable[[], object]:
    table = pd.DataFrame(np.random.default_rng(0).random((row_count, 11)), columns=[*"abcdefghij", "loss"])
    table.to_csv(path := directory / f"{row_count}.csv", index=False)
    return partial(stop.KnowledgeBase().add_table, path, minimize="loss", quiet=True)


def _prepare_generation(options: str, value: int) -> Callable[[], object]:
    return lambda: len(stop.get_instance(options.format(value), source_budget=1000).knowledge_base)


def _prepare_statistics(run_count: int) -> Callable[[], object]:
    runs = stop.compare("stop5,stop6", methods="N,R,WD", k=5, runs=run_count, instances=3, budget=200, curves=True)
    return partial(stop.summarize, runs, baseline="R")


def _prepare_sequence(task_count: int) -> Callable[[], object]:
    tasks = [stop.Task("sphere", np.random.default_rng(seed).normal(size=4)) for seed in range(task_count)]
    return partial(stop.compare_sequence, tasks, runs=1, budget=40, jobs=1)


def show_tools() -> None:
    """CPU seconds of the other features."""
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        cases = {
            "Advisor: evaluations, one per call": (_prepare_advisor, 300),
            "`add_table`: rows": (partial(_prepare_table, Path(directory)), 10_000),
            "20 rotated sources: variables": (partial(_prepare_generation, "Sphere-Ta-h2-{}-20@rotated=true"), 50),
            "20 sources: constraints": (partial(_prepare_generation, "Sphere-Ta-h2-50-20@constraint_count={}"), 10),
            "20 tours: cities": (partial(_prepare_generation, "Tsp-Ta-h2-{}-20"), 25),
            "`knapsack`: items": (partial(_prepare_generation, "knapsack@dim={}"), 1000),
            "`summarize`: runs": (_prepare_statistics, 30),
            "`compare_sequence`: tasks": (_prepare_sequence, 6),
        }
        rows = {
            f"{label}, {size:,} / {10 * size:,}": {"Seconds": format_growth(prepare, size)}
            for label, (prepare, size) in cases.items()
        }
    print_table(rows, "What grows")
