"""The curves in IOHprofiler's format, which IOHanalyzer and iohinspector read."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from pymoo_stop.analysis.baseline import ENTRY
from pymoo_stop.analysis.results import Results

_MAX_VALUE = 1e300  # It stands for infinity, which JSON lacks, until a run has a finite, feasible value.


def generate_files(results: Results) -> Iterator[tuple[str, str]]:
    """Yield (name, text), in one directory for each algorithm and method. Runs without a curve are left out."""
    runs = results.runs
    numbers = {problem: i + 1 for i, problem in enumerate(runs["problem"].unique())}
    with_curves = runs[runs["curve"].map(len) > 0]
    for (problem, algorithm, method), entry_runs in with_curves.groupby(["problem", *ENTRY], sort=False):
        name = f"{algorithm} {method}"
        dim = int(results.dimensions[problem])
        stem = f"f{numbers[problem]}_{create_file_name(problem)}"
        directory = create_file_name(name, unique=True)
        data = f"data_{stem}/IOHprofiler_f{numbers[problem]}_DIM{dim}.dat"
        yield f"{directory}/{data}", "".join(map(_format_curve, entry_runs.itertuples()))
        description = {
            "version": "0.3.18",
            "suite": "pymoo-stop",
            "function_id": numbers[problem],
            "function_name": problem,
            "maximization": False,
            "algorithm": {"name": name, "info": "pymoo-stop"},
            "attributes": ["evaluations", "raw_y"],
            "scenarios": [
                {"dimension": dim, "path": data, "runs": [_describe_run(run) for run in entry_runs.itertuples()]}
            ],
        }
        yield f"{directory}/IOHprofiler_{stem}.json", json.dumps(description)


def _describe_run(run: Any) -> dict[str, Any]:
    best = {"evals": int(run.curve[-1, 0]), "y": _clip_value(run.best), "x": np.nan_to_num(run.x).tolist()}
    return {"instance": run.instance + 1, "evals": int(run.evaluations), "best": best}


def _format_curve(run: Any) -> str:
    """Readers start a new run at each row with evaluation 1, so every run has one."""
    rows = run.curve.tolist()
    if rows[0][0] > 1:
        rows.insert(0, [1, np.inf])
    if rows[-1][0] < run.evaluations:
        rows.append([run.evaluations, run.best])
    return "evaluations raw_y\n" + "".join(f"{int(count)} {_clip_value(value)!r}\n" for count, value in rows)


def _clip_value(value: float) -> float:
    return min(max(value, -_MAX_VALUE), _MAX_VALUE)


def create_file_name(name: str, *, unique: bool = False) -> str:
    """Return a name that is safe on any file system. If `unique`, a hash distinguishes names that would collide."""
    safe = re.sub(r"[^A-Za-z0-9+-]+", "_", name)[:60]
    return f"{safe}_{hashlib.sha256(name.encode()).hexdigest()[:6]}" if unique else safe
