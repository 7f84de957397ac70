"""Atomic file writes, directory locks and versioned JSON."""

import json
import os
import re
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

lazy from filelock import FileLock

from pymoo_stop.utils.validation import InputError

type PathLike = str | os.PathLike[str]

_TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}\.partial")
_DIRECTORY_LOCK_NAME = ".writer.lock"


def as_path(path: PathLike) -> Path:
    """Convert the user's `path` to a `Path`, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A path must be a string or a Path; got {path!r:.80}")
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Unlike Path.expanduser, it accepts any string.)


def create_lock(path: Path) -> FileLock:
    """Create an unacquired lock on the file `path`, which the operating system releases when the process ends."""
    # Locking needs write permission. The file is empty, and the permissions of its directory control the access.
    return FileLock(path, mode=0o666, thread_local=False)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` if necessary, exclude other writers, and remove the temporary files of killed writers."""
    directory.mkdir(parents=True, exist_ok=True)
    with create_lock(directory / _DIRECTORY_LOCK_NAME):
        for name in filter(_TEMPORARY_NAME.fullmatch, list_file_names(directory)):
            with suppress(PermissionError):  # In a sticky directory, only the owner can remove it.
                (directory / name).unlink()
        yield


@contextmanager
def open_atomic(path: Path, temporary_directory: Path | None = None, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces `path` if the block succeeds.

    Args:
        path: The destination. Every user who may write to its directory can read it, whatever the umask.
        temporary_directory: The location of the temporary file; by default the directory of `path`.
        durable: Whether to sync the file and its directory entry, so that they survive a power failure.
    """
    temporary_path = (temporary_directory or path.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        with temporary_path.open("w+b") as file:
            _grant_read_permission(file.fileno(), path.parent)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    if durable:
        sync_path(path.parent)


def _grant_read_permission(descriptor: int, directory: Path) -> None:
    """Let the group and other users read the file `descriptor` if they may write to `directory`."""
    status = directory.stat()
    writer_bits = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if sys.platform != "win32" and writer_bits:
        with suppress(OSError):  # The user is not in that group, or the file system has no permissions.
            os.fchown(descriptor, -1, status.st_gid)
        with suppress(OSError):
            os.fchmod(descriptor, stat.S_IMODE(os.fstat(descriptor).st_mode) | writer_bits << 1)


def sync_path(path: Path) -> None:
    """Flush the file or directory `path` to the storage device, if it exists and the platform supports that."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, in UTF-8."""
    with open_atomic(path) as file:
        file.write(text.encode())


def write_json(path: Path, format_name: str, version: int, content: dict[str, Any]) -> None:
    """Write `content` to `path`, with its `format_name` and `version`."""
    write_text(path, json.dumps({"format": format_name, "version": version, **content}) + "\n")


def read_json(path: Path, format_name: str, max_version: int) -> dict[str, Any]:
    """Read a file of `write_json`. Raise if `path` has another `format_name` or a version above `max_version`."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or content.get("format") != format_name:
        raise InputError(f"{path} is damaged, or is not in the format '{format_name}'")
    check_version(path, content.get("version"), max_version)
    return content


def check_version(path: Path, version: Any, max_version: int) -> None:
    """Raise unless the format `version` of the file `path` is an integer from 1 to `max_version`."""
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged: its format version is {version!r:.60}")
    if version > max_version:
        raise InputError(
            f"{path} has format version {version}, newer than version {max_version}, which this release reads. "
            "Upgrade pymoo-stop."
        )


def list_file_names(directory: Path) -> list[str]:
    """Return the names of all entries of `directory`, in arbitrary order."""
    return os.listdir(directory)  # noqa: PTH208  (It is several times faster than Path.iterdir.)


def list_visible_entries(directory: Path) -> list[str]:
    """Return the names in `directory` that do not start with a dot. A missing directory has none."""
    if not directory.exists():
        return []
    if not directory.is_dir():
        raise InputError(f"{directory} is a file; expected a directory")
    return [name for name in list_file_names(directory) if not name.startswith(".")]
