"""Variation operators on populations (runs, size, dim) of bits or permutations, in the normalized space."""

import math

import numpy as np

from pymoo_stop.engine.kernels import shuffle_indices
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit, jit_inline
from pymoo_stop.utils.splitmix import create_stream_key, draw_bits, draw_uniform


@jit
def vary_bits(x: Array, state: Array) -> Array:
    """Pair each population at random, apply uniform crossover, and flip each bit with probability 1 / dim."""
    runs, size, dim = x.shape
    children = np.empty((runs, size, dim))
    order = np.zeros(size, np.int64)
    word_count = (dim + 63) // 64
    for run in range(runs):
        shuffle_indices(order, create_stream_key(state, run))
        key = create_stream_key(state, run)
        for i in range(size):  # Both children of a pair use the same mask, with the parents exchanged.
            first, second, child = x[run, order[i]], x[run, order[(i ^ 1) % size]], children[run, i]
            for start in range(0, dim, 64):
                mask = draw_bits(key, i // 2 * word_count + start // 64)
                for offset in range(min(64, dim - start)):
                    j = np.uint64(start + offset)
                    is_swapped = float(np.int32((mask >> np.uint64(offset)) & np.uint64(1)))
                    child[j] = first[j] + is_swapped * (second[j] - first[j])
        _flip_bits(children[run].reshape(size * dim), dim, create_stream_key(state, run))
    return children


@jit_inline
def _flip_bits(bits: Array, dim: int, key: np.uint64) -> None:
    """Flip each of `bits` with probability 1 / `dim`, by drawing the gaps between the flipped ones."""
    gap_scale = 1.0 / math.log1p(-1.0 / max(dim, 2))
    index = -1
    for draw_count in range(bits.size):
        index += 1 + int(math.log(draw_uniform(key, draw_count)) * gap_scale)
        if index >= bits.size:
            return
        bits[index] = 1.0 - bits[index]


@jit
def vary_permutations(x: Array, state: Array) -> Array:
    """Pair each population at random, apply order crossover, and invert one segment. `x` has each item's position."""
    runs, size, dim = x.shape
    children = np.empty((runs, size, dim))
    order = np.zeros(size, np.int64)
    tours = np.zeros((size, dim), np.int64)
    child = np.zeros(dim, np.int64)
    is_used = np.zeros(dim, np.bool_)
    for run in range(runs):
        shuffle_indices(order, create_stream_key(state, run))
        key = create_stream_key(state, run)
        for i in range(size):
            for item in range(dim):
                tours[i, min(max(int(x[run, i, item] * (dim - 1) + 0.5), 0), dim - 1)] = item
        for i in range(size):
            start, end = _draw_segment(key, 4 * i, dim)
            _cross_orders(tours[order[i]], tours[order[(i ^ 1) % size]], start, end, child, is_used)
            start, end = _draw_segment(key, 4 * i + 2, dim)
            for position in range(dim):
                source = start + end - position if start <= position <= end else position
                children[run, i, child[source]] = position / (dim - 1)
    return children


@jit_inline
def _draw_segment(key: np.uint64, index: int, dim: int) -> tuple[int, int]:
    """Return two distinct positions, in order."""
    first = int(draw_uniform(key, index) * dim)
    second = (first + 1 + int(draw_uniform(key, index + 1) * (dim - 1))) % dim
    return min(first, second), max(first, second)


@jit_inline
def _cross_orders(first: Array, second: Array, start: int, end: int, child: Array, is_used: Array) -> None:
    """Fill `child` with `first` from `start` to `end`, and after that with the other items in the order of `second`."""
    dim = len(first)
    for position in range(dim):
        is_used[first[position]] = start <= position <= end
        child[position] = first[position]
    position = end
    for offset in range(1, dim + 1):
        item = second[(end + offset) % dim]
        if not is_used[item]:
            position = (position + 1) % dim
            child[position] = item
