"""Reading the directory of a knowledge base. Files are replaced atomically or appended to, so readers need no lock."""

import warnings
from contextlib import suppress
from pathlib import Path

from pymoo_stop.storage.merging import get_saved_state, merge_copies
from pymoo_stop.storage.run import Run
from pymoo_stop.storage.run_files import DamagedFileError, RunFile, get_signature, list_run_files, read_run_file
from pymoo_stop.utils.files import list_visible_entries, read_json
from pymoo_stop.utils.memory import fits_in_memory
from pymoo_stop.utils.text import escape_control_characters
from pymoo_stop.utils.validation import InputError

FORMAT_NAME = "pymoo-stop knowledge base"
FORMAT_VERSION = 3
MANIFEST_NAME = "knowledge.json"
_MAX_LISTINGS = 10
_MEMORY_RESERVE_FACTOR = 4  # A directory above a quarter of the memory limit is memory-mapped instead of read.
_MIN_MAPPED_BYTES = 2**18  # The number of mappings is limited, so smaller files are always read.


class StorageWarning(UserWarning):
    """A file of a knowledge base could not be read or written."""


def warn_about_storage(message: str) -> None:
    """Issue a `StorageWarning` with `message`, which may contain names of files and runs."""
    warnings.warn(
        escape_control_characters(message), StorageWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),)
    )


def check_directory(directory: Path) -> None:
    """Raise unless `directory` is missing, empty, or a knowledge base of a supported version."""
    if list_visible_entries(directory):  # A writer creates the manifest first, so it is checked last.
        if not (directory / MANIFEST_NAME).exists():
            raise InputError(f"{directory} has other files and no {MANIFEST_NAME}; choose a new or empty directory")
        read_json(directory / MANIFEST_NAME, FORMAT_NAME, FORMAT_VERSION)


def load_runs(directory: Path) -> list[Run]:
    """Return the runs in `directory`, oldest first. A damaged or unreadable file is skipped with a warning."""
    if not directory.exists():
        raise InputError(f"{directory} is not a saved knowledge base: it does not exist")
    check_directory(directory)
    directory = directory.absolute()
    files: dict[str, RunFile | None] = {}
    for _ in range(_MAX_LISTINGS):  # A concurrent writer may replace a journal with an archive after a listing.
        names = [name for name in list_run_files(directory) if name not in files]
        if not names:
            break
        mapped_names = _select_mapped_files(directory, names)
        files |= {name: _read_or_warn(directory, name, name in mapped_names) for name in names}
    stored_runs = merge_copies(filter(None, files.values()))
    for stored in stored_runs:
        stored.run.saved_states.add(get_saved_state(stored.run, (file.signature for file in stored.files)))
    return [stored.run for stored in stored_runs]


def _select_mapped_files(directory: Path, names: list[str]) -> set[str]:
    sizes = {}
    for name in names:
        with suppress(OSError):
            sizes[name] = get_signature(directory, name).size
    if fits_in_memory(_MEMORY_RESERVE_FACTOR * sum(sizes.values())):
        return set()
    return {name for name, size in sizes.items() if size >= _MIN_MAPPED_BYTES}


def _read_or_warn(directory: Path, name: str, use_memory_map: bool) -> RunFile | None:
    try:
        file = read_run_file(directory, name, use_memory_map=use_memory_map)
    except (DamagedFileError, OSError) as error:
        if not isinstance(error, FileNotFoundError) or (directory / name).is_symlink():
            warn_about_storage(f"{error}. The file is skipped.")
        return None
    if file.is_damaged:
        warn_about_storage(f"{directory / name} is damaged after {file.run.spent:,} evaluations; the rest is skipped.")
    return file
