"""Keeping a directory up to date with one recording."""

import os
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

from pymoo_stop.core.evaluation_log import Position
from pymoo_stop.storage.directory import warn_about_storage
from pymoo_stop.storage.journal import RecordKind, encode_header, encode_record, encode_updates
from pymoo_stop.storage.merging import get_fork_id
from pymoo_stop.storage.metadata import create_id
from pymoo_stop.storage.ownership import OwnerLock, get_owner_lock
from pymoo_stop.storage.recording import Recording
from pymoo_stop.storage.run_files import format_stem, is_journal
from pymoo_stop.storage.transaction import Transaction, open_transaction
from pymoo_stop.utils.files import open_atomic, sync_path

SYNC_INTERVAL_SECONDS = 1.0
"""The longest time for which a record stays unsynced, and the delay before a failed write is retried."""


class _JournalFile:
    """An existing journal at `path`, to which only this object appends."""

    def __init__(self, path: Path, owner_lock: OwnerLock) -> None:
        self.path = path
        self._owner_lock = owner_lock
        self._size = path.stat().st_size
        self._last_sync_time = time.monotonic()
        self._sync_timer: threading.Timer | None = None
        self._final_sync = weakref.finalize(self, sync_path, path)

    def append(self, records: bytes) -> bool:
        """Append `records`. Return False if the file has been removed or truncated."""
        try:
            with self.path.open("r+b") as file:
                if file.seek(0, os.SEEK_END) < self._size:
                    return False
                if file.tell() > self._size:  # A failed write has left an incomplete record.
                    file.truncate(file.seek(self._size))
                file.write(records)
        except FileNotFoundError:
            return False
        self._size += len(records)
        self._schedule_sync()
        return True

    def _schedule_sync(self) -> None:
        """Sync a slow evaluation at once. A timer syncs a burst of records, which a long pause may follow."""
        if self._sync_timer is not None and self._sync_timer.is_alive():
            return
        if time.monotonic() - self._last_sync_time >= SYNC_INTERVAL_SECONDS:
            sync_path(self.path)
            self._last_sync_time = time.monotonic()
            return
        self._sync_timer = threading.Timer(SYNC_INTERVAL_SECONDS, sync_path, [self.path])
        self._sync_timer.daemon = True
        self._sync_timer.start()

    def close(self) -> None:
        """Sync the file, if it still exists."""
        if self._sync_timer is not None:
            self._sync_timer.cancel()
        self._final_sync()


class JournalWriter:
    """Writes each evaluation of one recording to a journal in `directory`, and an archive at the end.

    A write error, such as a full disk, does not end the run: it is reported once, and the write is retried later.

    Attributes:
        is_complete: Whether the directory has every evaluation so far.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.is_complete = True
        self._file: _JournalFile | None = None
        self._written = Position()
        self._retry_time: float | None = None
        with open_transaction(directory):  # An unwritable directory is refused before the first evaluation.
            tempfile.TemporaryFile(dir=directory, prefix=".").close()

    def update(self, recording: Recording) -> None:
        """Append the new evaluations and generations of `recording`."""
        self.is_complete = False
        if self._retry_time is not None and time.monotonic() < self._retry_time:
            return
        try:
            self._write_updates(recording)
        except OSError as error:
            if self._retry_time is None:
                warn_about_storage(f"Cannot write to {self.directory} ({error}). The run continues, and retries.")
            self._retry_time = time.monotonic() + SYNC_INTERVAL_SECONDS

    def _write_updates(self, recording: Recording) -> None:
        if self._file is None or not self._file.append(encode_updates(recording, self._written)):
            with open_transaction(self.directory) as transaction:
                self.create_journal(transaction, recording)
        self._written = recording.log.position
        self._retry_time = None
        self.is_complete = True

    def create_journal(self, transaction: Transaction, recording: Recording) -> None:
        """Write all of `recording` to a new journal within `transaction`.

        It replaces the journals of a stored prefix of `recording`, as after a checkpoint. If the stored run has
        other or more evaluations, `recording` gets a new ID.
        """
        about = recording.about
        stored = transaction.find_run(about.id)
        if stored is not None:
            is_longer = len(stored.run.points.x) > recording.log.position.point_count
            if is_longer or get_fork_id(recording.to_run(), stored.run):
                about.id = create_id()
                stored = None
            else:
                about.merge_edits(stored.run.about)
        order = transaction.allocate_order(about) if stored is None else stored.order
        owner_lock = get_owner_lock(self.directory)
        path = self.directory / owner_lock.create_journal_name(format_stem(order, about.id))
        with open_atomic(path) as file:
            file.write(encode_header(about, recording.get_table(0, 0), order) + encode_updates(recording, Position()))
        self._file = _JournalFile(path, owner_lock)
        self._written = recording.log.position
        with suppress(PermissionError):  # In a sticky directory, another user's journal stays. Reading merges it.
            transaction.remove_files(filter(is_journal, stored.file_names if stored else ()))

    def write_archive(self, recording: Recording) -> None:
        """Replace the journal with an archive of `recording`. If that fails, the journal remains."""
        try:
            with open_transaction(self.directory) as transaction:
                transaction.save_run(recording.to_run(), self._file.path.name if self._file else None)
            self.is_complete = True
        except OSError as error:
            with suppress(OSError):
                self._write_updates(recording)
            saved_count = self._written.evaluation_count
            warn_about_storage(
                f"Cannot write the archive of run {recording.to_run().name!r} to {self.directory} ({error}). "
                f"Its journal there has {saved_count:,} of its {recording.log.evaluation_count:,} evaluations."
            )
        self.close(is_finished=self.is_complete)

    def close(self, *, is_finished: bool) -> None:
        """Mark the journal as finished if `is_finished`, or else as interrupted. A later update starts a new one."""
        if self._file is not None:
            kind = RecordKind.FINISHED if is_finished else RecordKind.INTERRUPTED
            with suppress(OSError):
                self._file.append(encode_record(kind, self._written.evaluation_count))
            self._file.close()
            self._file = None

    def __deepcopy__(self, memo: dict[int, object]) -> JournalWriter:
        return self  # It is shared like its recording.

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_file": None, "_retry_time": None}
