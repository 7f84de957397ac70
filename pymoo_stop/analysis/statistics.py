"""Estimates and their confidence intervals. Lower values are better, and +inf is a valid value."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.random_streams import create_rng

_TAIL = 0.025
_RESAMPLES = 2000
_MAX_BATCH_VALUES = 2**22


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


def compute_quantiles(values: Array, probabilities: Sequence[float], axis: int = -1) -> list[Array]:
    """Return NumPy's default quantiles, except that infinite values give infinity and not NaN."""
    ordered = np.moveaxis(np.sort(values, axis=axis), axis, 0)
    results = []
    for probability in probabilities:
        below, weight = divmod(probability * (len(ordered) - 1), 1)
        low = ordered[int(below)]
        with np.errstate(invalid="ignore"):
            results.append((1 - weight) * low + weight * ordered[int(below) + 1] if weight else low)
    return results


def compute_median(values: Array) -> Array:
    """Return the median along the last axis."""
    return compute_quantiles(values, [0.5])[0]


def compute_superiority(a: Array, b: Array, i: Array, j: Array) -> Array:
    """Return Vargha and Delaney's A for `a[i]` and `b[j]` along their last axis: the probability that `a` is lower."""
    order = b.argsort(kind="stable")
    rows = np.atleast_2d(order.argsort()[j])
    counts = np.bincount((rows + len(b) * np.arange(len(rows))[:, None]).ravel(), minlength=len(rows) * len(b))
    drawn_below = np.pad(counts.reshape(len(rows), -1).cumsum(axis=1), ((0, 0), (1, 0)))
    # The mean of the counts below a value and up to it lets a tie count half.
    losses = sum(drawn_below[:, b[order].searchsorted(a, side)] for side in ("left", "right")) / 2
    return (
        1
        - np.take_along_axis(np.asarray(losses), np.atleast_2d(i), axis=1).mean(axis=1).reshape(i.shape[:-1])
        / j.shape[-1]
    )


def compute_ratio(a: Array, b: Array) -> Array:
    """Return a / b for values that are not negative; equal values give 1, also if they are 0 or infinite."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where((a < 0) | (b < 0), np.nan, np.where(a == b, 1.0, np.divide(a, b)))


def compute_ert(evaluations: Array, successes: Array) -> Array:
    """Return the ERT along the last axis (Eq. 11 of Sun et al.): all evaluations over the successes."""
    with np.errstate(divide="ignore"):
        return evaluations.sum(axis=-1) / successes.sum(axis=-1)


def compute_bootstrap_interval(
    statistic: Callable[..., Array], sizes: Sequence[int], *, is_paired: bool = False
) -> Estimate:
    """Resample samples of these `sizes`, with the same indices if `is_paired`. `statistic` takes indices for each."""
    value = float(statistic(*map(np.arange, sizes)))
    if min(sizes) < 2:
        return Estimate(value, np.nan, np.nan)
    step = max(1, _MAX_BATCH_VALUES // sum(sizes))
    rng = create_rng("bootstrap", *sizes)
    batches = []
    for start in range(0, _RESAMPLES, step):
        indices = [rng.integers(size, size=(min(step, _RESAMPLES - start), size)) for size in sizes]
        with np.errstate(all="ignore"):
            batches.append(statistic(*([indices[0]] * len(sizes) if is_paired else indices)))
    draws = np.concatenate(batches)
    # Percentile intervals of small samples are too narrow. This is Hesterberg's expanded percentile interval.
    size = min(sizes)
    tail = float(stats.norm.sf(np.sqrt(size / (size - 1)) * stats.t.isf(_TAIL, size - 1)))
    low, high = (np.nan, np.nan) if np.isnan(draws).any() else compute_quantiles(draws, [tail, 1 - tail])
    return Estimate(value, float(low), float(high))


def estimate_mean(values: Array) -> Estimate:
    """Return the mean of `values`, with Student's t interval."""
    with np.errstate(invalid="ignore"):
        mean = float(values.mean())
    if len(values) < 2 or not np.isfinite(mean):
        return Estimate(mean, np.nan, np.nan)
    margin = float(stats.t.isf(_TAIL, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - margin, mean + margin)


def estimate_geometric_mean(logarithms: Array) -> Estimate:
    """Return the geometric mean of the values with these natural `logarithms`."""
    with np.errstate(over="ignore"):
        return Estimate(*np.exp(estimate_mean(logarithms)).tolist())
