"""Numbers in the notations that spreadsheets write: decimal commas, digit groups, percentages and currencies."""

import re
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from pymoo_stop.utils.tables import WHITESPACE
from pymoo_stop.utils.validation import InputError

_MISSING_MARKERS = ("", "na", "n/a", "nan", "null", "none", "#n/a", "#div/0!", "#num!", "#value!", "#ref!", "#name?")
_NUMBER = r"[+-]?(?:[.,]?\d[\d.,' _]*(?:[eE][+-]?\d+)? ?%?|(?i:inf|infinity))"
_AMBIGUOUS_NUMBER = r"[+-]?[1-9]\d{0,2}[.,]\d{3} ?%?"
_UNUSUAL_CHARACTER = r"[^!-#%-~]"  # Whitespace, the dollar sign, and everything outside ASCII.
_PRINTABLE_CHARACTERS = re.sub(_UNUSUAL_CHARACTER.encode(), b"", bytes(range(128)))
_GROUP_SEPARATORS = ".,' "


class NumberFormat(NamedTuple):
    """The `decimal` mark, and the characters that may separate groups of `thousands`."""

    decimal: str = "."
    thousands: str = ",' "


def extract_strings(column: pd.Series) -> pd.Series:
    """Return the strings in `column`, in the normalized form that the other functions of this module match."""
    if isinstance(column.dtype, pd.StringDtype):
        strings = column.dropna()
    else:
        strings = column[column.astype(object).map(lambda value: isinstance(value, str)).astype(bool)].astype(str)
    if _consists_of(strings, _PRINTABLE_CHARACTERS):
        return strings
    is_unusual = strings.str.contains(_UNUSUAL_CHARACTER)
    cleaned = strings[is_unusual].str.normalize("NFKC").str.translate(str.maketrans("\u2212\u2019", "-'", "$€£¥"))
    return strings.mask(is_unusual, cleaned.str.strip())


def _consists_of(strings: pd.Series, characters: bytes) -> bool:
    """Return whether `strings` have only these ASCII `characters`. It is much faster than a match on each."""
    return not "".join(strings.tolist()).encode(errors="surrogatepass").translate(None, characters)


def _parse_float_literals(strings: pd.Series) -> pd.Series | None:
    """Return `strings` as floats if all are in Python's decimal notation, and otherwise None."""
    with suppress(ValueError):
        return strings.astype(float) if _consists_of(strings.dropna(), b"0123456789.eE+-") else None
    return None


def is_number(strings: pd.Series) -> pd.Series:
    """Mark the `strings` that are a number in some notation."""
    return strings.str.fullmatch(_NUMBER) if _parse_float_literals(strings) is None else strings.notna()


def is_missing(strings: pd.Series) -> pd.Series:
    """Mark the `strings` that stand for a missing number."""
    return strings.str.lower().isin(_MISSING_MARKERS)


def create_number_format(decimal: str | None, thousands: str | None) -> NumberFormat | None:
    """Return the format for the options `decimal` and `thousands`, or None if neither is given."""
    if decimal not in (None, ".", ",") or thousands not in (None, *_GROUP_SEPARATORS, "_"):
        raise InputError(
            f"decimal must be . or , and thousands one of . , ' _ or a space; got {decimal!r}, {thousands!r}"
        )
    if decimal is None and thousands not in (".", ","):
        return None if thousands is None else NumberFormat(".", thousands)
    if decimal == thousands:
        raise InputError(f"decimal and thousands must differ; both are {decimal!r}")
    decimal = decimal or ("," if thousands == "." else ".")
    return NumberFormat(decimal, thousands or _GROUP_SEPARATORS.replace(decimal, ""))


def infer_number_format(cells: pd.DataFrame, separator: str, remedy: str) -> NumberFormat:
    """Infer the decimal mark from the values in `cells` that have only one reading.

    Args:
        cells: The columns of numbers.
        separator: The separator of their file. With a comma or whitespace, `1.500` has a decimal point.
        remedy: What the user can do about an ambiguous number, for the error message.
    """
    examples: dict[str, str] = {}
    ambiguous: list[str] = []
    for name, column in cells.items():
        strings = extract_strings(column)
        if "." in examples and "," not in "".join(strings.tolist()):
            continue
        strings = strings[is_number(strings)]
        is_ambiguous = strings.str.fullmatch(_AMBIGUOUS_NUMBER)
        for mark in ".,":
            evidence = strings[~is_ambiguous & strings.str.fullmatch(f"[^{mark}]*[{mark}][^.,]*")]
            for line, text in evidence.head(1).items():
                examples.setdefault(mark, f"{text} in line {line}")
        has_integers = strings.str.fullmatch(r"[+-]?\d+").any()
        may_group_with_point = separator == ";" or (separator not in (",", WHITESPACE) and has_integers)
        doubtful = strings[is_ambiguous & (strings.str.contains(",") | may_group_with_point)]
        ambiguous += [f"line {line}: {text} in {name}" for line, text in doubtful.head(1).items()]
    if len(examples) > 1:
        raise InputError(f"{examples['.']} has a decimal point, and {examples[',']} a decimal comma; use only one")
    if ambiguous and not examples:
        raise InputError(f"{ambiguous[0]} may have a decimal mark or a thousands separator; {remedy}")
    return NumberFormat(",", ".' ") if "," in examples else NumberFormat()


def parse_numbers(column: pd.Series, number_format: NumberFormat, remedy: str = "") -> pd.Series:
    """Convert `column` to floats, with NaN for missing values. `remedy` ends the message about any other value."""
    if pd.api.types.is_numeric_dtype(column):
        return pd.Series(column.to_numpy(float, na_value=float("nan")), column.index)
    may_be_literal = number_format.decimal == "." and isinstance(column.dtype, pd.StringDtype)
    if may_be_literal and (literals := _parse_float_literals(column)) is not None:
        return literals
    decimal, thousands = map(re.escape, number_format)
    strings = extract_strings(column)
    is_percentage = strings.str.endswith("%")
    strings = strings.mask(is_percentage, strings[is_percentage].str.removesuffix("%").str.rstrip())
    is_grouped = strings.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:{decimal}\d*)?")
    strings = strings.mask(is_grouped, strings[is_grouped].str.replace(f"[{thousands}]", "", regex=True))
    is_valid = strings.str.fullmatch(rf"[+-]?(?:(?:\d+{decimal}?\d*|{decimal}\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))")
    others = column.drop(strings.index).dropna().astype(object)
    invalid = others[~others.map(pd.api.types.is_number).astype(bool)]
    for line in [*strings.index[~is_valid & ~is_missing(strings)], *invalid.index]:
        raise InputError(f"line {line}: {column.name} must be a number; got {column[line]!r:.60}{remedy}")
    values = strings[is_valid].str.replace(number_format.decimal, ".").astype(float)
    percentages = is_percentage[is_valid]
    for line in values.index[~percentages & (values.abs() > 1)] if percentages.any() else ():
        raise InputError(f"line {line}: {column.name} has percentages, and {column[line]!r} has no percent sign")
    # Rounding to 15 digits gives the double that the decimal fraction would: 1.1 / 100 is not 0.011.
    values[percentages] = (values[percentages] / 100).map(lambda value: float(f"{value:.15g}"))
    return pd.concat([values, others.astype(float)]).reindex(column.index)
