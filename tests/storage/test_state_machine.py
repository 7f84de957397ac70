"""Random sequences of operations by two writers lose and alter no run."""

import shutil
import tempfile
import warnings
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import pymoo_stop as stop
from pymoo_stop.storage import directory as directory_module, ownership

writers = st.integers(0, 1)
indices = st.integers(0, 1000)
FIELDS = ("notes", "load", "site")


@dataclass
class ExpectedRun:
    values: list
    is_finished: bool
    fields: dict = field(default_factory=dict)


def get_fields(run):
    return run.features | ({"notes": run.notes} if run.notes else {})


class DirectoryMachine(RuleBasedStateMachine):
    """The model is a dict from each run's name to its expected content, in the expected order."""

    @initialize(run_count=st.sampled_from([0, 1, 2, 3, 4, 5, 6, 199, 201]), is_mapped=st.booleans())
    def create_directory(self, run_count, is_mapped):
        self.stack = ExitStack()
        self.directory = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.stack.enter_context(mock.patch("os.fsync"))
        self.stack.enter_context(warnings.catch_warnings(action="error"))
        warnings.filterwarnings("ignore", "The runs .* were deleted")
        if is_mapped:
            self.stack.enter_context(mock.patch.object(directory_module, "fits_in_memory", lambda _: False))
            self.stack.enter_context(mock.patch.object(directory_module, "_MIN_MAPPED_BYTES", 0))
        self.expected, self.advisors, self.backups, self.counter = {}, {}, {}, 0
        self.copies = [stop.KnowledgeBase(), stop.KnowledgeBase()]
        for _ in range(run_count):
            self.add_run(0)
        self.copies[0].save(self.directory)
        self.reopen_directory(1)

    def get_unique_value(self):
        self.counter += 1
        return self.counter

    def add_run(self, writer):
        value = self.get_unique_value()
        self.copies[writer].add([[0.5]], [value], name=str(value))
        self.expected[str(value)] = ExpectedRun([value], True)

    def select_run(self, writer, index):
        runs = [run for run in self.copies[writer] if run.name in self.expected]
        return runs[-1 - index % min(len(runs), 4)] if runs else None

    def select_advisor(self, index):
        return list(self.advisors.items())[index % len(self.advisors)]

    @rule(writer=writers)
    def save_new_run(self, writer):
        self.add_run(writer)
        self.copies[writer].save(self.directory)

    @rule(writer=writers)
    def reopen_directory(self, writer):
        self.copies[writer] = stop.KnowledgeBase.load(self.directory)

    @rule()
    def start_recording(self):
        name = str(self.get_unique_value())
        self.advisors[name] = stop.Advisor(self.directory, bounds=(0, 1), dim=1, name=name, method="N")
        self.expected[name] = ExpectedRun([], False)
        self.record_evaluations(len(self.advisors) - 1, 1)

    @precondition(lambda self: self.advisors)
    @rule(index=indices, count=st.sampled_from([1, 25]))
    def record_evaluations(self, index, count):
        name, advisor = self.select_advisor(index)
        values = [self.get_unique_value() for _ in range(count)]
        advisor.tell([[0.5]] * count, values)
        self.expected[name].values += values

    @precondition(lambda self: self.advisors)
    @rule(index=indices)
    def finish_recording(self, index):
        name, _ = self.select_advisor(index)
        self.advisors.pop(name).close()
        self.expected[name].is_finished = True

    @precondition(lambda self: self.advisors)
    @rule(torn_length=st.integers(0, 20))
    def kill_recording_process(self, torn_length):
        """A kill releases the process's lock, and leaves incomplete records and temporary files."""
        for name in self.advisors:
            run_id = stop.KnowledgeBase.load(self.directory)[name].id
            for path in self.directory.glob(f"*{run_id}*.journal"):
                path.write_bytes(path.read_bytes() + b"\x02" * torn_length)
        self.advisors.clear()
        for path in self.directory.glob(".*.owner"):
            path.unlink()
        assert not any(ownership.is_owner_alive(self.directory, path.name) for path in self.directory.iterdir())
        (self.directory / f".{'0' * 32}.partial").write_bytes(b"PK")

    @rule(writer=writers, index=indices, name=st.sampled_from(FIELDS), is_erased=st.booleans())
    def edit_run(self, writer, index, name, is_erased):
        run = self.select_run(writer, index)
        if run is None or (is_erased and name not in get_fields(run)):
            return
        value = "" if is_erased else f"text {self.get_unique_value()}"
        expected_fields = self.expected[run.name].fields
        is_stale = get_fields(run).get(name) != expected_fields.get(name)
        if name == "notes":
            run.notes = value
        else:
            run.features = {key: text for key, text in (run.features | {name: value}).items() if text}
        try:
            self.copies[writer].save(self.directory)
        except stop.InputError:
            self.check_directory()
            self.copies[writer].save(self.directory)
        else:
            assert not is_stale or value == expected_fields.get(name, "")
        self.expected[run.name].fields = {key: text for key, text in (expected_fields | {name: value}).items() if text}

    @rule(writer=writers, index=indices)
    def delete_run(self, writer, index):
        run = self.select_run(writer, index)
        if run is None or run.name in self.advisors:
            return
        paths = [path for path in self.directory.glob("[!.]*") if run.id.encode() in path.read_bytes()]
        contents = {path: path.read_bytes() for path in paths}
        self.backups[run.name] = contents, self.expected.pop(run.name)
        del self.copies[writer][run.name]
        self.copies[writer].save(self.directory)

    @precondition(lambda self: self.backups)
    @rule()
    def restore_deleted_files(self):
        name, (contents, expected_run) = self.backups.popitem()
        for path, content in contents.items():
            path.write_bytes(content)
        self.expected = dict(sorted((self.expected | {name: deepcopy(expected_run)}).items(), key=lambda p: int(p[0])))

    @rule(index=indices, operation=st.sampled_from([shutil.copy, shutil.move]))
    def copy_or_rename_archive(self, index, operation):
        paths = sorted(self.directory.glob("*.npz"))[-4:]
        if paths:
            operation(paths[index % len(paths)], self.directory / f"file {self.get_unique_value()}.npz")

    @invariant()
    def check_directory(self):
        runs = list(stop.KnowledgeBase.load(self.directory))
        assert [run.name for run in runs] == list(self.expected)
        for run in runs[-12:]:
            assert ExpectedRun(run.points.f.tolist(), run.about.finished, get_fields(run)) == self.expected[run.name]

    def teardown(self):
        if hasattr(self, "stack"):
            with self.stack:
                for run in stop.KnowledgeBase.load(self.directory):
                    assert run.points.f.tolist() == self.expected[run.name].values


TestDirectoryMachine = pytest.mark.slow(DirectoryMachine.TestCase)
TestDirectoryMachine.settings = settings(stateful_step_count=30, max_examples=settings().max_examples // 2)
