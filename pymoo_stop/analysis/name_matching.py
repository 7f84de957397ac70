"""Which names in tables from elsewhere stand for the same thing, and which rows do not belong together."""

from collections.abc import Callable

import pandas as pd

from pymoo_stop.adapters.algorithms.names import get_method
from pymoo_stop.catalog.names import get_canonical_name
from pymoo_stop.study.plan import Key
from pymoo_stop.utils.validation import InputError, normalize_name

DIMENSIONS = ("d", "dim", "dims", "dimension", "dimensions", "nvar", "nvars")
_PROBLEM_COLUMNS = (*DIMENSIONS, "k", "layout", "budget", "target")
_RUN_COLUMN_PATTERN = r"seed|time|sec|date|day|note|comment|remark|host|machine|status|author|trial|rep|^id$|^$"
_GROUP_COLUMNS = ["problem", "algorithm", "method"]


def fold_name(name: str) -> str:
    """Reduce a name to what identifies it in a table: no case, and single spaces. Punctuation counts."""
    return " ".join(name.split()).casefold()


def unify_spellings(runs: pd.DataFrame, *known: pd.DataFrame) -> pd.DataFrame:
    """Give names that differ only in case or spaces one spelling: the known or the usual one."""
    normalizers: dict[str, Callable[[str], str]] = {
        "problem": get_canonical_name,
        "algorithm": str,
        "method": _get_canonical_method,
    }
    for column, normalize in normalizers.items():
        spelling = {fold_name(name): name for frame in known for name in frame[column].unique()}
        names = {
            name: spelling.setdefault(fold_name(normalize(name)), normalize(name)) for name in runs[column].unique()
        }
        respelled = runs.assign(**{column: runs[column].map(names)})
        # Two spellings that both have a run of one number are two things.
        if _find_duplicates(respelled).sum() == _find_duplicates(runs).sum():
            runs = respelled
    return runs


def split_problems(runs: pd.DataFrame, extra_columns: list[str]) -> pd.DataFrame:
    """Add to a problem's name each of the `others` columns that divides its rows, and number the runs."""
    for column in extra_columns:
        values = runs[column].map(fold_name)
        if normalize_name(column) in _PROBLEM_COLUMNS:
            is_split = values.groupby(runs["problem"]).transform("nunique") > 1
        else:
            is_split = (
                _is_setting(runs, values)
                if not pd.Series([normalize_name(column)]).str.contains(_RUN_COLUMN_PATTERN)[0]
                else False
            )
        qualified_names = runs["problem"] + f" ({column}=" + values + ")"
        runs = runs.assign(problem=qualified_names.where(pd.Series(is_split, runs.index), runs["problem"]))
    if (runs["run"] < 0).all():
        runs = runs.assign(run=runs.groupby([*_GROUP_COLUMNS, "instance"]).cumcount())
    for line in runs.index[_find_duplicates(runs)]:
        raise InputError(f"line {line} repeats an earlier problem, instance, algorithm, method and run")
    return runs


def _is_setting(runs: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Tell for each row whether `values` is a setting on its problem: unlike a measurement, each value repeats."""
    group_keys = [runs[name] for name in _GROUP_COLUMNS]
    varies = values.groupby(group_keys).transform("nunique") > 1
    repeats = values.groupby([*group_keys, values]).transform("size") > 1
    clashes = _find_duplicates(runs)
    by_problem = pd.DataFrame({"varies": varies, "repeats": repeats, "clashes": clashes}).groupby(runs["problem"])
    in_any_row = by_problem.transform("any")
    is_setting = by_problem["repeats"].transform("all") | (
        in_any_row["clashes"] & ~_find_duplicates(runs, values).any()
    )
    return in_any_row["varies"] & is_setting & values.ne("").groupby(runs["problem"]).transform("all")


def _find_duplicates(runs: pd.DataFrame, *extra_keys: pd.Series) -> pd.Series:
    """Return which rows repeat an earlier one's key. Runs that are not numbered yet have the number -1."""
    return pd.concat([runs[list(Key._fields)], *extra_keys], axis=1).duplicated() & (runs["run"] >= 0)


def _get_canonical_method(name: str) -> str:
    try:
        return get_method(name)[0]
    except InputError:
        return name
