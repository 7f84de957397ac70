"""The panel of runtime ECDFs."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from pymoo_stop.analysis import style
from pymoo_stop.analysis.baseline import ENTRY
from pymoo_stop.analysis.comparison_plots import select_problem
from pymoo_stop.analysis.ecdf import compute_ecdf
from pymoo_stop.analysis.tables import get_labels


def plot_ecdf(
    runs: pd.DataFrame, problem: str | None = None, *, targets: Sequence[float] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the fraction of (run, target) pairs that each entry has solved, against the evaluations.

    Args:
        runs: A study's frame, with `curves=True`.
        problem: The problem's name in it. By default, the mean over all problems, for the entries that ran on all.
        targets: As in `compute_ecdf`.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> from pymoo_stop import compare
        >>> runs = compare("stop1,stop5", methods="N,WD", k=5, runs=3, budget=300, curves=True)
        >>> plot_ecdf(runs).get_title()
        'all 2 problems'
    """
    ecdf = compute_ecdf(runs if problem is None else select_problem(runs, problem), targets=targets)
    ax = style.prepare_axes(ax)
    labels = get_labels(runs)
    styles = style.get_line_styles(runs)
    problem_count = ecdf["problem"].nunique()
    for entry, rows in ecdf.groupby(ENTRY, sort=False):
        if rows["problem"].nunique() == problem_count:
            fractions = rows.groupby("evaluations")["fraction"].mean()
            label = style.escape_label(labels[entry])
            ax.step(fractions.index, fractions, where="post", label=label, linewidth=1.3, **styles[entry])
    style.set_scale(ax, "x", ecdf["evaluations"])
    ax.set(ylim=(-0.02, 1.02), yticks=[0, 0.25, 0.5, 0.75, 1], xlabel="evaluations", ylabel="fraction of targets")
    style.set_title(ax, problem or f"all {problem_count} problems")
    return ax
