"""Recording an algorithm that does not show its population."""

import numpy as np

from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values


def _match_columns(values: Values, log: EvaluationLog) -> Values:
    """Return `values` with the optional outputs of `log`. A point outside the bounds has none, and gets NaN."""
    if not len(log):
        return values
    optional = [
        None if recorded is None else np.full((len(values.f), recorded.shape[1]), np.nan) if new is None else new
        for recorded, new in zip(log.values.arrays[2:], values.arrays[2:], strict=True)
    ]
    return Values(values.objectives, values.constraints, *optional)


def add_in_generations(log: EvaluationLog, size: int, points: Points) -> None:
    """Add `points` to `log`, and end a generation with the best `size` points after every `size` evaluations."""
    remaining = Points(points.x, _match_columns(points.values, log))
    while len(remaining.x):
        count = size - len(log) % size
        log.add(remaining.select_rows(slice(count)))
        remaining = remaining.select_rows(slice(count, None))
        if len(log) % size == 0:
            log.end_generation(log.select_survivors(size))
