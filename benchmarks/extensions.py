"""The extended suite and the knapsack. The instances have seeds from 2000."""

import time
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import pymoo_stop as stop
from benchmarks.recurring import SEED
from benchmarks.sections import format_interval, format_mean, format_ratios, main, print_table
from pymoo_stop.catalog.names import EXTENDED_SUITE
from pymoo_stop.methods.names import PAPER_METHODS

STOP_MIXED = "stop5", "stop6", "stop7", "stop8"


def show_selectors() -> None:
    """The default study (30 runs, k = 100): N's median, and each selector's over it. `Separated` counts the pairs of
    selectors that a rank-sum test tells apart at 5%, with Holm's correction."""
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        runs = stop.compare("xstop", seed=SEED)
    print(f"\n{len(runs):,} runs in {time.perf_counter() - start:.0f} s")
    runs = pd.concat([runs, stop.compare(STOP_MIXED, seed=SEED)])
    medians = runs.pivot_table("best", "problem", "method", "median", sort=False)[list(PAPER_METHODS)]
    table = medians.div(medians["N"], axis=0).assign(N=medians["N"], Separated="")
    for problem, group in runs.query("method != 'N'").groupby("problem"):
        samples = [values for _, values in group.groupby("method")["best"]]
        pairs = [(first, second) for index, first in enumerate(samples) for second in samples[:index]]
        p = np.sort([stats.mannwhitneyu(*pair).pvalue for pair in pairs])
        table.loc[problem, "Separated"] = f"{np.cumprod(p * np.arange(len(p), 0, -1) < 0.05).sum()} of {len(p)}"
    print_table(table, "Problem")


def show_auto() -> None:
    """The final value of `auto` over that of N: the geometric mean of 3 runs on each of 4 instances, with a 95%
    interval. Values below 1e-8 count as 1e-8."""
    runs = stop.compare(list(EXTENDED_SUITE), methods="N,auto", runs=3, instances=4, seed=SEED)
    values = np.log(runs.pivot_table("best", ["problem", "instance", "run"], "method", sort=False).clip(lower=1e-8))
    ratios = (values["auto"] - values["N"]).groupby("problem", sort=False)
    print_table({problem: {"auto over N": format_interval(group)} for problem, group in ratios}, "Problem")


def show_knapsack() -> None:
    """The mean profit below the optimum after some evaluations, and the speed-up over N: 10 runs on 3 instances."""
    runs = stop.compare("knapsack", methods="N,AMTEA,sTrEvO,auto", runs=10, instances=3, seed=SEED, curves=True)
    budgets = [500, 1000, 2000, 5000]
    for budget in budgets:
        runs[budget] = [curve[curve[:, 0] <= budget][-1, 1] for curve in runs["curve"]] - runs["optimal_value"]
    table = runs.groupby("method", sort=False)[budgets].agg(format_mean)
    print_table(table.assign(**{"Speed-up": runs.groupby("method")["speed_up"].agg(format_ratios)}), "Method")


if __name__ == "__main__":
    main(__doc__, show_selectors, show_auto, show_knapsack)
