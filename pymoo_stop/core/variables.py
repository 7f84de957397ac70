"""A space from what a user says of the variables, and from what the first points show."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pymoo_stop.core.box import Bounds, parse_bounds
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError, check_choice

type Description = str | Sequence[object] | None
"""A kind such as "log" or "integer", a list of options, or None for whatever the values show."""
type Variables = str | Sequence[str] | Mapping[str, Description]
"""One kind for all variables; or their names, in order; or each name with its description."""
type Point = Sequence[Any]

KINDS = {kind.name.lower(): kind for kind in Kind if kind is not Kind.CHOICE} | {"log": Kind.LOGARITHMIC}
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_MIN_PERMUTATION_LENGTH = 3


def check_variables(variables: Variables | None) -> Variables | None:
    """Refuse a description that fits no problem."""
    if not isinstance(variables, str | list | tuple | Mapping | None):
        raise InputError(
            f"variables must be a list of names, a dict of names and kinds, or one kind; got {variables!r:.60}"
        )
    descriptions = variables.values() if isinstance(variables, Mapping) else [variables] * isinstance(variables, str)
    for description in descriptions:
        if isinstance(description, str):
            check_choice("kind of variable", description, KINDS)
        elif description is not None and not (isinstance(description, list | tuple | range) and description):
            raise InputError(f"A variable is described by a kind or a list of options; got {description!r:.60}")
    return variables


class VariableCodec:
    """Turns points of a user's own types into codes, and codes back into values of those very types.

    Args:
        sample: The first points. Their types and values give the kinds that `variables` leaves open.
        bounds: (lower, upper). Bits, choices and permutations need none, and plain reals may have none.
        variables: What the user has said.
        default_kind: The kind of each variable that is neither described nor part of a permutation, if that is known.
    """

    def __init__(
        self,
        sample: Sequence[Point],
        bounds: Bounds | None,
        variables: Variables | None,
        default_kind: Kind | None = None,
    ) -> None:
        dim = len(sample[0])
        if not dim or any(len(point) != dim for point in sample):
            raise InputError(
                "All points must have the same number of variables, at least one. Trees and other structures cannot "
                "be recorded or transferred."
            )
        names, descriptions = _parse_variables(check_variables(variables), dim)
        columns = list(zip(*sample, strict=True))
        options = {
            column: description
            for column, description in enumerate(descriptions)
            if not isinstance(description, str | None)
        }
        for column in sorted(set(range(dim)) - options.keys()):
            _check_numbers(columns[column], names[column] if names else f"x{column}")
        is_open = all(description is None for description in descriptions)
        if is_open and default_kind is not Kind.REAL and is_permutation(sample):
            descriptions = ["permutation"] * dim
        kinds = np.array(
            [
                _infer_kind(description, values, default_kind)
                for description, values in zip(descriptions, columns, strict=True)
            ]
        )

        self._permuted = np.flatnonzero(kinds == Kind.PERMUTATION)
        self._items = np.sort([sample[0][column] for column in self._permuted.tolist()]).astype(float)
        self._types = [_infer_type(values) for values in columns]
        lower, upper = (side.copy() for side in parse_bounds((-np.inf, np.inf) if bounds is None else bounds, dim))
        is_integer = kinds == Kind.INTEGER
        if bounds is None and all(set(columns[column]) <= {0, 1} for column in np.flatnonzero(is_integer)):
            lower[is_integer] = 0
            upper[is_integer] = 1
        lower[is_integer] = np.ceil(lower[is_integer])
        upper[is_integer] = np.floor(upper[is_integer])
        lower[kinds >= Kind.BINARY] = 0
        upper[kinds == Kind.BINARY] = 1
        upper[self._permuted] = len(self._permuted) - 1
        upper[list(options)] = [len(description) - 1 for description in options.values()]
        self.space = Space((lower, upper), dim, names=names, kinds=kinds, options=options)

    def encode(self, points: Sequence[Point]) -> Array:
        """Return the codes (n, dim) of points."""
        x = self.space.encode(points)
        if len(self._permuted):
            if (np.sort(x[:, self._permuted]) != self._items).any():
                raise InputError(
                    "The first points were permutations, and a later one is not. If the variables are integers, "
                    'pass variables="integer".'
                )
            x[:, self._permuted] = np.searchsorted(self._items, x[:, self._permuted])
        return x

    def decode(self, x: Array) -> list[object]:
        """Return one point's values."""
        x = x.copy()
        x[self._permuted] = self._items[x[self._permuted].astype(int)]
        parts = enumerate(zip(self.space.decode(x), self._types, strict=True))
        return [
            value if type(value) is kind or column in self.space.options else _convert_value(kind, value)
            for column, (value, kind) in parts
        ]


def create_space(
    dim: int, bounds: Bounds | None, variables: Variables | None, default_kind: Kind | None = None
) -> Space:
    """Return the space of `dim` variables within `bounds`. Those not in `variables` are `default_kind` or real."""
    return VariableCodec([np.arange(dim, dtype=float).tolist()], bounds, variables, default_kind).space


def describe_variables(space: Space, *, is_named: bool = False) -> Variables | None:
    """Return the argument `variables` that gives `space`. If it `is_named`, unnamed variables get default names."""
    if space.names is None and space.common_kind not in (None, Kind.CHOICE) and not is_named:
        return None if space.is_linear else Kind(space.kinds[0]).name.lower()
    return {
        space.name(column): list(space.options[column]) if column in space.options else Kind(kind).name.lower()
        for column, kind in enumerate(space.kinds.tolist())
    }


def _parse_variables(variables: Variables | None, dim: int) -> tuple[list[str] | None, list[Description]]:
    if variables is None or isinstance(variables, str):
        return None, [variables] * dim
    if len(variables) != dim:
        raise InputError(f"variables must list all {dim} variables, in order; it has {len(variables)}")
    return list(variables), list(variables.values()) if isinstance(variables, Mapping) else [None] * dim


def _check_numbers(values: Sequence[object], name: str) -> None:
    for value in values:
        if isinstance(value, str):
            raise InputError(
                f"The variable {name} is a text. List its options, as in variables={{{name!r}: ['a', 'b']}}."
            )
        if not isinstance(value, _NUMBERS):
            raise InputError(
                f"A point must be a flat sequence of numbers or options, and {name} is a {type(value).__name__}. "
                "Trees and other structures cannot be recorded or transferred."
            )


def is_permutation(sample: Sequence[Point]) -> bool:
    """Return whether points are different orders of the same integers; one point alone, of those from 0 or 1."""
    items = sorted(sample[0])
    is_integer = all(isinstance(item, int | np.integer) for item in items)
    if not (is_integer and len(set(items)) == len(items) >= _MIN_PERMUTATION_LENGTH):
        return False
    is_counted = items[0] in (0, 1) and items[-1] - items[0] == len(items) - 1
    return all(sorted(point) == items for point in sample) and (is_counted or len(set(map(tuple, sample))) > 2)


def _infer_kind(description: Description, values: Sequence[object], default_kind: Kind | None) -> Kind:
    if description is not None:
        return (
            KINDS[check_choice("kind of variable", description, KINDS)] if isinstance(description, str) else Kind.CHOICE
        )
    if default_kind is not None:
        return default_kind
    if all(isinstance(value, bool | np.bool_) for value in values):
        return Kind.BINARY
    return Kind.REAL if any(isinstance(value, float | np.floating) for value in values) else Kind.INTEGER


def _infer_type(values: Sequence[object]) -> type:
    return next((type(value) for value in values if isinstance(value, float | np.floating)), type(values[0]))


def _convert_value(kind: type, value: object) -> object:
    """Convert a value, unless that would round a real variable whose first values happened to be integers."""
    return value if isinstance(value, float) and not issubclass(kind, float | np.floating) else kind(value)
