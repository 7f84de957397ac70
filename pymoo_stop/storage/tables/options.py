"""The arguments of `KnowledgeBase.add_table`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pymoo_stop.core.variables import Description
from pymoo_stop.utils.validation import InputError, check_choice

type ColumnNames = str | Sequence[str]
type Direction = Literal["minimize", "maximize"]

_COMPARISON = re.compile(r"(.+?)\s*(<=|>=|==|<|>|=)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*(%?)")


class Constraint(NamedTuple):
    """A point is feasible if its value in `column` compares to `threshold` by `operator`: `<=`, `>=` or `==`."""

    column: str
    operator: str = "<="
    threshold: float = 0.0

    @classmethod
    def from_string(cls, text: str) -> Constraint:
        """Parse `text`, such as "stress <= 250". A name alone stands for "name <= 0"."""
        match = _COMPARISON.fullmatch(text.strip())
        if match is None:
            return cls(text)
        column, operator, threshold, percent_sign = match.groups()
        return cls(column, operator[0] + "=", float(threshold) / (100 if percent_sign else 1))

    def __str__(self) -> str:
        return f"{self.column} {self.operator} {self.threshold:g}"


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What the user has specified. Column names are as the user spelled them, and None or empty means automatic."""

    objectives: Sequence[tuple[str, Direction]] = ()
    constraints: Sequence[str] = ()
    variables: Mapping[str, Description] = field(default_factory=dict)
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    run: str | None = None
    name: str = ""
    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and not (isinstance(separator, str) and re.fullmatch(r"[\t !#-~]", separator)):
            raise InputError(f'separator must be one character, or " " for any whitespace; got {separator!r:.60}')


def list_column_names(argument: str, names: ColumnNames | None) -> list[str]:
    """Return `names`, which is the value of `argument`, as a list."""
    if isinstance(names, Mapping | set):
        raise InputError(f"{argument} must be a string or a list of strings; got {names!r:.80}")
    return [] if names is None else [str(names)] if isinstance(names, str | int) else list(map(str, names))


def list_objectives(
    objectives: Mapping[str, str] | None, directions: Mapping[str, ColumnNames]
) -> list[tuple[str, Direction]]:
    """Return the name and the direction of each objective, in the order of `objectives` or else of `directions`."""
    for keyword in directions.keys() - {"minimize", "maximize"}:
        raise TypeError(f"add_table() got an unexpected keyword argument {keyword!r}")
    pairs = [(name, keyword) for keyword, names in directions.items() for name in list_column_names(keyword, names)]
    if objectives is not None:
        if pairs or not isinstance(objectives, Mapping):
            raise InputError('objectives must be a dict such as {"cost": "minimize"}, without minimize= or maximize=')
        choices = ("minimize", "maximize", "min", "max")
        pairs = [(str(name), check_choice("direction", value, choices)) for name, value in objectives.items()]
    return [(name, "maximize" if direction.startswith("max") else "minimize") for name, direction in pairs]
