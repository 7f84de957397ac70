"""The conversion between an evaluation log and a stored run."""

from pymoo_stop.core.evaluation_log import EvaluationLog, Position, select_survivors
from pymoo_stop.core.evaluation_table import EvaluationTable
from pymoo_stop.core.points import Points
from pymoo_stop.storage.metadata import RunMetadata
from pymoo_stop.storage.run import History, Run
from pymoo_stop.utils.arrays import Array


class Recording:
    """A run in progress: its metadata `about`, and its evaluation `log`. Reading a recording never changes it."""

    def __init__(self, about: RunMetadata, log: EvaluationLog) -> None:
        self.about = about
        self.log = log
        self._cached_run: tuple[Position, Run] | None = None

    @property
    def points(self) -> Points:
        """A view of all evaluated points."""
        return self.log.points

    def get_table(self, start: int = 0, stop: int | None = None) -> EvaluationTable:
        """Return `EvaluationLog.get_table` in the constraint encoding of this run."""
        return self.log.get_table(self.about.equality_encoding, start, stop)

    def to_run(self) -> Run:
        """Return a snapshot. Points after the last generation form one more generation."""
        log = self.log
        if self._cached_run is None or self._cached_run[0] != log.position:
            history = close_history(log.points, log.generations, [*log.generation_ends, log.position], self.get_table())
            self._cached_run = log.position, Run(self.about, history)
        return self._cached_run[1]

    def __deepcopy__(self, memo: dict[int, object]) -> Recording:
        return self  # It is an entry of a knowledge base, which copies of an algorithm share.

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_cached_run": None}


def restore_log(run: Run, end: Position | None = None) -> EvaluationLog:
    """Return a log that continues `run` from the position `end`; by default from its end."""
    point_count, generation_count, evaluation_count = end or (len(run.points.x), len(run), run.spent)
    table = run.table.select_rows(slice(point_count))
    log = EvaluationLog(run.space.dim)
    points = run.points.select_rows(slice(point_count))
    log.restore_rows(points, table.ids.tolist(), table.origins.tolist(), evaluation_count)
    for generation, count in enumerate(run.evaluations[:generation_count].tolist()):
        members = run.get_members(generation)
        log.generations.append(members)
        # Only the costs are stored, and points that came with their values cost nothing.
        row_count = min(max(count + point_count - evaluation_count, members.max() + 1), point_count)
        log.generation_ends.append(Position(int(row_count), generation + 1, count))
    return log


def close_history(
    points: Points, generations: list[Array], ends: list[Position], table: EvaluationTable | None
) -> History:
    """Return the history of `points`. `ends` has the position after each of `generations`, and then the last one."""
    start = ends[-2].point_count if generations else 0
    if start < len(points.x):
        generations = [*generations, select_survivors(points, generations[-1] if generations else None, start)]
    evaluation_counts = [end.evaluation_count for end in ends[: len(generations)]]
    return History.from_generations(points, generations, evaluation_counts, table)
