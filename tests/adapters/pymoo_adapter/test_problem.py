import copy
import multiprocessing

import numpy as np
import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize

import pymoo_stop as stop


def test_problem_exposes_target_and_optimum():
    problem = stop.get_problem("stop1", seed=3)
    x = np.random.default_rng(0).uniform(-100, 100, (4, 50))
    assert problem.evaluate(x)[:, 0] == pytest.approx(((x - problem.pareto_set()) ** 2).sum(axis=1))
    assert problem.evaluate(x[0]).shape == (1,) and problem.pareto_front().tolist() == [[0]]
    problem.pareto_set()[:] = 7
    assert problem.evaluate(problem.pareto_set()) == 0


def test_lists_of_the_wrong_length_and_gradients_are_refused():
    problem = stop.get_problem("stop1")
    with pytest.raises(stop.InputError, match=r"\(n, 50\)"):
        problem.evaluate([[1.0, 2.0]])
    with pytest.raises(stop.InputError, match="gradient"):
        problem.evaluate(np.zeros(50), return_values_of=["F", "dF"])


def test_noise_follows_the_seed_of_minimize():
    problem = stop.get_problem("stop4")
    results = [minimize(problem, GA(10), ("n_gen", 3), seed=seed) for seed in (0, 0, 1)]
    noise = [result.F[0] - problem.instance.target.noise_free(result.X) for result in results]
    assert noise[0] == noise[1] != noise[2] and 0 < noise[0] < 1


def test_workers_draw_different_noise():
    problem = stop.get_problem("Quartic-Ta-m1-2-1")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert len({f[0] for f in pool.map(problem.evaluate, [np.zeros(2)] * 4, chunksize=1)}) == 4


def test_interval_coverage_has_its_three_constraints():
    problem = stop.get_problem("interval-coverage")
    result = minimize(problem, GA(40), ("n_gen", 40), seed=1)
    assert result.G.shape == (3,) and result.F[0] == pytest.approx(problem.pareto_front()[0, 0], abs=0.01)


def test_copies_share_the_knowledge_base():
    problem = stop.get_problem("stop2", k=2, source_budget=100)
    assert copy.deepcopy(problem).knowledge_base is problem.knowledge_base
