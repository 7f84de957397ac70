"""The archive: one run as a NumPy `.npz` file. docs/formats.md specifies it.

The ZIP comment locates the JSON header and holds a checksum of the file. If the checksum matches, the arrays are
parsed on first use. The run keeps the file's content, so it does not depend on the file after loading.
"""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from pymoo_stop.core.evaluation_table import EvaluationTable, State
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.storage.legacy import upgrade_version_1
from pymoo_stop.storage.metadata import RunMetadata
from pymoo_stop.storage.run import History, Run
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.memory import check_memory

ARCHIVE_SUFFIX = ".npz"
_COMMENT_LENGTH = 40  # In hexadecimal: the header's start (16 digits), its end (16), and the CRC-32 (8).
_CHECKSUM_LENGTH = 8
_NPY_PREFIX_LENGTH = 10  # The magic string, the version and the length of the header.


class _DeferredRun(Run):
    """A run whose arrays are parsed from `get_content()` on first use."""

    def __init__(self, header: Mapping[str, Any], get_content: Callable[[], memoryview]) -> None:
        super().__init__(RunMetadata.from_json(header), None)
        x, f, g = (np.array(row, float, ndmin=2) for row in header["best"])
        self.best = Points(x.astype(header["dtype"], copy=False), Values(f, g))
        self.spent = int(header["evaluation_count"])
        self._get_content = get_content

    @cached_property
    def history(self) -> History:  # type: ignore[override]
        """The points and generations."""
        history = _create_history(self.about, _read_arrays(self._get_content())).set_read_only()
        self._get_content = lambda: memoryview(b"")  # This releases the content.
        return history


def encode_archive(run: Run, order: int) -> bytes:
    """Return the content of the archive of `run`, whose sort key in the directory is `order`."""
    history = run.history
    _check_history(run.about, history)
    best = run.best
    summary = {"best": [array[0].tolist() for array in (best.x, *best.values)], "dtype": best.x.dtype.name}
    header = json.dumps(run.about.to_json() | summary | {"evaluation_count": run.spent, "order": order}).encode()
    arrays: dict[str, Any] = {"x": history.points.x, "f": history.points.values.objectives, "g": history.points.g}
    if history.table is not None:
        arrays = history.table._asdict() | {"origins": history.table.origins.astype(bytes)}
    arrays |= {"members": history.members, "starts": history.starts, "evaluations": history.evaluations}
    file = io.BytesIO()
    np.savez(file, about=np.frombuffer(header, np.uint8), **arrays)
    content = file.getvalue()
    start = content.index(header)
    # A ZIP file ends with the length of its comment, and then the comment.
    content = content[:-2] + struct.pack("<H", _COMMENT_LENGTH) + b"%016x%016x" % (start, start + len(header))
    return content + b"%08x" % zlib.crc32(content)


def decode_archive(get_content: Callable[[], memoryview], default_id: str) -> tuple[Run, int | None]:
    """Return the run in `get_content()`, and its sort key if it has one. Version 1 gets `default_id` as its ID.

    Damaged content raises any of the errors of zipfile, json and NumPy.
    """
    content = get_content()
    if content[-_CHECKSUM_LENGTH:] == b"%08x" % zlib.crc32(content[:-_CHECKSUM_LENGTH]):
        start, end = struct.unpack(">QQ", bytes.fromhex(str(content[-_COMMENT_LENGTH:-_CHECKSUM_LENGTH], "ascii")))
        header = json.loads(bytes(content[start:end]))
        return _DeferredRun(header, get_content), int(header["order"])
    arrays = _read_arrays(content)
    if "about" not in arrays:
        about = upgrade_version_1(arrays, default_id)
        return Run(about, _create_history(about, arrays)), None
    header = json.loads(arrays["about"].tobytes())
    about = RunMetadata.from_json(header)
    return Run(about, _create_history(about, arrays)), int(header["order"]) if "order" in header else None


def _read_arrays(content: memoryview) -> dict[str, Array]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        check_memory(sum(member.file_size for member in members), "Unpacking it")
        if any(member.comment for member in members):  # A damaged comment length hides the later members.
            raise ValueError("the list of arrays is wrong")
        # `ZipFile.read` verifies the checksum of the member.
        return {member.filename.removesuffix(".npy"): _parse_array(archive.read(member)) for member in members}


def _parse_array(content: bytes) -> Array:
    """Parse the `.npy` file `content`. Parsing its header takes most of the time, and headers repeat."""
    header_length = content.index(b"\n", _NPY_PREFIX_LENGTH) + 1
    shape, is_fortran_order, dtype = _parse_array_header(content[:header_length])
    if dtype.hasobject:
        raise ValueError("it contains a pickle")
    return (
        np.frombuffer(content, dtype, offset=header_length)
        .reshape(shape, order="F" if is_fortran_order else "C")
        .copy()
    )


@lru_cache(maxsize=1024)
def _parse_array_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    file = io.BytesIO(header)
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)


def _create_history(about: RunMetadata, arrays: dict[str, Array]) -> History:
    points = Points(arrays["x"], Values.of(arrays["f"], arrays["g"]))
    table = None
    if "ids" in arrays:
        arrays["origins"] = arrays["origins"].astype(str)
        table = EvaluationTable._make(arrays[name] for name in EvaluationTable._fields)
        points = table.select_rows(slice((table.states <= State.FAILED).sum())).to_points(about.equality_encoding)
    history = History(points, arrays["members"], arrays["starts"], arrays["evaluations"], table)
    _check_history(about, history)
    return history


def _check_history(about: RunMetadata, history: History) -> None:
    x = history.points.x
    members = history.members
    starts = history.starts
    if x.dtype not in (np.float32, np.float64) or x.shape != (len(history.points.f), about.space.dim):
        raise ValueError("x must be floating-point, with a row for each value and a column for each variable")
    if any(array.dtype != np.int64 or array.ndim != 1 for array in (members, starts, history.evaluations)):
        raise ValueError("members, starts and evaluations must be vectors of 64-bit integers")
    if len(starts) != len(history.evaluations) + 1 or starts[0] != 0 or starts[-1] != len(members):
        raise ValueError("starts does not divide the members into generations")
    if np.diff(starts).min() < 1 or members.min() < 0 or members.max() >= len(x):
        raise ValueError("a generation is empty, or has a member that is not a point")
    if history.table is not None and len(set(map(len, history.table))) > 1:
        raise ValueError("the arrays of the evaluations differ in length")
