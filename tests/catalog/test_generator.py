import numpy as np
import pytest
from helpers import seeds
from hypothesis import example, given, strategies as st
from pymoo.algorithms.soo.nonconvex.de import DE
from scipy import stats

import pymoo_stop as stop

CDFS = {
    "h2": lambda s: np.maximum(2 * s - 1, 0) ** 2,
    "m1": lambda s: s,
    "m2": lambda s: s**2,
    "m3": lambda s: 1 - (1 - s) ** 2,
    "m4": stats.triang(0.5).cdf,
    "l2": lambda s: 1 - np.maximum(1 - 2 * s, 0) ** 2,
}


@given(st.integers(1, 1000), seeds)
@example(1, 0)
@example(1000, 0)
def test_realized_similarity_is_the_requested_one(dim, seed):
    expected = np.append(np.random.default_rng(seed).random(10), [0, 1])
    instance = stop.generate("levy", "inter", expected, dim=dim, seed=seed)
    distances = [abs(task.unit_optimum - instance.target.unit_optimum).max() for task in instance.sources]
    assert 1 - np.array(distances) == pytest.approx(expected, abs=1e-12)
    assert instance.similarities == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("distribution", "cdf"),
    [
        *CDFS.items(),
        (stats.beta(2, 5), stats.beta(2, 5).cdf),
        (lambda s: s**2, lambda s: s**3),
        (stop.similarity_histogram([0.1, 0.9, 0.8, 0.7], bins=2), lambda s: np.interp(s, [0, 0.5, 1], [0, 0.25, 1])),
    ],
)
@pytest.mark.slow
def test_ten_thousand_sources_follow_their_distribution(distribution, cdf):
    similarities = stop.generate("sphere", "intra", distribution, dim=3, k=10_000).similarities
    assert stats.kstest(similarities, cdf).pvalue > 0.01


def test_reference_layout_is_an_even_grid_that_clipping_can_only_raise():
    excess = stop.generate("sphere", "intra", "m1", dim=2, k=51, layout="reference").similarities - np.linspace(
        0, 1, 51
    )
    assert excess.min() > -1e-12 and excess.max() > 0.01


def test_scenarios_choose_the_families():
    assert {task.name for task in stop.get_instance("stop5").sources} == {"ackley"}
    names = {task.name for task in stop.get_instance("stop6").sources}
    assert len(names) == 7 and "rastrigin" not in names


def test_instances_are_pinned():
    instance = stop.get_instance("stop6", k=3, seed=1)
    assert instance.target.optimum[:2] == pytest.approx([-1.673034135397165, -8.12871802671105], abs=1e-12)
    assert instance.similarities == pytest.approx(
        [0.5103768348220271, 0.9164683782038903, 0.31746928134283403], abs=1e-12
    )
    assert [task.name for task in instance.sources] == ["ackley", "ellipsoid", "griewank"]


def test_first_sources_and_their_runs_stay_when_k_grows():
    few, many = (stop.get_instance("stop2", k=k, source_budget=300).knowledge_base for k in (2, 40))
    assert all((few[i].points.x == many[i].points.x).all() for i in range(2))


def test_sources_are_solved_on_first_use_and_once():
    calls = []
    family = stop.Family("own", lambda z: calls.append(len(z)) or (z**2).sum(axis=1), -1, 1)
    problem = stop.get_problem(stop.generate(family, "intra", "m1", dim=2, k=3, source_budget=200))
    assert not calls
    assert problem.knowledge_base is problem.knowledge_base and sum(calls) == 600


def random_search(objective, rng):
    while True:
        objective(rng.uniform(objective.lower, objective.upper, (7, objective.dim)))


@pytest.mark.parametrize("solver", ["ea", "de-rand", "de-best", "bbob-pso", stop.EA(size=10), DE(20), random_search])
def test_any_solver_records_true_values(solver):
    instance = stop.generate("sphere", "intra", "m1", dim=2, k=2, solver=solver, source_budget=600)
    for task, run in zip(instance.sources, instance.knowledge_base, strict=True):
        assert run.evaluations[-1] == 600 and run[-1].f[0] < min(run[0].f[0], 200)
        assert task(task.box.from_unit(run[-1].x)) == pytest.approx(run[-1].f, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dim": 0}, "dim must be an integer from 1"),
        ({"k": 2.5}, "k must be an integer"),
        ({"k": 10**6, "dim": 10**5}, "GB of memory"),
        ({"distribution": "m9"}, "Valid: h1, h2"),
        ({"distribution": stats.norm()}, r"\[0, 1\]"),
        ({"distribution": [0.5], "k": 2}, "one for each"),
        ({"scenario": "both"}, "intra, inter"),
        ({"layout": "grid"}, "exact, reference"),
        ({"solver": DE}, "instance"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(stop.InputError, match=message):
        stop.generate(**{"family": "sphere", "scenario": "intra", "distribution": "m1", "dim": 2, **change})


def test_sources_that_cannot_fit_are_refused_before_solving():
    with pytest.raises(stop.InputError, match=r"about [\d,.]+ GB"):
        _ = stop.get_problem("stop1", source_budget=10**9).knowledge_base
