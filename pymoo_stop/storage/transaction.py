"""Writing to the directory of a knowledge base. A lock serializes the transactions of all processes and users."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from pymoo_stop.storage.archive import ARCHIVE_SUFFIX, encode_archive
from pymoo_stop.storage.directory import FORMAT_NAME, FORMAT_VERSION, MANIFEST_NAME, check_directory, warn_about_storage
from pymoo_stop.storage.merging import MIN_TIMESTAMP_ORDER, StoredRun, get_fork_id, get_saved_state, merge_copies
from pymoo_stop.storage.metadata import RunMetadata, get_timestamp
from pymoo_stop.storage.ownership import is_owner_alive, remove_stale_locks
from pymoo_stop.storage.run import Run
from pymoo_stop.storage.run_files import (
    DamagedFileError,
    RunFile,
    format_stem,
    get_signature,
    is_journal,
    list_run_files,
    parse_id,
    parse_order,
    read_run_file,
)
from pymoo_stop.utils.files import lock_directory, open_atomic, read_json, sync_path, write_json, write_text
from pymoo_stop.utils.validation import InputError

_DAMAGED_SUFFIX = ".damaged"
_VERSION_2_INDEX_NAME = ".index"


@contextmanager
def open_transaction(directory: Path) -> Iterator[Transaction]:
    """Lock `directory`, after creating it or upgrading its manifest if necessary."""
    check_directory(directory)
    with lock_directory(directory):
        manifest = directory / MANIFEST_NAME
        if not manifest.exists() or read_json(manifest, FORMAT_NAME, FORMAT_VERSION)["version"] < FORMAT_VERSION:
            write_json(manifest, FORMAT_NAME, FORMAT_VERSION, {})
            (directory / _VERSION_2_INDEX_NAME).unlink(missing_ok=True)  # It has copies of names and notes.
        remove_stale_locks(directory)
        yield Transaction(directory)


class Transaction:
    """The runs in a locked `directory`. It reads only the files that an operation needs."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.conflicts: list[str] = []
        """The edits that were not saved, because another writer had edited the same field."""
        self._file_names: dict[str, list[str]] = defaultdict(list)
        """The files of each run ID."""
        self._fork_ids: dict[str, list[str]] = defaultdict(list)
        """For a run ID, the IDs that its diverged copies have received on reading."""
        self._intact_names: set[str] = set()
        self._max_order = MIN_TIMESTAMP_ORDER
        for name in list_run_files(directory):
            self._index_file(name)
        for run_id in [run_id for run_id, names in self._file_names.items() if len(names) > 1]:
            with suppress(OSError):
                self._separate_forks(run_id)

    def _index_file(self, name: str) -> None:
        run_id, order = parse_id(name), parse_order(name)
        if run_id is None or order < 0:  # A user has renamed it.
            with suppress(OSError, DamagedFileError):
                file = read_run_file(self.directory, name)
                run_id, order = file.run.id, file.order
        if run_id is not None:
            self._file_names[run_id].append(name)
            self._max_order = max(self._max_order, order)

    def _separate_forks(self, run_id: str) -> None:
        for stored in merge_copies(self._read_files(self._file_names[run_id])):
            if stored.run.id != run_id:
                self._fork_ids[run_id].append(stored.run.id)
                self._file_names[stored.run.id] += stored.file_names
                self._file_names[run_id] = [name for name in self._file_names[run_id] if name not in stored.file_names]

    def _read_files(self, names: Iterable[str]) -> list[RunFile]:
        files = []
        for name in names:
            with suppress(DamagedFileError):
                files.append(read_run_file(self.directory, name))
        self._intact_names |= {file.signature.name for file in files if not file.is_damaged}
        return files

    def find_run(self, run_id: str, ignored_name: str | None = None) -> StoredRun | None:
        """Read the run `run_id` from its files except `ignored_name`. Return None if it has no intact file."""
        files = self._read_files(name for name in self._file_names.get(run_id, ()) if name != ignored_name)
        for file in files:
            file.run.about.id = run_id
        return next((stored for stored in merge_copies(files) if stored.run.id == run_id), None)

    def list_journal_ids(self) -> list[str]:
        """Return the IDs of the runs that have a journal, oldest first."""
        return [run_id for run_id, names in self._file_names.items() if any(map(is_journal, names))]

    def is_active(self, stored: StoredRun) -> bool:
        """Return whether a live process is recording the run `stored`."""
        return any(map(self._is_open_journal, stored.files))

    def is_latest(self, stored: StoredRun) -> bool:
        """Return whether no run was added after `stored`."""
        return stored.order >= self._max_order

    def _is_open_journal(self, file: RunFile) -> bool:
        return not file.is_closed and is_owner_alive(self.directory, file.signature.name)

    def allocate_order(self, about: RunMetadata) -> int:
        """Return the sort key of the new run `about`: its start time, but above the keys of all other runs."""
        order = get_timestamp()
        with suppress(ValueError, OverflowError, OSError):  # The platform cannot convert the date.
            order = min(order, int(about.time.timestamp() * 1e6)) if about.time else order
        self._max_order = max(order, self._max_order + 1)
        return self._max_order

    def delete_runs(self, run_ids: Set[str]) -> None:
        """Remove all files of `run_ids`, and record the deletion, so that saving an older copy does not undo it."""
        present_ids = sorted(run_ids & self._file_names.keys())
        if not present_ids:
            return
        for fork_id in [fork_id for run_id in present_ids for fork_id in self._fork_ids.pop(run_id, ())]:
            if stored := self.find_run(fork_id):  # Otherwise the fork would take over the deleted ID.
                self._write_archive(stored.run, stored.order, stored.files)
        write_text(self.directory / f".{get_timestamp()}.deleted", "\n".join(present_ids))
        names = [name for run_id in present_ids for name in self._file_names.pop(run_id)]
        damaged_paths = self.directory.glob(f"*{_DAMAGED_SUFFIX}")
        for name in names + [path.name for path in damaged_paths if parse_id(path.name) in run_ids]:
            (self.directory / name).unlink(missing_ok=True)
        sync_path(self.directory)

    @cached_property
    def _deletion_timestamps(self) -> dict[str, int]:
        paths = [path for path in sorted(self.directory.glob(".*.deleted")) if path.stem[1:].isdecimal()]
        return {run_id: int(path.stem[1:]) for path in paths for run_id in path.read_text("latin-1").split()}

    def is_deleted(self, run: Run) -> bool:
        """Return whether `run` has no file, because it was deleted after this copy of it was created or loaded."""
        return not self._file_names.get(run.id) and self._deletion_timestamps.get(run.id, 0) >= run.about.copy_timestamp

    def save_run(self, run: Run, journal_name: str | None = None) -> None:
        """Store the evaluations and the edits of `run` that its files lack.

        If the files hold different evaluations under the same ID, `run` gets a new ID. `journal_name` is the
        caller's journal of `run`, which the archive replaces.
        """
        if not run.about.has_uncommitted_edits and self._get_saved_state(run) in run.saved_states:
            return
        while (stored := self.find_run(run.id, journal_name)) and (fork_id := get_fork_id(run, stored.run)):
            run.about.id = fork_id
        if journal_name is not None:
            self._intact_names.add(journal_name)
        conflicts = run.about.commit_edits(stored.run.about if stored else None)
        self.conflicts += [f"in run {run.name!r}, {conflict}" for conflict in conflicts]
        if stored is None:
            order = max(map(parse_order, self._file_names.get(run.id, ())), default=-1)
            self._write_archive(run, order if order >= 0 else self.allocate_order(run.about), [])
        elif stored.merge_run(run) or journal_name is not None:
            self._write_archive(stored.run, stored.order, stored.files)
        run.saved_states.add(self._get_saved_state(run))

    def _get_saved_state(self, run: Run) -> object:
        return get_saved_state(run, [get_signature(self.directory, name) for name in self._file_names.get(run.id, ())])

    def _write_archive(self, run: Run, order: int, files: Sequence[RunFile]) -> None:
        """Write `run` with the sort key `order`, and remove its other files, except the open journals in `files`."""
        content = encode_archive(run, order)
        open_names = [file.signature.name for file in files if self._is_open_journal(file)]
        old_names = [name for name in self._file_names[run.id] if name not in open_names]
        reusable_names = [
            name
            for name in old_names
            if name in self._intact_names and not is_journal(name) and parse_id(name) in (run.id, None)
        ]
        name = reusable_names[0] if reusable_names else format_stem(order, run.id) + ARCHIVE_SUFFIX
        if name in old_names and name not in self._intact_names:
            self.remove_files([name])
        with open_atomic(self.directory / name) as file:
            file.write(content)
        self.remove_files(set(old_names) - {name})
        self._file_names[run.id] = [name, *open_names]

    def remove_files(self, names: Iterable[str]) -> None:
        """Remove the superseded files `names`. A damaged file is renamed instead, so that it can still be inspected."""
        for name in names:
            if name in self._intact_names:
                (self.directory / name).unlink(missing_ok=True)
            else:
                (self.directory / name).replace(self.directory / (name + _DAMAGED_SUFFIX))


def save_runs(directory: Path, runs: Sequence[Run], deleted_ids: Set[str], restored_ids: Set[str]) -> None:
    """Save `runs` in `directory`, and then remove the runs `deleted_ids` from it.

    A run that was deleted from `directory` after it was loaded is saved only if it is in `restored_ids`.
    """
    with open_transaction(directory) as transaction:
        skipped_names = []
        for run in runs:
            if run.id in restored_ids or not transaction.is_deleted(run):
                transaction.save_run(run)
            else:
                skipped_names.append(run.name)
        transaction.delete_runs(deleted_ids)
    if skipped_names:
        warn_about_storage(
            f"The runs {skipped_names!r:.200} were deleted from {directory} after they were loaded, and are not saved. "
            "To restore them, append them to a knowledge base and save that."
        )
    if transaction.conflicts:
        raise InputError(
            f"Another writer has edited the same fields in {directory}: {'; '.join(transaction.conflicts[:5])}. "
            "Everything else was saved. To overwrite those values with yours, save again."
        )
