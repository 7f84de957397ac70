"""From a problem's name to its instance."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pymoo_stop.catalog import mstop, recurring, saved, special
from pymoo_stop.catalog.generator import generate_instance
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.catalog.matlab import read_mat
from pymoo_stop.engine.assisted import SEARCHES
from pymoo_stop.engine.backbones import EA
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems.families import FAMILIES, find_family
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.storage.directory import MANIFEST_NAME
from pymoo_stop.utils.files import as_path
from pymoo_stop.utils.validation import InputError, check_integer, create_choice_error, find_choice, normalize_name

SUITE = {  # Table III, without k.
    "stop1": "Sphere-Ta-h1-50",
    "stop2": "Ellipsoid-Te-h2-25",
    "stop3": "Schwefel-Ta-h2-30",
    "stop4": "Quartic-Te-h1-50",
    "stop5": "Ackley-Ta-m1-25",
    "stop6": "Rastrigin-Te-m2-50",
    "stop7": "Griewank-Ta-m3-25",
    "stop8": "Levy-Te-m4-30",
    "stop9": "Sphere-Ta-l1-25",
    "stop10": "Rastrigin-Te-l2-30",
    "stop11": "Ackley-Ta-l2-50",
    "stop12": "Ellipsoid-Te-l1-50",
}
EXTENDED_SUITE: dict[str, tuple[str, dict[str, object]]] = {  # Ours, in the same pattern.
    "xstop1": ("Sphere-Ta-h1-50", {"constraint_count": 3}),
    "xstop2": ("Ellipsoid-Te-h2-25", {"rotated": True}),
    "xstop3": ("Tsp-Ta-h2-25", {}),
    "xstop4": ("Trap-Te-h1-50", {}),
    "xstop5": ("Ellipsoid-Ta-m1-25", {"constraint_count": 3, "rotated": True}),
    "xstop6": ("Leading-ones-Te-m2-100", {}),
    "xstop7": ("Tsp-Ta-m3-25", {}),
    "xstop8": ("Levy-Te-m4-30", {"source_dims": (25, 50)}),
    "xstop9": ("Leading-ones-Ta-l1-100", {}),
    "xstop10": ("Rastrigin-Te-l2-30", {"rotated": True}),
    "xstop11": ("Ackley-Ta-l2-50", {"source_dims": (25, 75)}),
    "xstop12": ("Ellipsoid-Te-l1-50", {"constraint_count": 5}),
}
_SUITES: dict[str, tuple[str, dict[str, object]]] = {name: (formula, {}) for name, formula in SUITE.items()}
_SUITES |= EXTENDED_SUITE
SPECIAL: dict[str, Callable[..., Instance]] = {
    **{name: partial(mstop.generate_fronts, **design._asdict()) for name, design in mstop.SUITE.items()},
    "cigar": partial(special.create_cigar, 0.0),
    "rotated-cigar": partial(special.create_cigar, 30.0),
    "bent-cigar": partial(special.create_bent, FAMILIES["cigar"]),
    "arm": special.create_arm,
    "knapsack": special.create_knapsack,
    "interval-coverage": special.create_interval_coverage,
    **{f"existing-{name}": partial(special.create_existing, name) for name in special.EXISTING_TARGETS},
    **{name: partial(recurring.create_recurring, name) for name in recurring.FAMILIES},
}
_FORMULA = re.compile(
    r"(.+?)[-_ ](t[a-z]|intra|inter)[-_ ]([^-_ ]+)[-_ ]d?(-?[0-9]{1,18})(?:[-_ ]k?(-?[0-9]{1,18}))?", re.IGNORECASE
)
_OPTION = re.compile(r"@([\w-]+)=([^@]*)")
_KNAPSACK_SOLVER = {"solver": EA(size=100), "source_budget": 10_000}
_CIGAR_SOLVER = {"solver": "bbob-pso", "source_budget": 100_000}  # The backbone stalls in a thin valley.
_SEARCH_SOLVER = {"source_budget": None}
_MAX_NAME = 4096


def find_instance(name: Any, options: Mapping[str, Any], defaults: Mapping[str, Any] = {}) -> Instance | None:
    """Build what `name` stands for: a path, F-T-h-d-k, or one of our names. Return None for any other.

    Options may also follow the name, as in "bent-cigar@xi=2". Those in `options` must apply to the
    problem; those in `defaults` are used where they do.
    """
    if isinstance(name, BaseTask):
        name = Instance(name.name, name, [])
    if isinstance(name, Instance):
        if options:
            raise InputError(f"An Instance or a task is complete and takes no options; got {', '.join(options)}")
        return name
    if not isinstance(name, str | os.PathLike) or len(text := os.fspath(name).strip()) > _MAX_NAME:
        raise InputError(f"A problem must be a name, a path, an Instance or a task; got {name!r:.100}")
    reader = _find_file_reader(text)
    if reader:
        return build_instance(text, reader, dict(options), defaults)
    if isinstance(name, os.PathLike) or text.lower().endswith(".mat") or re.search(r"[/\\]", text):
        raise InputError(f"{text!r} is not a .mat file or the directory of a saved instance")

    bare = text.split("@")[0]
    chosen = dict(options)
    inline = _OPTION.findall(text)
    if _OPTION.sub("", text) != bare:
        raise InputError(f"In {text!r}, write options as NAME@option=value, as in bent-cigar@xi=2")
    for option, value in inline:
        _set_once(chosen, option.lower().replace("-", "_"), _parse_option_value(value), text)
    spelled, suite_options = _SUITES.get(normalize_name(bare), (bare, {}))
    if formula := _FORMULA.fullmatch(spelled):
        family, scenario, distribution, dim, k = formula.groups()
        if spelled == bare and "dim" not in (option.lower() for option, _ in inline):
            _set_once(chosen, "dim", int(dim), text)
        if k is not None:
            _set_once(chosen, "k", int(k), text)
        builder = partial(generate_instance, family, scenario, distribution=distribution)
        return build_instance(text, builder, chosen, {**defaults, "dim": int(dim), **suite_options})
    found = find_choice(bare, SPECIAL)
    if found:
        return build_instance(text, SPECIAL[found], chosen, {**_get_default_solver(found), **defaults})
    if normalize_name(bare).startswith("bent") and (base := find_family(normalize_name(bare).removeprefix("bent"))):
        return build_instance(text, partial(special.create_bent, base), chosen, defaults)
    return None


def _get_default_solver(name: str) -> Mapping[str, object]:
    if name in recurring.FAMILIES:
        return recurring.get_default_solver(name)
    if name == "knapsack":
        return _KNAPSACK_SOLVER
    return mstop.SOLVER if name in mstop.SUITE else _CIGAR_SOLVER if "cigar" in name else {}


def get_instance(name: Any, **options: Any) -> Instance:
    """Return the instance behind one of this package's problems, without importing pymoo.

    Args:
        name: As in `get_problem`, or a problem that it returned.
        **options: As in `get_problem`.

    Returns:
        The instance.

    Examples:
        >>> get_instance("stop5", k=10).name
        'Ackley-Ta-m1-25-10'
    """
    instance = find_instance(getattr(name, "instance", name), options)
    if instance is None:
        raise create_unknown_problem_error(name)
    return instance


def get_canonical_name(name: str) -> str:
    """Return the canonical spelling of one of our names; any other name as it is."""
    bare, at, options = name.strip().partition("@")
    return (find_choice(bare, [*_SUITES, *SPECIAL]) or bare) + at + options


def has_layout(name: str) -> bool:
    """Return whether a name stands for a problem whose optima are placed by the generator."""
    bare = name.strip().split("@")[0]
    return normalize_name(bare) in mstop.SUITE.keys() | _SUITES.keys() or _FORMULA.fullmatch(bare) is not None


def create_unknown_problem_error(name: Any, others: str = "") -> InputError:
    """Build the error for a name that is not a problem."""
    more = f"; bent-FAMILY; F-T-h-d-k, as in Ackley-Ta-m1-25-100; a .mat file or a saved instance{others}"
    return create_choice_error("problem", name, [*_SUITES, *SPECIAL], more)


def build_instance(
    name: str, builder: Callable[..., Instance], options: dict[str, Any], defaults: Mapping[str, Any]
) -> Instance:
    """Call `builder` with the options that it takes, and refuse the others."""
    parameters = inspect.signature(builder).parameters
    valid = [*parameters, "source_budget"] if "solver" in parameters else list(parameters)
    for option in options.keys() - valid:
        raise InputError(f"{name} has no option {option!r}. Valid: {', '.join(sorted(valid)) or 'none'}.")
    merged_defaults = {"seed": 0, "solver": "ea", **defaults}
    merged_defaults |= _SEARCH_SOLVER if find_choice(options.get("solver"), SEARCHES) else {}
    given = {option: value for option, value in options.items() if value is not None}
    chosen = {
        option: value for option, value in merged_defaults.items() if option in valid and value is not None
    } | given
    if "solver" in chosen:
        chosen["solver"] = SourceSolver.from_options(chosen["solver"], chosen.pop("source_budget", None))
    if "seed" in chosen:
        chosen["seed"] = check_integer("seed", chosen["seed"], 0)
    return builder(**chosen)


def _find_file_reader(text: str) -> Callable[..., Instance] | None:
    path = as_path(text)
    if os.path.isfile(path):  # noqa: PTH113  (Unlike Path.is_file, it accepts any text.)
        return partial(read_mat, path)
    # A directory that merely shares a problem's name, such as one for its results, is not the problem.
    if any(os.path.isfile(path / file) for file in (saved.FILE, MANIFEST_NAME)):  # noqa: PTH113
        return partial(saved.load_instance, path)
    return None


def _set_once(options: dict[str, Any], option: str, value: Any, name: str) -> None:
    if options.get(option) is not None and options[option] != value:
        raise InputError(f"The name {name} says {option} = {value}, but {options[option]!r} was given too")
    options[option] = value


def _parse_option_value(text: str) -> Any:
    for kind in int, float:
        try:
            return kind(text)
        except ValueError:
            continue
    return text
