import numba
import numpy as np
import pandas as pd
import pytest
from helpers import DATA, seeds
from hypothesis import given, strategies as st
from scipy import stats

import pymoo_stop as stop
from pymoo_stop.engine import kernels
from pymoo_stop.engine.backbones import BACKBONES
from pymoo_stop.engine.loop import run_generations
from pymoo_stop.engine.meter import Meter
from pymoo_stop.engine.valley import ValleyTracker
from pymoo_stop.study import execution
from pymoo_stop.utils.splitmix import create_states
from pymoo_stop.utils.vector_math import compute_exp2, compute_log2


def create_rngs(count):
    return [np.random.default_rng(run) for run in range(count)]


def run_reference_backbone(task, rng, size=20, generations=25):
    """The paper's backbone, written without regard for speed."""
    x = stats.qmc.LatinHypercube(task.dim, seed=rng).random(size)
    for _ in range(generations - 1):
        a, b = np.split(x[rng.permutation(size)], 2)
        u = rng.random(a.shape)
        beta = np.where(u <= 0.5, 2 * u, 1 / (2 - 2 * u)) ** (1 / 16) * rng.choice([-1, 1], a.shape)
        y = np.vstack([a + b + beta * (a - b), a + b - beta * (a - b)]).clip(0, 2) / 2
        u = rng.random(y.shape)
        step = np.where(u <= 0.5, ((2 * u) ** (1 / 16) - 1) * y, (1 - (2 - 2 * u) ** (1 / 16)) * (1 - y))
        x = np.vstack([x, y + step * (rng.random(y.shape) < 1 / task.dim)])
        x = x[task.unit_values(x).argsort()[:size]]
    return task.unit_values(x)[0]


def test_backbone_is_distributed_like_a_reference():
    task = stop.Task("sphere", np.linspace(-100, 60, 10))
    ours = stop.compare([task], algorithms=[stop.EA(size=20)], methods="N", runs=300, budget=500)["best"]
    assert stats.mannwhitneyu(ours, [run_reference_backbone(task, rng) for rng in create_rngs(300)]).pvalue > 1e-4


@pytest.mark.parametrize("index", [15.0, 3.0])
def test_variation_has_the_stated_distributions(index):
    parents = np.tile([[0.499], [0.501]], (1, 1, 20_000))
    spread = (
        abs(np.diff(kernels.vary_reals(parents, create_states(create_rngs(1)), index, index)[0], axis=0))[0] / 0.002
    )
    cdf = lambda b: np.where(b < 1, b ** (index + 1) / 2, 1 - b ** -(index + 1) / 2)  # noqa: E731
    assert stats.kstest(spread, cdf).pvalue > 1e-4
    children = kernels.vary_reals(np.full((1, 20_000, 10), 0.5), create_states(create_rngs(1)), index, index)
    steps = abs(children[children != 0.5] - 0.5) * 2
    assert len(steps) == pytest.approx(20_000, rel=0.03)
    assert stats.kstest(steps, lambda s: 1 - (1 - s) ** (index + 1)).pvalue > 1e-4


def test_vectorized_functions_agree_with_numpy():
    @numba.njit
    def compute_both(x):
        return [(compute_log2(value), compute_exp2(np.log2(value))) for value in x]

    x = np.append(np.geomspace(1e-12, 1e12, 5000), 1 - np.geomspace(1e-7, 0.5, 500)).astype(np.float32)
    assert pytest.approx(np.array([np.log2(x, dtype=float), x]), rel=1e-5) == np.array(compute_both(x)).T


@pytest.mark.parametrize("size", [4, 7])
def test_children_have_parents_of_the_same_run(size):
    parents = np.repeat([0.2, 0.5, 0.8], size * 40).reshape(3, size, 40)
    children = kernels.vary_reals(parents, create_states(create_rngs(3)), 15.0, 15.0)
    assert np.array_equal(np.median(children, axis=2), parents[..., 0])


@given(st.integers(1, 30), st.integers(1, 5))
def test_latin_hypercube_has_one_point_in_each_slice(size, dim):
    x = kernels.sample_latin_hypercube(create_states(create_rngs(2)), size, dim)
    assert (np.sort((x * size).astype(int), axis=1) == np.arange(size)[:, None]).all()


@pytest.mark.parametrize("name", BACKBONES)
def test_backbones_solve_a_sphere_inside_the_box(name):
    meter = Meter([stop.Task("sphere", [-100, 30, 7])] * 15, create_rngs(15), 4000)
    for step in run_generations(BACKBONES[name], meter, create_rngs(15)):
        assert 0 <= step.search.x.min() <= step.search.x.max() <= 1
        if meter.finished:
            break
    assert np.median(meter.tracker.best) < 1  # Uniform sampling reaches about 200.


@given(seeds, st.integers(1, 300), st.integers(1, 40), st.sampled_from([None, 500.0]))
def test_run_is_scored_on_its_first_evaluations(seed, budget, size, target):
    task, x = stop.Task("sphere", [0, 0]), np.random.default_rng(seed).random((340, 2))
    meter = Meter([task], create_rngs(1), budget, target)
    while not meter.finished:
        meter(x[None, meter.spent : meter.spent + size])
    f = task.unit_values(x)[:budget]
    hits = np.flatnonzero(f <= (target or -1))
    f = f[: hits[0] + 1] if len(hits) else f
    assert (meter.count_evaluations(0), meter.tracker.best[0]) == (len(f), f.min())
    assert all(evaluate_valley == f[: int(spent)].min() for spent, evaluate_valley in meter.tracker.get_curve(0))


def test_follower_jumps_along_a_parabola_and_rotates_with_it():
    def evaluate_valley(x):
        return (x[0] - 1) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2

    follower, path = ValleyTracker(), [np.array([t, t**2]) for t in np.linspace(0, 0.13, 14)]
    *early, jump = [follower.add_generation(x[None], np.array([evaluate_valley(x)]), evaluate_valley) for x in path]
    assert not any(early) and jump.x[0] > 0.3 and jump.x[1] == pytest.approx(jump.x[0] ** 2, abs=0.05)
    assert jump.rotation @ jump.rotation.T == pytest.approx(np.eye(2))
    assert np.arcsin(jump.rotation[1, 0]) == pytest.approx(np.arctan(2 * jump.x[0]) - np.arctan(0.26), abs=0.15)


@pytest.mark.parametrize("name", BACKBONES)
def test_source_holds_every_point_and_its_survivors_are_among_them(name):
    instance = stop.generate("sphere", "intra", "m1", dim=3, k=2, solver=name, source_budget=330)
    for task, run in zip(instance.sources, instance.knowledge_base, strict=True):
        assert run.points.f == pytest.approx(task.unit_values(run.points.x.astype(float)), rel=1e-4)
        assert len(np.unique(run.points.x, axis=0)) > 300 and len(run.points.x) == 330
        for generation, spent in enumerate(run.evaluations):
            assert run[generation].f[0] == run.points.f[:spent].min() and (np.diff(run[generation].f) >= 0).all()


def test_papers_methods_give_the_results_of_the_first_release(monkeypatch):
    # That release seeded each method separately.
    monkeypatch.setattr(execution, "_get_seed_labels", lambda seed, instance, key: (seed, instance.name, *key[1:]))
    released = pd.read_csv(DATA / "released.csv")
    instances = [stop.get_instance(name, k=10, solver="de-rand") for name in ("stop4", "stop6")]
    runs = stop.compare(instances, algorithms=["de-rand", "bbob-pso"], runs=2, budget=600, jobs=1)
    assert runs["best"].tolist() == pytest.approx(released["best"].tolist(), rel=1e-9)
