"""The archive and the journal, in every format version."""

import json
import shutil
import warnings

import numpy as np
import pytest
from helpers import DATA, apply_mutation, draw_mutations, seeds
from hypothesis import given, settings, strategies as st
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.problems.functional import FunctionalProblem
from storage_helpers import add_runs, find_text, get_contents

import pymoo_stop as stop
from pymoo_stop.core.evaluation_table import ConstraintEncoding, EvaluationTable, State
from pymoo_stop.storage import journal
from pymoo_stop.storage.metadata import RunMetadata


def copy_sample(version, tmp_path):
    return shutil.copytree(DATA / f"format-{version}" / "knowledge", tmp_path / "runs", dirs_exist_ok=True)


def load_with_warnings(directory):
    with warnings.catch_warnings(record=True, action="always") as caught:
        knowledge_base = stop.KnowledgeBase.load(directory)
    return knowledge_base, " ".join(str(warning.message) for warning in caught)


@given(seeds, st.integers(1, 3), st.booleans())
def test_archive_round_trips_bit_for_bit(tmp_path_factory, seed, objective_count, is_constrained):
    rng, original, directory = np.random.default_rng(seed), stop.KnowledgeBase(), tmp_path_factory.mktemp("runs")
    for size in rng.integers(1, 6, 3):
        f = rng.choice([np.nan, np.inf, -0.0, 1e-310, rng.random()], (2, size, objective_count))
        violation = rng.random((2, size)) if is_constrained else None
        original.add(rng.random((2, size, 3)), f, violation=violation, bounds=(-rng.random(3), 1))
    original.save(directory)
    loaded = stop.KnowledgeBase.load(directory)
    for expected, actual in zip(original, loaded, strict=True):
        np.testing.assert_equal(
            (actual.best.x, *actual.best.values, actual.spent), (expected.best.x, *expected.best.values, expected.spent)
        )
    assert get_contents(loaded) == get_contents(original)


def test_archive_is_readable_with_numpy_alone(tmp_path):
    add_runs(tmp_path, 7)
    with np.load(next(tmp_path.glob("*.npz"))) as arrays:
        assert json.loads(arrays["about"].tobytes())["name"] == "7" and arrays["f"].tolist() == [[7]]


def test_journal_and_archive_store_every_column_and_state(tmp_path):
    add_runs(tmp_path)
    about = RunMetadata(stop.Space((0, 9), 1), equality_encoding=ConstraintEncoding(0.5))
    ids = np.array([4, 7, 5, 6, 4])
    states = np.array([State.PENDING, State.COMPLETE, State.CANCELLED, State.FAILED, State.COMPLETE])
    f = np.array([[np.nan], [3], [np.nan], [np.nan], [1]])
    origins = np.array(["host", "trust_region", "host", "host", "host"])
    x = np.array([[2.0], [2], [5], [6], [2]])
    table = EvaluationTable(x, f, -f, f - 3, np.hstack([f, 2 * f]), ids, states, np.array([-1] * 4 + [7]), origins)
    generation = journal.encode_record(journal.RecordKind.GENERATION, 3, np.array([7, 4], "<i8").tobytes())
    content = journal.encode_header(about, table, 10**15) + journal.encode_evaluations(table, 3) + generation
    (tmp_path / "run.journal").write_bytes(content)
    stop.KnowledgeBase.load(tmp_path).save(tmp_path / "copy")
    for directory in tmp_path, tmp_path / "copy":
        (run,) = stop.KnowledgeBase.load(directory)
        np.testing.assert_equal(run.table, table.select_rows([1, 3, 4, 2]))
        assert run.points.x[:, 0].tolist() == [2, 6, 2] and run.spent == 3
        assert run[0].f.tolist() == [3, 1] and run[0].g.tolist() == [[-3, -0.5], [-1, 1.5]]


@pytest.mark.parametrize("algorithm", [GA(10), stop.SurrogateSearch()], ids=["GA", "SurrogateSearch"])
def test_minimize_records_equalities_states_and_origins(tmp_path, algorithm):
    problem = FunctionalProblem(
        2, lambda x: np.nan if x[1] > 0.8 else x.sum(), [lambda x: x[1] - 0.5], [lambda x: x[0] - 0.3], xl=0, xu=1
    )
    for seed in 1, 2:
        result = stop.minimize(problem, algorithm, ("n_evals", 30), seed=seed, knowledge_base=tmp_path, quiet=True)
    table = stop.KnowledgeBase.load(tmp_path)[1].table
    assert np.array_equal(table.h, table.x[:, :1] - 0.3) and np.array_equal(table.g, table.x[:, 1:] - 0.5)
    assert len(set(table.ids.tolist())) == 30 and np.array_equal(table.states, table.x[:, 1] > 0.8)
    transferred = [event.evaluations for event in result.data["transfer"]]
    assert transferred and table.origins[transferred].tolist() == [event.generator for event in result.data["transfer"]]


def test_replicates_link_to_previous_evaluation(tmp_path):
    x = [[0.1], [0.2], [0.1], [0.1]]
    with stop.Advisor(tmp_path, bounds=(0, 1), dim=1) as advisor:
        advisor.tell(x, [1, 2, 3, 4])
    for run in stop.KnowledgeBase.load(tmp_path)[0], stop.KnowledgeBase().add(x, [1, 2, 3, 4]):
        assert run.table.replicate_of.tolist() == [-1, -1, 0, 2]


def test_version_1_opens():
    first, second = stop.KnowledgeBase.load(DATA / "format-1" / "knowledge")
    assert first[0].x.tolist() == [[3, 4], [1, 2]] and first[0].f.tolist() == [5, 6]
    assert first.box.upper.tolist() == [10, 10] and second[0].violation.tolist() == [0.5]


@pytest.mark.parametrize("version", [2, 3])
def test_version_2_and_3_open(version):
    finished, killed, known = stop.KnowledgeBase.load(DATA / f"format-{version}" / "knowledge")
    assert (finished.name, finished.features, finished.time.year) == ("monday", {"load": 3.0}, 2027)
    assert finished.points.x.tolist() == [[1, 2], [3, 4]] and finished[0].g.tolist() == [[-1], [0.5]]
    assert killed.points.f.tolist() == [7, 8, 6] and not killed.about.finished and not known.about.has_values


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_can_be_extended_edited_and_transferred_from(tmp_path, version):
    directory = copy_sample(version, tmp_path)
    original = stop.KnowledgeBase.load(directory)
    files = {path: path.read_bytes() for path in directory.glob("[0-9]*")}
    with stop.Advisor(directory, bounds=(0, 10), budget=20, method="warm") as advisor:
        x = advisor.ask(5)
        advisor.tell(x, x.sum(axis=1))
    assert original[-1].best.x[0].tolist() in x.tolist() and files == {path: path.read_bytes() for path in files}
    edited = stop.KnowledgeBase.load(directory)
    for run in edited:
        run.notes = "checked"
    edited.save(directory)
    loaded = stop.KnowledgeBase.load(directory)
    assert [(run.id, run.notes) for run in loaded] == [(run.id, run.notes) for run in edited]
    assert get_contents(loaded[:-1]) == get_contents(original) and loaded[-1].points.x.tolist() == x.tolist()


def test_version_2_index_is_removed_on_first_write(tmp_path):
    directory = copy_sample(2, tmp_path)
    (directory / ".index").write_text('{"notes": "CONFIDENTIAL"}')
    add_runs(directory, 1)
    assert not find_text(directory, "CONFIDENTIAL")


def test_renamed_and_renumbered_version_2_files_keep_their_order(tmp_path):
    directory = copy_sample(2, tmp_path)
    expected = [run.id for run in stop.KnowledgeBase.load(directory)]
    last = max(directory.glob("0*"))
    last.rename(last.with_name("0000000" + last.name[7:]))
    assert [run.id for run in stop.KnowledgeBase.load(directory)] == expected
    next(directory.glob(f"*{expected[0]}*")).rename(directory / "monday.npz")
    assert [run.id for run in stop.KnowledgeBase.load(directory)] == expected


def test_foreign_directories_and_newer_versions_are_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("")
    with pytest.raises(stop.InputError, match="other files"):
        stop.KnowledgeBase().save(tmp_path)
    (tmp_path / "knowledge.json").write_text('{"format": "pymoo-stop knowledge base", "version": 99}')
    with pytest.raises(stop.InputError, match="newer"):
        stop.KnowledgeBase.load(tmp_path)
    with pytest.raises(stop.InputError, match="does not exist"):
        stop.KnowledgeBase.load(tmp_path / "missing")


def test_pickled_array_is_not_loaded(tmp_path):
    path = min(copy_sample(1, tmp_path).glob("*.npz"))
    np.savez(path, x=np.array([{}]))
    with pytest.warns(UserWarning, match="contains a pickle"):
        assert len(stop.KnowledgeBase.load(path.parent)) == 1


@settings(max_examples=settings().max_examples * 4)
@given(st.sampled_from([1, 3]), st.data())
def test_damaged_archive_is_reported_or_unchanged(tmp_path_factory, version, data):
    directory = copy_sample(version, tmp_path_factory.getbasetemp() / f"damaged-{version}")
    expected = get_contents(stop.KnowledgeBase.load(directory))
    path = max(directory.glob("*.npz"))
    path.write_bytes(apply_mutation(path.read_bytes(), data.draw(draw_mutations(path.stat().st_size))))
    loaded, messages = load_with_warnings(directory)
    assert get_contents(loaded) == (expected[:-1] if path.name in messages else expected)


@pytest.fixture(scope="module")
def journal_file(tmp_path_factory):
    """The path and the content of a journal whose objective values are 1 to 45."""
    directory = tmp_path_factory.mktemp("journal")
    advisor = stop.Advisor(directory, bounds=(0, 50), dim=1)
    for values in np.arange(1.0, 46).reshape(-1, 5):
        advisor.tell(values[:, None], values)
    (path,) = directory.glob("*.journal")
    return path, path.read_bytes()


@settings(max_examples=settings().max_examples * 4)
@given(data=st.data())
def test_damaged_journal_gives_reported_prefix(journal_file, data):
    path, content = journal_file
    changes, length = data.draw(draw_mutations(len(content)))
    damaged = apply_mutation(content, (changes, length))
    damaged = damaged.ljust(len(content), b"\0") if data.draw(st.booleans()) else damaged
    path.write_bytes(damaged)
    loaded, messages = load_with_warnings(path.parent)
    values = loaded[0].points.f.tolist() if len(loaded) else []
    assert values == list(range(1, len(values) + 1))
    assert path.name in messages or len(values) == 45 or len(damaged) < len(content)


def test_truncated_journal_keeps_every_complete_record(journal_file):
    path, content = journal_file
    counts = set()
    for length in range(len(content), len(content) // 2, -23):
        path.write_bytes(content[:length])
        (run,), messages = load_with_warnings(path.parent)
        assert not messages and run.points.f.tolist() == list(range(1, run.spent + 1))
        counts.add(run.spent)
    assert counts >= set(range(25, 46))


def test_zeroed_tail_of_version_2_journal_creates_no_value(tmp_path):
    path = next(copy_sample(2, tmp_path).glob("*.journal"))
    content = path.read_bytes() + np.array([1, 100, 103, *[5.0] * 300]).tobytes()
    path.write_bytes(content[:1024].ljust(len(content), b"\0"))
    loaded, messages = load_with_warnings(path.parent)
    assert loaded[1].points.f.tolist() == [7, 8, 6] and path.name in messages
