"""The evaluation logs of a batch of runs, as a strategy sees them."""

from collections.abc import Sequence
from typing import Protocol

from pymoo_stop.core.points import Points


class PointSource(Protocol):
    """An evaluation log whose points are in the normalized space."""

    @property
    def points(self) -> Points:
        """All evaluated points."""


class Archive:
    """Every point that the runs have evaluated, in order and in the normalized space. `archive[r]` is that of run r."""

    def __init__(self, logs: Sequence[PointSource] = ()) -> None:
        self._logs = logs

    @property
    def size(self) -> int:
        """The number of points of each run."""
        return len(self[0].x) if self._logs else 0

    def __getitem__(self, run: int) -> Points:
        return self._logs[run].points
