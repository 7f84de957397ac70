"""An instance on disk: its knowledge base's directory, plus instance.json with the tasks."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from pymoo_stop.catalog import recurring
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.problems.arm import Arm
from pymoo_stop.problems.bending import Bending
from pymoo_stop.problems.binary import BinaryTask
from pymoo_stop.problems.embeddings import IDENTITY, LOGISTIC, Embedding
from pymoo_stop.problems.families import FAMILIES, PAPER_FAMILIES, Bent, Compiled, Family
from pymoo_stop.problems.interval import IntervalCoverage
from pymoo_stop.problems.knapsack import Knapsack
from pymoo_stop.problems.mstop import FORMS, SHAPES, FrontTask, Recipe
from pymoo_stop.problems.recurring import RecurringTask
from pymoo_stop.problems.tasks import BaseTask, Task
from pymoo_stop.problems.tours import TourTask
from pymoo_stop.problems.transforms import Constraints
from pymoo_stop.problems.valleys import BentTask, Cigar
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.files import PathLike, as_path, list_visible_entries, read_json, write_json
from pymoo_stop.utils.memory import check_memory
from pymoo_stop.utils.validation import MAX_DIM, InputError, check_integer, check_positive

FORMAT = "pymoo-stop instance"
VERSION = 3
FILE = "instance.json"


def save_instance(instance: Instance, path: PathLike) -> None:
    """Save an instance with its sources' runs in a new directory, which `get_problem` opens.

    Args:
        instance: One of built-in families. Its sources are solved first.
        path: A new or empty directory.

    Examples:
        >>> import pymoo_stop as stop
        >>> save_instance(stop.get_instance("stop5", k=2), "kept")
        >>> len(stop.get_problem("kept").knowledge_base)
        2
    """
    directory = as_path(path)
    if list_visible_entries(directory):
        raise InputError(f"{directory} is not empty, and is left as it is; choose a new directory")
    rotations: dict[int, Array] = {}
    target = _describe_task(instance.target, rotations)
    knowledge_base = instance.knowledge_base
    sources = [_describe_task(source, rotations) for source in instance.sources]
    knowledge_base.save(directory)
    content = {
        "name": instance.name,
        "seed": instance.seed,
        "target": target,
        "sources": sources,
        "rotations": [rotation.tolist() for rotation in rotations.values()],
        "runs": [run.id for run in instance.knowledge_base][: len(instance.sources)],
    }
    write_json(directory / FILE, FORMAT, VERSION, content)  # Last, so that it marks a complete directory.


def load_instance(directory: Path) -> Instance:
    """Read a saved instance. Runs that were added to its directory later come after the sources' own."""
    if not (directory / FILE).exists():
        raise InputError(
            f"{directory} has no {FILE}: it is only a knowledge base, which KnowledgeBase.load opens, "
            "or saving it was interrupted"
        )
    content = read_json(directory / FILE, FORMAT, VERSION)
    runs = {r.id: r for r in KnowledgeBase.load(directory)}
    try:
        described = [content["target"], *content["sources"]]
        missing = [run_id for run_id in content["runs"] if run_id not in runs]
        if missing:
            raise ValueError(f"the file of run {missing[0]} is missing")
        knowledge_base = KnowledgeBase([runs.pop(run_id) for run_id in content["runs"]] + list(runs.values()))
        dims = [check_integer("dim", run.space.dim, 1, MAX_DIM) for run in knowledge_base[: len(content["runs"])]]
        if len(described) != len(dims) + 1:
            raise ValueError("its tasks and runs do not match")
        check_memory(80 * max(dims) * len(described), "Its tasks")
        rotations = [as_float_array("A rotation", rotation) for rotation in content.get("rotations", ())]
        target, *sources = (
            _parse_task(entry, dim, rotations) for entry, dim in zip(described, [dims[0], *dims], strict=True)
        )
        is_matched = (
            run.space.dim == task.dim and (target.space.match_columns(run.space) >= 0).any()
            for run, task in zip(knowledge_base, sources, strict=False)
        )
        if not all(is_matched):
            raise ValueError("its tasks and runs do not match")
        name = str(content["name"])
        return Instance(name, target, sources, seed=content["seed"], knowledge_base=knowledge_base)
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{directory / FILE} is damaged ({type(error).__name__}: {error!s:.200})") from None


def _describe_family(family: Family) -> dict[str, Any]:
    function = family.function
    if isinstance(function, Bent):
        return {"base": _describe_family(function.base), "bending": asdict(function.bending)}
    if isinstance(function, Compiled) and family.name in FAMILIES and family.constraints is None:
        return {"name": family.name, "lower": family.lower, "upper": family.upper, "noise": family.noise}
    raise _create_user_function_error(family.name)


def _parse_family(entry: dict[str, Any]) -> Family:
    if "base" in entry:
        return _parse_family(entry["base"]).bent(**{n: v for n, v in dict(entry["bending"]).items() if n != "length"})
    lower, upper, noise = (float(entry[key]) for key in ("lower", "upper", "noise"))
    return replace(FAMILIES[entry["name"]], lower=lower, upper=upper, noise=noise and check_positive("noise", noise))


def _describe_task(task: BaseTask, rotations: dict[int, Array]) -> dict[str, Any]:
    """Return `task` as JSON. Its rotation, which other tasks may share, is added to `rotations` by its `id`."""
    match task:
        case Task():
            entry = {"kind": "shifted", "family": _describe_family(task.family), "optimum": task.optimum.tolist()}
            if task.rotation is not None:
                rotations[id(task.rotation)] = task.rotation
                entry["rotation"] = list(rotations).index(id(task.rotation))
            if task.constraints is not None:
                entry["constraints"] = {name: array.tolist() for name, array in task.constraints._asdict().items()}
            return entry
        case BinaryTask():
            return {"kind": "binary", "family": task.name, "optimum": task.optimum.astype(int).tolist()}
        case TourTask():
            return {"kind": "tour", "optimum": task.optimum.astype(int).tolist(), "angles": task.angles.tolist()}
        case Knapsack():
            items = {"weights": task.weights.tolist(), "profits": task.profits.tolist()}
            return {"kind": "knapsack", "name": task.name, "capacity": task.capacity} | items
        case BentTask(base=Family() as base):
            return {"kind": "bent", "family": _describe_family(base), "bending": asdict(task.bending)}
        case Cigar():
            kind = "shifted-cigar" if task.optimum.any() else "cigar"
            return {"kind": kind, "angle": task.angle, "length": task.box.width[0], "optimum": task.optimum.tolist()}
        case Arm():
            return {"kind": "arm", "reach": task.reach, "length": task.length}
        case RecurringTask():
            return {
                "kind": "recurring",
                "family": task.family,
                "drift": task.drift,
                "seed": task.seed,
                "number": task.number,
            }
        case FrontTask():
            return {
                "kind": "front",
                "recipe": asdict(task.recipe),
                "center": task.center.tolist(),
                "intervals": task.intervals.tolist(),
                "embeddings": [[item.kind, item.matrix.tolist(), item.bias.tolist()] for item in task.embeddings],
                "counts_all": task.counts_all,
            }
        case IntervalCoverage():
            return {"kind": "interval", "stations": task.stations.tolist(), "side": task.box.width[0]}
    raise _create_user_function_error(task.name)


def _parse_task(entry: dict[str, Any], dim: int, rotations: list[Array]) -> BaseTask:
    match entry["kind"]:
        case "shifted":
            rotation = rotations[check_integer("rotation", entry["rotation"], 0)] if "rotation" in entry else None
            constraints = _parse_constraints(entry["constraints"]) if "constraints" in entry else None
            return Task(_parse_family(entry["family"]), entry["optimum"], rotation=rotation, constraints=constraints)
        case "binary":
            return BinaryTask(entry["family"], entry["optimum"])
        case "tour":
            return TourTask(entry["optimum"], entry["angles"])
        case "knapsack":
            return Knapsack(str(entry["name"]), entry["weights"], entry["profits"], entry["capacity"])
        case "bent":
            return BentTask(_parse_family(entry["family"]), Bending(**entry["bending"]), dim)
        case "cigar" | "shifted-cigar":
            optimum = np.array(entry.get("optimum", [0] * dim), float).reshape(dim)
            return Cigar(optimum, float(entry["angle"]), check_positive("length", entry["length"]))
        case "arm":
            return Arm(entry["reach"], entry["length"], dim)
        case "recurring":
            seed, number = (check_integer(name, entry[name], 0) for name in ("seed", "number"))
            return recurring.FAMILIES[entry["family"]](dim, check_positive("drift", entry["drift"]), seed, number)
        case "front":
            return _parse_front_task(entry, dim)
        case "interval":
            return IntervalCoverage(np.reshape(as_float_array("stations", entry["stations"]), 2), entry["side"])
    raise ValueError(f"unknown kind of task {entry['kind']!r}")


def _parse_constraints(entry: dict[str, Any]) -> Constraints:
    normals, *vectors = (as_float_array(name, entry[name]) for name in Constraints._fields)
    return Constraints(normals.reshape(len(normals), -1), *(vector.reshape(normals.shape[1]) for vector in vectors))


def _parse_front_task(entry: dict[str, Any], dim: int) -> FrontTask:
    """Check every size, for kernels do not."""
    choices = {"form": FORMS, "shape": SHAPES, "landscape": PAPER_FAMILIES}
    recipe = Recipe(
        **{name: check_integer(name, entry["recipe"][name], 0, len(item) - 1) for name, item in choices.items()}
    )
    intervals = as_float_array("intervals", entry["intervals"]).reshape(2, -1)
    check_integer("objectives", intervals.shape[1] + 1, 2, min(3, dim))
    embeddings = []
    for kind, matrix, bias in entry["embeddings"]:
        rows = dim * (check_integer("kind", kind, IDENTITY, LOGISTIC) != IDENTITY)
        square = as_float_array("matrix", matrix).reshape(rows, rows)
        embeddings.append(Embedding(int(kind), square, as_float_array("bias", bias).reshape(dim * (kind == LOGISTIC))))
    center = as_float_array("center", entry["center"]).reshape(dim)
    return FrontTask(recipe, center, intervals, embeddings, counts_all=bool(entry["counts_all"]))


def _create_user_function_error(name: str) -> InputError:
    return InputError(
        f"{name} is a function of your own, and code is never stored. Save the runs alone with "
        "instance.knowledge_base.save(path)."
    )
