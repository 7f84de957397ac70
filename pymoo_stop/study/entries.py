"""Parsing of the arguments `problems`, `algorithms` and `methods`."""

import importlib
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pymoo_stop.catalog import mstop, names
from pymoo_stop.utils.validation import InputError, normalize_name

_REFERENCE = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_][\w.]*)")
_SUITES: dict[str, Iterable[str]] = {"stop": names.SUITE, "xstop": names.EXTENDED_SUITE, "mstop": mstop.SUITE}


def parse_entries(kind: str, argument: Any) -> list[tuple[str | None, Any]]:
    """Return (name or None, value) for one value, a comma-separated text, a list, or a dict of names."""
    if isinstance(argument, Mapping):
        pairs: list[tuple[str | None, Any]] = [(str(name), value) for name, value in argument.items()]
    elif isinstance(argument, str):
        pairs = [
            (None, name) for item in argument.split(",") if item.strip() for name in _expand_suite(kind, item.strip())
        ]
    else:
        pairs = [(None, value) for value in (argument if isinstance(argument, Iterable) else [argument])]
    for name, _ in pairs:
        if name is not None and re.search("[\0\r\x1f\ud800-\udfff]", name):
            raise InputError(f"The {kind} name {name!r:.80} has a control character, which a table cannot hold")
    if not pairs:
        raise InputError(f"A study needs at least one {kind}")
    return [
        (name or value, import_reference(value)) if _is_reference(value) else (name, value) for name, value in pairs
    ]


def _expand_suite(kind: str, name: str) -> Iterable[str]:
    """The name of a suite stands for its problems."""
    return _SUITES.get(normalize_name(name), [name]) if kind == "problem" else [name]


def _is_reference(value: Any) -> bool:
    return isinstance(value, str) and _REFERENCE.fullmatch(value) is not None and not Path(value).exists()


def import_reference(reference: str) -> Any:
    """Return what `module:name` stands for. The module may be a file in the working directory."""
    module, _, path = reference.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # It stays, so that workers find the module too.
    try:
        value = importlib.import_module(module.removesuffix(".py"))
        for name in path.split("."):
            value = getattr(value, name)
    except Exception as error:
        raise InputError(
            f"{reference} cannot be loaded ({type(error).__name__}: {error}). Write module:name, for a name "
            "in module.py in this directory or in an installed package."
        ) from None
    return value
