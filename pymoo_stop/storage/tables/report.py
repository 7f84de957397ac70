"""The one-line report of an import."""

from collections.abc import Iterable

import numpy as np

from pymoo_stop.core.space import Kind
from pymoo_stop.storage.run import Run
from pymoo_stop.storage.tables.conventions import Convention
from pymoo_stop.storage.tables.roles import Roles
from pymoo_stop.utils.text import escape_control_characters

_MAX_LISTED_ITEMS = 30


def describe_import(runs: list[Run], convention: Convention, roles: Roles) -> str:
    """Return the row counts of `runs`, and the `roles` of the columns of the table in `convention`."""
    row_count = sum(run.spent for run in runs)
    counts = {
        "incomplete dropped": len(convention.incomplete_rows),
        "without variables dropped": len(convention.cells) - len(convention.incomplete_rows) - row_count,
        "kept without a value": sum(int(run.points.values.failed.sum()) for run in runs),
        "infeasible": sum(int((~run.points.values.feasible & ~run.points.values.failed).sum()) for run in runs),
    }
    details = ", ".join(f"{count:,} {description}" for description, count in counts.items() if count)
    source = f" {convention.format_name}" * bool(convention.format_name)
    heading = f"Imported {row_count:,} of {len(convention.cells):,}{source} rows" + f" ({details})" * bool(details)
    sections = {
        "variables": _describe_variables(runs),
        "objectives": (f"{column} ({direction})" for column, direction in roles.objectives.items()),
        "constraints": map(str, roles.constraints),
        "features": roles.features.values(),
        "ignored": (name or "(unnamed)" for name in convention.cells if name not in roles.used_columns),
    }
    listed = [f"{title}: {text}" for title, items in sections.items() if (text := _join_items(items))]
    return escape_control_characters("; ".join([f"{heading} as {len(runs):,} run{'s' * (len(runs) > 1)}", *listed]))


def _describe_variables(runs: list[Run]) -> list[str]:
    kinds: dict[str, str] = {}
    inactive_counts: dict[str, int] = {}
    for run in runs:
        space = run.space
        for column, count in enumerate(np.isnan(run.points.x).sum(axis=0).tolist()):
            name, kind = space.name(column), Kind(space.kinds[column])
            kinds[name] = "categorical" if kind == Kind.CHOICE else kind.name.lower()
            inactive_counts[name] = inactive_counts.get(name, 0) + count
    return [f"{name} ({kinds[name]}{f', {count:,} inactive' * bool(count)})" for name, count in inactive_counts.items()]


def _join_items(items: Iterable[str]) -> str:
    items = list(items)
    excess_count = len(items) - _MAX_LISTED_ITEMS
    return ", ".join(items[:_MAX_LISTED_ITEMS]) + f" and {excess_count:,} more" * (excess_count > 0)
