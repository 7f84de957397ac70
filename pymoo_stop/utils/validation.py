"""Argument validation and size limits."""

import difflib
import numbers
import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from pymoo_stop.utils.text import escape_control_characters

MAX_DIM = 100_000
MAX_SOURCES = 1_000_000
MAX_POPULATION = 100_000
MAX_RUNS = 100_000
MAX_BUDGET = 10**9
_MAX_INTEGER = 2**63 - 1


class InputError(ValueError):
    """An invalid argument or file. The message names the cause and the valid values.

    Examples:
        >>> try:
        ...     check_integer("runs", 0)
        ... except InputError as error:
        ...     print(error)
        runs must be an integer of at least 1; got 0
    """

    def __str__(self) -> str:
        return escape_control_characters(super().__str__())


def check_integer(name: str, value: Any, low: int = 1, high: int = _MAX_INTEGER) -> int:
    """Return the argument `name` as an int in [`low`, `high`]. `value` may be an integral float such as 1e5."""
    if not (_is_real(value) and low <= value <= high and value == int(value)):
        limit = f"of at least {low}" if high == _MAX_INTEGER else f"from {low} to {high:,}"
        raise InputError(f"{name} must be an integer {limit}; got {value!r:.60}")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    """Return the argument `name` as a float, or raise unless `value` is positive and finite."""
    if not (_is_real(value) and 0 < value < 1e300):
        raise InputError(f"{name} must be a positive, finite number; got {value!r:.60}")
    return float(value)


def check_boolean(name: str, value: Any) -> bool:
    """Return the argument `name` as a bool. In the name of a problem, `value` is a string or a number."""
    if str(value).lower() not in ("true", "false", "0", "1"):
        raise InputError(f"{name} must be True or False; got {value!r:.60}")
    return str(value).lower() in ("true", "1")


def _is_real(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def normalize_name(name: str) -> str:
    """Return `name` in lower case and without spaces, `-` or `_`, except for a `-` between two digits."""
    return re.sub(r"(?<!\d)-|-(?!\d)", "", re.sub(r"[\s_-]+", "-", name)).lower()


def find_choice(name: Any, choices: Iterable[str]) -> str | None:
    """Return the element of `choices` that equals `name` after normalization, or None."""
    normalized = normalize_name(name) if isinstance(name, str) else None
    return next((choice for choice in choices if normalize_name(choice) == normalized), None)


def create_choice_error(kind: str, name: Any, choices: Iterable[str], suffix: str = "") -> InputError:
    """Create the error for a `name` of this `kind` that is not in `choices`. `suffix` extends the list of choices."""
    by_name = {normalize_name(choice): choice for choice in choices}
    similar = [by_name[match] for match in difflib.get_close_matches(normalize_name(str(name)[:100]), by_name)]
    hint = f" Did you mean {' or '.join(similar)}?" if similar else ""
    return InputError(f"Unknown {kind} {name!r:.200}.{hint} Valid: {', '.join(by_name.values())}{suffix}.")


def check_choice(kind: str, name: Any, choices: Iterable[str]) -> str:
    """Return the element of `choices` that matches `name`, or raise an error about an unknown `kind`."""
    choices = list(choices)
    choice = find_choice(name, choices)
    if choice is None:
        raise create_choice_error(kind, name, choices)
    return choice


def look_up_choice[T](kind: str, name: Any, table: Mapping[str, T]) -> T:
    """Return the value of `table` whose key matches `name`, or raise an error about an unknown `kind`."""
    return table[check_choice(kind, name, table)]


def get_object_name(value: object) -> str:
    """Return the name of `value` if it is a function, a partial or a class, and otherwise the name of its class."""
    value = value.func if isinstance(value, partial) else value
    return getattr(value, "__name__", type(value).__name__)
