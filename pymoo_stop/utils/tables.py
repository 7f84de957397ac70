"""Reading the cells of a delimited text file or a workbook, below a header that may follow a title."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pymoo_stop.utils.memory import check_memory
from pymoo_stop.utils.validation import InputError, create_choice_error

type HeaderTest = Callable[[list[str]], bool]

WHITESPACE = " "
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 100
_MAX_EXTRA_COLUMNS = 32
_MEMORY_FACTOR = 50  # The bytes of memory per byte of text.
_ROW_END = "\x1f"  # An extra last cell of every line. pandas pads short rows, and this shows where a row ended.


class Table(NamedTuple):
    """The content of a file.

    Attributes:
        cells: The rows below the header, indexed by line number. A text file has only strings.
        row_lengths: The number of cells in each row.
        title: The text above the header.
        separator: The separator of a text file; empty for a workbook.
    """

    cells: pd.DataFrame
    row_lengths: pd.Series
    title: str = ""
    separator: str = ""


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Add `path` to the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_text_table(
    path: Path, is_header: HeaderTest, expected_header: str, separator: str | None = None, encoding: str = "utf-8-sig"
) -> Table:
    """Read the text file `path`.

    Args:
        path: The file.
        is_header: Whether a line with these cells can be the header. Of those lines, the widest is used.
        expected_header: A description of the header, for the error message.
        separator: One character, of which a space stands for any whitespace. By default, the one in the header.
        encoding: The name of the text encoding.
    """
    check_memory(_MEMORY_FACTOR * path.stat().st_size, "Reading it")
    try:
        lines = path.read_text(encoding).split("\n")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"it cannot be decoded ({error}). Save it as CSV in UTF-8, or import it with encoding=."
        ) from None
    for separators in [separator] if separator else [_DELIMITERS, WHITESPACE]:
        candidates = [(index, mark) for index in range(min(len(lines), _MAX_TITLE_LINES)) for mark in separators]
        match = _find_header((_split_line(lines[index], mark) for index, mark in candidates), is_header)
        if match is not None:
            return _parse_lines(lines, *candidates[match])
    raise InputError(f"no header was found. It needs {expected_header}; the file starts with {lines[0]!r:.200}.")


def read_workbook_table(path: Path, is_header: HeaderTest, expected_header: str, sheet: str | int | None) -> Table:
    """Read `sheet` of the workbook `path`: a name, an index, or None for the only sheet with a header.

    `is_header` and `expected_header` are as in `read_text_table`.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            check_memory(_MEMORY_FACTOR * sum(member.file_size for member in archive.infolist()), "Reading it")
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except InputError:
        raise
    except Exception as error:  # zipfile, openpyxl and the XML parser raise many types of error.
        raise InputError(f"it is not a readable workbook ({type(error).__name__}: {error})") from None
    if sheet is not None:
        name = dict(enumerate(sheets)).get(sheet, sheet) if isinstance(sheet, int) else sheet
        if name not in sheets:
            raise create_choice_error("sheet", sheet, sheets)
        sheets = {name: sheets[name]}
    header_rows = {
        name: _find_header(rows.head(_MAX_TITLE_LINES).map(str).to_numpy().tolist(), is_header)
        for name, rows in sheets.items()
    }
    names = [name for name, row in header_rows.items() if row is not None]
    if not names:
        raise InputError(f"no header was found in the sheets {list(sheets)}. It needs {expected_header}.")
    if len(names) > 1:
        raise InputError(f"the sheets {names} all have {expected_header}; select one with sheet=")
    rows = sheets[names[0]].iloc[header_rows[names[0]] :].fillna("").rename(index=lambda row: row + 1)
    cells = _select_data_rows(rows.map(lambda value: value.strip() if isinstance(value, str) else value))
    return Table(cells, pd.Series(cells.shape[1], cells.index))


def check_row_lengths(table: Table, column_names: Iterable[str]) -> None:
    """Raise if a row of `table` ends before the last of `column_names`."""
    min_length = table.cells.columns.isin(column_names).nonzero()[0].max(initial=-1) + 1
    for line, length in table.row_lengths[table.row_lengths < min_length].items():
        raise InputError(f"line {line} has {length} cells, and the header {table.cells.shape[1]}")


def _split_line(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        return line.split()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _find_header(rows: Iterable[list[str]], is_header: HeaderTest) -> int | None:
    """Return the index of the first of the widest `rows` that `is_header` accepts. A title may mention a column."""
    trimmed_rows = ([cell.strip() for cell in row if cell.strip()] for row in rows)
    widths = {index: len(row) for index, row in enumerate(trimmed_rows) if len(row) > 1 and is_header(row)}
    return max(widths, key=widths.__getitem__, default=None)


def _parse_lines(lines: list[str], start: int, separator: str) -> Table:
    """Parse `lines`, of which that at index `start` is the header."""
    line_end = f"{separator}{_ROW_END}\n"
    try:
        rows = pd.read_csv(
            io.StringIO("\n" * start + line_end.join([*lines[start:], ""])),
            sep=r"\s+" if separator == WHITESPACE else separator,
            names=range(len(_split_line(lines[start], separator)) + _MAX_EXTRA_COLUMNS),
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        raise InputError(str(error).strip()) from None
    rows.index = start + 1 + pd.RangeIndex(len(rows))
    lengths = rows.eq(_ROW_END).idxmax(axis=1)
    rows = rows.iloc[:, : lengths.max()].replace(_ROW_END, "")
    if len(rows) < len(lines) - start:  # A quoted cell spans several lines.
        rows = rows.replace(re.escape(line_end), "\n", regex=True)
    rows = rows.apply(lambda column: column.str.strip())
    width = max(1, lengths.iloc[0])
    for line in rows.index[rows.iloc[:, width:].ne("").any(axis=1)]:
        raise InputError(f"line {line} has {lengths[line]} cells, and the header {width}")
    cells = _select_data_rows(rows.iloc[:, :width])
    return Table(cells, lengths[cells.index], "".join(f"{line}\n" for line in lines[:start]), separator)


def _select_data_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Use the first of `rows` as the header, and drop empty rows and repetitions of the header."""
    header = rows.iloc[0]
    doubtful = rows[rows.iloc[:, 0].isin(["", header.iloc[0]])]
    cells = rows.drop(doubtful.index[doubtful.eq("").all(axis=1) | doubtful.eq(header).all(axis=1)])
    if cells.empty:
        raise InputError("there are no rows below the header")
    return cells.set_axis(list(map(str, header)), axis=1)
