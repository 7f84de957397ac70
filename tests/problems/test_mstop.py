import json
from functools import partial

import numpy as np
import pytest
from helpers import load_reference, seeds
from hypothesis import given, settings, strategies as st

import pymoo_stop as stop
from pymoo_stop.catalog.mstop import EMBEDDINGS, SOURCE_EMBEDDINGS, SUITE
from pymoo_stop.problems.distributions import create_quantile_function
from pymoo_stop.problems.embeddings import Embedding
from pymoo_stop.problems.front_placement import draw_source_center
from pymoo_stop.problems.mstop import FrontTask, Recipe
from pymoo_stop.problems.placement import create_even_grid

PROBLEMS = pytest.mark.parametrize("entry", load_reference("mstop"), ids=lambda entry: entry["name"])


def create_embedding(task):
    kind = (EMBEDDINGS + SOURCE_EMBEDDINGS).index(task["map"]) % 3
    return Embedding(kind, np.array(task.get("R", task.get("W", [[]]))), np.array(task.get("v", [])))


def build_task(entry, task):
    recipe = Recipe(*(int(task[name][1]) - 1 for name in ("form", "shape", "landscape")))
    embeddings = [create_embedding(entry["target"])] + [create_embedding(task)] * (task is not entry["target"])
    return FrontTask(recipe, task["centre"], [entry["a"], entry["b"]], embeddings, counts_all=True)


def assert_rows_match(found, expected):
    expected = np.array(expected)
    assert (abs(found - expected) <= 1e-10 * np.maximum(1, abs(expected).max(axis=1, keepdims=True))).all()


@PROBLEMS
def test_tasks_are_the_authors(entry):
    for described in entry["target"], *entry["sources"]:
        task, x, t = build_task(entry, described), np.array(described["x"], float), np.array(described["set_t"])
        assert [task.box.lower[0], task.box.upper[0], task.dim] == [*described["box"], entry["d"]]
        assert_rows_match(task.noise_free(x), described["f"])
        assert_rows_match(task.box.lower + task.box.width * task.compute_pareto_set(t), described["set_x"])
        assert_rows_match(task.compute_pareto_front(t), described["set_f"])
        assert bool(task.noise) == ("f_noise" in described)
        if task.noise:
            assert_rows_match(task.add_noise(x, task.values(x), np.full(len(x), 0.25)), described["f_noise"])


@PROBLEMS
def test_suite_and_the_placing_are_the_authors(entry):
    instance = stop.get_instance(entry["name"], k=2, layout="reference")
    target, design, placing = build_task(entry, entry["target"]), SUITE[entry["name"]], entry["placing"]
    assert (instance.target.recipe, instance.target.dim) == (target.recipe, entry["suite_d"])
    assert (design.objectives, design.scenario, design.distribution) == (
        entry["m"],
        entry["scenario"],
        entry["distribution"],
    )
    assert (design.embedding, design.source_embedding) == (entry["target"]["map"], entry["sources"][0]["map"])
    assert create_quantile_function(design.distribution, 4)(create_even_grid(4)) == pytest.approx(placing["requested"])
    draws = iter(np.array(placing["draws"]))
    centres = [draw_source_center(target.center, share, "reference", draws) for share in placing["requested"]]
    assert_rows_match(np.array(centres), placing["centres"])


@settings(max_examples=40)
@given(st.sampled_from(list(SUITE)), seeds)
def test_exact_layout_keeps_the_pareto_set_in_the_box(name, seed):
    instance = stop.get_instance(name, seed=seed, distribution=[0.9, 0.5, 0.0])
    target, problem = instance.target, stop.get_problem(instance)
    assert len(problem.pareto_set()) == (1000 if problem.n_obj == 2 else 45**2)
    assert target.noise_free(problem.pareto_set()) == pytest.approx(problem.pareto_front(), abs=1e-6)
    floor = 0.5 - abs(target.center - 0.5).max()
    assert instance.similarities == pytest.approx(np.maximum([0.9, 0.5, 0], floor))
    alike = [source.recipe.landscape == target.recipe.landscape for source in instance.sources]
    assert alike == [SUITE[name].scenario == "Ta"] * 3


def test_reference_layout_offers_no_point_outside_the_box():
    problem = stop.get_problem("mstop5", k=1, layout="reference")
    x = problem.pareto_set()
    assert 0 < len(x) < 45**2 and problem.evaluate(x) == pytest.approx(problem.pareto_front(), abs=1e-6)


def test_instance_round_trip(tmp_path):
    instance = stop.get_instance("mstop9", k=3, dim=5, source_budget=100)
    stop.save_instance(instance, tmp_path / "saved")
    loaded = stop.get_instance(tmp_path / "saved")
    x = np.random.default_rng(0).uniform(-5, 5, (4, 5))
    for old, new in zip((instance.target, *instance.sources), (loaded.target, *loaded.sources), strict=True):
        assert np.array_equal(old.noise_free(x), new.noise_free(x))
    assert loaded.knowledge_base[2][-1].f.shape == (50, 3)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mstop") / "saved"
    stop.save_instance(stop.get_instance("mstop9", k=1, dim=3, source_budget=50), directory)
    return directory, json.loads((directory / "instance.json").read_text())


JSON = st.recursive(st.none() | st.integers(-2, 9) | st.floats() | st.text(max_size=2), partial(st.lists, max_size=3))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.sampled_from(["recipe", "centre", "intervals", "embeddings", "counts_all"]), JSON)
def test_damaged_task_is_refused_or_can_be_evaluated(saved, name, value):
    directory, content = saved
    (directory / "instance.json").write_text(json.dumps(content | {"target": content["target"] | {name: value}}))
    try:
        target = stop.get_instance(directory).target
    except stop.InputError:
        return
    assert target.noise_free(np.zeros(3)).shape == (target.n_objectives,)
