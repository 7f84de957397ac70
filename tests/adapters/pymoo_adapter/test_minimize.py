import subprocess
import sys

import numpy as np
import pytest
from helpers import Counted, get_small_instance
from hosts import create_algorithm, create_counted_problem
from pymoo.optimize import minimize

import pymoo_stop as stop

KILLED = """import os, time, pymoo_stop as stop
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.problems.functional import FunctionalProblem
from pymoo_stop.adapters.pymoo import evaluation
evaluation.SYNC_INTERVAL_SECONDS = 0.01
calls = []
def slow(x):
    time.sleep(0.01)
    calls.append(1)
    return os._exit(9) if len(calls) == 27 else x.sum()
stop.minimize(FunctionalProblem(2, slow, xl=0, xu=1), GA(10), ("n_gen", 9), knowledge_base="runs")
"""


def solve(host, problem=None, budget=("n_evals", 120), **options):
    options = {"knowledge_base": stop.KnowledgeBase(get_small_instance().knowledge_base), "seed": 1, **options}
    return stop.minimize(problem or create_counted_problem(), host, budget, **options)


def test_each_day_is_kept_and_helps_the_next(tmp_path, capsys):
    results = []
    for name, optimum in ("monday", 30), ("tuesday", 30.1):
        problem = Counted([optimum] * 4)
        options = {"knowledge_base": tmp_path / "runs", "name": name, "features": {"load": optimum}}
        results.append(solve(create_algorithm("de.DE"), problem, ("n_evals", 600), **options))
        run = stop.KnowledgeBase.load(tmp_path / "runs")[-1]
        assert np.array_equal(run.points.x, problem.points) and (run.name, run.features) == (name, {"load": optimum})
        assert run.best.f == results[-1].F
    first, second = capsys.readouterr().out.splitlines()
    assert "none" in first and f"(monday) for {len(results[1].data['transfer'])} of 600 evaluations" in second
    assert [path.suffix for path in sorted((tmp_path / "runs").glob("[0-9]*"))] == [".npz"] * 2


def test_kill_loses_the_one_evaluation_under_way(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path).returncode == 9
    (run,) = stop.KnowledgeBase.load(tmp_path / "runs")
    assert run.evaluations.tolist() == [10, 20, 26] and run.points.f == pytest.approx(run.points.x.sum(axis=1))


@pytest.mark.parametrize("name", ["ga.GA", "cmaes.CMAES", "nelder.NelderMead"])
def test_without_sources_it_is_pymoos_minimize(name):
    original = minimize(
        create_counted_problem(), create_algorithm(name), ("n_evals", 120), seed=1, save_history=name == "ga.GA"
    )
    ours = solve(create_algorithm(name), knowledge_base=stop.KnowledgeBase(), save_history=name == "ga.GA")
    assert (ours.X == original.X).all() and len(ours.history) == len(original.history)


@pytest.mark.parametrize(("name", "argument", "count"), [("ga.GA", "sampling", 12), ("cmaes.CMAES", "x0", 1)])
def test_user_defined_first_points_and_callback_are_kept(name, argument, count):
    user_points = np.random.default_rng(0).uniform(-100, 100, (count, 6))
    problem = create_counted_problem()
    calls = []
    result = solve(
        create_algorithm(name, **{argument: user_points}), problem, callback=lambda host: calls.append(host.n_gen)
    )
    assert all((np.array(problem.points) == x).all(axis=1).any() for x in user_points) and result.data["transfer"]
    assert calls == list(range(1, result.algorithm.n_gen))


@pytest.mark.parametrize("name", ["nelder.NelderMead", "pattern.PatternSearch"])
@pytest.mark.parametrize("start", [{}, {"x0": np.zeros(6)}])
def test_local_search_starts_from_the_best_earlier_point(name, start):
    result = solve(create_algorithm(name, **start), method="warm")
    assert len(result.data["transfer"]) == 8
    assert result.algorithm.x0.f == min(event.f for event in result.data["transfer"])


def test_algorithm_that_takes_no_points_says_so_and_is_recorded():
    kb = stop.KnowledgeBase(get_small_instance().knowledge_base)
    with pytest.warns(UserWarning, match="DIRECT chooses all of its points"):
        result = solve(create_algorithm("direct.DIRECT"), knowledge_base=kb)
    assert kb[-1].best.f == result.F and len(kb) == 9


def test_our_problems_bring_their_sources_and_keep_them_as_they_are():
    problem = stop.get_problem(get_small_instance())
    assert (
        solve(create_algorithm("ga.GA"), problem, knowledge_base=None).data["transfer"]
        and len(problem.knowledge_base) == 8
    )
    with pytest.raises(stop.InputError, match="need knowledge_base="):
        solve(create_algorithm("ga.GA"), knowledge_base=None, method="WD")
