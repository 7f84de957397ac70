"""Loading, saving and recording in a directory."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.problems import get_problem

import pymoo_stop as stop
from benchmarks.sections import print_table
from benchmarks.speed.timing import measure_side_by_side


def add_runs(directory: Path, run_count: int) -> None:
    rng = np.random.default_rng(0)
    knowledge_base = stop.KnowledgeBase()
    for _ in range(run_count):
        knowledge_base.add(rng.random((500, 10)), rng.random(500))
    knowledge_base.save(directory)


def suggest_first_point(directory: Path) -> None:
    stop.Advisor(directory, bounds=(0, 1), dim=10, budget=100, record=False).ask()


def run_ga(directory: Path | None) -> None:
    options = {"seed": 1, "method": "N", "quiet": True, "knowledge_base": directory}
    stop.minimize(get_problem("rastrigin", n_var=50), GA(50), ("n_evals", 5000), **options)


def show_directories() -> None:
    """CPU seconds for a directory of runs of 500 points in 10 variables; and what recording into a directory adds to
    a pymoo GA run of 5,000 evaluations at d = 50."""
    rows = {}
    for run_count in 100, 10_000:
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            add_runs(directory, run_count)
            calls = {
                "Load": partial(stop.KnowledgeBase.load, directory),
                "First transferred point": partial(suggest_first_point, directory),
                "Save one more run": partial(add_runs, directory, 1),
            }
            rows[f"{run_count:,}"] = measure_side_by_side(calls, rounds=3)
    print_table(rows, "Runs")
    with tempfile.TemporaryDirectory() as name:
        seconds = measure_side_by_side({"baseline": partial(run_ga, None), "recorded": partial(run_ga, Path(name))})
    print(f"\nRecording adds {seconds['recorded'] / seconds['baseline'] - 1:.0%}.")
