"""A table of runs for a terminal or a notebook."""

import html
from collections.abc import Sequence

from pymoo_stop.storage.run import Run
from pymoo_stop.utils.text import escape_control_characters

_HEADER = ("", "name", "time", "variables", "evaluations", "best", "features", "notes")
_MAX_CELL_LENGTH = 48


def format_text(runs: Sequence[Run], edge_count: int | None = None) -> str:
    """Return `runs` as aligned columns. With `edge_count`, list only so many at the start and at the end."""
    rows = [_HEADER, *(tuple(map(_shorten_cell, row)) for row in _create_rows(runs, edge_count))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def format_html(runs: Sequence[Run], edge_count: int | None = None) -> str:
    """Return `runs` as an HTML table. With `edge_count`, list only so many at the start and at the end."""
    rows = ["".join(f"<th>{column_name}</th>" for column_name in _HEADER)]
    rows += ["".join(f"<td>{html.escape(value)}</td>" for value in row) for row in _create_rows(runs, edge_count)]
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _create_rows(runs: Sequence[Run], edge_count: int | None) -> list[tuple[str, ...]]:
    if edge_count is None or len(runs) <= 2 * edge_count:
        return [_create_row(index, run) for index, run in enumerate(runs)]
    last_rows = [_create_row(index, runs[index]) for index in range(len(runs) - edge_count, len(runs))]
    return [*_create_rows(runs[:edge_count], None), ("...",) + ("",) * (len(_HEADER) - 1), *last_rows]


def _create_row(index: int, run: Run) -> tuple[str, ...]:
    values = run.best.values
    best = ", ".join(f"{value:.6g}" for value in values.objectives[0]) if run.about.has_values else ""
    best += " (infeasible)" * bool(values.violation[0] > 0)
    time = run.time.astimezone().strftime("%Y-%m-%d %H:%M") if run.time else ""
    features = ", ".join(
        f"{name}={value if isinstance(value, str) else format(value, '.4g')}" for name, value in run.features.items()
    )
    evaluation_count = f"{run.spent:,}" + " (unfinished)" * (not run.about.finished)
    return str(index), run.name, time, str(run.space.dim), evaluation_count, best, features, run.notes


def _shorten_cell(text: str) -> str:
    text = escape_control_characters(" ".join(text.split()))
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[: _MAX_CELL_LENGTH - 3]}..."
