"""Rounds of parallel evaluations, and asynchronous evaluation on an executor."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.pool import ThreadPool

import cloudpickle
import numpy as np
import pytest
from deap import algorithms
from hosts import create_user_toolbox
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.parallelization import JoblibParallelization, StarmapParallelization
from simulator_helpers import DIM, Elementwise, Quadratic, compute_regret, create_sources, get_optimum, solve

import deap_stop
import pymoo_stop as stop
from pymoo_stop.utils.workers import count_workers


@pytest.mark.parametrize("termination", [("n_evals", 160), ("n_gen", 6)])
@pytest.mark.parametrize(
    ("algorithm", "worker_count"),
    [(GA(32), 32), (GA(20), 32), (GA(30), 4), (DE(25), 8), (PSO(20), 20), (CMAES(), 32)],
)
def test_transfer_adds_no_rounds(algorithm, worker_count, termination):
    original, problem = Quadratic(0), Quadratic(0)
    solve(original, algorithm, termination, method="N")
    result, run = solve(problem, algorithm, termination, create_sources(), workers=worker_count)
    assert problem.count_rounds(worker_count) <= original.count_rounds(worker_count) + 1
    assert sum(problem.batch_sizes) == result.algorithm.evaluator.n_eval == len(run.points.x)
    assert sum(problem.batch_sizes) <= sum(original.batch_sizes) + 1
    assert compute_regret(result.X, 0) < 1e-5


@pytest.mark.parametrize("algorithm", [GA(16), stop.SurrogateSearch()])
def test_three_full_rounds_reach_the_optimum(algorithm):
    problem = Quadratic(0)
    _, run = solve(problem, algorithm, 96, create_sources(), workers=16)
    assert problem.batch_sizes == [16] * 6
    assert run.points.f[:48].min() - 1 < 1e-5


def test_front_transfer_adds_no_rounds():
    class TwoObjectives(Quadratic):
        def _evaluate(self, x, out, *args, **kwargs):
            super()._evaluate(x, out)
            out["F"] = np.column_stack([out["F"], compute_regret(x - 0.2, self.index)])

    knowledge_base = stop.KnowledgeBase()
    for index in range(3):
        problem = TwoObjectives(index)
        problem.n_obj = 2
        result, _ = solve(problem, NSGA2(20), 200, knowledge_base, workers=20)
    assert problem.batch_sizes == [20] * 10 and len(result.data["transfer"]) > 20


def test_worker_count_is_inferred():
    with ThreadPool(3) as pool, ThreadPoolExecutor(5) as executor:
        mappers = [map, pool.map, partial(executor.map), StarmapParallelization(pool.starmap), JoblibParallelization(7)]
        assert list(map(count_workers, mappers)) == [1, 3, 5, 3, 7]
    assert count_workers(lambda function, items: map(function, items)) is None


def test_unknown_runner_gets_full_generations():
    batch_sizes = []

    def run_batch(function, points):
        batch_sizes.append(len(points))
        return list(map(function, points))

    solve(Elementwise(partial(compute_regret, index=0), elementwise_runner=run_batch), GA(12), 72, create_sources())
    assert batch_sizes == [12] * 6


@pytest.mark.parametrize("worker_count", [None, 4])
def test_deap_adds_no_rounds(worker_count):
    toolbox, points = create_user_toolbox(optimum=get_optimum(0))
    batch_sizes = []

    def map_batch(function, individuals):
        batch_sizes.append(len(individuals))
        return list(map(function, individuals))

    toolbox.register("map", map_batch)
    deap_stop.inject(toolbox, knowledge_base=create_sources(), bounds=(-100, 100), budget=300, workers=worker_count)
    random.seed(1)
    _, logbook = algorithms.eaSimple(toolbox.population(n=20), toolbox, 0.8, 0.3, 12, verbose=False)

    def count_rounds(sizes):
        return np.ceil(np.array(sizes) / (worker_count or 20)).sum()

    assert count_rounds(batch_sizes) == count_rounds(logbook.select("nevals"))
    assert compute_regret(points, 0).min() < 1e-4


def test_advisor_fills_rounds():
    advisor = stop.Advisor(create_sources(), bounds=(0, 1), budget=200, workers=12, record=False)
    for _ in range(3):
        x = advisor.ask(12)
        assert len(x) >= 2 * DIM
        advisor.tell(x, compute_regret(x, 0))
    assert advisor.best.f[0] < 1e-5


def test_executor_continues_while_one_evaluation_is_running():
    calls, is_released = [], threading.Event()

    def evaluate(x):
        calls.append(x)
        if x is calls[0]:
            assert is_released.wait(30)
        if len(calls) >= 40:
            is_released.set()
        return compute_regret(x, 0)

    with ThreadPoolExecutor(3) as executor:
        result, run = solve(Elementwise(evaluate), stop.SurrogateSearch(executor=executor), 50, create_sources())
    assert len(calls) == result.algorithm.evaluator.n_eval == len(run.points.x) == 50
    assert np.allclose(run.points.f, compute_regret(run.points.x, 0)) and result.F[0] < 1e-5


def test_executor_stores_finished_evaluations_before_an_exception():
    finished, call_indices = [], itertools.count()

    def evaluate(x):
        if next(call_indices) == 9:
            raise OSError("disk")
        finished.append(x)
        return compute_regret(x, 0)

    knowledge_base = stop.KnowledgeBase()
    with ThreadPoolExecutor(4) as executor, pytest.raises(OSError, match="disk"):
        solve(Elementwise(evaluate), stop.SurrogateSearch(executor=executor), 50, knowledge_base)
    assert len(knowledge_base[0].points.x) == len(finished) >= 9


def test_checkpoint_of_an_asynchronous_run_spends_the_rest_of_the_budget():
    with ThreadPoolExecutor(4) as executor:
        algorithm = stop.SurrogateSearch(executor=executor).setup(Quadratic(0), termination=("n_evals", 25), seed=1)
        algorithm.next()
        restored = cloudpickle.loads(cloudpickle.dumps(algorithm))
    assert restored.run().F[0] < 1.1 and restored.evaluator.n_eval == 25


@pytest.mark.slow
def test_dask_client_is_an_executor():
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 3, "dashboard_address": None}
    with distributed.Client(**options) as client:
        problem = Elementwise(partial(compute_regret, index=0))
        result, run = solve(problem, stop.SurrogateSearch(executor=client), 30, create_sources())
    assert result.algorithm.n_offsprings == 3 and len(run.points.x) == 30 and result.F[0] < 1e-5


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        (GA(), {"workers": 0}, "workers must be an integer"),
        (stop.SurrogateSearch(batch=4), {"workers": 8}, "contradicts batch=4"),
        (GA(), {"workers": 4, "catch": OSError}, "requires an elementwise problem"),
        (GA(), {"catch": True}, "exception class"),
        (GA(), {"noisy": "yes"}, "noisy must be"),
    ],
)
def test_invalid_options_are_refused(algorithm, options, message):
    with pytest.raises(stop.InputError, match=message):
        solve(Quadratic(0), algorithm, 50, **options)
