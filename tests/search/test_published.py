import numpy as np
import pytest
from helpers import seeds
from hypothesis import given, settings, strategies as st
from scipy import integrate, optimize, stats

import pymoo_stop as stop
from pymoo_stop.methods.expensive.bounding_box import to_inner_space
from pymoo_stop.methods.expensive.competition import external_improvement
from pymoo_stop.methods.expensive.portfolio import greedy_order
from pymoo_stop.methods.expensive.rgpe import model_weights
from pymoo_stop.models.kriging import AUTHORS, MATERN, Kriging, expected_improvement, normal_scores

METHODS = ["auto", "warm", "SAS-CKT", stop.SASCKT(adapt=True), "RGPE", "portfolio", "bounding-box", "WD"]


@pytest.mark.parametrize(("similarity", "expected"), [(1, 1.8325717915), (0.8, 0.7622000108), (0.3, -0.9425834441)])
def test_external_improvement_is_the_authors(similarity, expected):
    source, y = np.array([32.0, 16, 8, 4, 2, 1]), np.array([9.0, 7, 6, 4])
    assert external_improvement(source, y, 6, similarity) == pytest.approx(expected, abs=1e-9)


@given(seeds, st.floats(-1, 1), st.sampled_from([0, 1, 1e9]))
def test_external_improvement_is_finite_for_any_values(seed, similarity, scale):
    source, y = scale * np.random.default_rng(seed).integers(-2, 3, (2, 8)).astype(float)
    promise = external_improvement(source, y, -5 * scale, similarity)
    assert np.isfinite(promise) and (promise == 0 or similarity > 0)


@pytest.mark.parametrize("form", [AUTHORS, MATERN])
def test_kriging_predicts_and_has_the_gradient_of_its_likelihood(form):
    x = np.random.default_rng(0).random((50, 2))
    y = np.sin(4 * x[:, 0]) + x[:, 1]
    model = Kriging(x[:40], y[:40], form)
    assert model.predict(x[40:]) == pytest.approx(y[40:], abs=0.03) and model.left_out_means() == pytest.approx(
        y[:40], abs=0.2
    )
    assert (model.predict_with_std(x)[1] >= 0.0099 * y[:40].std()).all()
    point = np.full(len(model.parameters), -0.3)
    assert model._compute_loss(point)[1] == pytest.approx(
        optimize.approx_fprime(point, lambda observed: model._compute_loss(observed)[0]), abs=1e-3
    )


def test_expected_improvement_and_normal_scores():
    integral = integrate.quad(lambda value: (1 - value) * stats.norm.pdf(value, 2, 3), -np.inf, 1)[0]
    assert expected_improvement(2.0, 3.0, 1.0) == pytest.approx(integral)
    minimum = 1 / (4 * 4**0.25 * np.sqrt(np.pi * np.log(4)))
    assert normal_scores(np.array([9.0, 1, 5, 5])) == pytest.approx(stats.norm.ppf([0.75, minimum, 0.375, 0.375]))


def test_portfolio_takes_what_complements_its_earlier_points():
    values = np.array([[0, 9], [1, 1], [9, 0], [2, 2], [3, 3]], float)
    assert greedy_order(values, 9) == [1, 0, 2, 3, 4]


def test_rgpe_gives_no_weight_to_a_source_that_ranks_backwards():
    y = np.arange(10.0)
    weights = model_weights(np.array([y, -y]), y[[1, 0, 5, 3, 4, 2, 6, 9, 8, 7]], y, 10**6, np.random.default_rng(0))
    assert weights[0] > 0.9 and weights[1] == 0 and weights.sum() == pytest.approx(1)


def test_bounding_box_is_widened_and_keeps_the_options_seen():
    space = stop.Space(([0, 0, 0], [10, 10, 2]), 3, kinds=[0, 0, stop.Kind.CHOICE], options={2: "abc"})
    box = to_inner_space(space, np.array([[0.2, 0.0, 0], [0.6, 0.01, 1]]))
    assert [*box.lower, *box.upper] == pytest.approx([2, 0, 0, 6, 0.5, 1]) and box.options == {2: ("a", "c")}


@pytest.mark.parametrize("backbone", ["saea", "bo-lcb", "bo-lcb-elitist"])
@pytest.mark.slow
def test_authors_backbones_solve_sources_and_take_transfer(backbone):
    instance = stop.generate("sphere", "intra", "h1", dim=3, k=2, solver=backbone, source_budget=70)
    f = instance.knowledge_base[0].points.f
    assert len(f) == 70 and f.min() < f[:50].min() / 3
    runs = stop.compare(instance, algorithms=backbone, methods="SAS-CKT,auto", runs=1, budget=62, jobs=1)
    assert (runs["best"] < f[:50].min()).all()


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=3, deadline=None)
@given(seed=seeds, dim=st.sampled_from([1, 2]), levels=st.sampled_from([1, 3]))
def test_ties_repeats_and_one_source_give_no_nan(method, seed, dim, levels):
    kb, rng = stop.KnowledgeBase(), np.random.default_rng(seed)
    kb.add(rng.integers(3, size=(8, dim)) / 2, rng.integers(levels, size=8))
    task = stop.Task(stop.Family("flat", lambda z: np.rint(z.sum(axis=1) * (levels - 1)) ** 2, 0, 1), [0.5] * dim)
    result = stop.minimize(
        stop.get_problem(task),
        stop.SurrogateSearch(noisy=False),
        ("n_evals", 22),
        seed=1,
        knowledge_base=kb,
        method=method,
        quiet=True,
    )
    assert (
        np.isfinite(kb[-1].points.x).all()
        and len(np.unique(kb[-1].points.x, axis=0)) == result.algorithm.evaluator.n_eval == 22
    )


def test_baseline_for_surrogates_is_refused_elsewhere():
    with pytest.raises(stop.InputError, match="RGPE needs the algorithm surrogate"):
        stop.compare("stop1", methods="RGPE")


def test_search_solves_sources_in_200_evaluations_and_kriging_refuses_thousands():
    assert stop.get_instance("stop5", k=1, solver="saea").solver.budget == 200
    with pytest.raises(stop.InputError, match="at most 2,000"):
        stop.minimize(stop.get_problem("sphere"), stop.SurrogateSearch(backbone="saea"), ("n_evals", 5000))
