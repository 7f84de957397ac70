"""Detecting noise, ranking by estimated mean, and the estimate of the result."""

import random

import numpy as np
import pandas as pd
import pytest
from deap import algorithms
from helpers import seeds
from hosts import create_user_toolbox
from hypothesis import given
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.ga import GA
from scipy import stats
from simulator_helpers import Quadratic, compute_regret, create_sources, get_optimum, solve

import deap_stop
import pymoo_stop as stop
from pymoo_stop.core.replicates import Replicates

DEVIATION = 0.005  # Reusing an earlier optimum loses about 0.02.


@given(seeds)
def test_replicate_statistics_equal_those_of_pandas(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(3, size=(20, 2)).astype(float), rng.normal(size=(20, 1))
    groups = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y[:, 0]}).groupby(["a", "b"], sort=False)["y"]
    replicates = Replicates(x)
    assert np.allclose(replicates.compute_means(y)[:, 0], groups.mean())
    pooled = (groups.var() * (groups.size() - 1)).sum() / (20 - groups.ngroups)
    assert replicates.compute_deviations(y)[0] ** 2 == pytest.approx(pooled)


def test_imported_replicates_are_ranked_by_their_mean(tmp_path):
    losses = [1.0, 9.0, 7.0, 8.0, 2.0, 3.5, 1.5, 3.0, 6.0, 4.0, 8.0, 7.0]
    table = pd.DataFrame({"dose": np.repeat([1.5, 5.5, 9.5], 4), "loss": losses})
    knowledge_base = stop.KnowledgeBase()
    knowledge_base.add_table(table, minimize="loss", quiet=True)
    knowledge_base.save(tmp_path)
    run = stop.KnowledgeBase.load(tmp_path)[0]
    assert (run.best.x.item(), run.best.f.item(), run[-1].x[0, 0]) == (5.5, 2.5, 5.5)
    assert run.estimate.standard_error == pytest.approx(np.sqrt(table.groupby("dose")["loss"].var().mean() / 4))
    assert stop.Advisor(knowledge_base, bounds=(0, 10), budget=20, record=False).ask(1).item() == 5.5


def test_single_low_value_does_not_beat_a_replicated_point():
    run = stop.KnowledgeBase().add([[0.2]] * 6 + [[0.7], [0.9]], [1, 3, 1, 3, 1, 3, 1.5, 9])
    assert run.best.x.item() == 0.2


@pytest.mark.parametrize("source_deviation", [0.0, DEVIATION])
@pytest.mark.parametrize(
    ("algorithm", "options"),
    [(stop.SurrogateSearch(), {}), (GA(20), {}), (GA(20), {"workers": 20}), (CMAES(), {})],
)
def test_result_is_the_mean_of_fresh_replicates(algorithm, options, source_deviation):
    problem = Quadratic(0, DEVIATION)
    result, run = solve(problem, algorithm, 160, create_sources(deviation=source_deviation), **options)
    is_final = run.table.origins == "estimate"
    final = run.table.f[is_final, 0]
    assert len(final) >= 5 and (run.table.x[is_final] == result.X).all()
    assert result.F[0] == run.best.f[0] == pytest.approx(final.mean())
    assert result.data["standard_error"] == pytest.approx(stats.sem(final))
    assert result.data["confidence_interval"] == pytest.approx(tuple(stats.ttest_1samp(final, 0).confidence_interval()))
    assert sum(problem.batch_sizes) == result.algorithm.evaluator.n_eval == 160
    assert compute_regret(result.X, 0) < (0.3 if source_deviation else 2) * DEVIATION
    assert "standard error" in result.data["transfer_summary"]


@pytest.mark.parametrize("algorithm", [stop.SurrogateSearch(), GA(10)])
def test_deterministic_problem_costs_one_replicate(algorithm):
    result, run = solve(Quadratic(0), algorithm, 40, create_sources())
    assert list(run.table.origins).count("noise_check") == 1 and run.estimate is None
    assert result.F[0] == run.points.f.min() and result.data["standard_error"] == 0
    _, run = solve(Quadratic(0), algorithm, 40, create_sources(), noisy=False)
    assert "noise_check" not in run.table.origins


def test_declared_noise_is_handled_without_sources():
    result, _ = solve(Quadratic(0, DEVIATION), GA(20), 200, noisy=True)
    assert compute_regret(result.X, 0) < DEVIATION / 2
    assert abs(result.F[0] - 1 - compute_regret(result.X, 0)) < 4 * result.data["standard_error"]


def test_discrete_result_is_chosen_by_replicates():
    class Bits(Quadratic):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = x.sum(axis=1) + self.rng.normal(0, 0.6, len(x))

    problem = Bits(0)
    problem.n_var, problem.xl, problem.xu, problem.vtype = 8, np.zeros(8), np.ones(8), bool
    result, run = solve(problem, stop.SurrogateSearch(), 150)
    assert "selection" in run.table.origins and result.X.sum() == 0
    assert run.points.f.min() < -0.5 < result.F[0] < 0.5


def test_noisy_constraint_holds_in_the_mean():
    class Constrained(Quadratic):
        def _evaluate(self, x, out, *args, **kwargs):
            super()._evaluate(x, out)
            out["G"] = 0.6 - x[:, 0] + self.rng.normal(0, 0.005, len(x))

    problem = Constrained(0, DEVIATION)
    problem.n_ieq_constr = 1
    result, _ = solve(problem, stop.SurrogateSearch(), 150)
    assert 0.6 <= result.X[0] < 0.615 and result.G[0] <= 0


def test_advisor_estimates_the_result():
    problem, rng = Quadratic(0, DEVIATION), np.random.default_rng(0)
    advisor = stop.Advisor(create_sources(deviation=DEVIATION), bounds=(0, 1), budget=150, record=False)
    while advisor.evaluations < 150:
        x = np.vstack([advisor.ask(5), rng.random((5, 4))])[:5]
        advisor.tell(x, problem.evaluate(x))
    assert compute_regret(advisor.best_x, 0) < DEVIATION / 2
    assert abs(advisor.best.f[0] - 1) < DEVIATION and advisor.estimate.degrees_of_freedom >= 4


@pytest.mark.parametrize("count", [1, 5, 1000])
def test_advisor_replicates_its_result_near_the_end_of_the_budget(count):
    problem, rng = Quadratic(0, DEVIATION), np.random.default_rng(0)
    knowledge_base = create_sources(deviation=DEVIATION)
    with stop.Advisor(knowledge_base, bounds=(0, 1), budget=150) as advisor:
        while advisor.evaluations < 150:
            x = np.vstack([advisor.ask(count), rng.random((1, 4))])
            advisor.tell(x, problem.evaluate(x))
    rows = np.flatnonzero(knowledge_base[-1].table.origins == "estimate")
    assert len(rows) >= 5 and rows.min() >= 90


def test_deap_estimates_the_result():
    toolbox, _ = create_user_toolbox(optimum=get_optimum(0))
    toolbox.register("evaluate", lambda individual: (compute_regret(individual, 0) + random.gauss(0, DEVIATION),))
    deap_stop.inject(toolbox, knowledge_base=create_sources(deviation=DEVIATION), bounds=(-100, 100), budget=200)
    random.seed(1)
    algorithms.eaMuPlusLambda(toolbox.population(n=20), toolbox, 20, 20, 0.6, 0.4, 9, verbose=False)
    estimate = deap_stop.get_estimate(toolbox)
    assert compute_regret(estimate.point.x[0], 0) < DEVIATION / 2 and estimate.degrees_of_freedom >= 4
    assert abs(estimate.point.f[0]) < DEVIATION
