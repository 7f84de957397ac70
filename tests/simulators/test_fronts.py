"""`SurrogateSearch` with multiple objectives."""

import moocore
import numpy as np
import pytest
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Choice, Integer, Real
from pymoo.problems import get_problem
from pymoo.problems.functional import FunctionalProblem
from simulator_helpers import solve

import pymoo_stop as stop


def create_spheres(shift):
    """Its Pareto set is the segment between two points at a distance of 1, so sqrt(f1) + sqrt(f2) = 1 on the front."""
    objectives = [lambda x, end=end: ((x - shift - end) ** 2).sum() for end in (0, 0.5)]
    return FunctionalProblem(4, objectives, xl=-1, xu=2)


def get_relative_hypervolume(front):
    return moocore.hypervolume(front, ref=[1, 1]) / (5 / 6)


@pytest.mark.parametrize("worker_count", [1, 5])
def test_sources_speed_up_the_front(worker_count):
    knowledge_base = stop.KnowledgeBase()
    cold, _ = solve(create_spheres(0.0), stop.SurrogateSearch(), 30, workers=worker_count)
    for shift in 0.05, -0.05, 0.0:
        result, run = solve(
            create_spheres(shift),
            stop.SurrogateSearch(),
            30 if shift == 0 else 50,
            knowledge_base,
            workers=worker_count,
        )
    assert get_relative_hypervolume(result.F) > max(0.95, get_relative_hypervolume(cold.F))
    assert len(result.F) == moocore.is_nondominated(run.points.f).sum() and run.spent == 30


@pytest.mark.parametrize("objective_count", [3, 4])
def test_concave_front_is_approached(objective_count):
    result, _ = solve(get_problem("dtlz2", n_var=6, n_obj=objective_count), stop.SurrogateSearch(), 60)
    assert len(result.F) > 25 and np.median(np.linalg.norm(result.F, axis=1)) < 1.08  # Random points have 1.25.


def test_constraints_failures_and_mixed_variables():
    class Mixed(ElementwiseProblem):
        def __init__(self):
            variables = {"x": Real(bounds=(0, 1)), "n": Integer(bounds=(0, 9)), "kind": Choice(options=["a", "b"])}
            super().__init__(vars=variables, n_obj=2, n_ieq_constr=1)

        def _evaluate(self, x, out, *args, **kwargs):
            if x["n"] > 7:
                raise RuntimeError
            out["F"] = [x["x"], 1 - x["x"] + 0.1 * abs(x["n"] - 3) + (x["kind"] == "a")]
            out["G"] = 0.3 - x["x"]

    result, _ = solve(Mixed(), stop.SurrogateSearch(), 50, catch=RuntimeError)
    assert 0.3 <= result.F[:, 0].min() < 0.35 and np.isclose(result.F.sum(axis=1), 1).sum() >= 10


def test_tolerance_stops_when_the_hypervolume_stalls():
    result, run = solve(create_spheres(0.0), stop.SurrogateSearch(tolerance=0.03), 300)
    assert run.spent < 120 and "hypervolume" in result.message and get_relative_hypervolume(result.F) > 0.9


def test_unsupported_objective_counts_are_refused():
    with pytest.raises(stop.InputError, match="at most 4 objectives; the problem has 5"):
        solve(get_problem("dtlz2", n_obj=5), stop.SurrogateSearch(), 20)
    with pytest.raises(stop.InputError, match="'saea' takes at most 1"):
        solve(create_spheres(0.0), stop.SurrogateSearch(backbone="saea"), 20)
