"""The journal: an unfinished run as a sequence of checksummed records. docs/formats.md specifies it."""

import json
import struct
import zlib
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.evaluation_log import Position
from pymoo_stop.core.evaluation_table import EvaluationTable, State
from pymoo_stop.storage.legacy import decode_version_2_journal
from pymoo_stop.storage.metadata import RunMetadata
from pymoo_stop.storage.recording import Recording, close_history
from pymoo_stop.storage.run import Run
from pymoo_stop.utils.arrays import Array

JOURNAL_SUFFIX = ".journal"
_MAGIC = b"pymoo-stop journal 3\n"
_PREFIX = struct.Struct("<BQQ")  # The record's kind, its payload's length, and the run's evaluation count after it.
_CHECKSUMS = struct.Struct("<II")  # The CRC-32 of the prefix, and that of the payload.
_INTEGER_COLUMN_COUNT = 3  # ids, states and replicate_of.


class RecordKind(IntEnum):
    """The kinds of record. `DAMAGED` is never stored: it stands for a record whose checksum is wrong."""

    DAMAGED = 0
    HEADER = 1
    EVALUATION = 2
    GENERATION = 3
    INTERRUPTED = 4
    FINISHED = 5


class Journal(NamedTuple):
    """The content of a journal, up to its first damaged record if it `is_damaged`."""

    run: Run
    order: int | None
    is_damaged: bool
    is_closed: bool


def encode_record(kind: RecordKind, evaluation_count: int, payload: bytes = b"") -> bytes:
    """Return a record of this `kind` with `payload`, after which the run has `evaluation_count` evaluations."""
    prefix = _PREFIX.pack(kind, len(payload), evaluation_count)
    return prefix + _CHECKSUMS.pack(zlib.crc32(prefix), zlib.crc32(payload)) + payload


def encode_header(about: RunMetadata, table: EvaluationTable, order: int) -> bytes:
    """Return the start of a journal for `about`, with the column counts of `table` and the sort key `order`."""
    widths = [array.shape[1] for array in table if array.ndim == 2]
    header = about.to_json() | {"finished": False, "widths": widths, "order": order}
    return _MAGIC + encode_record(RecordKind.HEADER, 0, json.dumps(header).encode())


def encode_evaluations(table: EvaluationTable, evaluation_count: int) -> bytes:
    """Return one record per row of `table`. After the last row, the run has `evaluation_count` evaluations."""
    rows = np.column_stack(table[:-1]).astype("<f8", copy=False)
    counts = range(evaluation_count - len(rows) + 1, evaluation_count + 1)
    return b"".join(
        encode_record(RecordKind.EVALUATION, max(count, 0), row.tobytes() + origin.encode())
        for row, origin, count in zip(rows, table.origins.tolist(), counts, strict=True)
    )


def encode_updates(recording: Recording, written: Position) -> bytes:
    """Return the records that extend a journal from the position `written` to the end of `recording`."""
    log = recording.log
    records = []
    for end in (*log.generation_ends[written.generation_count :], log.position):
        if end.point_count > written.point_count:
            table = recording.get_table(written.point_count, end.point_count)
            records.append(encode_evaluations(table, end.evaluation_count))
        if end.generation_count > written.generation_count:
            members = np.array([log.ids[row] for row in log.generations[written.generation_count].tolist()], "<i8")
            records.append(encode_record(RecordKind.GENERATION, end.evaluation_count, members.tobytes()))
        written = end
    return b"".join(records)


def decode_journal(content: bytes) -> Journal:
    """Parse `content`. If it has no intact evaluation, raise any of the errors of json and NumPy."""
    if not content.startswith(_MAGIC):
        run, is_damaged = decode_version_2_journal(content)
        return Journal(run, None, is_damaged, is_closed=True)
    header = {}
    origins: list[str] = []
    numbers = bytearray()
    generations: list[Array] = []
    ends: list[Position] = []
    kind = RecordKind.DAMAGED
    evaluation_count = row_length = 0
    for kind, count, payload in _read_records(content):
        if kind == RecordKind.HEADER:
            header = json.loads(payload)
            row_length = 8 * (sum(header["widths"]) + _INTEGER_COLUMN_COUNT)
        elif kind == RecordKind.EVALUATION:
            numbers += payload[:row_length]
            origins.append(payload[row_length:].decode())
        elif kind == RecordKind.GENERATION:
            generations.append(np.frombuffer(payload, "<i8"))
            ends.append(Position(len(origins), len(generations), count))
        evaluation_count = max(evaluation_count, count)
    if not origins:
        raise ValueError("it has no intact evaluation")
    about = RunMetadata.from_json(header | {"finished": kind == RecordKind.FINISHED})
    table = _create_table(np.frombuffer(numbers, "<f8").reshape(len(origins), -1), origins, header["widths"])
    run = _create_run(about, table, generations, [*ends, Position(len(origins), len(generations), evaluation_count)])
    is_closed = kind in (RecordKind.INTERRUPTED, RecordKind.FINISHED)
    return Journal(run, int(header["order"]), kind == RecordKind.DAMAGED, is_closed)


def _read_records(content: bytes) -> Iterator[tuple[RecordKind, int, bytes]]:
    """Yield the kind, the evaluation count and the payload of each record, up to the first damaged one.

    An incomplete last record is not damaged: its writer is still appending it, or was killed.
    """
    start = len(_MAGIC)
    while (payload_start := start + _PREFIX.size + _CHECKSUMS.size) <= len(content):
        prefix = content[start : start + _PREFIX.size]
        kind, length, evaluation_count = _PREFIX.unpack(prefix)
        prefix_checksum, payload_checksum = _CHECKSUMS.unpack_from(content, start + _PREFIX.size)
        is_prefix_intact = zlib.crc32(prefix) == prefix_checksum
        start = payload_start + length
        if is_prefix_intact and start > len(content):
            return
        if not is_prefix_intact or zlib.crc32(payload := content[payload_start:start]) != payload_checksum:
            yield RecordKind.DAMAGED, 0, b""
            return
        yield RecordKind(kind), evaluation_count, payload


def _create_table(numbers: Array, origins: list[str], widths: list[int]) -> EvaluationTable:
    *columns, integers = np.split(numbers, np.cumsum(widths), axis=1)
    return EvaluationTable._make([*columns, *integers.T.astype(np.int64), np.array(origins)])


def _create_run(about: RunMetadata, table: EvaluationTable, generations: list[Array], ends: list[Position]) -> Run:
    """Create a run from all rows of a journal. `generations` hold IDs, and `ends` count those rows."""
    # A later row replaces an earlier one with the same ID, as when a pending evaluation completes.
    latest_rows = np.sort(len(table.ids) - 1 - np.unique(table.ids[::-1], return_index=True)[1])
    is_computed = table.states[latest_rows] <= State.FAILED
    computed_rows = latest_rows[is_computed]
    table = table.select_rows(np.concatenate([computed_rows, latest_rows[~is_computed]]))
    id_order = table.ids.argsort()
    sorted_ids = table.ids[id_order]
    members = [id_order[sorted_ids.searchsorted(ids)] for ids in generations]
    point_counts = computed_rows.searchsorted([end.point_count for end in ends]).tolist()
    ends = [end._replace(point_count=count) for end, count in zip(ends, point_counts, strict=True)]
    points = table.select_rows(slice(len(computed_rows))).to_points(about.equality_encoding)
    return Run(about, close_history(points, members, ends, table))
