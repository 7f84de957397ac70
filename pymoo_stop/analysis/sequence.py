"""The evaluations that each entry needs on the tasks of a sequence, and the saving over the best peer."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pymoo_stop.adapters.algorithms.names import PEERS
from pymoo_stop.analysis.statistics import estimate_geometric_mean
from pymoo_stop.study.sequences import TASK_SEPARATOR
from pymoo_stop.study.store import StoredInstance
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

TARGET_FRACTIONS = (0.1, 0.01, 0.001)
"""The targets of a task lie these fractions of the gap above its best value."""
UNSCORED_FRACTION = 5 / 12
"""The first tasks only build the knowledge base."""
_ENTRY = ["algorithm", "method"]


def compute_cost(curve: Array, optimum: float, gap: float, budget: int) -> float:
    """Return the geometric mean of the evaluations of `curve` to each target, with twice `budget` for a miss."""
    targets = optimum + gap * np.array(TARGET_FRACTIONS)
    return float(
        np.exp(np.mean([np.log(curve[curve[:, 1] <= target, 0].min(initial=2 * budget)) for target in targets]))
    )


def attach_costs(runs: pd.DataFrame, instances: Mapping[tuple[str, int], StoredInstance], budget: int) -> pd.DataFrame:
    """Return `runs` with the columns `task_index` and `cost`, which are NaN for a problem outside a sequence.

    A task's optimum is the best value of any run. The gap of a sequence is the median over its tasks of the distance
    of the reuse value from that optimum. Without a finite gap the cost is NaN.
    """
    keys = list(zip(runs["problem"], runs["instance"], strict=True))
    tasks = [instances[key] for key in keys]
    indices = pd.Series([task.task_index for task in tasks], runs.index, float)
    optima = runs.groupby(["problem", "instance"])["best"].transform("min")
    distances = (pd.Series([task.reuse_value for task in tasks], runs.index, float) - optima).abs()
    is_first = ~runs.duplicated(["problem", "instance"]) & np.isfinite(distances)
    gaps = distances.where(is_first).groupby([get_sequence_names(runs), runs["instance"]]).transform("median")
    costs = [
        compute_cost(curve, optimum, gap, budget) if len(curve) and np.isfinite(optimum + gap) else np.nan
        for curve, optimum, gap in zip(runs["curve"], optima, gaps, strict=True)
    ]
    return runs.assign(task_index=indices if indices.isna().any() else indices.astype(int), cost=costs)


def get_sequence_names(runs: pd.DataFrame) -> pd.Series:
    """Return the name of the sequence of each of `runs`."""
    return runs["problem"].map(lambda problem: problem.rpartition(TASK_SEPARATOR)[0]).rename("sequence")


def summarize_sequence(runs: pd.DataFrame) -> pd.DataFrame:
    """Summarize the costs of a study over sequences.

    Args:
        runs: The frame of `compare_sequence`.

    Returns:
        One row per sequence and entry. `cost` is the geometric mean over the scored tasks, which are the last 7 of 12.
        `peer` is the peer with the lowest cost on that sequence, and `saving` is its cost over the entry's.
        `saving_low` and `saving_high` are a 95% t interval over the instances, or over the runs of a single one.

    Examples:
        >>> import pymoo_stop as stop
        >>> runs = stop.compare_sequence("photovoltaic", task_count=2, algorithms="ea", peers="slsqp", budget=60)
        >>> summarize_sequence(runs)[["sequence", "algorithm", "peer"]].to_numpy().tolist()
        [['photovoltaic', 'ea', 'slsqp'], ['photovoltaic', 'slsqp', 'slsqp']]
    """
    if not {"task_index", "cost"} <= set(runs):
        raise InputError("runs must be the frame of compare_sequence, with the columns task_index and cost")
    runs = runs.dropna(subset="task_index")
    rows = []
    for sequence, tasks in runs.groupby(get_sequence_names(runs), sort=False):
        first_scored = max(1, int(UNSCORED_FRACTION * (tasks["task_index"].max() + 1)))
        scored = tasks[tasks["task_index"] >= first_scored]
        unit = scored["instance" if scored["instance"].nunique() > 1 else "run"]
        logarithms = np.log(scored["cost"]).groupby([scored["algorithm"], scored["method"], unit], sort=False).mean()
        means = logarithms.groupby(_ENTRY, sort=False).mean()
        peers = means[means.index.get_level_values("algorithm").isin(PEERS)].dropna()
        peer = peers.idxmin() if len(peers) else None
        by_entry = {entry: group.droplevel(_ENTRY) for entry, group in logarithms.groupby(_ENTRY, sort=False)}
        for entry, mean in means.items():
            differences = np.empty(0) if peer is None else (by_entry[peer] - by_entry[entry]).dropna().to_numpy()
            saving = estimate_geometric_mean(differences) if len(differences) else (np.nan,) * 3
            rows.append((sequence, *entry, np.exp(mean), peer and peer[0], *saving))
    return pd.DataFrame(rows, columns=["sequence", *_ENTRY, "cost", "peer", "saving", "saving_low", "saving_high"])
