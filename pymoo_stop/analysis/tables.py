"""A study's summary as rows of text, for the terminal, the page and the LaTeX document."""

import math
import re
from collections.abc import Iterable
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from pymoo_stop.analysis.baseline import ATTRIBUTE, Baseline
from pymoo_stop.analysis.significance import ALPHA

_MAX_DIGITS = 12
_MAX_DIGITS_IN_GROUP = 4

type SummaryRow = Any
"""What `itertuples` gives for a summary: a tuple with its columns as attributes."""


class Row(NamedTuple):
    """One entry's cells. `significance` is "better" or "worse" where it differs significantly from the baseline."""

    cells: list[str]
    best: bool
    significance: str


class Table(NamedTuple):
    """The `header`, and the rows of each problem, best first."""

    header: list[str]
    problems: dict[str, list[Row]]


def format_number(value: Any, digits: int = 3) -> str:
    """Format a value shortly; a missing one is empty."""
    if pd.isna(value):
        return ""
    if 10**digits - 1 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")


def choose_digits(rows: pd.DataFrame, column: str) -> int:
    """Return the significant digits that distinguish the values of `column` in the summary `rows` of one problem.

    Values below the floor are equal, and values in one rank group get at most `_MAX_DIGITS_IN_GROUP`.
    """
    rows = rows.dropna(subset=[column, "group"])
    values = rows[column] if column == "ert" else rows[column].clip(lower=rows["floor"])
    pairs = [
        (a, b, first == second) for (a, first), (b, second) in combinations(zip(values, rows["group"], strict=True), 2)
    ]
    for digits in range(3, _MAX_DIGITS):
        required = [(a, b) for a, b, is_same in pairs if a != b and not (is_same and digits >= _MAX_DIGITS_IN_GROUP)]
        if all(format_number(a, digits) != format_number(b, digits) for a, b in required):
            return digits
    return _MAX_DIGITS


def create_labels(entries: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Name each (algorithm, method) by what varies among them."""
    entries = list(dict.fromkeys(entries))
    algorithms, methods = ({entry[i] for entry in entries} for i in (0, 1))
    return {
        (algorithm, method): algorithm
        if methods == {"N"}
        else method
        if len(algorithms) == 1
        else f"{algorithm} {method}"
        for algorithm, method in entries
    }


def get_labels(frame: pd.DataFrame) -> dict[tuple[str, str], str]:
    """Return the labels of a frame's entries, in its order."""
    return create_labels(zip(frame["algorithm"], frame["method"], strict=True))


def get_baseline_name(summary: pd.DataFrame) -> str:
    """Return what a summary's entries are measured against."""
    return str(summary.attrs.get(ATTRIBUTE, Baseline()).name)


def get_significance(row: SummaryRow) -> str:
    """Return "better" or "worse" if an entry differs significantly from the baseline."""
    return ("better" if row.effect > 0.5 else "worse") if row.p < ALPHA else ""


def create_summary_table(summary: pd.DataFrame, *, intervals: bool = True) -> Table:
    """Return the table of `summary`. Columns that would be empty are left out."""
    names = get_labels(summary)
    problems = {}
    rows = list(summary.sort_values(["group", "ert" if "ert" in summary else "median"], kind="stable").itertuples())
    column = "ert" if "ert" in summary else "median"
    digits = {problem: choose_digits(group, column) for problem, group in summary.groupby("problem")}
    baseline = get_baseline_name(summary)
    cells = [
        _create_cells(row, names[row.algorithm, row.method], intervals, baseline, digits[row.problem]) for row in rows
    ]
    header = [title for title in cells[0] if any(row_cells[title] for row_cells in cells)]
    for problem in summary["problem"].unique():
        problems[problem] = [
            Row([row_cells[title] for title in header], row_cells["group"] == "1", get_significance(row))
            for row, row_cells in zip(rows, cells, strict=True)
            if row.problem == problem
        ]
    return Table(header, problems)


def create_overall_rows(overall: pd.DataFrame, baseline: str) -> list[list[str]]:
    """Return a header and the rows of `overall`, by mean rank. Columns that would be empty are left out."""
    names = get_labels(overall)
    rows = [
        {
            "entry": names[row.algorithm, row.method],
            f"better / equal / worse than {baseline}": ""
            if pd.isna(row.better)
            else f"{row.better} / {row.equal} / {row.worse}",
            "gain": format_number(row.gain),
            "speed-up": format_number(row.speed_up),
            "mean rank": "" if pd.isna(row.mean_rank) else f"{row.mean_rank:.2f}",
            "ECDF area": _format_fraction(getattr(row, "ecdf_area", None), "{:.3f}"),
            "Nemenyi p": format_number(row.p_nemenyi, 2),
            "CPU s": format_number(getattr(row, "seconds", None), 2),
        }
        for row in overall.sort_values("mean_rank", kind="stable").itertuples()
    ]
    header = [title for title in rows[0] if any(row[title] for row in rows)]
    return [header, *([row[title] for title in header] for row in rows)]


def create_sequence_rows(summary: pd.DataFrame) -> list[list[str]]:
    """Return a header and the rows of the `summary` of sequences, each sequence's lowest cost first."""
    labels = get_labels(summary)
    rows = [["sequence", "entry", "evaluations", "best peer", "saving", "95% interval"]]
    for _, entries in summary.groupby("sequence", sort=False):
        for row in entries.sort_values("cost").itertuples():
            is_compared = not pd.isna(row.saving_low) and row.algorithm != row.peer
            interval = f"{format_number(row.saving_low, 2)} to {format_number(row.saving_high, 2)}" * is_compared
            peer = "" if pd.isna(row.peer) else row.peer
            cost, saving = format_number(row.cost), format_number(row.saving, 2)
            rows.append([row.sequence, labels[row.algorithm, row.method], cost, peer, saving, interval])
    return rows


def _format_fraction(value: float | None, template: str) -> str:
    return "" if pd.isna(value) else template.format(value)


def _create_cells(row: SummaryRow, name: str, intervals: bool, baseline: str, digits: int) -> dict[str, str]:
    def format_estimate(field: str, digits: int, with_interval: bool) -> str:
        value, low, high = (format_number(getattr(row, field + end), digits) for end in ("", "_low", "_high"))
        return f"{value} [{low}, {high}]" if value and low not in ("", "inf") and with_interval else value

    cells = {"entry": name, "group": format_number(row.group)}
    if hasattr(row, "ert"):
        cells["success"] = "" if math.isnan(row.success_rate) else f"{row.success_rate:.0%}"
        cells |= {"mean evals": format_number(row.mean_evaluations), "mean best": format_number(row.mean)}
        cells["ERT [95%]"] = format_estimate("ert", digits, True)
    else:
        cells["median"] = format_number(row.median, digits)
        if intervals:
            cells["quartiles"] = (
                cells["median"] and f"{format_number(row.q1, digits)} to {format_number(row.q3, digits)}"
            )
        cells |= {"mean": format_number(row.mean, digits), "std": format_number(row.std)}
        cells["noise-free"] = "" if row.noise_free == row.median else format_number(row.noise_free, digits)
    cells["of"] = "" if pd.isna(getattr(row, "measure", None)) else row.measure
    cells["last population"] = format_number(getattr(row, "final_igd", None))
    cells["feasible"] = _format_fraction(getattr(row, "feasible_rate", None), "{:.0%}")
    cells["first feasible"] = format_number(getattr(row, "first_feasible", None))
    cells["gain [95%]" if intervals else "gain"] = format_estimate("gain", 3, intervals)
    cells["speed-up [95%]" if intervals else "speed-up"] = format_estimate("speed_up", 3, intervals)
    cells["ECDF area"] = _format_fraction(getattr(row, "ecdf_area", None), "{:.3f}")
    if intervals:
        cells["survived"] = _format_fraction(getattr(row, "survival_rate", None), "{:.0%}")
        cells["similarity"] = _format_fraction(getattr(row, "source_similarity", None), "{:.2f}")
        cells["effect A [95%]"] = format_estimate("effect", 2, True)
    failed = f"{row.failed} of {row.runs}" if row.failed else ""
    return cells | {
        f"against {baseline}": get_significance(row),
        "CPU s": format_number(getattr(row, "seconds", None), 2),
        "failed": failed,
        "note": row.note,
    }
