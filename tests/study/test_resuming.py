import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from helpers import COMMAND, DATA, SMALL, apply_mutation, draw_mutations, run_python
from hypothesis import given, settings, strategies as st
from pymoo.algorithms.soo.nonconvex.ga import GA

import pymoo_stop as stop
from pymoo_stop.analysis import report_files
from pymoo_stop.study import store, workers

SAMPLE = DATA / "format-1" / "study"
SLOW = """
import os, time
def search(objective, rng):
    time.sleep(float(os.environ["PAUSE"]))
    objective(rng.uniform(objective.lower, objective.upper, (5, objective.dim)))
"""


@pytest.fixture
def computed(monkeypatch):
    """Lists the runs that get computed. It also leaves out the report, which other tests cover."""
    runs, compute = [], workers.execute_job
    monkeypatch.setattr(workers, "execute_job", lambda case, job: runs.extend(job.runs) or compute(case, job))
    monkeypatch.setattr(report_files, "write_report", lambda *args: None)
    return runs


def compare(out, problems=SMALL, **options):
    return stop.compare(problems, **{"methods": "N", "runs": 2, "budget": 200, "jobs": 1, "out": out, **options})


def test_only_what_is_missing_is_computed(tmp_path, computed):
    first = compare(tmp_path)
    more = compare(tmp_path, methods="N,E", runs=3)
    assert computed == [0, 1, 2, 0, 1, 2] and first.equals(compare(tmp_path)) and len(computed) == 6
    assert more.equals(compare(None, methods="N,E", runs=3)) and more.equals(stop.load_results(tmp_path))
    assert stop.load_results(tmp_path / "runs.csv")["best"].equals(more["best"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": 300}, "budget = 200, not 300"),
        ({"seed": 1}, "seed = 0, not 1"),
        ({"k": 8}, "k = the default, not 8"),
        ({"algorithms": [GA(12)]}, "another algorithm named GA"),
        ({"methods": {"N": "WD"}}, "another method named N"),
        ({"problems": {SMALL: stop.Task("sphere", [0] * 6)}}, "another problem named"),
        ({"problems": {SMALL: "stop1"}}, "another problem named"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(tmp_path, computed, change, message):
    compare(tmp_path, algorithms=[GA(10)])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(stop.InputError, match=message):
        compare(tmp_path, **{"algorithms": [GA(10)], **change})
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_changed_code_is_refused_but_state_from_running_is_not(tmp_path, computed):
    def create_search(points):
        calls = []

        def search(objective, rng):
            calls.append(1)
            objective(rng.random((points, objective.dim)))

        return search

    compare(tmp_path, algorithms=[search := create_search(3)])
    assert len(compare(tmp_path, algorithms=[search], runs=3)) == len(
        compare(tmp_path, algorithms=[create_search(3)], runs=3)
    )
    with pytest.raises(stop.InputError, match="another algorithm named search"):
        compare(tmp_path, algorithms=[create_search(4)])


def test_failed_runs_are_tried_again_after_a_fix(tmp_path, computed):
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        compare(tmp_path, algorithms={"mine": lambda objective, rng: 1 / 0})
    assert (compare(tmp_path, algorithms={"mine": lambda objective, rng: objective([0] * 6)})["error"] == "").all()


def test_directory_with_someone_elses_files_is_refused(tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(stop.InputError, match=r"already holds runs\.csv"):
        compare(tmp_path)


def test_full_disk_loses_nothing(tmp_path, computed, monkeypatch):
    connect = sqlite3.connect

    def small_disk(*args, **kwargs):
        db = connect(*args, **kwargs)
        db.execute("PRAGMA max_page_count = 11")
        return db

    options = {"algorithms": "deap-ga", "runs": 60}
    with monkeypatch.context() as patch, pytest.raises(OSError, match="same command continues"):
        patch.setattr(sqlite3, "connect", small_disk)
        compare(tmp_path, **options)
    stored, computed[:] = len(stop.load_results(tmp_path)), []
    assert compare(tmp_path, **options).equals(compare(None, **options)) and 0 < stored == 120 - len(computed)


@pytest.mark.skipif(os.name == "nt", reason="It sends POSIX signals")
@pytest.mark.slow
def test_after_ctrl_c_and_kill_the_same_command_gives_the_uninterrupted_results(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    command = [*COMMAND, "compare", f"--problems={SMALL}", "--algorithms=slow:search", "--methods=N", "--runs=40"]
    command, stored = [*command, "--jobs=1", "--out=out"], 0

    def count_finished_runs():
        try:
            with closing(store.Store(tmp_path / "out")) as opened:
                return len(opened.read_finished_keys())
        except OSError, stop.InputError:
            return 0

    for sent, status in (signal.SIGINT, 130), (signal.SIGKILL, -9):
        restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
        with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, "PAUSE": "0.1"}, preexec_fn=restore) as process:
            while count_finished_runs() < stored + 2 and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(sent)
        assert process.returncode == status and stored < count_finished_runs() < 40
        stored = count_finished_runs()
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PAUSE": "0"}, check=True)
    code = f"""import os, pymoo_stop as stop; os.environ["PAUSE"] = "0"
print(stop.compare("{SMALL}", algorithms="slow:search", methods="N", runs=40).equals(stop.load_results("out")))"""
    assert run_python(code, tmp_path).strip() == "True"


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_opens_and_takes_new_entries(tmp_path, version):
    copy = shutil.copytree(DATA / f"format-{version}" / "study", tmp_path / "study")
    runs = stop.load_results(copy, curves=True)
    assert runs["best"].tolist() == pytest.approx([stop.get_instance(SMALL).target(x) for x in runs["x"]])
    assert runs["optimal_value"].tolist() == [0] * 4 and stop.summarize(runs)["p"].notna().any()
    with pytest.raises(stop.InputError, match="another method named WD: its revision differs"):
        compare(copy, methods="N,WD", runs=3)  # The stored runs of WD were not paired with those of N.
    with pytest.raises(stop.InputError, match="another algorithm named ea"):
        compare(copy, methods="N", runs=3)  # Its random numbers have changed.
    assert len(compare(copy, algorithms={"ea 2": "ea"}, methods="N", runs=3)) == 3
    assert stop.load_results(copy).query("algorithm == 'ea'")["best"].tolist() == runs["best"].tolist()


def test_newer_version_is_refused(tmp_path):
    with closing(sqlite3.connect(shutil.copytree(SAMPLE, tmp_path / "study") / store.FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(stop.InputError, match="newer"):
        stop.load_results(tmp_path / "study")


CONTENT = (SAMPLE / store.FILE).read_bytes()
USED = [i for i, byte in enumerate(CONTENT) if byte]


@settings(max_examples=settings().max_examples * 4)
@given(draw_mutations(len(USED)), st.booleans())
def test_damaged_study_gives_runs_or_our_error(tmp_path_factory, mutation, cut):
    (directory := tmp_path_factory.getbasetemp() / "damaged").mkdir(exist_ok=True)
    changes = [(USED[index], value) for index, value in mutation[0]]
    (directory / store.FILE).write_bytes(apply_mutation(CONTENT, (changes, 9 * mutation[1] if cut else None)))
    try:
        assert 0 < len(stop.load_results(directory)) <= 8
    except (stop.InputError, OSError) as error:
        assert "damaged" in str(error)
