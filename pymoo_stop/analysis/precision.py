"""The precision floor, below which differences between final values are rounding error."""

import math

import numpy as np
import pandas as pd

from pymoo_stop.utils.validation import InputError

DEFAULT_PRECISION = 1e-8
_ATTRIBUTE = "precision"
_ROUNDING_ERROR = 1e-14


def check_precision(precision: float | None) -> float | None:
    """Return the option `precision` as a float, or None for the default."""
    if precision is not None and not (isinstance(precision, int | float) and 0 <= precision < math.inf):
        raise InputError(f"precision must be a finite number of at least 0; got {precision!r:.60}")
    return None if precision is None else float(precision)


def attach_precision(runs: pd.DataFrame, precision: float | None) -> pd.DataFrame:
    """Return `runs` with `precision` in its attributes, unless that is None."""
    if check_precision(precision) is not None:
        runs = runs.copy(deep=False)
        runs.attrs[_ATTRIBUTE] = precision
    return runs


def get_precision(runs: pd.DataFrame) -> float:
    """Return the precision that applies to `runs`."""
    return float(runs.attrs.get(_ATTRIBUTE, DEFAULT_PRECISION))


def get_optimal_values(runs: pd.DataFrame) -> pd.Series:
    """Return the optimal value of each run's instance. It is NaN if it is unknown, or if a run has a lower value."""
    keys = _get_instance_keys(runs)
    stated = runs.get("optimal_value", pd.Series(np.nan, runs.index)).astype(float).groupby(keys).transform("min")
    lowest = runs["best"].groupby(keys).transform("min")
    return stated.mask(lowest < stated - get_precision(runs) - _ROUNDING_ERROR * stated.abs())


def compute_floors(runs: pd.DataFrame) -> pd.Series:
    """Return the value below which the runs on each run's instance count as equal.

    It is the precision above a known optimum, and at least the rounding error above the best value found.
    """
    lowest = runs["best"].astype(float).groupby(_get_instance_keys(runs)).transform("min")
    lowest = lowest.where(np.isfinite(lowest))
    floors = np.fmax(get_optimal_values(runs) + get_precision(runs), lowest + _ROUNDING_ERROR * lowest.abs())
    return floors.fillna(-np.inf)


def _get_instance_keys(runs: pd.DataFrame) -> list[np.ndarray]:
    return [runs[name].to_numpy() for name in ("problem", "instance") if name in runs]
