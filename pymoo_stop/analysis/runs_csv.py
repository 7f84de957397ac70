"""runs.csv: reading one from anywhere, and writing ours without losing what a user has added."""

import math
from pathlib import Path

import pandas as pd

from pymoo_stop.analysis.name_matching import fold_name
from pymoo_stop.study.plan import Key
from pymoo_stop.utils.files import write_text
from pymoo_stop.utils.number_parsing import infer_number_format, parse_numbers
from pymoo_stop.utils.tables import Table, check_row_lengths, prefix_errors, read_text_table
from pymoo_stop.utils.text import escape_formula, unescape_formula
from pymoo_stop.utils.validation import InputError, normalize_name

FILE = "runs.csv"
KEY = list(Key._fields)
_NAMES = ("problem", "algorithm", "method")
_COUNTS = ("instance", "run", "evaluations")
_INDICATORS = ("igd", "igd_plus", "final_igd", "hypervolume", "indicator", "violation", "first_feasible")
OPTIONAL_COLUMNS = (
    *_INDICATORS,
    "optimal_value",
    "transferred",
    "survival_rate",
    "source_similarity",
    "task_index",
    "cost",
)
"""The numeric columns that only some problems or methods have."""
_VALUES = ("best", "noise_free", *OPTIONAL_COLUMNS, "speed_up")
_COLUMNS = {normalize_name(name): name for name in (*_NAMES, *_COUNTS, *_VALUES, "success", "error")}
_DEFAULTS = {"instance": 0, "algorithm": "external", "method": "N", "error": "", "evaluations": math.nan}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def format_csv(frame: pd.DataFrame) -> str:
    """Return a frame as CSV, with its names guarded against spreadsheets."""
    return _escape_names(frame).to_csv(index=False, lineterminator="\n")


def read_runs(path: Path) -> pd.DataFrame:
    """Read one row per run, indexed by its line. Columns that are not ours stay text. A NaN `best` is a failure."""
    with prefix_errors(path):
        return _parse_runs(_read_table(path))


def write_runs(runs: pd.DataFrame, path: Path) -> None:
    """Write a study's own runs, and keep the title, the columns and the rows that a user has added to the file."""
    runs = runs.astype({"evaluations": "Int64"})
    if not path.exists():
        write_text(path, format_csv(runs))
        return
    with prefix_errors(path):
        table = _read_table(path)
        listed = _parse_runs(table)
    stored_rows = match_rows(listed, runs)
    added = listed[stored_rows < 0].reindex(columns=runs.columns).astype({"evaluations": "Int64"})
    # A user's own cells are written as they were, for they may be formulas on purpose.
    user_columns = table.cells.loc[:, ~table.cells.columns.isin(runs.columns)]
    aligned_user_columns = (
        user_columns[stored_rows >= 0].set_axis(stored_rows[stored_rows >= 0]).reindex(range(len(runs)))
    )
    rows = pd.concat([_escape_names(runs), _escape_names(added)], ignore_index=True)
    combined = pd.concat(
        [rows, pd.concat([aligned_user_columns, user_columns[stored_rows < 0]], ignore_index=True)], axis=1
    )
    write_text(path, table.title + combined.to_csv(index=False, lineterminator="\n"))


def match_rows(listed: pd.DataFrame, stored: pd.DataFrame) -> pd.Series:
    """Return the index in `stored` of each listed run, or -1. A name's case or spaces may have been changed."""
    exact = {key: row for row, key in enumerate(stored[KEY].itertuples(index=False, name=None))}
    folded = {tuple(fold_name(str(part)) for part in key): row for key, row in exact.items()}
    rows = []
    for key in listed[KEY].itertuples(index=False, name=None):
        rows.append(exact[key] if key in exact else folded.get(tuple(fold_name(str(part)) for part in key), -1))
    indices = pd.Series(rows, listed.index, dtype=int)
    return indices.mask(indices.duplicated(), -1)


def _escape_names(frame: pd.DataFrame) -> pd.DataFrame:
    texts = [name for name in (*_NAMES, "error") if name in frame]
    return frame.assign(
        **{name: frame[name].map({t: escape_formula(t) for t in frame[name].unique()}) for name in texts}
    )


def _is_header(cells: list[str]) -> bool:
    column_names = set(map(normalize_name, cells))
    return {"problem", "best"} <= column_names and bool({"method", "algorithm"} & column_names)


def _read_table(path: Path) -> Table:
    table = read_text_table(path, _is_header, "the columns problem, best, and method or algorithm")
    column_names = [_COLUMNS.get(normalize_name(column_name), column_name) for column_name in table.cells.columns]
    for name in _COLUMNS.values():
        if column_names.count(name) > 1:
            raise InputError(f"the header names the column {name} twice")
    if not _is_header(column_names):
        raise InputError("the quotes in the header do not match")
    return table._replace(cells=table.cells.set_axis(column_names, axis=1))


def _parse_runs(table: Table) -> pd.DataFrame:
    cells = table.cells.loc[:, ~table.cells.columns.duplicated()]
    counts = [name for name in _COUNTS if name in cells]
    check_row_lengths(table, [name for name in (*_NAMES, *_COUNTS, *_VALUES) if name in cells])
    values = [name for name in _VALUES if name in cells]
    number_format = infer_number_format(cells[values], table.separator, "write it with another number of digits")
    runs = cells.assign(**{name: parse_numbers(cells[name], number_format) for name in (*values, *counts)})
    for name in counts:
        valid = runs[name].between(0, 2**53) & runs[name].round().eq(runs[name])
        _check_column(cells[name], valid | (runs[name].isna() & (name == "evaluations")), "an integer")
        runs[name] = runs[name].astype(int if valid.all() else float)
    for name in cells.columns.intersection(_NAMES):
        _check_column(cells[name], cells[name].ne(""), "a name")
    for name in cells.columns.intersection([*_NAMES, "error"]):
        runs[name] = cells[name].map(unescape_formula)
    if "success" in cells:
        runs["success"] = cells["success"].str.strip().str.lower().map(_BOOLEANS)
        _check_column(cells["success"], runs["success"].notna(), "true or false")

    defaults = {**_DEFAULTS, "noise_free": runs["best"]}
    runs = runs.assign(**{name: value for name, value in defaults.items() if name not in runs})
    runs.loc[runs["best"].isna() & runs["error"].eq(""), "error"] = "No value was given."
    return runs if "run" in runs else runs.assign(run=-1)


def _check_column(column: pd.Series, valid: pd.Series, expected: str) -> None:
    for line, text in column[~valid].items():
        raise InputError(f"line {line}: {column.name} must be {expected}; got {text!r:.60}")
