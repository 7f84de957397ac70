"""A directory that several writers, users and file tools share."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from storage_helpers import add_runs, find_text, get_contents, load_values

import pymoo_stop as stop
from pymoo_stop.storage import directory as directory_module

load = stop.KnowledgeBase.load
WRITER_SCRIPT = """
import sys, numpy as np, pymoo_stop as stop
knowledge_base = stop.KnowledgeBase()
for index in range(int(sys.argv[2])):
    knowledge_base.add(np.zeros((20, 50, 30)), np.full((20, 50), index))
    knowledge_base.save(sys.argv[1])
"""


@pytest.fixture(params=["read", "mapped"])
def read_mode(request, monkeypatch):
    if request.param == "mapped":
        monkeypatch.setattr(directory_module, "fits_in_memory", lambda byte_count: False)
        monkeypatch.setattr(directory_module, "_MIN_MAPPED_BYTES", 0)
    return request.param


def test_concurrent_processes_keep_their_runs_and_kill_loses_no_earlier_run(tmp_path):
    survivor, victim = (subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT, tmp_path, n]) for n in ("12", "3000"))
    try:
        assert survivor.wait(100) == 0
        while len(list(tmp_path.glob("*.npz"))) < 24 and victim.poll() is None:
            time.sleep(0.01)
    finally:
        victim.kill()
        victim.wait()
    counts = np.bincount(np.array(load_values(tmp_path), int))
    assert (counts[:12] == 2).all() and (counts[12:] == 1).all()


def test_simultaneous_first_writers_all_succeed(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        for trial in range(10):
            list(pool.map(add_runs, [tmp_path / str(trial)] * 4, range(4)))
            assert sorted(load_values(tmp_path / str(trial))) == [0, 1, 2, 3]


def test_tilde_is_expanded_and_empty_directory_loads(tmp_path, monkeypatch):
    assert len(load(tmp_path)) == len(load(tmp_path / "missing", missing_ok=True)) == 0
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    add_runs("~/runs", 7)
    assert load_values(tmp_path / "runs") == [7]


def test_save_removes_only_temporary_files_of_killed_writers(tmp_path):
    (tmp_path / f".{'a' * 32}.partial").write_bytes(b"PK")
    (tmp_path / ".mine.partial").write_bytes(b"")
    add_runs(tmp_path, 1)
    assert [path.name for path in tmp_path.glob(".*.partial")] == [".mine.partial"]


def test_damaged_file_blocks_no_save_and_is_rewritten_from_memory(tmp_path):
    knowledge_base = add_runs(tmp_path, 0, 1, 2)
    min(tmp_path.glob("*.npz")).write_bytes(b"garbage")
    with pytest.warns(UserWarning, match="damaged.*skipped"):
        add_runs(tmp_path, 3)
        assert load_values(tmp_path) == [1, 2, 3]
    knowledge_base.save(tmp_path)
    assert load_values(tmp_path) == [0, 1, 2, 3] and find_text(tmp_path, "garbage")[0].endswith(".damaged")


@pytest.mark.parametrize("run_count", [200, 201])
def test_loaded_runs_outlive_their_files(tmp_path, read_mode, run_count):
    expected = get_contents(add_runs(tmp_path / "runs", *range(run_count)))
    knowledge_base, bystander = load(tmp_path / "runs"), load(tmp_path / "runs")
    oldest = knowledge_base[:50]
    del knowledge_base[:50]
    knowledge_base.save(tmp_path / "runs")
    oldest.save(tmp_path / "archive")
    assert get_contents(load(tmp_path / "archive") + load(tmp_path / "runs")) == expected
    shutil.rmtree(tmp_path / "runs")
    assert get_contents(bystander) == expected


def test_file_truncated_in_place_does_not_crash_reader(tmp_path, read_mode):
    add_runs(tmp_path, 1)
    (run,) = load(tmp_path)
    next(tmp_path.glob("*.npz")).write_bytes(b"")
    if read_mode == "read":
        assert run.points.f.tolist() == [1]
    else:
        with pytest.raises(stop.InputError, match="overwritten after it was loaded"):
            len(run)


def test_concurrent_edits_of_different_fields_merge(tmp_path):
    original = add_runs(tmp_path, 1)
    original[0].features = {"site": "a", "obsolete": 1}
    original.save(tmp_path)
    copies = [load(tmp_path) for _ in range(4)]
    copies[0][0].notes = "checked"
    copies[1][0].features["load"] = 3
    copies[2][0].name = "monday"
    del copies[3][0].features["obsolete"]
    for copy in (*copies, *copies, original):
        copy.save(tmp_path)
    (run,) = load(tmp_path)
    assert (run.name, run.notes, run.features) == ("monday", "checked", {"site": "a", "load": 3})


def test_conflicting_edit_raises_once_and_saves_everything_else(tmp_path):
    add_runs(tmp_path, 1)
    first, second = load(tmp_path), load(tmp_path)
    first[0].notes = "first"
    first.save(tmp_path)
    second[0].notes, second[0].name = "second", "monday"
    second.add([[0.5]], [2])
    with pytest.raises(stop.InputError, match="notes is now 'first'"):
        second.save(tmp_path)
    assert (load(tmp_path)["monday"].notes, load_values(tmp_path)) == ("first", [1, 2])
    second.save(tmp_path)
    first.save(tmp_path)
    assert load(tmp_path)["monday"].notes == "second"


def test_erased_text_leaves_every_file(tmp_path):
    advisor = stop.Advisor(tmp_path, bounds=(0, 1), dim=1, name="SECRET", features={"SECRET": "SECRET"})
    with pytest.raises(KeyboardInterrupt), advisor:
        advisor.tell([0.5], 1)
        raise KeyboardInterrupt
    knowledge_base = add_runs(tmp_path, 2)
    knowledge_base[1].notes = "SECRET"
    knowledge_base.save(tmp_path)
    shutil.copy(next(tmp_path.glob("*.npz")), tmp_path / "copy.npz")
    knowledge_base[0].name, knowledge_base[0].features, knowledge_base[1].notes = "public", {}, ""
    knowledge_base.save(tmp_path)
    assert not find_text(tmp_path, "SECRET") and load_values(tmp_path) == [1, 2]


def test_older_copy_does_not_undo_deletion_but_append_does(tmp_path):
    knowledge_base = add_runs(tmp_path, 1, 2)
    older, removed = load(tmp_path), knowledge_base[0]
    del knowledge_base[0]
    knowledge_base.save(tmp_path)
    with pytest.warns(UserWarning, match=r"\['1'\] were deleted"):
        older.save(tmp_path)
    assert load_values(tmp_path) == [2]
    restorer = stop.KnowledgeBase()
    restorer.append(removed)
    restorer.save(tmp_path)
    knowledge_base.save(tmp_path)
    assert load_values(tmp_path) == [2, 1]


def test_runs_can_be_moved_to_archive_and_back(tmp_path):
    add_runs(tmp_path / "runs", 1, 2)
    for source, destination in ("runs", "archive"), ("archive", "runs"):
        knowledge_base = load(tmp_path / source)
        knowledge_base.save(tmp_path / destination)
        del knowledge_base[:]
        knowledge_base.save(tmp_path / source)
        assert (load_values(tmp_path / source), load_values(tmp_path / destination)) == ([], [1, 2])


def test_renamed_copied_and_restored_files_keep_identity_and_order(tmp_path):
    expected_ids = [run.id for run in add_runs(tmp_path, 0, 1, 2)]
    first, second, third = sorted(tmp_path.glob("*.npz"))
    backup = second.read_bytes()
    first.rename(tmp_path / "zebra.NPZ")
    shutil.copy(third, tmp_path / "a copy.npz")
    knowledge_base = load(tmp_path)
    del knowledge_base[1]
    knowledge_base.save(tmp_path)
    second.write_bytes(backup)
    knowledge_base = add_runs(tmp_path, 3)
    for run in knowledge_base:
        run.notes = "edited"
    knowledge_base.save(tmp_path)
    assert [run.id for run in load(tmp_path)[:3]] == expected_ids and (tmp_path / "zebra.NPZ").exists()
    assert [run.notes for run in load(tmp_path)] == ["edited"] * 4
    del knowledge_base[::2]
    knowledge_base.save(tmp_path)
    assert load_values(tmp_path) == [1, 3]


def test_merged_directories_are_chronological(tmp_path):
    for value in range(5):
        add_runs(tmp_path / ("laptop" if value in (1, 4) else "desktop"), value)
    shutil.copytree(tmp_path / "laptop", tmp_path / "desktop", dirs_exist_ok=True)
    assert load_values(tmp_path / "desktop") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("deleted_index", [0, 1])
def test_diverged_copies_are_separate_runs_with_stable_ids(tmp_path, deleted_index):
    for value in 1, 2:
        knowledge_base = stop.KnowledgeBase()
        knowledge_base.add([[0.5], [0.6]], [9, value]).about.id = "a" * 32
        knowledge_base.save(tmp_path / str(value))
    shutil.copytree(tmp_path / "2", tmp_path / "1", dirs_exist_ok=True)
    merged = load(tmp_path / "1")
    assert load_values(tmp_path / "1") == [1, 2]
    del merged[deleted_index]
    merged.save(tmp_path / "1")
    assert [(run.id, run.best.f[0]) for run in load(tmp_path / "1")] == [(merged[0].id, 2 - deleted_index)]


@contextmanager
def switch_user(user_id, umask):
    groups, old_umask = os.getgroups(), os.umask(umask)
    os.setgroups([60000])
    os.setegid(user_id)
    os.seteuid(user_id)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(groups)
        os.umask(old_umask)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="Switching users requires root")
@pytest.mark.parametrize(("mode", "umask"), [(0o777, 0o022), (0o770, 0o077), (0o2770, 0o027), (0o1777, 0o077)])
def test_several_users_share_directory(mode, umask):
    def record_run(directory, value):
        with stop.Advisor(directory, bounds=(0, 1), dim=1, method="N") as advisor:
            advisor.tell([0.5], value)

    with tempfile.TemporaryDirectory() as root:
        record_run(Path(root, "private"), 0)  # This completes the lazy imports, which other users may not read.
        assert not any(path.stat().st_mode & 0o022 for path in Path(root, "private").glob("[!.]*"))
        Path(root).chmod(0o755)
        directory = Path(root, "shared")
        directory.mkdir()
        os.chown(directory, 0, 60000)
        directory.chmod(mode)
        if mode & 0o1000:  # In a sticky directory, the lock file must belong to the directory's owner.
            add_runs(directory)
        for value, user_id in enumerate([60001, 60002, 60001, 60002]):
            with switch_user(user_id, umask):
                record_run(directory, value)
        with switch_user(60002, umask):
            knowledge_base = load(directory)
            index = 1 if mode & 0o1000 else 0  # A sticky directory protects the files of other users.
            knowledge_base[index].notes = "edited"
            del knowledge_base[index + 2]
            knowledge_base.save(directory)
        with switch_user(60001, umask):
            loaded = add_runs(directory, 4)
        assert loaded[index].notes == "edited" and load_values(directory) == [0, 1, 3 - index, 4]
