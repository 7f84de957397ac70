"""Operators on populations (runs, size, dim) in the normalized space, with one random `state` per run."""

import math

import numpy as np

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit, jit_inline
from pymoo_stop.utils.splitmix import create_stream_key, draw_bits, draw_uniform
from pymoo_stop.utils.vector_math import compute_exp2, compute_log2

_BLOCK_SIZE = 64


@jit_inline
def shuffle_indices(order: Array, key: np.uint64) -> None:
    """Fill `order` with a random permutation of its indices."""
    for i in range(order.size):
        j = int(draw_uniform(key, i) * (i + 1))
        order[i] = order[j]
        order[j] = i


@jit_inline
def _clip_unit(x: float) -> float:
    x = x if x > 0.0 else 0.0
    return x if x < 1.0 else 1.0


@jit
def sample_latin_hypercube(state: Array, size: int, dim: int) -> Array:
    """Return one Latin hypercube for each run."""
    x = np.empty((state.size, size, dim))
    order = np.zeros(size, np.int64)
    for run in range(state.size):
        for j in range(dim):
            shuffle_indices(order, create_stream_key(state, run))
            key = create_stream_key(state, run)
            for i in range(size):
                x[run, i, j] = (order[i] + draw_uniform(key, i)) / size
    return x


@jit
def sample_uniform(state: Array, size: int, dim: int) -> Array:
    """Return uniform points for each run."""
    x = np.empty((state.size, size * dim))
    for run in range(state.size):
        key = create_stream_key(state, run)
        for i in range(size * dim):
            x[run, i] = draw_uniform(key, i)
    return x.reshape(state.size, size, dim)


@jit_inline
def _draw_logarithms(bits: Array, key: np.uint64, words: Array, logarithms: Array) -> None:
    """Fill `bits`, of which `words` is a 32-bit view, and write the binary logarithm of a uniform number per word.

    The two lowest bits of a word remain unused.
    """
    for i in range(bits.size):
        bits[i] = draw_bits(key, i)
    for i in range(words.size):
        logarithms[i] = compute_log2((np.float32(np.int32(words[i] >> 2)) + np.float32(0.5)) * np.float32(2.0**-30))


@jit
def vary_reals(x: Array, state: Array, crossover_index: float, mutation_index: float) -> Array:
    """Pair each population at random, apply SBX, clip, and mutate each gene with probability 1 / dim."""
    runs, size, dim = x.shape
    parents = x.reshape(x.size)
    children = np.empty(x.size + dim)  # With an odd size, the last pair has one child too many.
    order = np.zeros(size + 1, np.int64)
    bits = np.empty(((size + 1) // 2 * dim + 15) // 16 * 8, np.uint64)
    words, spreads = bits.view(np.uint32), np.empty(2 * bits.size, np.float32)
    block_bits = np.empty(_BLOCK_SIZE, np.uint64)
    block_words, draws = block_bits.view(np.uint32), np.empty(2 * _BLOCK_SIZE, np.float32)
    crossover_exponent = np.float32(1.0 / (crossover_index + 1.0))
    mutation_exponent = np.float32(1.0 / (mutation_index + 1.0))
    gap_scale = math.log(2.0) / math.log1p(-1.0 / dim) if dim > 1 else 0.0
    for run in range(runs):
        start = run * size * dim
        shuffle_indices(order[:size], create_stream_key(state, run))
        order[size] = order[0]
        _draw_logarithms(bits, create_stream_key(state, run), words, spreads)
        for i in range(spreads.size):  # u^(1 / (index + 1)) or its inverse. A negative spread swaps the children.
            spread = compute_exp2(spreads[i] * (crossover_exponent if words[i] & 1 else -crossover_exponent))
            spreads[i] = spread if words[i] & 2 else -spread
        for i in range(0, size, 2):
            first, second, child = start + order[i] * dim, start + order[i + 1] * dim, start + i * dim
            for j in range(dim):  # An unsigned index needs no test for a negative one.
                middle = 0.5 * (parents[np.uint64(first + j)] + parents[np.uint64(second + j)])
                step = (parents[np.uint64(first + j)] - middle) * spreads[np.uint64(i // 2 * dim + j)]
                children[np.uint64(child + j)] = _clip_unit(middle + step)
                children[np.uint64(child + dim + j)] = _clip_unit(middle - step)

        site, end = start - 1, start + size * dim
        while site < end:  # Each block has the steps of mutations, and then the gaps between them.
            _draw_logarithms(block_bits, create_stream_key(state, run), block_words, draws)
            for i in range(_BLOCK_SIZE):
                draws[i] = np.float32(1) - compute_exp2(draws[i] * mutation_exponent)
            for i in range(_BLOCK_SIZE):
                site += 1 + int(draws[_BLOCK_SIZE + i] * gap_scale)
                if site >= end:
                    break
                children[np.uint64(site)] += draws[i] * ((block_words[i] & 1) - children[np.uint64(site)])
    return children[: x.size].reshape(x.shape)


@jit
def create_trial_points(x: Array, state: Array, from_best: bool, weight: float, rate: float) -> Array:
    """Return the trial points of DE/rand/1/bin or DE/best/1/bin, for populations that are best first."""
    runs, size, dim = x.shape
    trials = np.empty((runs, size, dim))
    for run in range(runs):
        key = create_stream_key(state, run)
        draws = 0
        for i in range(size):
            base = a = b = i
            while base == i or a == i or b == i or a == b or a == base or b == base:  # noqa: SIM109
                base = int(draw_uniform(key, draws) * size)
                a = int(draw_uniform(key, draws + 1) * size)
                b = int(draw_uniform(key, draws + 2) * size)
                draws += 3
            base = 0 if from_best else base
            always = int(draw_uniform(key, draws) * dim)
            for j in range(dim):
                donor = _clip_unit(x[run, base, j] + weight * (x[run, a, j] - x[run, b, j]))
                personal_best = x[run, i, j]
                trials[run, i, j] = (
                    donor if (draw_uniform(key, draws + 1 + j) < rate) | (j == always) else personal_best
                )
            draws += dim + 1
    return trials


@jit
def update_particles(
    x: Array,
    velocity: Array,
    personal_best: Array,
    global_best: Array,
    state: Array,
    inertia: float,
    acceleration: float,
) -> None:
    """Move particles in place, by at most half of the range of each variable, within absorbing bounds."""
    runs, size, dim = x.shape
    for run in range(runs):
        key = create_stream_key(state, run)
        for i in range(size):
            for j in range(dim):
                position = x[run, i, j]
                at = 2 * (i * dim + j)
                to_personal_best = draw_uniform(key, at) * (personal_best[run, i, j] - position)
                to_global_best = draw_uniform(key, at + 1) * (global_best[run, j] - position)
                v = min(
                    max(inertia * velocity[run, i, j] + acceleration * (to_personal_best + to_global_best), -0.5), 0.5
                )
                moved = position + v
                x[run, i, j] = _clip_unit(moved)
                velocity[run, i, j] = v if 0.0 <= moved <= 1.0 else 0.0


@jit
def replace_worse_members(x: Array, f: Array, numbers: Array, trials: Array, trial_f: Array, first_number: int) -> None:
    """Replace, in place, each member whose trial point is better. The trial points are numbered from `first_number`."""
    for run in range(x.shape[0]):
        for i in range(x.shape[1]):
            if trial_f[run, i] < f[run, i]:
                f[run, i] = trial_f[run, i]
                numbers[run, i] = first_number + i
                for j in range(x.shape[2]):
                    x[run, i, j] = trials[run, i, j]


@jit
def replace_eliminated_members(
    x: Array, rows: Array, numbers: Array, offspring: Array, first_number: int, f: Array, order: Array
) -> tuple[Array, Array, Array]:
    """Copy the surviving `offspring` into the rows of `x` that become free. Most parents survive, and are not moved.

    `f` and `order` refer to the parents, which are at `rows` and have `numbers`, followed by the offspring. Return
    the rows, the numbers and the values of the survivors, best first.
    """
    runs, size, dim = x.shape
    new_rows, new_numbers = np.empty((runs, size), np.int64), np.empty((runs, size), np.int64)
    new_f = np.empty((runs, size, f.shape[2]))
    work = np.empty((3, 2 * size), np.int64)
    is_eliminated, all_rows, all_numbers = work[0], work[1], work[2]
    free_rows, survivors = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for run in range(runs):  # No branch depends on the data, because it would be unpredictable.
        for i in range(size):
            is_eliminated[i] = is_eliminated[size + i] = 1
            all_rows[i], all_numbers[i], all_numbers[size + i] = rows[run, i], numbers[run, i], first_number + i
        for i in range(size):
            is_eliminated[np.uint64(order[run, i])] = 0
        free_count = survivor_count = 0
        for i in range(size):
            free_rows[np.uint64(free_count)], survivors[np.uint64(survivor_count)] = all_rows[i], i
            free_count += is_eliminated[i]
            survivor_count += 1 - is_eliminated[size + i]
        for i in range(free_count):
            row, survivor = free_rows[i], survivors[i]
            all_rows[size + survivor] = row
            for j in range(dim):
                x[run, row, j] = offspring[run, survivor, j]
        for i in range(size):
            index = np.uint64(order[run, i])
            new_rows[run, i], new_numbers[run, i] = all_rows[index], all_numbers[index]
        for j in range(f.shape[2]):
            for i in range(size):
                new_f[run, i, j] = f[run, np.uint64(order[run, i]), j]
    return new_rows, new_numbers, new_f
