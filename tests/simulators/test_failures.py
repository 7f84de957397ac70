"""Evaluations that raise, and stopping at a tolerance."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deap import algorithms
from helpers import ROOT
from hosts import create_user_toolbox
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.ga import GA
from simulator_helpers import Elementwise, Quadratic, compute_regret, create_sources, get_optimum, solve

import deap_stop
import pymoo_stop as stop

LIMIT = 0.42


def evaluate_below_limit(x):
    if x[0] > LIMIT:
        raise RuntimeError("diverged")
    return compute_regret(x, 0)


class Vectorized(Quadratic):
    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = np.array(list(map(evaluate_below_limit, x)))


@pytest.mark.parametrize("problem", [Elementwise(evaluate_below_limit), Vectorized(0)])
@pytest.mark.parametrize("algorithm", [GA(10), CMAES(x0=np.full(4, 0.4)), stop.SurrogateSearch(batch=3)])
def test_caught_exceptions_are_failed_evaluations(problem, algorithm):
    result, run = solve(problem, algorithm, 40, catch=RuntimeError)
    is_failed = run.points.values.failed
    assert (is_failed == (run.points.x[:, 0] > LIMIT)).all() and len(is_failed) == result.algorithm.evaluator.n_eval
    assert result.data["errors"] == ["RuntimeError: diverged"] * is_failed.sum() != []
    assert result.F[0] == run.points.f[~is_failed].min()


def test_executor_catches_exceptions():
    with ThreadPoolExecutor(3) as executor:
        algorithm = stop.SurrogateSearch(executor=executor)
        result, run = solve(Vectorized(0), algorithm, 25, catch=RuntimeError)
    assert len(result.data["errors"]) == (run.points.x[:, 0] > LIMIT).sum() > 0 and len(run.points.x) == 25


def test_other_exceptions_propagate():
    with pytest.raises(RuntimeError, match="diverged"):
        solve(Elementwise(evaluate_below_limit), GA(10), 40, catch=OSError)


def test_run_without_any_success_raises():
    with pytest.raises(stop.InputError, match=r"All 10 evaluations.*ZeroDivisionError"):
        solve(Elementwise(lambda x: 1 / 0), GA(10), 10, catch=Exception)


def test_deap_catches_exceptions():
    toolbox, _ = create_user_toolbox(deap_stop.MaxIndividual, optimum=get_optimum(0))
    toolbox.register("evaluate", lambda individual: (-evaluate_below_limit(individual),))
    knowledge_base = stop.KnowledgeBase()
    deap_stop.inject(toolbox, knowledge_base=knowledge_base, bounds=(-100, 100), catch=RuntimeError)
    deap_stop.record(toolbox, knowledge_base)
    random.seed(1)
    population, _ = algorithms.eaSimple(toolbox.population(n=12), toolbox, 0.6, 0.3, 4, verbose=False)
    points = knowledge_base[0].points
    assert points.values.failed.any() and (points.values.failed == (points.x[:, 0] > LIMIT)).all()
    assert max(population, key=lambda individual: individual.fitness)[0] <= LIMIT


def test_search_converges_along_the_edge_of_a_failing_region():
    knowledge_base = stop.KnowledgeBase()
    for seed in range(2):
        result, _ = solve(Vectorized(0), stop.SurrogateSearch(), 80, knowledge_base, catch=RuntimeError, seed=seed)
    assert result.F[0] < 1.05 * (get_optimum(0)[0] - LIMIT) ** 2
    assert len(result.data["errors"]) < 35


def test_random_failures_do_not_block_the_search():
    rng = np.random.default_rng(0)
    problem = Elementwise(lambda x: np.nan if rng.random() < 0.3 else compute_regret(x - 0.2, 0))
    assert solve(problem, stop.SurrogateSearch(), 50, create_sources())[0].F[0] < 1e-5


@pytest.mark.parametrize("worker_count", [1, 4])
def test_tolerance_saves_evaluations(worker_count):
    problem = Quadratic(0)
    result, run = solve(problem, stop.SurrogateSearch(tolerance=1e-4), 300, create_sources(), workers=worker_count)
    assert sum(problem.batch_sizes) == run.spent < 40 and result.F[0] - 1 < 1e-4 and run.about.finished
    assert (
        result.message.startswith(f"Stopped after {run.spent} evaluations: ") and "tolerance=0.0001" in result.message
    )


def test_tolerance_on_a_noisy_problem_ends_with_an_estimate():
    algorithm = stop.SurrogateSearch(tolerance=0.005)
    result, run = solve(Quadratic(0, 0.005), algorithm, 300, create_sources(deviation=0.005))
    assert run.spent < 150 and run.table.origins[-1] == "estimate" and compute_regret(result.X, 0) < 0.005


@pytest.mark.slow
def test_external_program_is_calibrated(tmp_path):
    script = ROOT / "examples" / "calibrate_external_program.py"
    output = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True, timeout=200)
    runs = stop.KnowledgeBase.load(tmp_path / "calibrations")
    assert len(runs) == 5 and "SimulationError" in output
    assert all(run.best.f[0] < 0.002 for run in runs)
    assert sum(run.spent for run in runs[1:]) < 0.75 * runs[0].spent * len(runs[1:])  # The counts depend on timing.
