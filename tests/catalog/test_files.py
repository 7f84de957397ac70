import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, apply_mutation, draw_mutations, get_published_path
from hypothesis import given, settings, strategies as st
from scipy import io as sio, stats

import pymoo_stop as stop

X = np.random.default_rng(0).random((3, 4, 2))


def create_cells(arrays):
    column = np.empty(len(arrays), dtype=object)
    column[:] = list(arrays)
    return column


def write_mat(compressed=False, **changes):
    tasks = [{"name": "Ackley", "x_best": [[16.0, 0]], "fnc": 0}, {"name": "Levy", "x_best": [[0.0, 0]], "fnc": 0}]
    run = {"solutions": create_cells(X), "objs": create_cells(X.sum(axis=2, keepdims=True))}
    content = {"target": tasks[0], "sources": create_cells(tasks[1:]), "knowledge": create_cells([run]), **changes}
    sio.savemat(file := io.BytesIO(), {k: v for k, v in content.items() if v is not None}, do_compression=compressed)
    return file.getvalue()


def try_opening(directory, content):
    (directory / "renamed.dat").write_bytes(content)
    return stop.get_problem(directory / "renamed.dat")


@pytest.mark.parametrize("compressed", [False, True])
def test_mat_file_with_recorded_runs(tmp_path, compressed):
    problem = try_opening(tmp_path, write_mat(compressed))
    assert problem.instance.similarities == pytest.approx([0.75])
    assert (problem.knowledge_base[0][2].x == X[2][X[2].sum(axis=1).argsort()]).all()


def test_mat_file_without_runs_is_solved(tmp_path):
    assert try_opening(tmp_path, write_mat(knowledge=None)).knowledge_base[0][-1].f[0] < 1e-3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"not a mat file" * 20, "not a .mat file"),
        (write_mat(target=None), "'target' is missing"),
        (write_mat(target={"name": "Ackley", "x_best": [1.0, 2, 3]}), "3 variables"),
        (write_mat(target={"name": "Acly", "x_best": [1.0, 2]}), "Unknown family"),
        (write_mat(sources=np.eye(2)), "structs"),
    ],
    ids=range(5),
)
def test_wrong_mat_file_is_explained(tmp_path, content, message):
    with pytest.raises(stop.InputError, match=message):
        try_opening(tmp_path, content)


@settings(max_examples=settings().max_examples // 2)
@given(draw_mutations(len(write_mat())))
@pytest.mark.slow
def test_damaged_mat_file_gives_a_problem_or_our_error(tmp_path_factory, mutation):
    try:
        assert try_opening(tmp_path_factory.getbasetemp(), apply_mutation(write_mat(), mutation)).n_var == 2
    except stop.InputError as error:
        assert "renamed.dat" in str(error)


def test_authors_generator_file():
    problem = stop.get_problem(get_published_path("Ackley-Te-hm1-d4-k3"))
    for task, run in zip(problem.instance.sources, problem.knowledge_base, strict=True):
        assert task.noise_free(task.box.from_unit(run[-1].x)) == pytest.approx(run[-1].f, abs=task.noise + 1e-9)


@pytest.mark.parametrize(
    ("cell", "theirs"), list(pd.read_csv(DATA / "finals.csv").groupby(["instance", "method"])["best"])
)
def test_final_values_agree_with_the_authors(cell, theirs):
    ours = stop.compare([get_published_path(cell[0])], methods=[cell[1]])["best"]
    if cell[1] == "N":
        assert stats.mannwhitneyu(ours, theirs).pvalue > 0.01
    assert 0.4 < ours.median() / theirs.median() < 2.5


@pytest.mark.parametrize(
    "name", ["stop4", "bent-levy-Te-m1-3", "bent-cigar@xi=2", "rotated-cigar", "arm", "interval-coverage"]
)
def test_saved_instance_round_trip(tmp_path, name):
    instance = stop.get_instance(name, k=3, source_budget=100)
    stop.save_instance(instance, tmp_path)
    again, x = stop.get_problem(str(tmp_path)).instance, np.full(instance.target.dim, 0.3)
    for old, new in zip([instance.target, *instance.sources], [again.target, *again.sources], strict=True):
        assert old(x, rng=0) == new(x, rng=0)
    for old, new in zip(instance.knowledge_base, again.knowledge_base, strict=True):
        assert old.points.x.tobytes() == new.points.x.tobytes()
    with pytest.raises(stop.InputError, match="not empty"):
        stop.save_instance(instance, tmp_path)


def test_version_1_of_an_instance_opens():
    problem = stop.get_problem(DATA / "format-1" / "instance")
    assert problem.instance.similarities == pytest.approx([0.25, 0.75])
    assert [run.evaluations.tolist() for run in problem.knowledge_base] == [[4, 8], [4, 8]]


JUNK = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3), lambda inner: st.lists(inner, max_size=3)
)


@given(st.sampled_from(["name", "seed", "target", "sources", "runs", "version", "kind", "family", "optimum"]), JUNK)
def test_damaged_instance_gives_a_problem_or_our_error(tmp_path_factory, key, junk):
    directory = shutil.copytree(DATA / "format-1" / "instance", tmp_path_factory.mktemp("fuzz"), dirs_exist_ok=True)
    content = json.loads((directory / "instance.json").read_text())
    (content if key in content else content["target"])[key] = junk
    (directory / "instance.json").write_text(json.dumps(content))
    try:
        assert stop.get_problem(directory).n_var == 2
    except stop.InputError as error:
        assert "instance.json" in str(error)


def test_version_2_of_an_instance_opens():
    problem = stop.get_problem(DATA / "format-2" / "instance")
    assert problem.instance.similarities == pytest.approx([0.25, 0.75])
    assert [len(run.points.x) for run in problem.knowledge_base] == [8, 8]
