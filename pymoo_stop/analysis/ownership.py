"""Writing a report's files among a user's: only what this package wrote, and nobody has edited, is replaced."""

import hashlib
import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from pymoo_stop.utils.files import open_atomic, read_json, write_json
from pymoo_stop.utils.validation import InputError

LEDGER = ".report.json"
PAGE = "report.html"
_FORMAT = "pymoo-stop report"
_MARK = b"<title>pymoo-stop report</title>"


def has_report(directory: Path) -> bool:
    """Return whether this package has written a report into a directory."""
    return (directory / LEDGER).is_file() or _MARK in _read_content(directory / PAGE)


def replace_files(directory: Path, files: Mapping[str, bytes]) -> dict[str, str]:
    """Write the files, and delete ours that are no longer among them. Return the name that each was given."""
    old_digests = _read_ledger(directory)
    owned_names = {
        name for name, digests in old_digests.items() if _compute_digest(_read_content(directory / name)) in digests
    }
    names = {name: _find_free_name(directory, name, owned_names) for name in files}
    new_digests = {names[name]: [_compute_digest(content)] for name, content in files.items()}
    # Should this be killed halfway, both the old and the new contents are known to be ours.
    all_digests = {name: old_digests.get(name, []) + new_digests.get(name, []) for name in (*owned_names, *new_digests)}
    write_json(directory / LEDGER, _FORMAT, 1, {"files": all_digests})
    for name, content in files.items():
        (directory / names[name]).parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(directory / names[name], directory, durable=False) as file:
            file.write(content)
    for name in owned_names - new_digests.keys():
        (directory / name).unlink(missing_ok=True)
        with suppress(OSError):
            (directory / name).parent.rmdir()
    write_json(directory / LEDGER, _FORMAT, 1, {"files": new_digests})
    return names


def _find_free_name(directory: Path, name: str, owned_names: set[str]) -> str:
    path = PurePosixPath(name)
    candidates = (str(path.with_stem(f"{path.stem}.{number}")) if number > 1 else name for number in count(1))
    free_name = next(
        candidate for candidate in candidates if candidate in owned_names or not (directory / candidate).exists()
    )
    if free_name != name:
        warnings.warn(f"{directory / name} is yours, and is left as it is. The new one is {free_name}.", stacklevel=2)
    return free_name


def _read_ledger(directory: Path) -> dict[str, list[str]]:
    """Return the digests of what was written last time. Names that lead out of the directory do not count."""
    try:
        files = dict(read_json(directory / LEDGER, _FORMAT, 1)["files"])
    except OSError, InputError, KeyError, TypeError:
        files = {name: [_compute_digest(_read_content(directory / name))] for name in _find_version_1_files(directory)}
    contained_names = (name for name in files if (directory / name).resolve().is_relative_to(directory.resolve()))
    return {name: list(files[name]) for name in contained_names if (directory / name).is_file()}


def _find_version_1_files(directory: Path) -> Iterator[str]:
    """Recognize the files of a report that has no ledger by what is in them."""
    page = _read_content(directory / PAGE)
    if _MARK not in page:
        return
    yield PAGE
    starts = {
        "summary.csv": (
            b"problem,algorithm,method,runs,failed,group,",
            (b",p", b",note", b",ert_high", b",speed_up_high"),
        ),
        "curves.csv": (b"problem,instance,algorithm,method,run,", (b",evaluations,best",)),
        "table.tex": (rb"\documentclass", (b"{article}",)),
    }
    for name, (start, ends) in starts.items():
        first_line = _read_content(directory / name).partition(b"\n")[0]
        if first_line.startswith(start) and first_line.endswith(ends):
            yield name
    for figure in directory.glob("figures/*.pdf"):
        if f"(figures/{figure.name})".encode() in page:
            yield from (f"figures/{figure.stem}.pdf", f"figures/{figure.stem}.png")
    for description in directory.glob("ioh/*/IOHprofiler_*.json"):
        with suppress(ValueError, LookupError, TypeError):
            content = json.loads(description.read_bytes())
            if content["suite"] == "pymoo-stop":
                prefix = f"ioh/{description.parent.name}"
                yield from (f"{prefix}/{description.name}", f"{prefix}/{content['scenarios'][0]['path']}")


def _read_content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
