"""Constrained, rotated and discrete instances, and sources of other dimensions."""

import shutil
from itertools import permutations, product

import numpy as np
import pytest
from helpers import DATA, seeds
from hypothesis import given, settings, strategies as st
from scipy import optimize

import pymoo_stop as stop
from pymoo_stop import cli
from pymoo_stop.catalog.names import EXTENDED_SUITE
from pymoo_stop.problems.families import FAMILIES
from pymoo_stop.problems.knapsack import VARIANTS

scenarios = st.sampled_from(["intra", "inter"])
similarities = st.lists(st.floats(0, 1), min_size=1, max_size=3)
source_dims = st.none() | st.sampled_from([(2, 4), (3, 12)])


def sample_around_optimum(task, rng):
    scales = np.repeat([1, 0.1, 1e-2, 1e-3, 1e-5], 100)[:, None]
    return task.box.from_unit(task.unit_optimum + scales * rng.standard_normal((len(scales), task.dim)))


def list_edges(tour):
    return {frozenset(edge) for edge in zip(tour, np.roll(tour, 1), strict=True)}


@pytest.mark.parametrize("family", [*FAMILIES, "bent-sphere"])
@settings(max_examples=8)
@given(scenarios, similarities, st.integers(2, 8), st.integers(0, 6), st.booleans(), source_dims, seeds)
def test_continuous_optimum_and_similarities(family, scenario, requested, dim, count, rotated, dims, seed):
    options = {"constraint_count": count, "rotated": rotated, "source_dims": dims}
    instance = stop.generate(family, scenario, requested, dim=dim, seed=seed, **options)
    target = instance.target
    for task in target, *instance.sources:
        at_optimum = task.evaluate(task.optimum[None])
        assert at_optimum.feasible[0] and abs(at_optimum.f[0]) < 1e-9 and task.n_constraints == count
        values = task.evaluate(sample_around_optimum(task, np.random.default_rng(seed)))
        assert (values.f[values.feasible] >= -1e-9).all()
        assert (dims or (dim, dim))[0] <= task.dim <= (dims or (dim, dim))[1] or task is target
    shared = [np.abs(task.unit_optimum[:dim] - target.unit_optimum[: task.dim]).max() for task in instance.sources]
    assert 1 - np.array(shared) == pytest.approx(requested, abs=1e-12)
    assert instance.similarities == pytest.approx(requested, abs=1e-12)


@given(st.sampled_from(list(FAMILIES)), scenarios, st.integers(2, 8), st.integers(1, 9), st.booleans(), seeds)
def test_constraints_bind_and_leave_an_interior(family, scenario, dim, count, rotated, seed):
    instance = stop.generate(
        family, scenario, [0.0, 0.5, 1.0], dim=dim, seed=seed, constraint_count=count, rotated=rotated
    )
    for task in instance.target, *instance.sources:
        is_active = task.evaluate(task.optimum[None]).constraints[0] == 0
        assert 1 <= is_active.sum() < dim
        normals = task.constraints.normals.T[is_active]
        bounds = np.column_stack([-task.unit_optimum, 1 - task.unit_optimum])
        margin = optimize.linprog(
            [0] * dim + [-1],
            np.column_stack([normals, np.ones(len(normals))]),
            np.zeros(len(normals)),
            bounds=[*bounds, (0, 1)],
        )
        assert margin.x[-1] > 0
    target = instance.target
    normals = target.constraints.normals.T[target.constraints.slacks == 0] * (target.unit_optimum > 0)
    outward = np.linalg.pinv(normals).sum(axis=1)
    offsets = np.outer([0.1, 0.01, 0.001], outward / np.linalg.norm(outward))
    assert target.values(target.optimum + target.box.width * offsets).min() < 0


def test_rotation_and_constraints_follow_their_formulas():
    instance = stop.generate("ellipsoid", "intra", "m1", dim=5, k=2, constraint_count=3, rotated=True)
    task, (normals, curvatures, slacks, multipliers) = instance.target, instance.target.constraints
    x = np.random.default_rng(0).uniform(-50, 50, (4, 5))
    z = (x - task.optimum) / 100
    g = z @ normals + np.outer((z**2).sum(axis=1), curvatures) - slacks
    f = ((x - task.optimum) @ task.rotation.T) ** 2 @ np.arange(5, 0, -1) - g @ multipliers
    assert np.allclose(np.column_stack(stop.get_problem(instance).evaluate(x)), np.column_stack([f, g]))
    assert np.allclose(task.rotation @ task.rotation.T, np.eye(5)) and np.allclose((normals**2).sum(axis=0), 1)
    assert all(
        source.rotation is task.rotation and source.constraints is task.constraints for source in instance.sources
    )
    other = stop.generate("ellipsoid", "inter", "m1", dim=5, k=2, constraint_count=3, rotated=True).sources[0]
    assert not np.allclose(other.rotation, task.rotation) and not np.allclose(other.constraints.normals, normals)
    assert np.array_equal(task.optimum, stop.generate("ellipsoid", "intra", "m1", dim=5, k=2).target.optimum)


def test_constrained_quartic_keeps_its_noise():
    problem = stop.get_problem("Quartic-Ta-h1-3-1@constraint_count=1")
    assert len(np.unique(problem.evaluate(np.zeros((5, 3)))[0])) == 5


@pytest.mark.parametrize("family", ["onemax", "leading-ones", "trap"])
@given(scenarios, similarities, st.integers(1, 9), source_dims, seeds)
def test_binary_optimum_and_similarities(family, scenario, requested, dim, dims, seed):
    instance = stop.generate(family, scenario, requested, dim=dim, seed=seed, source_dims=dims)
    target = instance.target
    x = np.array(list(product([0, 1], repeat=dim)))
    assert x[target(x) <= 0].tolist() == [target.optimum.tolist()]
    for source, similarity, realized in zip(instance.sources, requested, instance.similarities, strict=True):
        is_equal = source.optimum[:dim] == target.optimum[: source.dim]
        assert realized == pytest.approx(is_equal.mean()) and abs(realized - similarity) <= 0.5 / len(is_equal) + 1e-12
        assert source(source.optimum) == 0 and (source.name == family) == (scenario == "intra")


@pytest.mark.parametrize(("family", "expected"), [("onemax", 6), ("leading-ones", 8), ("trap", 5 + 1)])
def test_binary_families_have_their_textbook_values(family, expected):
    task = stop.generate(family, "intra", "h1", dim=10, k=1).target
    assert task(np.abs(task.optimum - [0, 0, 1, 0, 0, 1, 1, 1, 1, 1])) == expected


@given(similarities, st.integers(4, 7), seeds)
def test_tours_agree_with_brute_force(requested, dim, seed):
    instance = stop.generate("tsp", "intra", requested, dim=dim, seed=seed)
    tours = np.array([(0, *rest) for rest in permutations(range(1, dim))])
    edges = list_edges(instance.target.optimum)
    possible = np.unique([len(edges & list_edges(tour)) / dim for tour in tours])
    for task, similarity, realized in zip(instance.sources, requested, instance.similarities, strict=True):
        angles = task.angles[task.optimum.argsort()][tours]
        lengths = np.abs(2 * np.sin((angles - np.roll(angles, 1, axis=1)) / 2)).sum(axis=1)
        assert task(tours) == pytest.approx(lengths - lengths.min(), abs=1e-12) and task(tours).min() == 0
        assert list_edges(tours[lengths.argmin()]) == list_edges(task.optimum)
        assert realized == pytest.approx(len(edges & list_edges(task.optimum)) / dim)
        assert abs(realized - similarity) == pytest.approx(np.abs(possible - similarity).min())


def test_long_tours_realize_every_similarity():
    requested = np.delete(np.arange(41), 39) / 40
    assert stop.generate("tsp", "intra", requested, dim=40).similarities == pytest.approx(requested)


@given(st.sampled_from(VARIANTS), st.integers(1, 9), seeds)
def test_knapsack_agrees_with_brute_force(variant, dim, seed):
    task = stop.get_instance("knapsack", dim=dim, target=variant, seed=seed).target
    x = np.array(list(product([0, 1], repeat=dim)))
    assert task(task.optimum) == task(x).min() == -(x @ task.profits)[x @ task.weights <= task.capacity].max()
    assert task.optimum @ task.weights <= task.capacity
    items = sorted(range(dim), key=lambda item: task.profits[item] / task.weights[item])
    while task.weights[items].sum() > task.capacity:
        del items[0]
    assert task(np.ones(dim)) == -task.profits[items].sum()


def test_default_knapsack_is_the_published_example():
    instance = stop.get_instance("knapsack")
    target = instance.target
    assert [task.name[-5:] for task in (target, *instance.sources)] == ["wc-ak", "uc-rk", "sc-rk", "wc-rk", "sc-ak"]
    assert (target.dim, target.capacity, instance.sources[0].capacity) == (1000, target.weights.sum() // 2, 20)
    constraint = optimize.LinearConstraint(target.weights, ub=target.capacity)
    assert target(target.optimum) == pytest.approx(
        optimize.milp(
            -target.profits, constraints=constraint, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}
        ).fun
    )


@pytest.mark.parametrize("name", [*EXTENDED_SUITE, "knapsack"])
def test_instance_is_stable_in_k_and_round_trips(name, tmp_path):
    instance, larger = (stop.get_instance(name, k=k, source_budget=100) for k in (3, 4))
    stop.save_instance(instance, tmp_path)
    loaded = stop.get_instance(tmp_path)
    for copy in loaded, larger:
        for task, other in zip((instance.target, *instance.sources), (copy.target, *copy.sources), strict=False):
            x = task.space.from_unit(np.random.default_rng(0).random((3, task.dim)))
            assert np.array_equal(task.evaluate(x).outputs, other.evaluate(x).outputs)
        assert np.array_equal(copy.knowledge_base[2].points.x, instance.knowledge_base[2].points.x)
    if name != "knapsack":
        assert np.array_equal(stop.get_instance(instance.name).similarities, loaded.similarities)


def test_stored_version_3_opens(tmp_path):
    instance = stop.get_instance(shutil.copytree(DATA / "format-3" / "instance", tmp_path / "instance"))
    assert [task.dim for task in instance.sources] == [2, 4] and instance.similarities == pytest.approx([0.5, 0.75])
    for task, run in zip(instance.sources, instance.knowledge_base, strict=True):
        assert task.evaluate(task.box.from_unit(run.points.x)).outputs == pytest.approx(
            run.points.values.outputs, rel=1e-4
        )


def test_command_line_takes_the_options(tmp_path):
    options = ["--constraint-count", "2", "--rotated", "--source-dims", "2-4", "--out", str(tmp_path)]
    cli.app(["generate", "Sphere-Ta-m1-3-2@source_budget=50", *options], standalone_mode=False)
    assert stop.get_instance(tmp_path).name == "Sphere-Ta-m1-3-2@constraint_count=2@rotated=true@source_dims=2-4"


def test_user_family_may_have_constraints():
    family = stop.Family("plane", lambda z: z.sum(axis=1), -1, 1, constraints=lambda z: -z)
    instance = stop.generate(family, "intra", "h2", dim=3, k=2, constraint_count=1, source_budget=500)
    assert instance.knowledge_base[0].points.g.shape == (500, 4)
    runs = stop.compare(instance, methods="N,WD", runs=2, budget=500, jobs=1)
    assert (runs["best"] >= 0).all() and (runs["violation"] == 0).all()


def test_suite_names_take_a_dimension():
    assert stop.get_instance("stop5", dim=10).name == stop.get_instance("stop5@dim=10").name == "Ackley-Ta-m1-10-100"


def test_instance_takes_a_solver_name_and_other_dimensions():
    target = stop.Task("sphere", [1.0, 2.0, 3.0])
    instance = stop.Instance("a", target, [stop.Task("sphere", [1.0, 2.0])], "de-best", source_budget=2000)
    sources = stop.Sources(list(instance.knowledge_base), target.space)
    assert target.box.from_unit(sources.best[0]) == pytest.approx([1, 2, 0], abs=1e-3) and instance.similarities == [1]


SPHERE = stop.Task("sphere", [0.0, 0.0])


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: stop.generate("trap", "intra", "m1", dim=5, rotated=True), "trap is discrete"),
        (lambda: stop.generate("tsp", "inter", "m1", dim=5), "only permutation family"),
        (lambda: stop.generate("tsp", "intra", "m1", dim=5, source_dims=(5, 6)), "no source_dims"),
        (lambda: stop.generate("trap", "inter", "m1", dim=5, families=["sphere"]), "another kind"),
        (lambda: stop.generate("levy", "intra", "m1", dim=1, constraint_count=1), "at least 2 variables"),
        (lambda: stop.generate("levy", "intra", "m1", dim=5, source_dims=(6, 5)), r"source_dims\[1\]"),
        (lambda: stop.generate("levy", "intra", "m1", dim=5, source_dims=5), "low, high"),
        (lambda: stop.generate("levy", "intra", "m1", dim=5000, rotated=True), "at most 2,000"),
        (lambda: stop.generate("levy", "intra", "m1", dim=5, rotated="yes"), "True or False"),
        (lambda: stop.get_instance("knapsack", target="wc"), "Valid: uc-rk"),
        (lambda: stop.get_instance("xstop4").target(np.full(50, 0.5)), "binary variables"),
        (lambda: stop.get_instance("xstop3").target(np.zeros(25)), "each of 0 to 24 once"),
        (lambda: stop.Task(stop.Family("a", abs, -1, 1, constraints=lambda z: z + 1), [0.0]), "at most 0 at z = 0"),
        (lambda: stop.Instance("a", "sphere", []), "target must be"),
        (lambda: stop.Instance("a", SPHERE, SPHERE), "list of tasks"),
        (lambda: stop.Instance("a", SPHERE, [stop.get_instance("xstop4").target]), "has the variables"),
        (lambda: stop.Instance("a", SPHERE, [SPHERE], "ae"), "Unknown solver"),
    ],
)
def test_invalid_arguments_are_refused(create, message):
    with pytest.raises(stop.InputError, match=message):
        create()
