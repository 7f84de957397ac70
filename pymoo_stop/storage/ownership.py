"""Whether the process that writes a journal is alive.

A process holds one file lock in each directory in which it records, and the names of its journals contain the token
of that lock. The operating system releases the lock when the process ends, also if it is killed.
"""

import os
import re
import uuid
import weakref
from contextlib import suppress
from pathlib import Path

lazy from filelock import BaseFileLock, Timeout

from pymoo_stop.storage.journal import JOURNAL_SUFFIX
from pymoo_stop.utils.files import create_lock, list_file_names

_JOURNAL_TOKEN = re.compile(r"\.([0-9a-f]{12})-[0-9a-f]{6}\.journal$")
_LOCK_NAME = re.compile(r"\.([0-9a-f]{12})\.owner")


class OwnerLock:
    """This process's lock in `directory`. It is released when the last reference to it is dropped."""

    def __init__(self, directory: Path) -> None:
        self._token = uuid.uuid4().hex[:12]
        self.path = _get_lock_path(directory, self._token)
        lock = create_lock(self.path)
        lock.acquire()
        weakref.finalize(self, _release_lock, lock, self.path, os.getpid())

    def create_journal_name(self, stem: str) -> str:
        """Return a new file name that starts with `stem` and refers to this lock."""
        return f"{stem}.{self._token}-{uuid.uuid4().hex[:6]}{JOURNAL_SUFFIX}"


_owner_locks: weakref.WeakValueDictionary[tuple[int, Path], OwnerLock] = weakref.WeakValueDictionary()


def get_owner_lock(directory: Path) -> OwnerLock:
    """Return this process's lock in `directory`, which its journals share. The caller holds the directory lock."""
    key = os.getpid(), directory
    lock = _owner_locks.get(key)
    if lock is None or not lock.path.exists():
        lock = _owner_locks[key] = OwnerLock(directory)
    return lock


def is_owner_alive(directory: Path, journal_name: str) -> bool:
    """Return whether the process that created `journal_name` holds its lock. The caller holds the directory lock."""
    match = _JOURNAL_TOKEN.search(journal_name)
    return match is not None and _is_locked(_get_lock_path(directory, match[1]))


def remove_stale_locks(directory: Path) -> None:
    """Remove the lock files of killed processes from `directory`. The caller holds the directory lock."""
    for name in filter(_LOCK_NAME.fullmatch, list_file_names(directory)):
        with suppress(OSError):
            if not _is_locked(directory / name):
                (directory / name).unlink()


def _get_lock_path(directory: Path, token: str) -> Path:
    return directory / f".{token}.owner"


def _is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with create_lock(path).acquire(blocking=False):
            return False
    except Timeout, PermissionError:  # If the lock cannot be tested, its owner may be alive.
        return True


def _release_lock(lock: BaseFileLock, path: Path, process_id: int) -> None:
    if os.getpid() == process_id:  # A forked child must not release its parent's lock.
        with suppress(OSError):
            lock.release()
            path.unlink()
