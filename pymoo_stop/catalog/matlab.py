"""The .mat files that the STOP authors' code, MToP and DDMTOLab save."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
lazy import joblib
lazy from scipy.io import loadmat

from pymoo_stop.catalog.instance import Instance
from pymoo_stop.core.space import Space
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems.families import get_family
from pymoo_stop.problems.tasks import Task
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import RunMetadata
from pymoo_stop.storage.run import Run
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.memory import check_memory
from pymoo_stop.utils.validation import InputError

_VARIABLES = ("target", "sources", "knowledge")


def read_mat(path: Path, *, solver: SourceSolver, seed: int) -> Instance:
    """Read `target`, `sources` and, if they are there, the recorded runs in `knowledge`."""
    variables = _read_variables(path)
    try:
        targets, sources = ([_parse_task(s) for s in _list_structs(variables, name)] for name in ("target", "sources"))
        if len(targets) != 1 or not sources:
            raise InputError(f"it has {len(targets)} targets and {len(sources)} sources; 1 and at least 1 are needed")
        target = targets[0]
        if any(source.dim != target.dim for source in sources):
            raise InputError(f"not every source has the target's {target.dim} variables")
        recorded = _list_structs(variables, "knowledge") if "knowledge" in variables else []
        knowledge_base = _parse_knowledge_base(recorded, sources) if recorded else None
    except InputError as error:
        raise InputError(f"{path} is not a STOP instance: {error}") from None
    digest = hashlib.sha256(np.array([task.optimum for task in (target, *sources)]).tobytes()).hexdigest()
    return Instance(f"{target.name}-{digest[:8]}", target, sources, solver, seed=seed, knowledge_base=knowledge_base)


def _read_variables(path: Path) -> dict[str, Any]:

    check_memory(4 * path.stat().st_size, f"Reading {path}")
    if path.read_bytes().startswith((b"MATLAB 7.3", b"# Created by Octave")):
        raise InputError(f"{path} is in MATLAB's format 7.3 or Octave's own. Save it again with the option '-v7'.")
    try:
        # SciPy's reader can crash on damaged bytes, so it gets a process of its own.
        reading = joblib.delayed(loadmat)(path.resolve(), appendmat=False, variable_names=_VARIABLES)
        return joblib.Parallel(2)([reading])[0]
    except Exception as error:  # Broken bytes raise many kinds of error.
        raise InputError(f"{path} is damaged, or is not a .mat file ({error!s:.200})") from None


def _get_field(struct: dict[str, Any], *names: str) -> Any:
    for name in names:
        if name in struct:
            return struct[name]
    found = ", ".join(name for name in struct if not name.startswith("__")) or "nothing"
    raise InputError(f"'{names[0]}' is missing; found {found:.200}")


def _list_cells(value: Any) -> list[Array]:
    """Return the contents of a cell array, or the value itself as the only one."""
    array = np.asarray(value)
    return [np.asarray(cell) for cell in array.ravel()] if array.dtype == object else [array]


def _list_structs(variables: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """Read a struct array, or a cell array of structs."""
    structs = []
    for cell in _list_cells(_get_field(variables, name)):
        if cell.size and not cell.dtype.names:
            raise InputError(f"'{name}' must hold structs")
        structs += [{field: item[field] for field in cell.dtype.names or ()} for item in cell.ravel()]
    return structs


def _parse_numbers(name: str, value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "fiu" or not array.size:
        raise InputError(f"'{name}' must hold real numbers")
    return as_float_array(name, array)


def _parse_task(struct: dict[str, Any]) -> Task:
    family = get_family("".join(str(part) for cell in _list_cells(_get_field(struct, "name")) for part in cell.ravel()))
    if "lb" in struct and "ub" in struct:
        lower, upper = (np.unique(_parse_numbers(name, struct[name])) for name in ("lb", "ub"))
        if len(lower) > 1 or len(upper) > 1:
            raise InputError("'lb' and 'ub' must be the same for every variable")
        family = replace(family, lower=float(lower[0]), upper=float(upper[0]))
    return Task(family, np.atleast_1d(_parse_numbers("x_best", _get_field(struct, "x_best")).squeeze()))


def _parse_knowledge_base(recorded: list[dict[str, Any]], sources: list[Task]) -> KnowledgeBase:
    if len(recorded) != len(sources):
        raise InputError(f"it has {len(recorded)} recorded runs for {len(sources)} sources")
    runs: list[Run] = []
    for struct, task in zip(recorded, sources, strict=True):
        x = [_parse_numbers("solutions", cell) for cell in _list_cells(_get_field(struct, "solutions"))]
        f = [_parse_numbers("objs", cell).ravel() for cell in _list_cells(_get_field(struct, "objs", "fitnesses"))]
        run = KnowledgeBase().add(x, f)
        if run.box.dim != task.dim or run.box.get_overshoot(run.points.x) > 1e-6:
            raise InputError(f"'solutions' must be points of {task.dim} variables in the normalized space")
        about = RunMetadata(
            Space.from_box(task.box), name=f"source {len(runs)}", time=None, align="box", in_unit_box=True
        )
        runs.append(Run(about, run.history))
    return KnowledgeBase(runs)
