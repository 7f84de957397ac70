"""From the files of a directory to its runs: merging the copies of one run, and sorting.

A run has several files if it was edited while its journal was open, if a file was copied or restored, or if two
directories were merged.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from pymoo_stop.storage.metadata import derive_id
from pymoo_stop.storage.run import Run
from pymoo_stop.storage.run_files import NO_ORDER, FileSignature, RunFile

MIN_TIMESTAMP_ORDER = 10**12
"""Version 3 uses timestamps as sort keys. Lower keys are the sequence numbers of versions 1 and 2."""


@dataclass
class StoredRun:
    """A `run` with the most evaluations and the latest edits of its `files`, and its sort key `order`."""

    run: Run
    order: int
    files: list[RunFile]

    @property
    def file_names(self) -> list[str]:
        """The names of its files."""
        return [file.signature.name for file in self.files]

    def merge_run(self, other: Run) -> bool:
        """Add the evaluations and the edits that only the copy `other` has, and return whether there were any."""
        has_edits = self.run.about.merge_edits(other.about)
        if _get_progress(other) <= _get_progress(self.run):
            return has_edits
        self.run = Run(self.run.about.copy(finished=other.about.finished), other.history)
        return True


def merge_copies(files: Iterable[RunFile]) -> list[StoredRun]:
    """Return the runs in `files`, oldest first. A copy whose evaluations diverge becomes a run with another ID."""
    by_id: dict[str, StoredRun] = {}
    for file in sorted(files, key=lambda file: (file.order == NO_ORDER, file.order, file.signature.name)):
        while (stored := by_id.get(file.run.id)) and (fork_id := get_fork_id(file.run, stored.run)):
            file.run.about.id = fork_id
        if stored is None:
            by_id[file.run.id] = StoredRun(file.run, file.order, [file])
        else:
            stored.merge_run(file.run)
            stored.files.append(file)
    return _sort_runs(list(by_id.values()))


def get_fork_id(run: Run, other: Run) -> str | None:
    """Return None if `run` is a prefix of `other` or the reverse. Otherwise return a new ID for `run`.

    The ID depends on the first differing evaluation, so it stays the same while `run` grows.
    """
    count = min(len(run.points.x), len(other.points.x))
    rows, other_rows = (
        np.hstack([copy.points.x[:count], copy.points.values.objectives[:count]]) for copy in (run, other)
    )
    if rows.shape != other_rows.shape:
        return derive_id(run.id.encode() + rows[0].tobytes())
    differs = ((rows != other_rows) & ~(np.isnan(rows) & np.isnan(other_rows))).any(axis=1)
    return derive_id(run.id.encode() + rows[differs.argmax()].tobytes()) if differs.any() else None


def get_saved_state(run: Run, signatures: Iterable[FileSignature]) -> Hashable:
    """Return a value that changes with the committed metadata of `run` and with the `signatures` of its files."""
    return frozenset(signatures), run.about.finished, frozenset(run.about.revisions.items())


def _get_progress(run: Run) -> tuple[int, bool, int]:
    return len(run.points.x), run.about.finished, len(run)


def _sort_runs(runs: list[StoredRun]) -> list[StoredRun]:
    """Sort `runs`, which are in the order of their keys. Those of versions 1 and 2 come first."""
    numbered = [stored for stored in runs if stored.order < MIN_TIMESTAMP_ORDER]
    numbers = [stored.order for stored in numbered]
    if NO_ORDER in numbers or len(set(numbers)) < len(numbers):  # Their files were renamed or merged.
        numbered.sort(key=lambda stored: stored.run.time.timestamp() if stored.run.time else -math.inf)
    return numbered + [stored for stored in runs if stored.order >= MIN_TIMESTAMP_ORDER]
