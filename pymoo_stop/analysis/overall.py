"""The entries over all problems: their records against the baseline, and their ranks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pymoo_stop.analysis import significance, statistics
from pymoo_stop.analysis.baseline import ATTRIBUTE, ENTRY, list_entries
from pymoo_stop.analysis.precision import attach_precision
from pymoo_stop.analysis.summary import can_be_ranked, compute_scores, lacks_evaluations, summarize
from pymoo_stop.analysis.tables import get_significance


class Ranking(NamedTuple):
    """Friedman's test over `blocks` instances. `mean_ranks` is indexed by (algorithm, method), best first.

    By Nemenyi's test, two entries differ if their mean ranks are more than `critical_difference` apart.
    """

    mean_ranks: pd.Series
    blocks: int
    statistic: float
    p: float
    critical_difference: float


def compute_ranking(runs: pd.DataFrame) -> Ranking | None:
    """Rank the entries by their medians, on each instance that has results for all of them."""
    finished = pd.concat(
        [group.assign(score=compute_scores(group)) for _, group in runs.groupby("problem", sort=False)]
    )
    finished = (
        finished[finished["best"].notna()]
        .groupby(["problem", *ENTRY])
        .filter(lambda group: not lacks_evaluations(group))
    )
    scores = (
        finished.groupby("problem").filter(can_be_ranked).groupby(["problem", "instance", *ENTRY], sort=False)["score"]
    )
    table = (
        scores.agg(lambda values: statistics.compute_median(values.to_numpy())).unstack(ENTRY).dropna()
        if len(scores)
        else None
    )
    if table is None or len(table.columns) < 2 or table.empty:
        return None
    mean_ranks, statistic, p = significance.compute_friedman_test(table.to_numpy(float))
    ranks = pd.Series(mean_ranks, table.columns).sort_values(kind="stable")
    return Ranking(ranks, len(table), statistic, p, significance.compute_critical_difference(len(ranks), len(table)))


def summarize_entries(
    runs: pd.DataFrame, *, baseline: str | None = None, precision: float | None = None
) -> pd.DataFrame:
    """Return one row for each algorithm and method, over all the problems of a study.

    Args:
        runs: A study's frame.
        baseline: As in `compare`. By default, the one that the frame came with.
        precision: Likewise.

    Returns:
        `better`, `equal` and `worse` count the problems by the test against the baseline. `gain` and `speed_up` are
        geometric means over the problems that every entry has run, and `gain` is missing unless each has one.
        `mean_rank` is that of Friedman's test, and `p_nemenyi` the post-hoc test against the baseline. The means
        `seconds` and `ecdf_area` need a frame with `times=True` and `curves=True`.

    Examples:
        >>> from pymoo_stop import compare
        >>> runs = compare("stop1,stop2", methods="N,WD", k=5, runs=8, budget=500)
        >>> summarize_entries(runs).set_index("method")["better"].dropna().to_dict()
        {'WD': 2}
    """
    return create_overall_table(
        summarize(runs, baseline=baseline, precision=precision), compute_ranking(attach_precision(runs, precision))
    )


def create_overall_table(summary: pd.DataFrame, ranking: Ranking | None) -> pd.DataFrame:
    """Return the table of `summarize_entries`, given `summary` and `ranking`."""
    rows = []
    references = summary.attrs[ATTRIBUTE].match_entries(list_entries(summary))
    averaged = list(summary.columns.intersection(["seconds", "ecdf_area"]))
    entry_counts = summary["problem"].value_counts()
    shared_problems = entry_counts.index[entry_counts == len(summary[ENTRY].drop_duplicates())]
    for entry, group in summary.groupby(ENTRY, sort=False):
        shared = group[group["problem"].isin(shared_problems)]  # Means over different problems are not comparable.
        tested = group.dropna(subset="p")
        significances = list(map(get_significance, tested.itertuples()))
        row: dict[str, object] = dict(zip(ENTRY, entry, strict=True))
        if significances:
            row |= {
                "better": significances.count("better"),
                "equal": significances.count(""),
                "worse": significances.count("worse"),
            }
        row |= {
            "gain": _compute_geometric_mean(shared.dropna(subset="p")["gain"]),
            "speed_up": _compute_geometric_mean(shared["speed_up"].dropna()),
        }
        row |= shared[averaged].mean().to_dict()
        if ranking is not None and entry in ranking.mean_ranks:
            row["mean_rank"] = ranking.mean_ranks[entry]
            reference = references.get(entry, entry)
            if reference != entry and reference in ranking.mean_ranks and ranking.blocks > 1:
                difference = abs(ranking.mean_ranks[entry] - ranking.mean_ranks[reference])
                row["p_nemenyi"] = significance.compute_nemenyi_p(difference, len(ranking.mean_ranks), ranking.blocks)
        rows.append(row)
    counts = ["better", "equal", "worse"]
    columns = [*ENTRY, *counts, "gain", "speed_up", "mean_rank", "p_nemenyi", *averaged]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(counts, "Int64"))


def _compute_geometric_mean(values: pd.Series) -> float:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return float(np.exp(np.log(values.to_numpy(float)).mean())) if len(values) else np.nan
