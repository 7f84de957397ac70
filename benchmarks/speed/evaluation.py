"""Our problems against the frameworks' own."""

from functools import partial

import numpy as np
from deap import benchmarks
from pymoo.problems import get_problem

import deap_stop
import pymoo_stop as stop
from benchmarks.sections import print_table
from benchmarks.speed.timing import measure_side_by_side

# Our family, and its name in both frameworks.
SHARED = {name: name for name in ("sphere", "rastrigin", "ackley", "griewank", "rosenbrock")}
SHARED["schwefel-2.26"] = "schwefel"


def draw_points(family: str, count: int, dim: int) -> tuple[stop.Task, np.ndarray]:
    task = stop.Task(family, np.zeros(dim))
    return task, task.box.from_unit(np.random.default_rng(0).random((count, dim)))


def format_times(seconds: dict[str, float]) -> str:
    return f"{seconds['theirs'] / seconds['ours']:.1f} ({1e6 * seconds['ours']:,.1f} µs)"


def show_deap() -> None:
    """How many times faster one evaluation of a list is than with `deap.benchmarks`, and our time."""
    rows = {}
    for family, name in (SHARED | {"cigar": "cigar"}).items():
        for dim in 2, 50, 1000:
            task, x = draw_points(family, 1, dim)
            functions = {"ours": deap_stop.Fitness(task), "theirs": getattr(benchmarks, name)}
            calls = {who: partial(function, x[0].tolist()) for who, function in functions.items()}
            rows.setdefault(family, {})[f"d = {dim}"] = format_times(measure_side_by_side(calls))
    print_table(rows, "Function")


def show_pymoo() -> None:
    """How many times faster `evaluate` is than on pymoo's own problem, and our time, for n points."""
    rows = {}
    for family, name in SHARED.items():
        for count, dim in (1, 50), (50, 50), (10_000, 50), (50, 2), (50, 1000):
            task, x = draw_points(family, count, dim)
            problems = {"ours": stop.get_problem(task), "theirs": get_problem(name, n_var=dim)}
            calls = {who: partial(problem.evaluate, x) for who, problem in problems.items()}
            rows.setdefault(family, {})[f"n = {count:,}, d = {dim}"] = format_times(measure_side_by_side(calls))
    print_table(rows, "Function")
