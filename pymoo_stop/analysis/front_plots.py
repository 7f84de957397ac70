"""The fronts that a study's entries found."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pymoo_stop.analysis import style
from pymoo_stop.analysis.baseline import ENTRY
from pymoo_stop.analysis.comparison_plots import select_problem
from pymoo_stop.analysis.tables import get_labels
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError, check_integer

_MAX_FULLY_PAIRED = 3


def list_objective_pairs(objectives: int) -> list[tuple[int, int]]:
    """Return the pairs of objectives that a report draws: all of up to three, and else each with the first."""
    pairs = list(combinations(range(objectives), 2))
    return pairs if objectives <= _MAX_FULLY_PAIRED else pairs[: objectives - 1]


def plot_fronts(
    runs: pd.DataFrame,
    problem: str,
    *,
    objectives: tuple[int, int] = (0, 1),
    known: Array | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the front of each entry's median run on a problem's first instance.

    Args:
        runs: A study's frame, with `curves=True`.
        problem: The problem's name in it.
        objectives: The two that are drawn, from 0.
        known: The true front, which is drawn in gray.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> from pymoo_stop import compare
        >>> runs = compare("zdt1", algorithms="nsga2", methods="N", runs=3, budget=500, curves=True)
        >>> plot_fronts(runs, "zdt1").get_xlabel()
        'objective 1'
    """
    problem_rows = select_problem(runs, problem)
    problem_rows = (
        problem_rows[problem_rows["front"].map(len) > 0] if "front" in problem_rows else problem_rows.iloc[:0]
    )
    if problem_rows.empty:
        raise InputError(f"The frame has no fronts of {problem}. They need multiple objectives, and curves=True.")
    columns = [
        check_integer("objectives", column, 0, problem_rows["front"].iloc[0].shape[1] - 1) for column in objectives
    ]
    ax = style.prepare_axes(ax)
    names = get_labels(runs)
    styles = style.get_line_styles(runs)
    markers = style.get_markers(runs)
    fronts = [np.empty((0, 2)) if known is None else known[:, columns]]
    ax.plot(*fronts[0].T, ".", color="#CCCCCC", markersize=2)
    for entry, entry_rows in problem_rows[problem_rows["instance"] == problem_rows["instance"].min()].groupby(
        ENTRY, sort=False
    ):
        fronts.append(
            style.mask_infinite(
                entry_rows.sort_values("best", kind="stable")["front"].iloc[len(entry_rows) // 2][:, columns]
            )
        )
        marker_style = {"color": styles[entry]["color"], "markersize": 3, "fillstyle": "none", "markeredgewidth": 0.6}
        ax.plot(*fronts[-1].T, markers[entry], label=style.escape_label(names[entry]), **marker_style)
    # Fronts of one size are best seen on a linear scale.
    sizes = [np.nanmax(np.abs(front)) for front in fronts if len(front)]
    for axis, values in zip("xy", np.vstack(fronts).T, strict=True):
        if max(sizes) > 20 * min(sizes) > 0:
            getattr(ax, f"set_{axis}scale")("symlog", linthresh=10 ** np.ceil(np.log10(min(sizes))))
            getattr(ax, f"{axis}axis").get_major_locator().set_params(numticks=5)
            getattr(ax, f"set_{axis}lim")(
                min(np.nanmin(values), 0) - 0.1 * min(sizes), 2 * np.nanmax(np.abs(values)) + min(sizes)
            )
            style.set_tick_format(ax, axis)
        else:
            style.set_scale(ax, axis, [])
    ax.set(xlabel=f"objective {columns[0] + 1}", ylabel=f"objective {columns[1] + 1}")
    style.set_title(ax, problem)
    return ax
