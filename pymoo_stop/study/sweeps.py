"""Sweeps: each problem at every combination of some values of k, the dimension and the similarity distribution.

A swept problem's name carries its values, as in stop6@k=10. So it is an ordinary problem everywhere else.
"""

import re
from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

from pymoo_stop.catalog.names import get_canonical_name
from pymoo_stop.problems.distributions import get_distribution_name
from pymoo_stop.study.problems import accepts_keyword, is_factory
from pymoo_stop.utils.validation import MAX_DIM, MAX_SOURCES, InputError, check_integer, get_object_name

type Sweep = dict[str, list[int | str]]

AXES = ("k", "dim", "distribution")
_AXIS_OPTION = re.compile(r"@(?:(k|dim)=([0-9]{1,9})|(distribution)=(\w+))(?=@|$)")
_MAX_COMBINATIONS = 10_000


def is_list(value: object) -> bool:
    """Return whether an option has been given as several values, or as a list of one."""
    return "," in value if isinstance(value, str) else isinstance(value, Iterable)


def check_sweep(**arguments: object) -> Sweep:
    """Take, for each axis, None, one value, a list, or a text with commas."""
    sweep: Sweep = {}
    combinations = 1
    for axis, value in arguments.items():
        if value is None:
            continue
        items = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
        sweep[axis] = list(dict.fromkeys(check_axis_value(axis, item) for item in items))
        combinations *= len(sweep[axis])
        if not 0 < combinations <= _MAX_COMBINATIONS:
            raise InputError(
                f"A sweep must have from 1 to {_MAX_COMBINATIONS:,} combinations; {axis} makes it {combinations:,}"
            )
    return sweep


def check_axis_value(axis: str, value: object) -> int | str:
    """Check one value of an axis. A number may be a text, as on the command line."""
    if axis != "distribution":
        is_digits = isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,18}\s*", value, re.ASCII)
        return check_integer(axis, int(str(value)) if is_digits else value, 1, MAX_SOURCES if axis == "k" else MAX_DIM)
    if not isinstance(value, str):
        raise InputError("A sweep takes distributions by name. For one of your own, pass the instances of generate.")
    return get_distribution_name(value)


def expand_sweep(problems: list[tuple[str | None, Any]], sweep: Sweep) -> list[tuple[str | None, Any]]:
    """Return each (name or None, problem) once for every combination."""
    if not sweep:
        return problems
    expanded: list[tuple[str | None, Any]] = []
    for name, problem in problems:
        if not (
            isinstance(problem, str) or (is_factory(problem) and all(accepts_keyword(problem, axis) for axis in sweep))
        ):
            raise InputError(
                f"A sweep over {', '.join(sweep)} needs problems that are given by name, or as a function of a seed "
                f"and those keywords; got {problem!r:.60}"
            )
        for values in product(*sweep.values()):
            options = dict(zip(sweep, values, strict=True))
            suffix = "".join(f"@{axis}={value}" for axis, value in options.items())
            if isinstance(problem, str):
                expanded.append((name and name + suffix, get_canonical_name(problem) + suffix))
            else:
                expanded.append(((name or get_object_name(problem).strip("<>")) + suffix, partial(problem, **options)))
    return expanded


def parse_axis_values(name: str) -> dict[str, int | str]:
    """Return the axes' values that a problem's name carries."""
    return {size or kind: int(count) if size else values for size, count, kind, values in _AXIS_OPTION.findall(name)}


def remove_axis(name: str, axis: str) -> str:
    """Return a problem's name without its value of one axis."""
    return _AXIS_OPTION.sub(lambda match: "" if axis in (match[1], match[3]) else match[0], name)
