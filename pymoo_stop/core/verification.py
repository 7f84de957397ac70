"""The test of whether stored evaluations come from a given problem: evaluate the stored points again."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy import stats

from pymoo_stop.utils.arrays import Array

_OUTLIER_LEVEL = 5e-4  # The one-sided probability that noise moves a single value beyond the threshold.
_SHIFT_LEVEL = 1e-5  # The probability that noise appears as a shift of the mean.
_ROWS_PER_OUTLIER = 5  # Noise may have heavy tails, and a stored best value is biased by selection.


class Verification(NamedTuple):
    """`mismatch` is None if the values agree, and otherwise (row, stored value, current value) of one that differs."""

    mismatch: tuple[int, float, float] | None
    is_noisy: bool


def verify_values(
    stored: Array, evaluate: Callable[[], Array], *, can_replicate: bool = True, unbiased_count: int = 0
) -> Verification:
    """Compare the `stored` values (n, outputs) of some points with the result of `evaluate()` at those points.

    If they differ by more than rounding and `can_replicate` is true, a second call estimates the noise. The first
    `unbiased_count` rows were not selected by their values, so their mean is tested for a shift as well.
    """
    current = evaluate()
    is_equal = _is_close(current, stored)
    if is_equal.all():
        return Verification(None, False)
    replicates = evaluate() if can_replicate else current
    is_noisy = not _is_close(replicates, current).all()
    if is_noisy and _is_within_noise(stored, current, replicates, unbiased_count):
        return Verification(None, True)
    row, column = np.argwhere(~is_equal)[0]
    return Verification((int(row), float(stored[row, column]), float(current[row, column])), is_noisy)


def _is_close(actual: Array, expected: Array) -> Array:
    """Return which values agree up to the rounding differences between machines. NaN equals +inf."""
    actual = np.fmin(actual, np.inf)
    expected = np.fmin(expected, np.inf)
    finite = np.ma.masked_invalid(expected)
    magnitude = np.abs(finite.filled(0))
    extent = (finite.max(axis=0) - finite.min(axis=0)).filled(0)
    tolerance = 1e-9 * magnitude + 1e-6 * np.minimum(magnitude, extent) + 1e-12 * np.minimum(magnitude.max(axis=0), 1)
    with np.errstate(invalid="ignore"):
        return (actual == expected) | (np.abs(actual - expected) <= tolerance)


def _is_within_noise(stored: Array, current: Array, replicates: Array, unbiased_count: int) -> bool:
    is_explained = _is_close(current, stored) | _is_close(replicates, stored)
    with np.errstate(invalid="ignore", over="ignore"):
        shift = (current / 2 + replicates / 2) - stored
        noise = np.sqrt((np.ma.masked_invalid(replicates - current) ** 2).mean(axis=0).filled(0))
        is_explained |= np.abs(shift) <= stats.t.isf(_OUTLIER_LEVEL, len(stored)) * noise
    if (np.isfinite(current) != np.isfinite(replicates)).any():  # Evaluations fail at random.
        is_explained |= ~np.isfinite(shift)
    if (~is_explained).any(axis=1).sum() > len(stored) // _ROWS_PER_OUTLIER:
        return False
    for column in shift[:unbiased_count, noise > 0].T:
        sample = column[np.isfinite(column)]
        if len(sample) > 2 and np.ptp(sample) > 0 and stats.ttest_1samp(sample, 0).pvalue < _SHIFT_LEVEL:
            return False
    return True
