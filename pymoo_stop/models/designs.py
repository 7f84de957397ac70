"""Sets of offsets around a point from which a gradient and a Hessian can be estimated."""

import numpy as np

from pymoo_stop.utils.arrays import Array


def extend_offsets(offsets: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` rows: the `offsets` (n, dim), their opposites, and then random rotations of them."""
    sets = [offsets, -offsets]
    while len(sets) * len(offsets) < count:
        sets.append(np.linalg.qr(rng.standard_normal((len(offsets), len(offsets))))[0] @ offsets)
    return np.vstack(sets)[:count]
