"""The speed-up: the ratio of the evaluations that two paired runs need to reach a common target."""

import math

import pandas as pd

from pymoo_stop.analysis.baseline import Baseline, attach_baseline, list_entries
from pymoo_stop.analysis.precision import compute_floors
from pymoo_stop.study.plan import Key
from pymoo_stop.utils.arrays import Array

DEFAULT_BASELINES = ("warm", "N")
BUDGET_ATTRIBUTE = "budget"


def compute_speed_up(curve: Array, baseline: Array, budget: float, floor: float = -math.inf) -> float:
    """Return how many times fewer evaluations `curve` needs than `baseline`. Swapping them gives the inverse.

    Both have rows (evaluations, best value), and values below `floor` are equal. If the final values are equal, they
    are the target. Otherwise the target is to beat the worse one, which costs that run at least `budget`. The result
    is NaN if neither run has a finite value.
    """
    if not (len(curve) and len(baseline)) or min(curve[-1, 1], baseline[-1, 1]) == math.inf:
        return math.nan
    finals = max(curve[-1, 1], floor), max(baseline[-1, 1], floor)
    target = max(finals)
    cost, baseline_cost = (
        rows[rows[:, 1] <= target if finals[0] == finals[1] else rows[:, 1].clip(floor) < target, 0].min(initial=budget)
        for rows in (curve, baseline)
    )
    return float(baseline_cost / cost)


def get_budget(runs: pd.DataFrame) -> float:
    """Return the budget of the study that `runs` come from; if that is unknown, the longest run's evaluations."""
    return float(runs.attrs.get(BUDGET_ATTRIBUTE) or runs["evaluations"].max())


def attach_speed_ups(runs: pd.DataFrame, baseline: Baseline | None = None) -> pd.DataFrame:
    """Return `runs` with the column `speed_up`, against the run of `baseline` with the same instance and index."""
    runs = runs.drop(columns="speed_up", errors="ignore")
    default = next((Baseline(name) for name in DEFAULT_BASELINES if (runs["method"] == name).any()), None)
    chosen = baseline or default
    references = {} if chosen is None else chosen.match_entries(list_entries(runs))
    if all(entry == reference for entry, reference in references.items()):
        return attach_baseline(runs, baseline)
    keys = list(map(Key._make, runs[list(Key._fields)].itertuples(index=False)))
    rows = {key: row for row, key in enumerate(keys)}
    curves = runs["curve"].tolist()
    best = runs["best"].tolist()
    floors = compute_floors(runs).tolist()
    successes = runs["success"].tolist() if "success" in runs else [False] * len(runs)
    budget = get_budget(runs)

    def compare_run(row: int, key: Key) -> float:
        algorithm, method = references.get((key.algorithm, key.method), ("", ""))
        other = rows.get(key._replace(algorithm=algorithm, method=method))
        if other is None:
            return math.nan
        # Two runs that ended at the study's target are equal, however far they undershot it.
        floor = max(best[row], best[other]) if successes[row] and successes[other] else floors[row]
        return compute_speed_up(curves[row], curves[other], budget, floor)

    return attach_baseline(runs.assign(speed_up=[compare_run(*item) for item in enumerate(keys)]), baseline)
