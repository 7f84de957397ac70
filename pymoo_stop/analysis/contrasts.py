"""The comparison of one entry with its baseline on one problem."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from pymoo_stop.analysis import significance, statistics
from pymoo_stop.analysis.significance import Sample
from pymoo_stop.analysis.statistics import Estimate
from pymoo_stop.utils.arrays import Array


def split_by_instance(runs: pd.DataFrame, column: str) -> Sample:
    """Return the values of `column` on each instance."""
    values = runs[column].to_numpy(float)
    instances = runs["instance"].to_numpy()
    return {instance: values[instances == instance] for instance in np.unique(instances).tolist()}


def estimate_speed_up(runs: pd.DataFrame) -> Estimate:
    """Return the geometric mean of the column `speed_up`. With several instances, they are the sampling units."""
    logarithms = [np.log(values) for values in split_by_instance(runs.dropna(subset="speed_up"), "speed_up").values()]
    units = logarithms[0] if len(logarithms) == 1 else np.array([values.mean() for values in logarithms])
    return statistics.estimate_geometric_mean(units)


def create_ert_statistic(runs: pd.DataFrame) -> Callable[[Array], Array]:
    """Return the function that computes the ERT of the `runs` at some indices."""
    evaluations = runs["evaluations"].to_numpy(float)
    successes = runs["success"].to_numpy(bool)
    return lambda indices: statistics.compute_ert(evaluations[indices], successes[indices])


def compare_entries(runs: pd.DataFrame, baseline: pd.DataFrame) -> dict[str, Estimate]:
    """Return the `gain` and the `effect` of `runs` over `baseline`, on the instances that they share.

    With several instances, the intervals are over the instances. With one, they are bootstrap intervals over the runs.
    """
    shared = np.intersect1d(runs["instance"], baseline["instance"])
    if len(shared):
        runs, baseline = (frame[frame["instance"].isin(shared)] for frame in (runs, baseline))
    keys = list(runs.columns.intersection(["instance", "run"]))
    runs, baseline = (frame.sort_values(keys, kind="stable") for frame in (runs, baseline))
    is_paired = "run" in keys and np.array_equal(runs[keys], baseline[keys])
    bootstrap = partial(statistics.compute_bootstrap_interval, sizes=(len(runs), len(baseline)), is_paired=is_paired)
    blocks = significance.pair_blocks(split_by_instance(runs, "score"), split_by_instance(baseline, "score"))

    if len(blocks) == 1:
        effect = bootstrap(partial(statistics.compute_superiority, *(f["score"].to_numpy() for f in (runs, baseline))))
    else:
        mean, low, high = statistics.estimate_mean(np.array([significance.compute_effect_size([b]) for b in blocks]))
        value = significance.compute_effect_size(blocks)
        effect = Estimate(value, max(0.0, low + value - mean), min(1.0, high + value - mean))

    if "success" in runs or len(blocks) == 1:
        create_statistic = create_ert_statistic if "success" in runs else _create_median_statistic
        level, baseline_level = create_statistic(runs), create_statistic(baseline)
        gain = bootstrap(lambda i, j: statistics.compute_ratio(baseline_level(j), level(i)))
    else:
        medians, baseline_medians = np.array([list(map(statistics.compute_median, block)) for block in blocks]).T
        with np.errstate(divide="ignore"):
            gain = statistics.estimate_geometric_mean(np.log(statistics.compute_ratio(baseline_medians, medians)))
    return {"gain": gain, "effect": effect}


def _create_median_statistic(runs: pd.DataFrame) -> Callable[[Array], Array]:
    scores = runs["score"].to_numpy(float)
    return lambda indices: statistics.compute_median(scores[indices])
