"""The names of run files, and reading one file."""

import mmap
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pymoo_stop.storage.archive import ARCHIVE_SUFFIX, decode_archive
from pymoo_stop.storage.journal import JOURNAL_SUFFIX, decode_journal
from pymoo_stop.storage.metadata import derive_id
from pymoo_stop.storage.run import Run
from pymoo_stop.utils.files import list_file_names
from pymoo_stop.utils.validation import InputError

NO_ORDER = -1
_ID = re.compile(r"[0-9a-f]{32}")
_ORDER = re.compile(r"(\d{7,18})-")


class DamagedFileError(InputError):
    """The content of a run file cannot be parsed."""


class FileSignature(NamedTuple):
    """The state of a file. It changes whenever the file is modified or replaced."""

    name: str
    inode: int
    size: int
    modified_ns: int

    @classmethod
    def from_status(cls, name: str, status: os.stat_result) -> FileSignature:
        """Create the signature of the file `name` from its `status`."""
        return cls(name, status.st_ino, status.st_size, status.st_mtime_ns)


class RunFile(NamedTuple):
    """A parsed archive or journal.

    Attributes:
        signature: The state of the file when it was read.
        run: Its content.
        order: The sort key of the run in the directory.
        is_damaged: Whether `run` is only the intact beginning of the file.
        is_closed: False for a journal whose writer may still append to it.
    """

    signature: FileSignature
    run: Run
    order: int
    is_damaged: bool = False
    is_closed: bool = True


def list_run_files(directory: Path) -> list[str]:
    """Return the sorted names of the archives and journals in `directory`."""
    suffixes = ARCHIVE_SUFFIX, JOURNAL_SUFFIX
    return sorted(name for name in list_file_names(directory) if name[0] != "." and name.lower().endswith(suffixes))


def format_stem(order: int, run_id: str) -> str:
    """Return the file name, without a suffix, of the run `run_id` with the sort key `order`."""
    return f"{max(order, 0):016d}-{run_id}"


def parse_id(name: str) -> str | None:
    """Return the run ID in the file `name`, or None if a user has renamed the file."""
    match = _ID.search(name)
    return match[0] if match else None


def parse_order(name: str) -> int:
    """Return the sort key in the file `name`, or `NO_ORDER` if a user has renamed the file."""
    match = _ORDER.match(name)
    return int(match[1]) if match else NO_ORDER


def is_journal(name: str) -> bool:
    """Return whether the file `name` is a journal."""
    return name.lower().endswith(JOURNAL_SUFFIX)


def get_signature(directory: Path, name: str) -> FileSignature:
    """Return the current signature of the file `name` in `directory`."""
    return FileSignature.from_status(name, os.stat(f"{directory}/{name}"))  # noqa: PTH116  (Path is much slower.)


def read_run_file(directory: Path, name: str, *, use_memory_map: bool = False) -> RunFile:
    """Read the file `name` in `directory`. The result does not change if the file is later replaced or deleted.

    Args:
        directory: The directory of a knowledge base.
        name: The name of an archive or a journal.
        use_memory_map: Whether to map an archive into memory instead of copying its content.

    Raises:
        OSError: The file cannot be read.
        DamagedFileError: It has no intact run.
    """
    path = f"{directory}/{name}"
    get_content: Callable[[], memoryview]
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (Path is much slower.)
        signature = FileSignature.from_status(name, os.fstat(file.fileno()))
        if use_memory_map and signature.size and not is_journal(name):
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
            get_content = partial(_get_mapped_content, mapping, directory, signature)
        else:
            get_content = memoryview(file.read()).toreadonly
    try:
        if is_journal(name):
            run, order, is_damaged, is_closed = decode_journal(bytes(get_content()))
            return RunFile(signature, run, parse_order(name) if order is None else order, is_damaged, is_closed)
        run, order = decode_archive(get_content, parse_id(name) or derive_id(name.encode(errors="replace")))
        return RunFile(signature, run, parse_order(name) if order is None else order)
    except Exception as error:  # zipfile, json and NumPy raise many types of error on damaged content.
        raise DamagedFileError(f"{path} is damaged ({type(error).__name__}: {error})") from None


def _get_mapped_content(mapping: mmap.mmap, directory: Path, signature: FileSignature) -> memoryview:
    """Return `mapping`, unless its file was overwritten in place: reading a truncated mapping crashes the process."""
    try:
        current = get_signature(directory, signature.name)
    except OSError:  # A mapping outlives the deletion of its file.
        return memoryview(mapping)
    if current.inode == signature.inode and current != signature:
        raise InputError(f"{directory / signature.name} was overwritten after it was loaded; load the directory again")
    return memoryview(mapping)
