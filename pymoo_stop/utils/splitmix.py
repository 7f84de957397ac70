"""Random numbers inside kernels.

Each run has one 64-bit state. SplitMix64 computes each number as a hash of a counter, so a loop of draws vectorizes.
"""

from collections.abc import Sequence

import numpy as np

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit_inline

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


def create_states(rngs: Sequence[np.random.Generator]) -> Array:
    """Draw one initial state from each of `rngs`."""
    return np.array([rng.integers(2**64, dtype=np.uint64) for rng in rngs])


@jit_inline
def draw_bits(key: np.uint64, index: int) -> np.uint64:
    """Return the 64 bits at `index` of the stream `key`."""
    z = key + np.uint64(index + 1) * _INCREMENT
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@jit_inline
def draw_uniform(key: np.uint64, index: int) -> float:
    """Return the number in (0, 1) at `index` of the stream `key`. It uses 31 bits, which convert fast on any CPU."""
    return (float(np.int32(draw_bits(key, index) >> np.uint64(33))) + 0.5) / 2.0**31


@jit_inline
def create_stream_key(states: Array, run_index: int) -> np.uint64:
    """Return the key of a new stream, and advance `states[run_index]`."""
    key = draw_bits(states[run_index], 0)
    states[run_index] += _INCREMENT
    return key
