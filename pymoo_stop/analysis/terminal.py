"""A study's summary on the terminal."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pymoo_stop.analysis.overall import compute_ranking, create_overall_table
from pymoo_stop.analysis.sequence import summarize_sequence
from pymoo_stop.analysis.summary import summarize
from pymoo_stop.analysis.tables import (
    create_overall_rows,
    create_sequence_rows,
    create_summary_table,
    get_baseline_name,
)
from pymoo_stop.utils.text import escape_control_characters


def print_summary(runs: pd.DataFrame) -> None:
    """Print each problem's entries, best first; and with several problems, the entries over all of them."""
    console = Console() if Console().is_terminal else Console(width=200)
    if "cost" in runs and runs["task_index"].notna().all():
        console.print(_fill_table(create_sequence_rows(summarize_sequence(runs)), names=2))
        return
    summary = summarize(runs)
    summary_table = create_summary_table(summary, intervals=False)
    table = _create_table(["problem", *summary_table.header], names=2)
    for problem, rows in summary_table.problems.items():
        for i, row in enumerate(rows):
            style = "red" if row.significance == "worse" else "bold" if row.best else ""
            cells = (_create_text(cell, style) for cell in row.cells)
            table.add_row(_create_text("" if i else problem), *cells, end_section=row is rows[-1])
    console.print(table)
    if 1 < len(summary_table.problems) < len(summary):
        overall = create_overall_table(summary, compute_ranking(runs))
        console.print(_fill_table(create_overall_rows(overall, get_baseline_name(summary)), names=1))


def _fill_table(rows: list[list[str]], names: int) -> Table:
    table = _create_table(rows[0], names)
    for row in rows[1:]:
        table.add_row(*map(_create_text, row))
    return table


def _create_text(text: str, style: str = "") -> Text:
    return Text(escape_control_characters(text), style)


def _create_table(header: list[str], names: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for i, title in enumerate(header):
        table.add_column(_create_text(title), justify="left" if i < names else "right", overflow="fold")
    return table
