"""Finished evaluations are stored when another one raises."""

import itertools
import multiprocessing
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest
from deap import algorithms
from hosts import create_algorithm, create_user_toolbox
from hypothesis import given, strategies as st
from pymoo.constraints.as_penalty import ConstraintsAsPenalty
from pymoo.core.problem import ElementwiseProblem, LoopedElementwiseEvaluation
from pymoo.parallelization.starmap import StarmapParallelization

import deap_stop
import pymoo_stop as stop
from pymoo_stop.utils.partial_results import iterate_results


def simulate(x, directory):
    """Leave one file per finished evaluation. A few points raise, while others are running."""
    time.sleep(0.001)
    if x[0] > 90:
        raise RuntimeError("simulator failure")
    (directory / f"{float(x[0])!r} {os.getpid()} {time.monotonic_ns()}").touch()
    return float(np.sum(x))


class Simulation(ElementwiseProblem):
    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = simulate(x, self.data["directory"])
        out["G"] = -1


def evaluate_individual(individual, directory):
    return (simulate(individual, directory),)


def assert_all_stored(tmp_path):
    (run,) = stop.KnowledgeBase.load(tmp_path / "runs")
    finished = sorted(float(path.name.split()[0]) for path in (tmp_path / "finished").iterdir())
    assert sorted(run.points.x[:, 0].tolist()) == finished and len(finished) > 1 and not run.about.finished
    assert run.points.f == pytest.approx(run.points.x.sum(axis=1))


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "finished").mkdir()
    return tmp_path / "finished"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("way", ["serial", "wrapped", "ask and tell", "threads", "processes"])
def test_pymoo_stores_finished_evaluations(way, tmp_path, directory):
    with (multiprocessing.get_context("fork").Pool if way == "processes" else ThreadPool)(3) as pool:
        is_parallel = way in ("threads", "processes")
        runner = StarmapParallelization(pool.starmap) if is_parallel else LoopedElementwiseEvaluation()
        problem = Simulation(n_var=2, n_ieq_constr=1, xl=0, xu=100, elementwise_runner=runner, directory=directory)
        sampling = np.column_stack([np.roll(np.linspace(1, 92, 24), 12), np.ones(24)])
        host = create_algorithm("ga.GA", sampling=sampling)
        with pytest.raises(RuntimeError, match="simulator failure"):
            if way == "ask and tell":
                host = create_algorithm("ga.GA", sampling=sampling[:8])
                host.setup(problem, seed=1, callback=stop.Recorder(tmp_path / "runs"))
                host.tell(host.evaluator.eval(problem, host.ask()))
                offspring = host.ask()
                offspring[5].X = np.array([99.0, 0.0])
                host.evaluator.eval(problem, offspring)
            wrapped = ConstraintsAsPenalty(problem, 1.0) if way == "wrapped" else problem
            stop.minimize(wrapped, host, ("n_gen", 2), knowledge_base=tmp_path / "runs")
    assert_all_stored(tmp_path)
    assert problem.elementwise_runner is runner


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("way", ["serial", "threads", "executor", "processes"])
def test_deap_stores_finished_evaluations(way, tmp_path, directory):
    pools = {"executor": ThreadPoolExecutor, "processes": multiprocessing.get_context("fork").Pool}
    with pools.get(way, ThreadPool)(3) as pool:
        toolbox, _ = create_user_toolbox()
        toolbox.register("evaluate", evaluate_individual, directory=directory)
        toolbox.register("map", map if way == "serial" else pool.map)
        deap_stop.record(toolbox, tmp_path / "runs")
        random.seed(1)
        population = toolbox.population(n=24)
        for index, individual in enumerate(population):
            individual[0] = 95.0 if index == 11 else float(index)
        with pytest.raises(RuntimeError, match="simulator failure"):
            algorithms.eaSimple(population, toolbox, 1, 1, 2, verbose=False)
    assert_all_stored(tmp_path)


@given(st.lists(st.booleans(), max_size=8), st.sampled_from([0.0, 100.0]))
def test_mapper_that_handles_exceptions_still_does(failures, timeout):
    def compute_square(index):
        calls.append(index)
        if failures[index]:
            raise ValueError
        return index**2

    def map_with_default(function, items):
        for item in items:
            try:
                yield function(item)
            except ValueError:
                yield -1

    calls = []
    groups = list(iterate_results(map_with_default, compute_square, list(range(len(failures))), timeout))
    results = sorted(itertools.chain.from_iterable(zip(*group, strict=True) for group in groups))
    assert results == [(index, -1 if fails else index**2) for index, fails in enumerate(failures)]
    assert calls == list(range(len(failures)))


SCRIPT = """
import sys, deap_stop
from deap import algorithms, base
for name in "first", "second":
    toolbox = base.Toolbox()
    deap_stop.register(toolbox, "cigar")
    deap_stop.record(toolbox, sys.argv[1], name=name)
    algorithms.eaSimple(toolbox.population(n=6), toolbox, 1, 1, 2, verbose=False)
assert sys.argv[1] == "normal"
"""


@pytest.mark.parametrize("ending", ["normal", "exception"])
@pytest.mark.slow
def test_deap_runs_are_finished_at_normal_exit_only(ending, tmp_path):
    process = subprocess.run([sys.executable, "-c", SCRIPT, ending], cwd=tmp_path, capture_output=True, text=True)
    runs = stop.KnowledgeBase.load(tmp_path / ending)
    assert [(run.spent, run.about.finished) for run in runs] == [(18, ending == "normal")] * 2
    assert process.stderr.count("Traceback") == (ending == "exception")
