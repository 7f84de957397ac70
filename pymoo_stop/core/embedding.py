"""One-hot encoding of categorical variables, in which a mean is a vote, and options are equally far apart."""

import numpy as np

from pymoo_stop.core.space import Space
from pymoo_stop.utils.arrays import Array

_HEIGHT = 0.5**0.5  # Two options are then as far apart as the two ends of a real variable.


def encode_one_hot(space: Space, unit: Array) -> Array:
    """Return normalized points in which each categorical variable is replaced by one variable per option."""
    if not space.options:
        return unit
    parts = [unit.copy()]
    for column, options in space.options.items():
        parts[0][:, column] = 0
        parts.append(_HEIGHT * (np.rint(unit[:, [column]] * (len(options) - 1)) == np.arange(len(options))))
    return np.hstack(parts)


def decode_one_hot(space: Space, points: Array) -> Array:
    """Undo `embedded`: each choice gets the option with the most votes."""
    unit = points[:, : space.dim].copy()
    start = space.dim
    for column, options in space.options.items():
        unit[:, column] = points[:, start : start + len(options)].argmax(axis=1) / max(len(options) - 1, 1)
        start += len(options)
    return unit
