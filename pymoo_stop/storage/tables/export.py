"""Runs and points as pandas DataFrames."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind
from pymoo_stop.storage.run import Run

VARIABLES_ATTRIBUTE = "pymoo_stop_variables"
"""The key in `DataFrame.attrs` of each variable's column and kind, which its values alone do not show."""


def create_runs_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """Return one row for each of `runs`, with its features and its best point."""
    rows = []
    for run in runs:
        metadata = {"name": run.name, "time": run.time, "evaluations": run.spent, "notes": run.notes}
        (best,) = _create_point_rows(run, run.best, {}, _list_output_names(run))
        rows.append(_join_columns(_join_columns(metadata, run.features), best))
    return _create_frame(rows)


def create_points_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """Return one row for each point of `runs`, with the name of its run. Repeated names are numbered."""
    rows: list[dict[str, Any]] = []
    kinds: dict[str, set[int]] = {}
    name_counts: Counter[str] = Counter()
    output_names = {name for run in runs for name in _list_output_names(run)}
    for run in runs:
        name_counts[run.name] += 1
        name = run.name + f" ({name_counts[run.name]})" * (name_counts[run.name] > 1)
        rows += _create_point_rows(run, run.points, {"run": name}, output_names)
        for column_name, kind in zip(list(rows[-1])[-run.space.dim :], run.space.kinds.tolist(), strict=True):
            kinds.setdefault(column_name, set()).add(kind)
    frame = _create_frame(rows)
    # A variable whose kind differs between runs has none.
    frame.attrs[VARIABLES_ATTRIBUTE] = {
        name: Kind(*codes).name.lower() if len(codes) == 1 else None for name, codes in kinds.items()
    }
    return frame


def _create_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Create the frame of `rows`. Columns of mixed types stay objects, so that 1, 1.0, True and None stay distinct."""
    frame = pd.DataFrame(rows, dtype=object)
    for name, column in frame.items():
        if len({type(row[name]) for row in rows if name in row}) == 1:
            frame[name] = column.infer_objects()
    return frame


def _list_output_names(run: Run) -> list[str]:
    objective_count, constraint_count = (array.shape[1] for array in run.best.values)
    names = ["f"] if objective_count == 1 else [f"f{index}" for index in range(objective_count)]
    return names + [f"g{index}" for index in range(constraint_count)]


def _create_point_rows(
    run: Run, points: Points, prefix: dict[str, Any], reserved_names: Iterable[str]
) -> Iterator[dict[str, Any]]:
    """Yield the columns `prefix`, the outputs and the variables of `points`. Variables avoid `reserved_names`."""
    space = run.space
    columns = _join_columns(prefix | dict.fromkeys(reserved_names), dict.fromkeys(map(space.name, range(space.dim))))
    names = [*prefix, *_list_output_names(run), *list(columns)[-space.dim :]]
    x = space.from_unit(points.x.astype(float)) if run.about.in_unit_box else points.x
    for point, outputs in zip(x, points.values.outputs.tolist(), strict=True):
        yield dict(zip(names, [*prefix.values(), *outputs, *space.decode(point)], strict=True))


def _join_columns(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """Join the columns `first` and `second`. A name that is already in use gets a trailing underscore."""
    joined = dict(first)
    for name, value in second.items():
        while name in joined:
            name += "_"
        joined[name] = value
    return joined
