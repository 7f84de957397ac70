"""How far an expensive run has come: the best value, and the time that is left."""

import math
import sys
import time
from datetime import timedelta

from pymoo.core.algorithm import Algorithm
from pymoo.util.display.column import Column
from pymoo.util.display.output import Output

from pymoo_stop.adapters.pymoo.budget import get_budget
from pymoo_stop.core.values import Values

_SECONDS_BETWEEN_LINES = 10
_RECENT = 20


class Progress:
    """Follows a run. If `is_shown`, it writes a line to standard error at most every ten seconds."""

    def __init__(self) -> None:
        self.is_shown = False
        self.left = "unknown"
        self._marks: list[tuple[int, float]] = []
        self._shown_at: float | None = None

    def mark_start(self, evaluation_count: int) -> None:
        """Exclude the first `evaluation_count` evaluations, which were read from storage, from the estimated rate."""
        self._marks = [(evaluation_count, time.time())]

    def update(self, algorithm: Algorithm) -> None:
        """Take the state after a generation."""
        now = time.time()
        spent = algorithm.evaluator.n_eval
        budget = get_budget(algorithm, algorithm.n_offsprings, algorithm.n_offsprings)
        first_spent, first_time = self._marks[0] if self._marks else (0, algorithm.start_time)
        self._marks = [*self._marks[-_RECENT:], (spent, now)]
        if budget is not None and spent > first_spent:
            seconds = max(budget - spent, 0) * (now - first_time) / (spent - first_spent)
            self.left = str(timedelta(seconds=math.ceil(min(seconds, 1e12))))
        if self.is_shown and now - (self._shown_at or algorithm.start_time) >= _SECONDS_BETWEEN_LINES:
            self._shown_at = now
            total = "" if budget is None else f" of {budget:,}"
            print(
                f"{spent:,}{total} evaluations; best {format_best(algorithm)}; time left {self.left}", file=sys.stderr
            )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_marks": []}  # The pause after a checkpoint is no part of the pace.


def format_best(algorithm: Algorithm) -> str:
    """Describe the best member so far."""
    best = algorithm.pop[0]
    if not best.feas:
        return f"infeasible by {best.CV[0]:.3g}"
    if len(best.F) == 1:
        return f"{best.F[0]:.6g}"
    return f"front of {Values.of(*algorithm.pop.get('F', 'CV')).get_nondominated_mask().sum():,} points"


class ProgressOutput(Output):
    """The table of `verbose=True`."""

    def __init__(self) -> None:
        super().__init__()
        self.best = Column("best", width=24)
        self.left = Column("time left", width=18)
        self.columns += [self.best, self.left]

    def update(self, algorithm: Algorithm) -> None:
        super().update(algorithm)
        self.best.set(format_best(algorithm))
        self.left.set(algorithm.progress.left)
