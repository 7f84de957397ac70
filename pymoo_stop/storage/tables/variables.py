"""Converting the columns of variables to a space and its codes. An empty cell is inactive, and has the code NaN."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymoo_stop.core.labels import NO_MATCH, create_labels, fold_label, match_labels
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.core.variables import KINDS, Description, is_permutation
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.number_parsing import NumberFormat, extract_strings, is_missing, is_number, parse_numbers
from pymoo_stop.utils.text import escape_control_characters
from pymoo_stop.utils.validation import InputError, look_up_choice

_TABLE_KINDS = KINDS | {"categorical": Kind.CHOICE, "choice": Kind.CHOICE}
_LITERALS = {"true": True, "false": False}


class TableWarning(UserWarning):
    """A table was imported, and its content suggests a mistake."""


class Notation(NamedTuple):
    """How the cells of a table are written.

    Attributes:
        number_format: The notation of numbers.
        is_typed: Whether strings are meant as strings, as in a DataFrame, and not as the text of any value.
        allows_mixed_types: Whether a column may mix numbers and strings, as a hyperparameter can.
    """

    number_format: NumberFormat
    is_typed: bool
    allows_mixed_types: bool


class _Column(NamedTuple):
    codes: Array
    kind: Kind
    options: list[object]


def is_numeric_column(column: pd.Series, is_typed: bool) -> bool:
    """Return whether most values in `column` are numbers. If it `is_typed`, only percentages count among strings."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if pd.api.types.is_numeric_dtype(column):
        return True
    strings = extract_strings(column)
    others = column.drop(strings.index).dropna()
    is_numeric = is_number(strings) & strings.str.endswith("%") if is_typed else is_number(strings)
    number_count = is_numeric.sum() + sum(map(pd.api.types.is_number, others))
    return 2 * number_count > len(others) + len(strings) - is_missing(strings[~is_numeric]).sum()


def encode_variables(
    cells: pd.DataFrame, variables: Mapping[str, tuple[str, Description]], notation: Notation, *, is_named: bool = True
) -> tuple[Space, Array]:
    """Return the space and the codes of the columns `variables` of `cells`. Bounds are the ranges of the values."""
    names = [name for name, _ in variables.values()]
    descriptions = [description for _, description in variables.values()]
    columns = [_encode_column(cells[column], description, notation) for column, (_, description) in variables.items()]
    x = np.column_stack([column.codes for column in columns])
    kinds = np.array([column.kind for column in columns])
    if not any(descriptions) and (kinds == Kind.INTEGER).all() and not np.isnan(x).any():
        kinds[:] = Kind.PERMUTATION if len(x) > 2 and is_permutation(x.astype(int).tolist()) else Kind.INTEGER
    lower, upper = np.nan_to_num(np.fmin.reduce(x)), np.nan_to_num(np.fmax.reduce(x))
    is_permuted = kinds == Kind.PERMUTATION
    if is_permuted.any():
        x[:, is_permuted] = _rank_items(x[:, is_permuted], cells.index)
        upper[is_permuted] = is_permuted.sum() - 1
    options = {index: column.options for index, column in enumerate(columns) if column.kind == Kind.CHOICE}
    lower[kinds >= Kind.BINARY] = 0
    upper[kinds == Kind.BINARY] = 1
    upper[list(options)] = [len(values) - 1 for values in options.values()]
    return Space((lower, upper), len(names), names=names if is_named else None, kinds=kinds, options=options), x


def warn_about_table(message: str) -> None:
    """Issue a `TableWarning` with `message`, attributed to the caller of `add_table`."""
    package_directory = str(Path(__file__).parents[2])
    warnings.warn(escape_control_characters(message), TableWarning, skip_file_prefixes=(package_directory,))


def warn_about_similar_labels(column_name: str, labels: Iterable[object]) -> None:
    """Warn if some of the distinct `labels` in the column `column_name` differ only in case, spacing or a period."""
    groups = defaultdict(list)
    for label in filter(lambda label: isinstance(label, str), labels):
        groups[fold_label(label).strip(".")].append(label)
    for group in [group for group in groups.values() if len(group) > 1][:1]:
        warn_about_table(
            f"In {column_name}, {group} differ only in case, spacing or a period, and are imported as distinct."
        )


def _encode_column(column: pd.Series, description: Description, notation: Notation) -> _Column:
    if not isinstance(description, str | None):
        return _encode_listed_options(column, list(description), notation)
    kind = None if description is None else look_up_choice("kind of variable", description, _TABLE_KINDS)
    if kind == Kind.CHOICE:
        return _encode_options(_parse_values(column, notation), column)
    if kind in (None, Kind.BINARY) and _has_non_numeric_options(column, notation):
        values = _parse_values(column, notation)
        is_binary = all(isinstance(value, bool) or (kind is not None and value is None) for value in values)
        if not is_binary and kind is None:
            return _encode_options(values, column)
        column, kind = values.reindex(column.index), Kind.BINARY
    return _encode_numbers(column, kind, notation)


def _has_non_numeric_options(column: pd.Series, notation: Notation) -> bool:
    """Return whether `column` has values other than numbers that are not typing errors."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    strings = extract_strings(column)
    if not notation.is_typed and 0 < len(strings) == column.count() and is_number(strings).all():
        return False
    has_none = (strings == "None").any() or any(value is None for value in column)
    has_words = (~is_number(strings) & ~is_missing(strings)).any()
    if not is_numeric_column(column, notation.is_typed):
        return True
    return bool(notation.allows_mixed_types or notation.is_typed) if has_words else bool(has_none)


def _encode_numbers(column: pd.Series, kind: Kind | None, notation: Notation) -> _Column:
    remedy = f". If it is categorical, say so in variables=; if it is not a variable, pass ignore={column.name!r}."
    codes = parse_numbers(column, notation.number_format, remedy)
    active = codes.dropna()
    is_valid = np.isfinite(active)
    if kind is None:
        is_real = notation.is_typed and pd.api.types.is_float_dtype(column) and len(active) == len(codes)
        kind = Kind.REAL if is_real or (active % 1 != 0).any() else Kind.INTEGER
        kind = Kind.BINARY if all(isinstance(value, bool | np.bool_) for value in column.dropna()) else kind
    elif kind != Kind.REAL:
        conditions = {Kind.LOGARITHMIC: active > 0, Kind.BINARY: active.isin([0, 1])}
        is_valid &= conditions.get(kind, active % 1 == 0)
    for line in active.index[~is_valid]:
        raise InputError(
            f"line {line}: {column[line]!r} is not valid for the {kind.name.lower()} variable {column.name}"
        )
    return _Column(codes.to_numpy(), kind, [])


def _parse_values(column: pd.Series, notation: Notation) -> pd.Series:
    """Return the active cells of `column` as Python objects. None is a value, and NaN is an empty cell."""
    values = pd.Series(column.astype(object).tolist(), column.index, object, column.name)
    values = values[column.notna() | values.map(lambda value: value is None).astype(bool)]
    strings = extract_strings(values)
    literals = {line: _LITERALS[text] for line, text in strings.str.lower().items() if text in _LITERALS}
    if notation.is_typed and len(literals) < len(values):
        return values
    literals |= dict.fromkeys(strings.index[strings == "None"])
    # A number with a leading zero or inner spaces is an identifier, such as a part number.
    numeric = strings[
        strings.str.fullmatch(rf"-?(?:0|[1-9]\d*)(?:[{notation.number_format.decimal}]\d+)?(?:[eE][+-]?\d+)?")
    ]
    literals |= {
        line: int(text) if text.lstrip("-").isdecimal() else float(text.replace(",", "."))
        for line, text in numeric.items()
    }
    return pd.Series([literals.get(line, value) for line, value in values.items()], values.index, object, column.name)


def _encode_options(values: pd.Series, column: pd.Series) -> _Column:
    """Number the distinct `values` of `column` in order of appearance. 1, 1.0 and True are three options."""
    keys = [repr(value) for value in values]
    options = dict(zip(keys, values, strict=True))
    indices = {key: index for index, key in enumerate(options)}
    codes = pd.Series(list(map(indices.get, keys)), values.index, float)
    warn_about_similar_labels(str(column.name), options.values())
    return _Column(codes.reindex(column.index).to_numpy(), Kind.CHOICE, list(options.values()) or [None])


def _encode_listed_options(column: pd.Series, options: list[object], notation: Notation) -> _Column:
    """Match each value of `column` to one of the user's `options`. Several spellings may match one option."""
    labels = create_labels(options)
    matches: dict[str, int] = {}
    codes = pd.Series(np.nan, column.index)
    values = _parse_values(column, notation)
    for line, value in values.items():
        if repr(value) not in matches:
            (matches[repr(value)],) = match_labels(create_labels([value]), labels)
        if matches[repr(value)] == NO_MATCH:
            raise InputError(f"line {line}: {column.name} must be exactly one of {labels!r:.200}; got {value!r:.60}")
    codes[values.index] = [matches[repr(value)] for value in values]
    return _Column(codes.to_numpy(), Kind.CHOICE, options)


def _rank_items(x: Array, lines: pd.Index) -> Array:
    """Replace the items in each row of `x` by their ranks, or raise unless the rows permute the same items."""
    items = np.unique(x[0])
    for line in lines[(np.sort(x) != items).any(axis=1)] if len(items) == x.shape[1] else lines[:1]:
        raise InputError(
            f"line {line}: the variables of the kind permutation must be distinct, and the same in all rows"
        )
    return items.searchsorted(x)
