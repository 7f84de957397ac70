"""Readers for format versions 1 and 2. An archive of version 2 is a subset of version 3, and needs none."""

import json

import numpy as np

from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.evaluation_table import Origin
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.core.values import Values
from pymoo_stop.storage.metadata import RunMetadata
from pymoo_stop.storage.recording import Recording
from pymoo_stop.storage.run import Run
from pymoo_stop.utils.arrays import Array

_POINTS_RECORD = 1.0
_GENERATION_RECORD = 2.0
_PREFIX_LENGTH = 3  # A record starts with its kind, its row count, and the run's evaluation count after it.
_SECTOR_BYTES = 512


def upgrade_version_1(arrays: dict[str, Array], run_id: str) -> RunMetadata:
    """Add the missing `arrays` of an archive that stores only the populations, and return metadata with `run_id`."""
    count, dim = arrays["x"].shape
    arrays["g"] = arrays.get("violation", np.empty((count, 0)))
    arrays["members"] = np.arange(count, dtype=np.int64)
    is_generated = bool(arrays["generated"])
    return RunMetadata(
        Space((arrays["lower"], arrays["upper"]), dim),
        id=run_id,
        time=None,
        align="box" if is_generated else "native",
        in_unit_box=is_generated,
        has_values=len(arrays["evaluations"]) > 1 or not np.isnan(arrays["f"]).all(),
    )


def decode_version_2_journal(content: bytes) -> tuple[Run, bool]:
    """Return the run in `content`, which is a line of JSON and then records of doubles, and whether it is damaged.

    These records have no checksum. A power failure zeroes a file from a sector boundary to its end, so such a tail
    is discarded.
    """
    intact_length = -(-len(content.rstrip(b"\0")) // _SECTOR_BYTES) * _SECTOR_BYTES
    is_damaged = intact_length < len(content)
    line, _, records = content[:intact_length].partition(b"\n")
    header = json.loads(line)
    widths = header["widths"]
    about = RunMetadata.from_json(header["about"])
    log = EvaluationLog(about.space.dim)
    remainder = np.frombuffer(records, "<f8", len(records) // 8)
    while len(remainder) > _PREFIX_LENGTH:
        kind, count, evaluation_count = remainder[:_PREFIX_LENGTH].tolist()
        if kind not in (_POINTS_RECORD, _GENERATION_RECORD) or not count >= 1:
            is_damaged = True
            break
        end = _PREFIX_LENGTH + int(count) * (sum(widths) if kind == _POINTS_RECORD else 1)
        if end > len(remainder):
            break
        body = remainder[_PREFIX_LENGTH:end]
        if kind == _POINTS_RECORD:
            x, f, g = np.split(body.reshape(int(count), -1), np.cumsum(widths)[:2], axis=1)
            cost = int(evaluation_count) - log.evaluation_count
            log.add(Points(x, Values(f, g)), None, cost, Origin.UNKNOWN)
        elif 0 <= body.min() <= body.max() < len(log):
            log.end_generation(body.astype(np.int64))
        remainder = remainder[end:]
    if not len(log):
        raise ValueError("it has no intact evaluation")
    return Recording(about, log).to_run(), is_damaged
