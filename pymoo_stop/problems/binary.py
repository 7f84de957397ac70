"""Binary families: functions of the bits that differ from the optimum."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.space import Kind, Space
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array, copy_read_only
from pymoo_stop.utils.validation import InputError

_TRAP_LENGTH = 5


def _count_errors(errors: Array) -> Array:
    return np.count_nonzero(errors, axis=1)


def _count_from_first_error(errors: Array) -> Array:
    return (errors.shape[1] - errors.argmax(axis=1)) * errors.any(axis=1)


def _sum_traps(errors: Array) -> Array:
    """A block without errors costs 0, and any other 1 more than its correct bits. The last block may be shorter."""
    starts = np.arange(0, errors.shape[1], _TRAP_LENGTH)
    counts = np.add.reduceat(errors, starts, axis=1, dtype=np.int64)
    return ((np.diff(starts, append=errors.shape[1]) + 1 - counts) * (counts > 0)).sum(axis=1)


BINARY_FAMILIES: dict[str, Callable[[Array], Array]] = {
    "onemax": _count_errors,
    "leading-ones": _count_from_first_error,
    "trap": _sum_traps,
}


def check_bits(x: Array) -> Array:
    """Return `x`, or raise unless it has only 0 and 1."""
    if not ((x == 0) | (x == 1)).all():
        raise InputError(
            "This problem has binary variables, and x has values other than 0 and 1. In pymoo, use "
            "BinaryRandomSampling, UniformCrossover and BitflipMutation."
        )
    return x


class BinaryTask(BaseTask):
    """The binary family `name`, which is 0 at the bits `optimum`."""

    optimum: Array

    def __init__(self, name: str, optimum: ArrayLike) -> None:
        self.name = name
        self.optimum = check_bits(copy_read_only(np.ravel(optimum)))
        self.space = Space((0, 1), len(self.optimum), kinds=Kind.BINARY)
        self._function = BINARY_FAMILIES[name]

    def values(self, x: Array) -> Array:
        return self.unit_values(check_bits(x))

    def unit_values(self, u: Array) -> Array:
        return self._function((u > 0.5) != (self.optimum > 0.5)).astype(float)


def flip_bits(bits: Array, similarity: float, shared_count: int, rng: np.random.Generator) -> Array:
    """Return a copy of `bits` in which, of the first `shared_count`, the nearest fraction to `similarity` is equal."""
    flipped = bits.copy()
    columns = rng.permutation(shared_count)[: round((1 - similarity) * shared_count)]
    flipped[columns] = 1 - flipped[columns]
    return flipped
