"""The variables of a problem.

A point has three forms. The user's *values* may be of any type. Its *codes* are one double a variable, and are what
runs store: the number itself, the number of a choice's option, or the item at each place of a permutation. In the
*normalized space*, where methods work, each variable runs from 0 to 1, and a permutation is each item's place.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.box import Bounds, Box, parse_bounds
from pymoo_stop.core.labels import NO_MATCH, Label, create_labels, find_option, match_labels
from pymoo_stop.utils.arrays import Array, copy_read_only
from pymoo_stop.utils.validation import InputError

_POSITION_PREFIX = "position "


class Kind(IntEnum):
    """The kinds of variable. All the variables of the kind PERMUTATION form one permutation of 0 to n - 1.

    Examples:
        >>> Space((1, 9), 1, kinds=Kind.INTEGER).is_discrete
        True
    """

    REAL = 0
    LOGARITHMIC = 1
    INTEGER = 2
    BINARY = 3
    CHOICE = 4
    PERMUTATION = 5


class Space:
    """Variables, each of a kind, between bounds, and perhaps named. A box of reals is the simplest case.

    Args:
        bounds: (lower, upper) of the codes, each a number or `dim` numbers. A real may be unbounded.
        dim: The number of variables.
        names: One for each variable, by which runs of another space are matched.
        kinds: One `Kind` for all variables, or one for each.
        options: For the position of each choice, its options.

    Examples:
        >>> space = Space(([1, 0], [100, 4]), 2, names=["rate", "layers"], kinds=[Kind.LOGARITHMIC, Kind.INTEGER])
        >>> space.from_unit(np.array([0.5, 0.7])).round(6).tolist()
        [10.0, 3.0]
    """

    def __init__(
        self,
        bounds: Bounds,
        dim: int,
        *,
        names: Sequence[str] | None = None,
        kinds: ArrayLike = Kind.REAL,
        options: Mapping[int, Sequence[object]] | None = None,
    ) -> None:
        self.dim = dim
        self.lower, self.upper = parse_bounds(bounds, dim)
        self.names = None if names is None else tuple(map(str, names))
        self.kinds = np.array(np.broadcast_to(kinds, dim), np.int8)
        self.options = {column: tuple(entry) for column, entry in (options or {}).items()}
        self.is_linear = not self.kinds.any()
        """Whether all variables are reals on a linear scale."""
        self.is_discrete = bool((self.kinds >= Kind.INTEGER).any())
        self.is_bounded = bool(np.isfinite(self.upper - self.lower).all())
        self._check_kinds()

    def _check_kinds(self) -> None:
        if self.names is not None and (len(self.names) != self.dim or len(set(self.names)) != self.dim):
            raise InputError(f"{self.dim} different names of variables are needed; got {self.names!r:.200}")
        if self.is_linear and not self.options:
            return
        if not np.isin(self.kinds, list(Kind)).all() or sorted(self.options) != self.get_columns(Kind.CHOICE).tolist():
            raise InputError("Each variable needs a kind, and each choice its options")
        for column in np.flatnonzero((self.kinds != Kind.REAL) & ~np.isfinite(self.upper - self.lower)):
            raise InputError(
                f"The variable {self.name(column)} needs bounds; only a real one on a linear scale may have none"
            )
        for column in np.flatnonzero((self.kinds == Kind.LOGARITHMIC) & (self.lower <= 0)):
            raise InputError(f"The logarithmic variable {self.name(column)} needs a lower bound above 0")

    @classmethod
    def from_box(cls, box: Box) -> Space:
        """Return the space of unnamed reals in `box`. Equal boxes share one."""
        return _create_real_space(box.key)

    def name_by_position(self) -> Space:
        """Return this space with names that match the variables of any other by position, whatever its dimension."""
        names = [f"{_POSITION_PREFIX}{column}" for column in range(self.dim)]
        return Space((self.lower, self.upper), self.dim, names=names, kinds=self.kinds, options=self.options)

    @property
    def _is_positional(self) -> bool:
        return self.names is not None and self.names[0] == f"{_POSITION_PREFIX}0"

    @cached_property
    def common_kind(self) -> Kind | None:
        """The kind of all variables, or None if they differ."""
        return Kind(self.kinds[0]) if (self.kinds == self.kinds[0]).all() else None

    @property
    def has_partial_permutation(self) -> bool:
        """Whether some of the variables, but not all, form a permutation."""
        return self.common_kind is None and Kind.PERMUTATION in self.kinds

    @cached_property
    def box(self) -> Box:
        """The bounds of the codes, which must be finite."""
        return Box((self.lower, self.upper), self.dim)

    def get_columns(self, *kinds: Kind) -> Array:
        """Return the positions of the variables of these kinds."""
        return np.flatnonzero(np.isin(self.kinds, kinds))

    def name(self, column: int | np.integer) -> str:
        """Return a variable's name, or x0, x1 and so on."""
        return self.names[column] if self.names else f"x{column}"

    def fill_bounds(self, lower: Array, upper: Array) -> Space:
        """Return this space with these bounds wherever it has none."""
        low = np.where(np.isfinite(self.lower), self.lower, np.minimum(lower, self.upper))
        high = np.where(np.isfinite(self.upper), self.upper, np.maximum(upper, low))
        return Space((low, high), self.dim, names=self.names, kinds=self.kinds, options=self.options)

    # Codes and the normalized space.

    @cached_property
    def _scaled_box(self) -> Box:
        return Box((self._apply_logarithm(self.lower), self._apply_logarithm(self.upper)), self.dim)

    def _apply_logarithm(self, x: Array) -> Array:
        return np.log(np.maximum(x, 1e-300), out=x.astype(float), where=self.kinds == Kind.LOGARITHMIC)

    @cached_property
    def _permuted(self) -> Array:
        return self.get_columns(Kind.PERMUTATION)

    def to_unit(self, x: Array) -> Array:
        """Map codes to the normalized space, without clipping."""
        if self.is_linear:
            return self.box.to_unit(x)
        scaled = self._apply_logarithm(x)
        scaled[..., self._permuted] = x[..., self._permuted].argsort(axis=-1, kind="stable")
        return self._scaled_box.to_unit(scaled)

    def from_unit(self, u: Array) -> Array:
        """Return the codes of the valid points that are nearest to these of the normalized space."""
        if self.is_linear:
            return self.box.from_unit(u)
        x = self._scaled_box.from_unit(u)
        np.exp(x, out=x, where=self.kinds == Kind.LOGARITHMIC)
        np.rint(x, out=x, where=self.kinds >= Kind.INTEGER)
        x[..., self._permuted] = u[..., self._permuted].argsort(axis=-1, kind="stable")
        return self.box.clip_points(x) + 0.0  # Adding 0 turns -0 into 0, so that equal points have equal bytes.

    def round_unit(self, u: Array) -> Array:
        """Return the valid normalized points that are nearest to `u`."""
        return self.to_unit(self.from_unit(u)) if self.is_discrete else u

    def stretch_at(self, u: Array) -> Array:
        """Return how far each code moves for a step of 1 in the normalized space, at one point of it."""
        return self._scaled_box.width * np.where(self.kinds == Kind.LOGARITHMIC, self.from_unit(u), 1.0)

    # Codes and the user's values.

    def encode(self, points: Sequence[Sequence[object]] | Array) -> Array:
        """Return the codes (n, dim) of points that are given by their values, in the order of the variables."""
        try:
            if not self.options:
                return np.array(points, dtype=float).reshape(len(points), self.dim)
            table = [list(point) for point in points]
            for row in table:
                for column, options in self.options.items():
                    row[column] = find_option(options, row[column])
            return np.array(table, dtype=float).reshape(len(points), self.dim)
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(f"A point must have {self.dim} values, each a number or an option ({error})") from None

    def decode(self, x: Array) -> list[object]:
        """Return one point's values: floats, ints, bools and options. An inactive discrete variable is None."""
        codes = x.tolist()
        values: list[object] = codes.copy()
        for column, (code, convert) in enumerate(zip(codes, self._converters, strict=True)):
            if convert is not None:
                values[column] = None if math.isnan(code) else convert(code)
        for column, options in self.options.items():
            values[column] = None if values[column] is None else options[int(x[column])]
        return values

    def decode_number(self, column: int, code: float) -> float:
        """Return `code` as the bool, int or float that the non-categorical variable `column` takes."""
        convert = self._converters[column]
        return code if convert is None else convert(code)

    @cached_property
    def _converters(self) -> list[Callable[[float], int] | None]:
        """For each discrete variable, the function that converts its code."""
        return [
            None if kind < Kind.INTEGER else _to_bool if kind == Kind.BINARY else int for kind in self.kinds.tolist()
        ]

    # Other spaces.

    def match_columns(self, other: Space) -> Array:
        """Return, for each of these variables, its position in another space, or -1 if that has none like it."""
        if self._is_positional or other._is_positional:
            columns = np.where(np.arange(self.dim) < other.dim, np.arange(self.dim), NO_MATCH)
        elif self.names is not None and other.names is not None:
            columns = np.array(match_labels(self.names, other.names))
        else:
            columns = np.arange(self.dim) if self.dim == other.dim else np.full(self.dim, NO_MATCH)
        ordered = self.kinds == Kind.PERMUTATION
        return np.where(ordered == (other.kinds[columns] == Kind.PERMUTATION), columns, -1)

    def align_codes(self, x: Array, other: Space) -> Array:
        """Return another space's codes (n, its dim) as ours, with NaN for a variable or an option that is new here."""
        if (
            self.names == other.names
            and np.array_equal(self.kinds, other.kinds)
            and not (self.options or other.options)
        ):
            return x
        columns = self.match_columns(other)
        codes = np.where(columns >= 0, x[:, columns], np.nan)
        for column, other_column in enumerate(columns.tolist() if self.options or other.options else ()):
            if other_column in other.options or (other_column >= 0 and column in self.options):
                is_active = ~np.isnan(x[:, other_column])
                distinct, rows = np.unique(x[is_active, other_column], return_inverse=True)
                codes[is_active, column] = self._convert_codes(column, other, other_column, distinct)[rows]
                if None in self.labels.get(column, ()):  # Tables write the option None as an empty cell.
                    codes[~is_active, column] = self.labels[column].index(None)
        return codes

    def _convert_codes(self, column: int, other: Space, other_column: int, codes: Array) -> Array:
        """Convert the distinct `codes` of a variable of `other` to those of `column`. One of them is categorical."""
        labels = other.labels.get(other_column)
        rows = np.arange(len(codes)) if labels is None else codes.astype(int)
        if labels is None:
            labels = [other.decode_number(other_column, code) for code in codes.tolist()]
        if column not in self.options:
            return np.array([label if isinstance(label, int | float) else np.nan for label in labels], float)[rows]
        matches = np.array(match_labels(labels, self.labels[column]), int)[rows]
        return np.where(matches == NO_MATCH, np.nan, matches)

    @cached_property
    def labels(self) -> dict[int, list[Label]]:
        """For the index of each categorical variable, the labels under which its options are stored and matched."""
        return {column: create_labels(options) for column, options in self.options.items()}

    @cached_property
    def key(self) -> bytes:
        """A value that is equal for equal spaces."""
        labels = json.dumps([self.names, self.labels]).encode()
        return self.lower.tobytes() + self.upper.tobytes() + self.kinds.tobytes() + labels

    def as_json(self) -> dict[str, object]:
        """Describe the space with numbers and text alone."""
        return {
            "lower": self.lower.tolist(),
            "upper": self.upper.tolist(),
            "names": self.names,
            "kinds": [Kind(kind).name.lower() for kind in self.kinds.tolist()] if not self.is_linear else None,
            "options": {str(column): labels for column, labels in self.labels.items()},
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Space:
        """Undo `as_json`."""
        kinds = [Kind[kind.upper()] for kind in content["kinds"] or ["real"]]
        options = {int(column): entry for column, entry in content["options"].items()}
        lower = copy_read_only(content["lower"])
        return cls((lower, content["upper"]), len(lower), names=content["names"], kinds=kinds, options=options)

    def __repr__(self) -> str:
        counts = np.bincount(self.kinds)
        return f"Space({', '.join(f'{n} {Kind(kind).name.lower()}' for kind, n in enumerate(counts) if n)})"


@lru_cache(maxsize=256)
def _create_real_space(box_key: bytes) -> Space:
    lower, upper = np.frombuffer(box_key).reshape(2, -1)
    return Space((lower, upper), len(lower))


def get_real_columns(space: Space) -> Array:
    """Return the indices of the variables of `space` that can take an arbitrarily small step."""
    columns = space.get_columns(Kind.REAL, Kind.LOGARITHMIC)
    return columns[space.upper[columns] > space.lower[columns]]


def _to_bool(code: float) -> bool:
    return bool(int(code))
