import pickle
from functools import cache

import numpy as np
import pytest
from helpers import Counted
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.operators.sampling.rnd import PermutationRandomSampling
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem

import pymoo_stop as stop
from pymoo_stop.adapters.pymoo import progress


def solve(problem, budget, algorithm=None, seed=1, **options):
    algorithm = algorithm or stop.SurrogateSearch()
    return stop.minimize(problem, algorithm, ("n_evals", budget), seed=seed, quiet=True, **options)


def compute_median_best(problem, budget, algorithm=None, **options):
    return np.median([solve(problem, budget, algorithm, seed, **options).F[0] for seed in (1, 2, 3)])


@cache
def evaluate_quadratic():
    return stop.get_instance("drifting-bowl", dim=5, k=4, solver="surrogate", source_budget=100)


class Mixed(ElementwiseProblem):
    def __init__(self):
        kinds = {
            "rate": Real(bounds=(1e-5, 1)),
            "n": Integer(bounds=(1, 9)),
            "on": Binary(),
            "way": Choice(options=["a", "b", "c"]),
        }
        super().__init__(vars=kinds)

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = (np.log10(x["rate"]) + 4) ** 2 + (x["n"] - 7) ** 2 / 4 + x["on"] + (x["way"] != "b")


@pytest.mark.parametrize("batch", [1, 4])
def test_search_spends_exactly_its_budget_on_new_points_and_converges(batch):
    problem = Counted([30, -20, 5])
    result = minimize(problem, stop.SurrogateSearch(batch=batch, noisy=False), ("n_evals", 61), seed=1)
    assert len(np.unique(problem.points, axis=0)) == len(problem.points) == 61 and result.F[0] < 0.1


def test_constraints_and_failures():
    vessel = stop.get_problem("pressure-vessel", drift=1e-9, k=1)
    assert compute_median_best(vessel, 90, method="N") == pytest.approx(5885.33, rel=0.05)
    failing = FunctionalProblem(2, lambda x: np.nan if x.sum() > 1 else ((x - 0.45) ** 2).sum(), xl=0, xu=1)
    assert compute_median_best(failing, 50) < 1e-4
    assert np.isnan(solve(FunctionalProblem(2, lambda x: np.nan, xl=0, xu=1), 12).F[0])


def test_mixed_variables_and_permutations():
    best = solve(Mixed(), 70, variables={"rate": "log"}).X
    assert (best["n"], best["on"], best["way"]) == (7, False, "b") and best["rate"] == pytest.approx(1e-4, rel=0.1)
    order = FunctionalProblem(6, lambda x: abs(x - np.arange(6)).sum(), xl=0, xu=5, vtype=int)
    assert compute_median_best(order, 80, stop.SurrogateSearch(sampling=PermutationRandomSampling())) == 0


def test_search_ends_when_a_small_space_is_used_up():
    result = solve(FunctionalProblem(2, lambda x: float(x.sum()), xl=0, xu=2, vtype=int), 50)
    assert result.algorithm.evaluator.n_eval == 9 and result.X.tolist() == [0, 0]


def test_ask_and_tell_out_of_order_and_a_checkpoint():
    problem = Counted([30, -20])
    algorithm = stop.SurrogateSearch().setup(problem, termination=("n_evals", 40), seed=1)
    algorithm.next()
    duplicate = pickle.loads(pickle.dumps(algorithm))
    assert np.array_equal(duplicate.run().X, minimize(problem, stop.SurrogateSearch(), ("n_evals", 40), seed=1).X)
    while algorithm.has_next():
        asked = [algorithm.ask() for _ in range(3)]
        for members in asked[::-1]:
            algorithm.tell(algorithm.evaluator.eval(problem, members))
    assert algorithm.result().F[0] < 0.1


def test_given_points_come_first():
    problem = Counted([30, -20])
    solve(problem, 5, stop.SurrogateSearch(sampling=np.array([[1.0, 2], [3, 4]])))
    assert np.array(problem.points[:2]) == pytest.approx(np.array([[1, 2], [3, 4]]))


@pytest.mark.parametrize("way", ["minimize", "callback", "sampling"])
def test_sources_save_most_evaluations_through_each_hook(way):
    problem = stop.get_problem(evaluate_quadratic())
    algorithm = stop.SurrogateSearch(sampling=stop.TransferSampling() if way == "sampling" else None)
    hooks = {"callback": stop.TransferCallback()} if way == "callback" else {}
    result = solve(problem, 15) if way == "minimize" else minimize(problem, algorithm, ("n_evals", 15), seed=1, **hooks)
    assert result.F[0] < solve(problem, 30, method="N").F[0] and result.data["transfer"][0].name.startswith("source")


def test_progress_shows_the_best_value_and_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    result = stop.minimize(Counted([1, 2]), stop.SurrogateSearch(), ("n_evals", 8), seed=1)
    assert capsys.readouterr().err.splitlines()[-1] == f"8 of 8 evaluations; best {result.F[0]:.6g}; time left 0:00:00"
    minimize(Counted([1, 2]), stop.SurrogateSearch(), ("n_evals", 3), seed=1, verbose=True, save_history=True)
    assert "time left" in capsys.readouterr().out
