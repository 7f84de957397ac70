"""The array type, and array conversions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pymoo_stop.utils.validation import InputError

type Array = NDArray[Any]


def as_float_array(name: str, value: Any) -> Array:
    """Convert `value` to a float64 array, or raise an `InputError` that names the argument `name`."""
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from None


def copy_read_only(value: ArrayLike) -> Array:
    """Return a read-only float64 copy of `value`."""
    array = np.array(value, dtype=float)
    array.flags.writeable = False
    return array


def normalize_columns(values: Array) -> Array:
    """Scale each column of `values` linearly to [0, 1]."""
    finite = np.clip(values, -1e300, 1e300)
    return (finite - finite.min(axis=0)) / np.maximum(np.ptp(finite, axis=0), 1e-300)
