"""One recorded run."""

from collections.abc import Hashable, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.box import Box
from pymoo_stop.core.evaluation_table import EvaluationTable, Origin
from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import Estimate, detect_noise, estimate_best
from pymoo_stop.core.space import Space
from pymoo_stop.storage.metadata import Features, RunMetadata, check_features
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError


class History(NamedTuple):
    """The evaluated points in order, and the generations as indices into them.

    Generation g is `members[starts[g] : starts[g + 1]]`, best first, and ended after `evaluations[g]` evaluations.
    `table` is None if nothing else is known about the evaluations. Otherwise its first rows are the `points`, and
    pending and cancelled evaluations follow.
    """

    points: Points
    members: Array
    starts: Array
    evaluations: Array
    table: EvaluationTable | None = None

    @classmethod
    def from_generations(
        cls,
        points: Points,
        generations: Sequence[Array],
        evaluations: Sequence[int] | Array,
        table: EvaluationTable | None = None,
    ) -> History:
        """Create a history from the indices into `points` of each of `generations`."""
        starts = np.cumsum([0, *map(len, generations)], dtype=np.int64)
        return cls(points, np.concatenate(generations).astype(np.int64), starts, np.array(evaluations, np.int64), table)

    def set_read_only(self) -> History:
        """Make all arrays read-only, and return the history."""
        arrays = (self.points.x, *self.points.values, self.members, self.starts, self.evaluations, *(self.table or ()))
        for array in arrays:
            array.flags.writeable = False
        return self


class Run:
    """One run in a knowledge base. `run[g]` is generation g, best first, and `len(run)` the number of generations.

    Attributes:
        about: Its metadata: the variables, ID, name, time, features and notes. Each is also an attribute of the run,
            and the last four can be set.
        history: Its points and generations.

    Examples:
        >>> from pymoo_stop import KnowledgeBase
        >>> run = KnowledgeBase().add([[0.2], [0.7]], [9, 4], name="monday")
        >>> run.name, run.best.x.tolist(), run.points.f.tolist()
        ('monday', [[0.7]], [9.0, 4.0])
    """

    def __init__(self, about: RunMetadata, history: History | None) -> None:
        self.about = about
        self.cache: dict[Hashable, object] = {}
        """Results that methods have computed from this run alone."""
        self.saved_states: set[Hashable] = set()
        """The states of files that are known to contain this run, which lets a save skip reading them."""
        if history is not None:  # A subclass may load it on first use.
            self.history = history.set_read_only()

    @property
    def id(self) -> str:
        """The unique identifier."""
        return self.about.id

    @property
    def name(self) -> str:
        """The name in logs: the given name, or else one derived from the ID."""
        return self.about.name or f"run-{self.id[:6]}"

    @name.setter
    def name(self, name: str) -> None:
        self.about.name = str(name)

    @property
    def time(self) -> datetime | None:
        """The start time, if it is known."""
        return self.about.time

    @time.setter
    def time(self, time: datetime | None) -> None:
        if not isinstance(time, datetime | None):
            raise InputError(f"time must be a datetime; got {time!r:.60}")
        self.about.time = time

    @property
    def features(self) -> dict[str, float | str]:
        """The user's description of the task."""
        return self.about.features

    @features.setter
    def features(self, features: Features) -> None:
        self.about.features = check_features(features)

    @property
    def notes(self) -> str:
        """Free text."""
        return self.about.notes

    @notes.setter
    def notes(self, notes: str) -> None:
        self.about.notes = str(notes)

    @property
    def space(self) -> Space:
        """The variables."""
        return self.about.space

    @property
    def box(self) -> Box:
        """The bounds."""
        return self.space.box

    @property
    def points(self) -> Points:
        """Every evaluated point, in order. A generated source has them in the normalized space."""
        return self.history.points

    @cached_property
    def table(self) -> EvaluationTable:
        """One row per evaluation: `x`, `f`, `g`, `h`, `residuals`, `ids`, `states`, `replicate_of` and `origins`."""
        return self.history.table or EvaluationTable.from_points(self.points, has_values=self.about.has_values)

    @property
    def evaluations(self) -> Array:
        """The cumulative evaluation count at the end of each generation."""
        return self.history.evaluations

    @cached_property
    def spent(self) -> int:
        """The total evaluation count."""
        return int(self.evaluations[-1])

    @cached_property
    def is_noisy(self) -> bool | None:
        """Whether the replicates of a point differ, or None if no point has any."""
        return detect_noise(self.points)

    @cached_property
    def estimate(self) -> Estimate | None:
        """The best point by estimated mean, with its standard error; None unless a run of one objective `is_noisy`."""
        if not self.is_noisy:
            return None
        return estimate_best(self.points, self.table.origins[: len(self.points.x)] == Origin.ESTIMATE)

    @cached_property
    def best(self) -> Points:
        """The best point of the last generation, or a better one from an earlier generation; or that of `estimate`."""
        if self.estimate is not None:
            return self.estimate.point
        final_best = self[-1].select_rows([0])
        if self.points.values.objectives.shape[1] > 1:
            return final_best
        overall_best = self.points.best(1)
        is_better = (
            overall_best.values.get_dominance_matrix(final_best.values)[0, 0] and np.isfinite(overall_best.x).all()
        )
        return overall_best if is_better else final_best

    def get_members(self, generation: int) -> Array:
        """Return the indices into `points` of the members of `generation`, best first."""
        index = range(len(self))[generation]
        return self.history.members[self.history.starts[index] : self.history.starts[index + 1]]

    def __len__(self) -> int:
        return len(self.evaluations)

    def __getitem__(self, generation: int) -> Points:
        return self.points.select_rows(self.get_members(generation))

    def __getstate__(self) -> dict[str, object]:
        return {"about": self.about, "history": self.history, "cache": {}, "saved_states": set()}

    def __repr__(self) -> str:
        return f"Run({self.name!r}, generations={len(self)}, dim={self.space.dim}, evaluations={self.spent})"
