"""Studies over a sequence of tasks."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from pymoo.core.problem import ElementwiseProblem
from pymoo.problems.functional import FunctionalProblem

import pymoo_stop as stop
from pymoo_stop.analysis.sequence import compute_cost

CENTERS = 0.2, 0.4, 0.6, 0.8
OPTIONS = {"algorithms": "pymoo-ga", "peers": "slsqp", "runs": 1, "budget": 60, "jobs": 1}


def create_problem(center, calls=None, **options):
    def evaluate(x):
        if calls is not None:
            calls.append((center, x.copy()))
        return ((x - center) ** 2).sum()

    return FunctionalProblem(2, evaluate, xl=0, xu=1, **options)


def create_problems(calls=None):
    return [create_problem(center, calls) for center in CENTERS]


def test_cost_is_the_geometric_mean_over_targets():
    curve = np.array([[1, 30.0], [4, 5.9], [25, 5.09]])  # The targets are 6, 5.1 and 5.01.
    assert compute_cost(curve, optimum=5, gap=10, budget=40) == pytest.approx((4 * 25 * 80) ** (1 / 3))


@given(st.lists(st.integers(0, 5000), min_size=1, max_size=20), st.integers(-99, 99), st.integers(-9, 9))
def test_cost_is_invariant_to_the_objective_units(values, offset, exponent):
    counts, values, scale = np.arange(1, len(values) + 1), np.minimum.accumulate(values) + 0.5, 2.0**exponent
    cost = compute_cost(np.column_stack([counts, values]), 0, 1000, 20)
    assert compute_cost(np.column_stack([counts, scale * values + offset]), offset, 1000 * scale, 20) == cost


def test_saving_is_over_the_best_peer_on_the_scored_tasks():
    costs = {"slsqp": [1, 40, 90], "cobyqa": [999, 20, 45], "ea": [999, 5, 20]}
    columns = ["problem", "instance", "run", "algorithm", "method", "task_index", "cost"]
    rows = [(f"a task {i}", 0, 0, name, "warm", i, cost) for name in costs for i, cost in enumerate(costs[name])]
    summary = stop.summarize_sequence(pd.DataFrame(rows, columns=columns))
    assert summary["peer"].tolist() == ["cobyqa"] * 3
    assert summary["saving"].tolist() == pytest.approx([0.5, 1, 3])


@pytest.mark.parametrize("peer", ["slsqp", "cobyqa", "pycma"])
def test_peer_starts_from_its_latest_results(peer):
    calls = []
    options = OPTIONS | {"algorithms": peer, "methods": "warm", "peers": None, "budget": 150}
    runs = stop.compare_sequence(create_problems(calls), curves=True, **options)
    assert runs["best"].max() < 1e-3
    results = np.stack(runs["x"])
    points = np.array([x for center, x in calls if center == CENTERS[-1]])
    windows = [points[start : start + 3] for start in range(len(points) - 2)]
    assert any(np.allclose(window, results[2::-1], atol=1e-6) for window in windows)


@pytest.mark.parametrize("peer", ["slsqp", "cobyqa"])
def test_peer_solves_an_equality(peer):
    problems = [create_problem(center, constr_eq=[lambda x: x[0] - x[1] - 0.2]) for center in (0.4, 0.5)]
    runs = stop.compare_sequence(problems, **OPTIONS | {"algorithms": peer, "methods": "warm", "peers": None})
    assert runs["best"].tolist() == pytest.approx([0.02, 0.02], abs=1e-4)


def test_entry_is_independent_of_the_other_entries():
    alone = stop.compare_sequence(create_problems(), **OPTIONS | {"peers": None})
    together = stop.compare_sequence(create_problems(), **OPTIONS)
    assert together.query("algorithm == 'pymoo-ga'")["best"].tolist() == alone["best"].tolist()


def test_features_predict_the_next_optimum():
    options = OPTIONS | {"peers": None, "curves": True}
    features = [{"center": center} for center in CENTERS]
    curves = [
        stop.compare_sequence(create_problems(), features=given_features, **options)["curve"].iloc[-1]
        for given_features in (features, None)
    ]
    with_features, without_features = (curve[curve[:, 0] <= 2, 1].min() for curve in curves)
    assert with_features < without_features / 4


def test_study_resumes_and_reports(tmp_path):
    runs = stop.compare_sequence(create_problems(), out=tmp_path, times=True, **OPTIONS)
    assert runs["evaluations"].max() <= 60 and runs["cost"].between(1, 120).all()
    resumed = stop.compare_sequence(create_problems(), out=tmp_path, times=True, **OPTIONS)
    assert resumed.equals(runs)  # Runs that were computed again would have other times.
    summary = stop.summarize_sequence(stop.load_results(tmp_path))
    assert summary["cost"].tolist() == pytest.approx(stop.summarize_sequence(runs)["cost"].tolist())
    assert pd.read_csv(tmp_path / "sequence.csv")["cost"].tolist() == pytest.approx(summary["cost"].tolist())
    with pytest.raises(stop.InputError):
        stop.compare_sequence(create_problems(), features=[{"center": c} for c in CENTERS], out=tmp_path, **OPTIONS)


def test_failure_ends_the_sequence_of_that_entry():
    run_count = []

    def fail_second_run(objective, rng):
        run_count.append(1)
        objective(rng.random((5, 2)))
        assert len(run_count) < 2

    with pytest.warns(UserWarning, match="3 of 8 runs failed"):
        runs = stop.compare_sequence(
            create_problems(), **OPTIONS | {"algorithms": {"mine": fail_second_run}, "methods": "N"}
        )
    assert runs.query("algorithm == 'mine'")["best"].isna().tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"problems": create_problems()[:1]}, "2 to 200 problems"),
        ({"problems": [create_problem(0), FunctionalProblem(3, sum, xl=0, xu=1)]}, "2 variables"),
        ({"features": [{"center": 1}]}, "each of the 4 tasks"),
        ({"task_count": 3}, "has 4 problems"),
        ({"peers": "bfgs"}, "peer"),
        ({"algorithms": "slsqp"}, "slsqp"),
    ],
)
def test_invalid_input_is_refused(options, message):
    with pytest.raises(stop.InputError, match=message):
        stop.compare_sequence(**{"problems": create_problems()} | OPTIONS | options)


def test_least_squares_peer_and_auto_receive_residuals():
    class Line(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["residuals"] = (x - self.data["center"]) * [1, 100]
            out["F"] = (out["residuals"] ** 2).sum()

    problems = [Line(n_var=2, xl=0, xu=1, center=center) for center in (0.4, 0.45, 0.5)]
    options = {"algorithms": "surrogate", "peers": "least-squares", "budget": 30}
    runs = stop.compare_sequence(problems, **OPTIONS | options)
    assert runs["best"].max() < 1e-10 and runs.query("algorithm == 'surrogate'")["cost"].iloc[-1] < 4
