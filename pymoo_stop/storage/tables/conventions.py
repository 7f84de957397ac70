"""What the column names of other tools' tables mean: Optuna, scikit-learn, Dakota, Xopt, and `to_frame`."""

import re
from dataclasses import dataclass, field
from itertools import count, pairwise, takewhile

import pandas as pd

from pymoo_stop.storage.tables.export import VARIABLES_ATTRIBUTE
from pymoo_stop.storage.tables.options import Constraint

EXPORT_FORMAT = "pymoo-stop"
_OPTUNA_CONSTRAINTS = "system_attrs_constraints"
_INCOMPLETE_STATES = ("PRUNED", "FAIL", "RUNNING", "WAITING")
_DAKOTA_RESPONSE = re.compile(r"(obj_fn|response_fn|least_sq_term|nln_ineq_con|nln_eq_con)(_\d+)?")


@dataclass
class Convention:
    """A table, and the roles that its format gives to its columns and rows. A user's arguments override them.

    Attributes:
        cells: The table, with nested values expanded to columns.
        format_name: The name of the tool that wrote it; empty if it is not recognized.
        variables: The columns that are variables, or None if that must be inferred.
        variable_prefix: The part of their names that is removed.
        objectives: The columns to minimize, if the format determines them.
        constraints: The constraints that the format defines.
        run_column: The column that separates runs.
        ignored_columns: The columns that are not variables.
        incomplete_rows: The rows to drop.
        failed_rows: The rows whose evaluation failed, whatever their values.
    """

    cells: pd.DataFrame
    format_name: str = ""
    variables: list[str] | None = None
    variable_prefix: str = ""
    objectives: list[str] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    run_column: str | None = None
    ignored_columns: list[str] = field(default_factory=list)
    incomplete_rows: list[int] = field(default_factory=list)
    failed_rows: list[int] = field(default_factory=list)


def detect_convention(cells: pd.DataFrame, objectives: list[str]) -> Convention:
    """Recognize the format of `cells`. `objectives` are the columns that the user has named as such."""
    names = list(cells.columns)
    if any(name.startswith("params_") for name in names):
        return _describe_optuna_table(cells)
    if any(name.startswith("param_") for name in names) and any(name.startswith("mean_test_") for name in names):
        return Convention(cells, "scikit-learn", [name for name in names if name.startswith("param_")], "param_")
    if names[0].lower() in ("%eval_id", "%interface"):
        return _describe_dakota_table(cells, objectives)
    if ignored := [name for name in names if name.startswith("xopt_")]:
        is_failed = cells.get("xopt_error", pd.Series()).astype(str).str.lower() == "true"
        return Convention(cells, "Xopt", ignored_columns=ignored, failed_rows=list(is_failed.index[is_failed]))
    if is_exported_header(names) and (VARIABLES_ATTRIBUTE in cells.attrs or not _is_numbering(cells["run"])):
        return _describe_exported_table(cells)
    return Convention(cells)


def is_exported_header(names: list[str]) -> bool:
    """Return whether `names` contain "run" followed by the first objective, as in `to_frame(points=True)`."""
    return any(pair in (("run", "f"), ("run", "f0")) for pair in pairwise(names))


def _is_numbering(column: pd.Series) -> bool:
    return len(column) > 1 and column.is_unique and bool(column.astype(str).str.isdecimal().all())


def _describe_optuna_table(cells: pd.DataFrame) -> Convention:
    if _OPTUNA_CONSTRAINTS in cells:  # A sampler's `constraints_func` stores one tuple per trial.
        values = [dict(enumerate(_split_sequence(value))) for value in cells[_OPTUNA_CONSTRAINTS]]
        expanded = pd.DataFrame(values, cells.index).add_prefix(f"{_OPTUNA_CONSTRAINTS}:")
        cells = pd.concat([cells.drop(columns=_OPTUNA_CONSTRAINTS), expanded], axis=1)
    constraint_columns = [name for name in cells if name.startswith(f"{_OPTUNA_CONSTRAINTS}:")]
    for name in constraint_columns:  # Optuna counts a constraint that a trial does not set as satisfied.
        cells = cells.assign(**{name: cells[name].astype(object).fillna(0.0)})
    states = cells.get("state", pd.Series()).astype(str).str.upper().str.removeprefix("TRIALSTATE.")
    return Convention(
        cells,
        "Optuna",
        [name for name in cells if name.startswith("params_")],
        "params_",
        constraints=list(map(Constraint, constraint_columns)),
        incomplete_rows=list(states.index[states.isin(_INCOMPLETE_STATES)]),  # A pruned trial has no final value.
    )


def _split_sequence(value: object) -> list[object]:
    if isinstance(value, str):
        return list(filter(None, map(str.strip, re.sub(r"np\.float\d+|[][()]", "", value).split(","))))
    return list(value) if pd.api.types.is_list_like(value) else []  # type: ignore[call-overload]


def _describe_dakota_table(cells: pd.DataFrame, objectives: list[str]) -> Convention:
    """Dakota writes an ID, an interface, the variables, and then the responses, the objectives first."""
    names = [name for name in cells if name.lower().lstrip("%") not in ("eval_id", "interface")]
    variables = list(takewhile(lambda name: name not in objectives and not _DAKOTA_RESPONSE.fullmatch(name), names))
    constraints = [Constraint(name) for name in names if name.startswith("nln_ineq_con")]
    constraints += [Constraint(name, "==") for name in names if name.startswith("nln_eq_con")]
    return Convention(cells, "Dakota", variables, constraints=constraints)


def _describe_exported_table(cells: pd.DataFrame) -> Convention:
    def list_numbered_columns(prefix: str) -> list[str]:
        return list(takewhile(outputs.__contains__, (f"{prefix}{index}" for index in count())))

    names = [name for name in cells if name and not name.startswith("Unnamed: ")]
    outputs = set(names) - cells.attrs.get(VARIABLES_ATTRIBUTE, {}).keys()
    objectives = ["f"] * ("f" in outputs) + list_numbered_columns("f")
    constraints = list_numbered_columns("g")
    variables = [name for name in names if name not in ("run", *objectives, *constraints)]
    return Convention(cells, EXPORT_FORMAT, variables, "", objectives, list(map(Constraint, constraints)), "run")
