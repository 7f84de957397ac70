"""Runtime ECDFs: the fraction of (run, target) pairs that are solved within a number of evaluations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pymoo_stop.analysis.baseline import ENTRY
from pymoo_stop.analysis.precision import get_optimal_values, get_precision
from pymoo_stop.analysis.speed_up import get_budget
from pymoo_stop.engine.tallies import compute_checkpoints
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.validation import InputError

TARGET_COUNT = 51
_MAX_TARGET_COUNT = 10_000
_MIN_RELATIVE_GAP = 1e-8


def compute_ecdf(runs: pd.DataFrame, *, targets: Sequence[float] | None = None) -> pd.DataFrame:
    """Return the runtime ECDF of each algorithm and method on each problem.

    Args:
        runs: A study's frame, with `curves=True`. Runs without a curve are left out.
        targets: Objective values, for all instances. By default each instance has 51, whose distances above its
            optimum are log-spaced from the median first value down to the best final value or the precision. If the
            optimum is unknown, the best final value replaces it.

    Returns:
        A frame with `problem`, `algorithm`, `method`, `evaluations`, and the `fraction` of the pairs of a run and a
        target that are solved by then.

    Examples:
        >>> from pymoo_stop import compare
        >>> runs = compare("stop5", methods="N", runs=3, budget=300, curves=True)
        >>> compute_ecdf(runs, targets=[1000, -1])["fraction"].unique().tolist()
        [0.5]
    """
    if "curve" not in getattr(runs, "columns", ()):
        raise InputError("This frame has no curves. Ask for them with compare(..., curves=True).")
    runs = attach_runtimes(runs, targets)
    evaluations = compute_checkpoints(max(1, int(get_budget(runs))))
    rows = []
    for key, entry_runs in runs[runs["runtimes"].map(len) > 0].groupby(["problem", *ENTRY], sort=False):
        runtimes = np.sort(np.concatenate(entry_runs["runtimes"].tolist()))
        fractions = runtimes.searchsorted(evaluations, "right") / len(runtimes)
        rows += [(*key, *point) for point in zip(evaluations.tolist(), fractions.tolist(), strict=True)]
    return pd.DataFrame(rows, columns=["problem", *ENTRY, "evaluations", "fraction"])


def attach_runtimes(runs: pd.DataFrame, targets: Sequence[float] | None = None) -> pd.DataFrame:
    """Return `runs` with the column `runtimes`: the evaluations to reach each target, inf if it was missed.

    Without `targets` an existing column is kept, so that a subset of a study keeps the targets of the whole.
    """
    if "runtimes" in runs and targets is None:
        return runs
    fixed_targets = None if targets is None else as_float_array("targets", targets)
    if fixed_targets is not None and not (
        fixed_targets.ndim == 1 and 0 < len(fixed_targets) <= _MAX_TARGET_COUNT and np.isfinite(fixed_targets).all()
    ):
        raise InputError(f"targets must be 1 to {_MAX_TARGET_COUNT:,} finite numbers; got {targets!r:.80}")
    curves = runs["curve"].tolist()
    optimal_values = get_optimal_values(runs).to_numpy()
    successes = runs["success"].to_numpy(bool) if "success" in runs else np.zeros(len(runs), bool)
    runtimes = [np.empty(0)] * len(runs)
    for indices in runs.groupby(["problem", "instance"], sort=False).indices.values():
        rows = [row for row in indices if len(curves[row])]
        values = fixed_targets
        if values is None:
            instance_curves = [curves[row] for row in rows]
            values = _choose_targets(instance_curves, successes[rows], optimal_values[indices[0]], get_precision(runs))
        for row in rows:
            evaluations, best = curves[row].T
            runtimes[row] = np.append(evaluations, np.inf)[(-best).searchsorted(-values)]
    return runs.assign(runtimes=runtimes)


def compute_ecdf_area(runtimes: Array, budget: float) -> float:
    """Return the area under the ECDF of `runtimes` over log(evaluations) up to `budget`, scaled to at most 1."""
    return float(np.clip(1 - np.log(runtimes) / np.log(max(budget, 2)), 0, 1).mean())


def _choose_targets(curves: list[Array], successes: Array, optimal_value: float, precision: float) -> Array:
    finite_values = [curve[np.isfinite(curve[:, 1]), 1] for curve in curves]
    ends = np.array([values[[0, -1]] for values in finite_values if len(values)])
    if not len(ends):
        return np.zeros(TARGET_COUNT)
    is_known = not np.isnan(optimal_value)
    reference = optimal_value if is_known else ends[:, 1].min()
    first_gaps, final_gaps = (ends - reference).T
    largest_gap = float(np.median(first_gaps))
    if is_known:
        smallest_gap = max(final_gaps.min(), precision)
    else:
        smallest_gap = max(final_gaps[final_gaps > 0].min(initial=largest_gap), largest_gap * _MIN_RELATIVE_GAP)
    # A run that ended at the study's target had no chance to reach a lower one.
    stopped_gaps = [curve[-1, 1] - reference for curve, success in zip(curves, successes, strict=True) if success]
    smallest_gap = max([smallest_gap, np.finfo(float).tiny, *stopped_gaps])
    return reference + np.geomspace(max(largest_gap, smallest_gap), smallest_gap, TARGET_COUNT)
