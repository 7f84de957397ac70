"""The order of survivors, by values or objectives that hold no NaN. It is that of `Values.order`, compiled.

Everything is found by counting. That takes n² steps, but they vectorize and have no branch to mispredict, so for
populations of the usual size it is several times faster than sorting.
"""

import numpy as np

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit, jit_inline

_LANES = 32  # A loop over a multiple of this has no scalar remainder.


@jit_inline
def _count_lower(values: Array, levels: Array) -> None:
    """Write, for each value, how many are lower."""
    count = values.size
    for i in range(count):
        levels[i] = 0
    for k in range(0, count - 3, 4):
        a = values[k]
        b = values[k + 1]
        c = values[k + 2]
        d = values[k + 3]
        for i in range(count):
            value = values[i]
            levels[i] += (a < value) + (b < value) + (c < value) + (d < value)
    for k in range(count - count % 4, count):
        for i in range(count):
            levels[i] += values[k] < values[i]


@jit_inline
def _sort_levels(levels: Array, order: Array, taken: Array) -> None:
    """Write the stable order of values that have these levels."""
    for i in range(levels.size):
        taken[i] = 0
    for i in range(levels.size):
        order[levels[i] + taken[levels[i]]] = i
        taken[levels[i]] += 1


@jit_inline
def _find_fronts(levels: Array, front: Array, by_sum: Array, work: Array) -> None:
    """Write each point's front. A point's sum of levels is above that of all the points that dominate it."""
    objectives, count = levels.shape
    starts = np.zeros(objectives * count + 1, np.int32)
    total = work[objectives]
    for i in range(count):
        total[i] = 0
        for j in range(objectives):
            total[i] += levels[j, i]
        starts[total[i] + 1] += 1
    for value in range(1, starts.size):
        starts[value] += starts[value - 1]
    for i in range(count):
        by_sum[starts[total[i]]] = i
        starts[total[i]] += 1

    behind = work[objectives + 1]  # The front that a point puts those in which it dominates; 0 until it is known.
    candidates = work[objectives + 2]
    behind[:] = 0
    for position in range(count):
        for j in range(objectives):
            work[j, position] = levels[j, by_sum[position]]
    known = 0
    for position in range(count):
        while total[by_sum[known]] < total[by_sum[position]]:  # Points of one sum do not dominate each other.
            behind[known] = front[by_sum[known]] + 1
            known += 1
        end = (known + _LANES - 1) // _LANES * _LANES
        given = behind
        for j in range(2, objectives):
            value = work[j, position]
            for k in range(end):
                candidates[k] = given[k] * (work[j, k] <= value)
            given = candidates
        first = work[0, position]
        second = work[1, position]
        highest = np.int32(0)
        for k in range(end):
            highest = max(highest, np.int32(given[k] * ((work[0, k] <= first) & (work[1, k] <= second))))
        front[by_sum[position]] = highest


@jit_inline
def _add_gaps(
    values: Array, order: Array, front: Array, crowding_distance: Array, ends: Array, neighbors: Array
) -> None:
    """Add one objective's fraction of the crowding distance. `ends` gets each front's first and last point."""
    for position in range(order.size - 1, -1, -1):  # An end's missing neighbor is whatever was there, and is not used.
        i = order[position]
        neighbors[1, i] = ends[0, front[i]]
        ends[0, front[i]] = i
    for position in range(order.size):
        i = order[position]
        neighbors[0, i] = ends[1, front[i]]
        ends[1, front[i]] = i
    for i in range(order.size):
        first = ends[0, front[i]]
        last = ends[1, front[i]]
        extent = values[last] - values[first]
        gap = (values[neighbors[1, i]] - values[neighbors[0, i]]) / extent
        gap = np.inf if (i == first) | (i == last) else gap
        crowding_distance[i] += gap if extent > 0.0 else 0.0


@jit
def compute_front_order(f: Array) -> Array:
    """Return each run's stable order: by front, and in a front the less crowded first. m is at least 2."""
    runs, count, objectives = f.shape
    result = np.empty((runs, count), np.int64)
    columns = np.empty((objectives, count))
    levels = np.empty((objectives, count), np.uint32)
    work = np.zeros((objectives + 3, count + _LANES), np.int32)
    ends = np.zeros((2, count), np.uint32)
    neighbors = np.empty((2, count), np.uint32)
    front = np.empty(count, np.uint32)  # Indices without a sign need no test for it.
    order = np.empty(count, np.uint32)
    taken = np.empty(count, np.uint32)
    crowding_distance = np.empty(count)
    for run in range(runs):
        for j in range(objectives):
            for i in range(count):
                columns[j, i] = min(max(f[run, i, j], -1e307), 1e307)
            _count_lower(columns[j], levels[j])
        _find_fronts(levels, front, order, work)
        for i in range(count):
            crowding_distance[i] = 0.0
        for j in range(objectives):
            _sort_levels(levels[j], order, taken)
            _add_gaps(columns[j], order, front, crowding_distance, ends, neighbors)
        for i in range(count):  # A finite distance is at most m, so one number holds both keys.
            crowding_distance[i] = front[i] * (objectives + 2.0) - min(crowding_distance[i], objectives + 1.0)
        _count_lower(crowding_distance, front)
        _sort_levels(front, result[run], taken)
    return result


@jit
def compute_value_order(f: Array, sorted_count: int) -> Array:
    """Return each run's stable order of single values (runs, n).

    If the first `sorted_count` > 0 values are sorted, only that many columns of the result are valid.
    """
    runs, count = f.shape
    result = np.empty((runs, count), np.int64)
    values = np.empty(count + 1)
    work = np.empty((4, count + 1), np.uint32)
    columns, levels, order, taken = work[0], work[1], work[2], work[3]
    for run in range(runs):
        end = 0
        for i in range(sorted_count, count):  # Only the later values below the worst sorted one compete.
            values[np.uint64(end)] = f[run, i]
            columns[np.uint64(end)] = i
            end += (sorted_count == 0) | (f[run, i] < f[run, sorted_count - 1])
        _count_lower(values[:end], levels)
        _sort_levels(levels[:end], order, taken)
        order[end] = end
        values[end] = np.inf
        position = 0
        for rank in range(sorted_count or count):  # Merge both, without a branch.
            index = order[np.uint64(position)]
            is_later = (sorted_count == 0) | (values[index] < f[run, np.uint64(rank - position)])
            result[run, rank] = columns[index] if is_later else rank - position
            position += is_later
    return result


@jit
def compute_dominance_scores(f: Array, population: Array) -> Array:
    """Return, for each point, the members of its run's population that dominate it, less those that it dominates."""
    runs, count, objectives = f.shape
    result = np.zeros((runs, count))
    size = population.shape[1]
    is_lower = np.empty(size, np.int64)
    is_higher = np.empty(size, np.int64)
    for run in range(runs):
        columns = population[run].T.copy()
        for i in range(count):
            for k in range(size):
                is_lower[k] = 0
                is_higher[k] = 0
            for j in range(objectives):
                value = f[run, i, j]
                for k in range(size):
                    is_lower[k] |= columns[j, k] < value
                    is_higher[k] |= columns[j, k] > value
            result[run, i] = is_lower.sum() - is_higher.sum()
    return result
