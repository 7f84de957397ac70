"""Aggregation of one row per run into one row per problem, algorithm and method."""

from typing import Any

import numpy as np
import pandas as pd

from pymoo_stop.analysis import significance, statistics
from pymoo_stop.analysis.baseline import ATTRIBUTE, ENTRY, Baseline, Entry, get_baseline, list_entries
from pymoo_stop.analysis.contrasts import compare_entries, create_ert_statistic, estimate_speed_up, split_by_instance
from pymoo_stop.analysis.ecdf import attach_runtimes, compute_ecdf_area
from pymoo_stop.analysis.precision import attach_precision, compute_floors, get_precision
from pymoo_stop.analysis.speed_up import attach_speed_ups, get_budget
from pymoo_stop.study.sweeps import AXES
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

DIAGNOSTICS = ("transferred", "survival_rate", "source_similarity")
_COLUMNS = (
    "runs failed group median q1 q3 mean std noise_free gain gain_low gain_high effect effect_low effect_high p note "
    "speed_up speed_up_low speed_up_high floor"
)
_TARGET_COLUMNS = "success_rate mean_evaluations ert ert_low ert_high"
_MEDIAN_COLUMNS = ("final_igd", "first_feasible", "seconds")
_OPTIONAL_COLUMNS = ("measure", "feasible_rate", *_MEDIAN_COLUMNS, "ecdf_area", *DIAGNOSTICS, *AXES)
_TOO_FEW_RUNS = "too few runs for significance"
_MEASURES = {"igd": "IGD", "igd_plus": "IGD+", "hypervolume": "minus hypervolume", "indicator": "indicator"}

type SummaryRows = dict[Entry, dict[str, Any]]


def summarize(runs: pd.DataFrame, *, baseline: str | None = None, precision: float | None = None) -> pd.DataFrame:
    """Return the statistics of a study, one row for each problem, algorithm and method.

    Args:
        runs: A study's frame. Failed runs are counted and left out.
        baseline: As in `compare`. By default, the one that the frame came with. Another one needs `curves=True`
            for its speed-ups.
        precision: As in `compare`, and otherwise like `baseline`.

    Returns:
        The `median`, `mean` and `std` of `best`; the rank `group` within the problem, from 1; and against the baseline
        the `gain`, `speed_up`, `effect` and `p`. The page on statistics defines each column.

    Examples:
        >>> from pymoo_stop import compare
        >>> summarize(compare("stop1", methods="N,WD", k=5, runs=8, budget=500))["group"].tolist()
        [2, 1]
    """
    missing = {"problem", *ENTRY, "best"} - set(getattr(runs, "columns", ()))
    if missing:
        raise InputError(f"A study's frame is needed; the columns {', '.join(sorted(missing))} are missing")
    chosen = get_baseline(runs, baseline)
    is_outdated = chosen != get_baseline(runs) or precision not in (None, get_precision(runs))
    runs = attach_precision(runs.assign(instance=runs.get("instance", 0)), precision)
    if is_outdated:
        runs = attach_speed_ups(runs, chosen) if "curve" in runs else runs.drop(columns="speed_up", errors="ignore")
    runs = attach_runtimes(runs) if "curve" in runs else runs
    rows = [
        row
        for _, problem_runs in runs.groupby("problem", sort=False)
        for row in _summarize_problem(problem_runs, chosen or Baseline()).values()
    ]
    columns = ["problem", *ENTRY, *_COLUMNS.split(), *(_TARGET_COLUMNS.split() if "success" in runs else ())]
    columns += [name for name in _OPTIONAL_COLUMNS if any(name in row for row in rows)]
    summary = pd.DataFrame(rows, columns=columns).astype({"group": "Int64"})
    summary.attrs = runs.attrs | {ATTRIBUTE: chosen or Baseline()}
    return summary


def get_measure_name(runs: pd.DataFrame) -> str:
    """Return what `best` measures in the `runs` of one problem."""
    return next((label for name, label in _MEASURES.items() if name in runs and runs[name].notna().any()), "value")


def compute_scores(runs: pd.DataFrame) -> Array:
    """Return the ranking key of the `runs` of one problem: the floored best value, or the evaluations to the target."""
    best = np.maximum(runs["best"].to_numpy(float), compute_floors(runs).to_numpy())
    if "success" not in runs:
        return best
    evaluations = runs["evaluations"].to_numpy(float)
    failure_scores = np.nanmax(evaluations, initial=0) + pd.Series(best).rank().to_numpy()
    return np.where(runs["success"].to_numpy(bool), evaluations, failure_scores)


def lacks_evaluations(runs: pd.DataFrame) -> bool:
    """Return whether the study has a target and some of `runs` have no evaluation count."""
    return "success" in runs and bool(runs["evaluations"].isna().any())


def can_be_ranked(runs: pd.DataFrame) -> bool:
    """Return whether `runs` have a finite value, and all the columns that their scores need."""
    return bool((runs["best"] < np.inf).any()) and not lacks_evaluations(runs)


def _summarize_problem(runs: pd.DataFrame, baseline: Baseline) -> SummaryRows:
    rows: SummaryRows = {}
    ranked = {}
    shared = {"problem": runs["problem"].iloc[0], "floor": compute_floors(runs).min()}
    shared |= {axis: runs[axis].iloc[0] for axis in AXES if axis in runs}
    for entry, entry_runs in runs.assign(score=compute_scores(runs)).groupby(ENTRY, sort=False):
        finished = entry_runs[entry_runs["best"].notna()]
        rows[entry] = shared | dict(zip(ENTRY, entry, strict=True)) | {"note": _list_notes(finished)}
        rows[entry] |= {"runs": len(entry_runs), "failed": len(entry_runs) - len(finished)}
        rows[entry] |= _describe_runs(finished) if len(finished) else {}
        if can_be_ranked(finished):
            ranked[entry] = finished
    samples = [split_by_instance(entry_runs, "score") for entry_runs in ranked.values()]
    for entry, group in zip(ranked, significance.compute_rank_groups(samples) if samples else (), strict=True):
        rows[entry]["group"] = group
    references = baseline.match_entries(list_entries(runs))
    for reference in ranked.keys() & set(references.values()):
        family = {entry: ranked[entry] for entry in ranked if entry != reference == references.get(entry)}
        _test_family(family, ranked[reference], rows)
    is_noted = any(_TOO_FEW_RUNS in row["note"] for row in rows.values())
    for entry in () if is_noted or significance.can_separate_groups(samples) else ranked:
        rows[entry]["note"].append("too few runs for rank groups")
    return {entry: row | {"note": "; ".join(row["note"])} for entry, row in rows.items()}


def _test_family(family: dict[Entry, pd.DataFrame], baseline: pd.DataFrame, rows: SummaryRows) -> None:
    """Add to `rows` the comparisons of the entries in `family` with their common `baseline`, corrected together."""
    baseline_sample = split_by_instance(baseline, "score")
    p_values = []
    min_p_values = []
    for entry, runs in family.items():
        sample = split_by_instance(runs, "score")
        blocks = significance.pair_blocks(sample, baseline_sample)
        p_values.append(significance.compute_rank_sum_p(blocks))
        min_p_values.append(significance.compute_min_p(blocks))
        for name, estimate in compare_entries(runs, baseline).items():
            rows[entry] |= _name_estimate(name, estimate)
        if sample.keys() != baseline_sample.keys():
            shared_count = len(sample.keys() & baseline_sample.keys())
            rows[entry]["note"].append(f"instances shared with the baseline: {shared_count}")
    adjusted = (significance.adjust_holm(np.array(values)) for values in (p_values, min_p_values))
    for entry, p, min_p in zip(family, *adjusted, strict=True):
        rows[entry]["p"] = p
        if min(p, min_p) >= significance.ALPHA:
            rows[entry]["note"].append(_TOO_FEW_RUNS)


def _list_notes(runs: pd.DataFrame) -> list[str]:
    infinite_count = (runs["best"] == np.inf).sum()
    notes = [f"no finite, feasible value in {infinite_count} of {len(runs)}"] if infinite_count else []
    return notes + ["evaluations not given"] * lacks_evaluations(runs)


def _describe_runs(runs: pd.DataFrame) -> dict[str, Any]:
    best = runs["best"].to_numpy(float)
    quartiles = statistics.compute_quantiles(best, [0.25, 0.5, 0.75])
    row: dict[str, Any] = dict(zip(("q1", "median", "q3"), quartiles, strict=True))
    with np.errstate(over="ignore", invalid="ignore"):
        row |= {"mean": best.mean(), "std": _compute_standard_deviation(best)}
        row |= {"noise_free": statistics.compute_median(runs.get("noise_free", runs["best"]).to_numpy(float))}
    row |= {} if get_measure_name(runs) == "value" else {"measure": get_measure_name(runs)}
    for name in runs.columns.intersection([*_MEDIAN_COLUMNS, *DIAGNOSTICS]):
        if len(values := runs[name].dropna().to_numpy(float)):
            row[name] = values.mean() if name in DIAGNOSTICS else statistics.compute_median(values)
    if "violation" in runs and runs["violation"].notna().any():
        row["feasible_rate"] = (runs["violation"].dropna() == 0).mean()
    if "speed_up" in runs and runs["speed_up"].notna().any():
        row |= _name_estimate("speed_up", estimate_speed_up(runs))
    if "runtimes" in runs and len(runtimes := np.concatenate(runs["runtimes"].tolist())):
        row["ecdf_area"] = compute_ecdf_area(runtimes, get_budget(runs))
    if "success" in runs:
        row |= {"success_rate": runs["success"].mean(), "mean_evaluations": runs["evaluations"].mean()}
        row |= _name_estimate("ert", statistics.compute_bootstrap_interval(create_ert_statistic(runs), [len(runs)]))
    return row


def _compute_standard_deviation(values: Array) -> float:
    scale = np.abs(values).max() or 1.0  # The squares of large values would overflow.
    return float(scale * (values / scale).std(ddof=1)) if len(values) > 1 else np.nan


def _name_estimate(name: str, estimate: statistics.Estimate) -> dict[str, Any]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
