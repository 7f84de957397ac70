"""From a DataFrame or a file to runs, and a one-line report of what was read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pymoo_stop.core.evaluation_table import ConstraintEncoding, EvaluationTable
from pymoo_stop.core.labels import fold_label
from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import sort_by_mean
from pymoo_stop.core.values import Values
from pymoo_stop.storage.metadata import RunMetadata, check_features
from pymoo_stop.storage.run import History, Run
from pymoo_stop.storage.tables.conventions import EXPORT_FORMAT, Convention, detect_convention, is_exported_header
from pymoo_stop.storage.tables.options import TableOptions
from pymoo_stop.storage.tables.report import describe_import
from pymoo_stop.storage.tables.roles import Roles, assign_roles, find_column
from pymoo_stop.storage.tables.variables import (
    Notation,
    encode_variables,
    is_numeric_column,
    warn_about_similar_labels,
    warn_about_table,
)
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.files import PathLike, as_path
from pymoo_stop.utils.number_parsing import create_number_format, infer_number_format, parse_numbers
from pymoo_stop.utils.tables import (
    WORKBOOK_SUFFIXES,
    Table,
    check_row_lengths,
    prefix_errors,
    read_text_table,
    read_workbook_table,
)
from pymoo_stop.utils.validation import InputError

_EQUALITY_ENCODING = ConstraintEncoding(1e-4)  # pymoo's default tolerance.


def import_table(source: pd.DataFrame | PathLike, options: TableOptions) -> tuple[list[Run], str]:
    """Return the runs in `source`, in order of appearance, and the report."""
    if isinstance(source, pd.DataFrame):
        return _import_cells(_convert_frame(source), options, is_typed=True)
    path = as_path(source)
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    with prefix_errors(path):
        table = _read_file(path, options)
        table = table._replace(cells=table.cells.mask(table.cells == ""))
        return _import_cells(table, replace(options, name=options.name or path.stem), is_typed=False)


def _convert_frame(frame: pd.DataFrame) -> Table:
    """Number the rows of `frame` from 1, and flatten its column names as Optuna does."""
    if frame.empty:
        raise InputError(f"The table is empty: it has shape {frame.shape}")
    names = ["_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name in frame.columns]
    cells = frame.set_axis(range(1, len(frame) + 1)).set_axis(names, axis=1)
    return Table(cells, pd.Series(cells.shape[1], cells.index), separator=",")


def _read_file(path: Path, options: TableOptions) -> Table:
    names = [name for name, _ in options.objectives]
    folded_names = set(map(fold_label, names))

    def is_header(cells: list[str]) -> bool:
        return folded_names <= set(map(fold_label, cells)) if names else is_exported_header(cells)

    expected = f"the columns {names}" if names else 'an objective, which minimize= or maximize= names, or "run" and "f"'
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return read_workbook_table(path, is_header, expected, options.sheet)
    if options.sheet is not None:
        raise InputError(f"sheet applies only to {' and '.join(WORKBOOK_SUFFIXES)} files; got sheet={options.sheet!r}")
    return read_text_table(path, is_header, expected, options.separator, options.encoding or "utf-8-sig")


def _import_cells(table: Table, options: TableOptions, *, is_typed: bool) -> tuple[list[Run], str]:
    cells = table.cells.loc[:, (table.cells.columns != "") | ~table.cells.columns.duplicated()]
    for name in cells.columns[cells.columns.duplicated()]:
        raise InputError(f"the header names the column {name} twice")
    convention = detect_convention(cells, [find_column(name, list(cells.columns)) for name, _ in options.objectives])
    roles = assign_roles(convention, options)
    check_row_lengths(table, roles.used_columns)
    cells = convention.cells.drop(index=convention.incomplete_rows)
    if not convention.format_name:  # Such a row is a total or a comment.
        values = cells[list(roles.variables)]
        has_none = values.select_dtypes(object, str).map(lambda value: value is None).any(axis=1)
        cells = cells[values.notna().any(axis=1) | has_none]
    if cells.empty:
        raise InputError("The table has no complete row with a value for a variable")

    inputs = [*roles.variables, *roles.features]
    numeric_columns = roles.output_columns + [name for name in inputs if is_numeric_column(cells[name], is_typed)]
    number_format = create_number_format(options.decimal, options.thousands) or infer_number_format(
        cells[list(dict.fromkeys(numeric_columns))], table.separator, 'pass decimal="." or ",", or thousands='
    )
    notation = Notation(number_format, is_typed, allows_mixed_types=bool(convention.format_name))
    labels = _get_run_labels(cells, roles.run_column, options.name, is_exact=convention.format_name == EXPORT_FORMAT)
    runs: list[Run] = []
    if convention.format_name == EXPORT_FORMAT:  # Its runs may differ in their variables and outputs.
        for _, rows in cells.groupby(labels, sort=False):
            runs += _create_runs(rows, labels, _drop_empty_columns(roles, rows), notation, convention)
    else:
        runs += _create_runs(cells, labels, roles, notation, convention)
    if roles.constraints and not any(run.points.values.feasible.any() for run in runs) and runs[0].about.has_values:
        warn_about_table(
            f"No row is feasible under {', '.join(map(str, roles.constraints))}. If a constraint has another direction "
            f"or threshold, state it, as in constraints={roles.constraints[0].column + ' >= 1'!r}."
        )
    return runs, describe_import(runs, convention, roles)


def _get_run_labels(cells: pd.DataFrame, run_column: str | None, default: str, *, is_exact: bool) -> pd.Series:
    """Return the run name of each row. Unless `is_exact`, names that differ in case or spacing are one run."""
    if run_column is None:
        return pd.Series(default, cells.index)
    for line in cells.index[cells[run_column].isna()]:
        raise InputError(f"line {line} has no value in {run_column}, the column that names the runs")
    labels = cells[run_column].map(str).astype(str)
    if not is_exact:
        labels = labels.groupby(labels.map(fold_label)).transform("first")
    warn_about_similar_labels(run_column, labels.unique())
    return labels


def _drop_empty_columns(roles: Roles, rows: pd.DataFrame) -> Roles:
    """Return `roles` without the columns that belong to other runs than that of `rows`."""
    empty = {name for name in roles.used_columns if rows[name].isna().all() and None not in rows[name].tolist()}
    objectives = {name: direction for name, direction in roles.objectives.items() if name not in empty}
    return replace(
        roles,
        objectives=objectives or roles.objectives,
        constraints=[constraint for constraint in roles.constraints if constraint.column not in empty],
        variables={name: variable for name, variable in roles.variables.items() if name not in empty}
        or roles.variables,
    )


def _create_runs(
    cells: pd.DataFrame, labels: pd.Series, roles: Roles, notation: Notation, convention: Convention
) -> Iterator[Run]:
    """Yield one run for each of the `labels` of `cells`. They share one space."""
    names = [name for name, _ in roles.variables.values()]
    is_unnamed = convention.format_name == EXPORT_FORMAT and names == [f"x{index}" for index in range(len(names))]
    space, x = encode_variables(cells, roles.variables, notation, is_named=not is_unnamed)
    f, g, h = _compute_outputs(cells, roles, notation)
    f[cells.index.isin(convention.failed_rows)] = np.nan
    features = {name: _parse_feature(cells[column], notation) for column, name in roles.features.items()}
    for label, lines in cells.groupby(labels, sort=False).groups.items():
        rows = cells.index.get_indexer(lines)
        about = RunMetadata(
            space,
            name=label,
            features=_select_features({name: values[lines] for name, values in features.items()}, label),
            has_values=bool(convention.failed_rows) or not np.isnan(f[rows]).all(),
            has_inactive_values=bool(np.isnan(x[rows]).any()),
            equality_encoding=_EQUALITY_ENCODING,
        )
        points = Points(x[rows], Values(f[rows], g[rows]))
        table = None
        if h.size and about.has_values:
            table = EvaluationTable.from_points(points, has_values=True)._replace(h=h[rows])
            points = table.to_points(_EQUALITY_ENCODING)
        yield Run(about, History.from_generations(points, [sort_by_mean(points)], [len(rows)], table))


def _compute_outputs(cells: pd.DataFrame, roles: Roles, notation: Notation) -> list[Array]:
    """Return the objectives, to be minimized, the inequalities g <= 0, and the equalities h = 0."""
    values = {name: parse_numbers(cells[name], notation.number_format) for name in roles.output_columns}
    f = [-values[name] if direction == "maximize" else values[name] for name, direction in roles.objectives.items()]
    g: list[pd.Series] = []
    h: list[pd.Series] = []
    for column, operator, threshold in roles.constraints:
        excess = threshold - values[column] if operator == ">=" else values[column] - threshold
        (h if operator == "==" else g).append(excess)
    return [np.column_stack([np.empty((len(cells), 0)), *columns]) for columns in (f, g, h)]


def _parse_feature(column: pd.Series, notation: Notation) -> pd.Series:
    if is_numeric_column(column, notation.is_typed):
        return parse_numbers(column, notation.number_format)
    return column.astype(object).map(str, na_action="ignore")


def _select_features(columns: dict[str, pd.Series], run_name: str) -> dict[str, float | str]:
    """Return the one value that each of `columns` has in the run `run_name`. Empty cells are ignored."""
    features: dict[str, float | str] = {}
    for name, column in columns.items():
        if column.dropna().map(fold_label).nunique() > 1:
            raise InputError(f"The feature {name} changes within the run {run_name!r}. Name the runs' column in run=.")
        for value in column.dropna().head(1):
            features[name] = value
    return check_features(features)
