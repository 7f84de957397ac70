"""Runs that are being recorded: edits, checkpoints, syncing and write errors."""

import errno
import os
import time

import cloudpickle
import numpy as np
import pytest
from deap import algorithms, base
from helpers import run_python
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.problems import get_problem
from storage_helpers import get_contents, load_values

import deap_stop
import pymoo_stop as stop
from pymoo_stop.storage import journal_writer, transaction

load = stop.KnowledgeBase.load


def minimize_sphere(directory, callback, generation_count=6):
    options = {"seed": 1, "name": "today", "callback": callback, "quiet": True}
    return stop.minimize(
        get_problem("sphere"), GA(10), ("n_gen", generation_count), knowledge_base=directory, **options
    )


def test_edit_of_live_run_survives_without_duplicate(tmp_path):
    def edit_run(algorithm):
        knowledge_base = load(tmp_path)
        assert (knowledge_base[0].spent, knowledge_base[0].notes) == (10 * algorithm.n_gen, "x" * (algorithm.n_gen - 1))
        knowledge_base["today"].notes += "x"
        knowledge_base.save(tmp_path)

    minimize_sphere(tmp_path, edit_run)
    assert [(run.spent, run.notes, run.about.finished) for run in load(tmp_path)] == [(60, "x" * 6, True)]
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".lock", ".npz"]


@pytest.mark.parametrize("operation", ["delete", "rename", "truncate"])
def test_live_run_survives_changes_to_its_journal(tmp_path, operation):
    def change_journal(algorithm):
        if algorithm.n_gen == 3:
            (path,) = tmp_path.glob("*.journal")
            operations = {
                "delete": path.unlink,
                "rename": lambda: path.rename(tmp_path / "renamed.journal"),
                "truncate": lambda: os.truncate(path, path.stat().st_size // 2),
            }
            operations[operation]()
        else:
            assert [run.spent for run in load(tmp_path)] == [10 * algorithm.n_gen]

    minimize_sphere(tmp_path, change_journal)
    assert [run.spent for run in load(tmp_path)] == [60]


@pytest.mark.parametrize("in_memory", [False, True])
def test_both_continuations_of_checkpoint_are_stored_once(tmp_path, in_memory):
    recorder = stop.Recorder(stop.KnowledgeBase() if in_memory else tmp_path)
    paused = GA(10).setup(get_problem("sphere"), termination=("n_gen", 8), seed=1, callback=recorder)
    paused.next()
    paused.next()
    recorder.knowledge_base.save(tmp_path)
    final_values = []
    for seed in 1, 2:
        resumed = cloudpickle.loads(cloudpickle.dumps(paused))
        resumed.random_state = np.random.default_rng(seed)
        final_values.append(resumed.run().F[0])
        for _ in range(2):
            resumed.callback.knowledge_base.save(tmp_path)
    assert load_values(tmp_path) == final_values


def test_run_with_nan_variable_round_trips_and_transfers(tmp_path):
    knowledge_base, toolbox = stop.KnowledgeBase(), base.Toolbox()
    deap_stop.register(toolbox, "stop5", k=1)
    deap_stop.record(toolbox, knowledge_base)
    population = toolbox.population(n=10)
    population[0][0] = np.nan
    algorithms.eaSimple(population, toolbox, 0.9, 1, 3, verbose=False)
    knowledge_base.save(tmp_path)
    loaded = load(tmp_path)
    assert get_contents(loaded) == get_contents(knowledge_base)
    distances = stop.source_distances("E", loaded, np.zeros((2, 25)), [0, 1], generation=0, bounds=(-32, 32))
    assert np.isfinite(distances).all()


def test_last_record_of_burst_is_synced_without_further_writes(tmp_path, monkeypatch):
    synced_sizes = []
    monkeypatch.setattr(journal_writer, "SYNC_INTERVAL_SECONDS", 0.2)
    monkeypatch.setattr(journal_writer, "sync_path", lambda path: synced_sizes.append(path.stat().st_size))
    advisor = stop.Advisor(tmp_path, bounds=(0, 1), dim=1)
    for value in range(5):
        advisor.tell([0.5], value)
    size = next(tmp_path.glob("*.journal")).stat().st_size
    deadline = time.monotonic() + 30
    while size not in synced_sizes and time.monotonic() < deadline:
        time.sleep(0.01)
    assert size in synced_sizes


def test_failed_archive_write_returns_result_and_keeps_finished_journal(tmp_path, monkeypatch):
    def fail_to_write(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(transaction, "open_atomic", fail_to_write)
    with pytest.warns(UserWarning, match="No space left.*60 of its 60 evaluations"):
        result = minimize_sphere(tmp_path, lambda algorithm: None)
    (run,) = load(tmp_path)
    assert (run.best.f[0], run.spent, run.about.finished) == (result.F[0], 60, True)
    assert "unsaved_run" not in result.data


@pytest.mark.skipif(os.name != "posix", reason="It uses a POSIX resource limit")
@pytest.mark.parametrize(("last_full_generation", "expected"), [(4, "60 None"), (6, "20 60")])
@pytest.mark.slow
def test_full_disk_during_run_loses_no_evaluation(tmp_path, last_full_generation, expected):
    script = f"""
import pathlib, resource, pymoo_stop as stop
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.problems import get_problem

def limit_file_size(algorithm):
    if algorithm.n_gen == 2:
        size = next(pathlib.Path("runs").glob("*.journal")).stat().st_size + 9
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
    if algorithm.n_gen == {last_full_generation} + 1:
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))

options = dict(knowledge_base="runs", callback=limit_file_size, quiet=True)
run = stop.minimize(get_problem("sphere"), GA(10), ("n_gen", 6), **options).data.get("unsaved_run")
print(stop.KnowledgeBase.load("runs")[0].spent, run and run.spent)
"""
    assert run_python(script, tmp_path).strip() == expected
