"""Assigning a role to each column of a table."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, time, timedelta

import numpy as np
import pandas as pd

from pymoo_stop.core.labels import fold_label
from pymoo_stop.core.variables import Description
from pymoo_stop.storage.tables.conventions import EXPORT_FORMAT, Convention
from pymoo_stop.storage.tables.export import VARIABLES_ATTRIBUTE
from pymoo_stop.storage.tables.options import Constraint, Direction, TableOptions
from pymoo_stop.utils.number_parsing import extract_strings
from pymoo_stop.utils.validation import InputError

_METADATA_NAME = re.compile(
    r"|unnamed:_\d+|level_\d+|(.+_)?(date|datetime|timestamp)(_.+)?|runtime|elapsed(_.+)?|notes?|comments?|remarks?"
    r"|(split|fold)_?\d+(_.+)?|(mean|std|rank)_(test|train|fit|score)_.+"
)
_COUNTER_SUFFIX = r"(id|no\.?|nr\.?|num|number|index|idx|#)"
_COUNTER_NAME = re.compile(
    rf"(trial|run|iter|iteration|eval|evaluation|experiment|sample|row|generation)(_?{_COUNTER_SUFFIX})?"
    rf"|((case|test|design|job|exp|point|record)_?)?{_COUNTER_SUFFIX}"
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIMESTAMP = (
    rf"(?:(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?, \d{{4}})(?:[T, ].*)?|(?:\d+ days? )?\d\d?:\d\d:\d\d.*)"
)
_MAX_INSPECTED_ROWS = 1000
_MIN_UNIX_TIME = 1e9
_MIN_COUNTER_LENGTH = 5  # A shorter sequence 1, 2, 3 is as likely to be a variable.


@dataclass
class Roles:
    """The roles of a table's columns. Each dict is keyed by the column's name in the table."""

    objectives: dict[str, Direction]
    constraints: list[Constraint]
    variables: dict[str, tuple[str, Description]]
    """The name and the description of each variable."""
    features: dict[str, str]
    """The name of each feature."""
    run_column: str | None

    @property
    def output_columns(self) -> list[str]:
        """The columns of the objectives and the constraints."""
        return list(dict.fromkeys([*self.objectives, *(constraint.column for constraint in self.constraints)]))

    @property
    def used_columns(self) -> list[str]:
        """All columns that have a role."""
        run_columns = [] if self.run_column is None else [self.run_column]
        return list(dict.fromkeys([*self.output_columns, *self.variables, *self.features, *run_columns]))


def find_column(name: str, columns: list[str], prefix: str = "") -> str:
    """Return the column `name` or `prefix + name`. Case and spacing are ignored if only one column then matches."""
    for get_key in str, fold_label:
        for candidate in name, prefix + name:
            matches = [column for column in columns if get_key(column) == get_key(candidate)]
            if len(matches) > 1:
                raise InputError(f"{name!r} may be any of the columns {matches}; spell it as the table does")
            if matches:
                return matches[0]
    raise InputError(f"There is no column {name!r:.100}; the table has {columns!r:.1000}")


def assign_roles(convention: Convention, options: TableOptions) -> Roles:
    """Combine the user's `options` with the `convention` of the table's format."""
    cells = convention.cells
    columns = list(cells.columns)
    prefix = convention.variable_prefix

    def resolve_name(name: str) -> str:
        return find_column(name, columns, prefix)

    ignored = set(map(resolve_name, options.ignore))
    objectives = [(resolve_name(name), direction) for name, direction in options.objectives]
    if not objectives and not convention.objectives:
        raise InputError(
            f'Name the objective, as in minimize="cost" or maximize="value"; the table has {columns!r:.500}'
        )
    constraints = [
        Constraint(text) if text in columns else Constraint.from_string(text) for text in options.constraints
    ]
    constraints = [constraint._replace(column=resolve_name(constraint.column)) for constraint in constraints]
    features = {resolve_name(name): name for name in options.features}
    variables = [(resolve_name(name), name, description) for name, description in options.variables.items()]
    explicit = [*(column for column, _ in objectives), *(column for column, *_ in variables), *features, *ignored]
    for column, _ in filter(lambda pair: pair[1] > 1, Counter(explicit).items()):
        raise InputError(f"The column {column!r} is given more than one role, or the same role twice")
    assigned = {*explicit, *(constraint.column for constraint in constraints)}
    roles = Roles(
        dict(objectives or [(column, "minimize") for column in convention.objectives if column not in assigned]),
        constraints + [constraint for constraint in convention.constraints if constraint.column not in assigned],
        {},
        features,
        convention.run_column if options.run is None else resolve_name(options.run),
    )
    if not variables:
        excluded = {*roles.used_columns, *ignored, *convention.ignored_columns}
        candidates = [column for column in convention.variables or columns if column not in excluded]
        if convention.variables is None:
            candidates = _exclude_metadata(cells[candidates])
        variables = [(column, column, None) for column in candidates]
    if not variables:
        raise InputError(f"No column is a variable. List them in variables=; the table has {columns!r:.500}")
    kinds = cells.attrs.get(VARIABLES_ATTRIBUTE, {})
    for column, name, description in variables:
        name = name[len(prefix) :] if fold_label(name) == fold_label(column) and column.startswith(prefix) else name
        roles.variables[column] = (
            _restore_name(name, convention),
            kinds.get(column) if description is None else description,
        )
    return roles


def _restore_name(column: str, convention: Convention) -> str:
    """Remove the underscore that `to_frame` appends to a variable that is named like another column."""
    reserved = {"run", *convention.objectives, *(constraint.column for constraint in convention.constraints)}
    return (
        column[:-1]
        if convention.format_name == EXPORT_FORMAT and column[:-1] in reserved and column[-1] == "_"
        else column
    )


def _exclude_metadata(cells: pd.DataFrame) -> list[str]:
    """Return the columns of `cells` that are not counters, timestamps, indices, comments or scores of a split."""
    columns = [name for name, column in cells.items() if not _is_metadata(fold_label(name), column.dropna())]
    return [name for name in columns if not _is_row_number(cells[name].dropna())] or columns


def _is_metadata(name: str, values: pd.Series) -> bool:
    if _METADATA_NAME.fullmatch(name) or values.empty:
        return True
    values = values.head(_MAX_INSPECTED_ROWS)
    strings = extract_strings(values)
    if isinstance(values.iloc[0], date | time | timedelta) or 2 * strings.str.fullmatch(_TIMESTAMP).sum() > len(values):
        return True
    if not (_COUNTER_NAME.fullmatch(name) or name == "time"):
        return False
    numbers = pd.to_numeric(values.astype(str).str.replace(",", "."), errors="coerce").dropna()
    if name == "time":
        return len(numbers) > 0 and numbers.min() > _MIN_UNIX_TIME
    return bool((numbers % 1 == 0).all())  # ID may be an inner diameter, and NO a concentration.


def _is_row_number(values: pd.Series) -> bool:
    numbers = pd.to_numeric(values.head(_MAX_INSPECTED_ROWS).astype(str), errors="coerce").to_numpy(float)
    return len(numbers) >= _MIN_COUNTER_LENGTH and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
