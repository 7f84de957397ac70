"""Panels over several problems: the critical-difference diagram, and the gain along a sweep."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pymoo_stop.analysis import style
from pymoo_stop.analysis.baseline import ENTRY
from pymoo_stop.analysis.comparison_plots import as_summary
from pymoo_stop.analysis.overall import compute_ranking
from pymoo_stop.analysis.significance import ALPHA
from pymoo_stop.analysis.tables import format_number, get_baseline_name, get_labels
from pymoo_stop.study import sweeps
from pymoo_stop.utils.validation import InputError, check_choice

_AXIS_NAMES = {"k": "sources, k", "dim": "variables", "distribution": "similarity distribution"}


def find_cliques(ranks: list[float], difference: float) -> list[tuple[int, int]]:
    """Return the first and last place of each longest stretch of sorted mean ranks within `difference`."""
    lasts = (np.searchsorted(ranks, np.add(ranks, difference), side="right") - 1).tolist()
    return [(first, last) for first, last in enumerate(lasts) if last > max(first, lasts[first - 1] if first else 0)]


def plot_critical_difference(runs: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the entries' mean ranks, with a bar over those that Nemenyi's test at 5% does not distinguish.

    Args:
        runs: A study's frame, with at least two entries and two instances.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> from pymoo_stop import compare
        >>> ax = plot_critical_difference(compare("stop1,stop2", methods="N,R,WD", k=5, runs=3, budget=300))
    """
    ranking = compute_ranking(runs)
    if ranking is None or ranking.blocks < 2:
        raise InputError("A critical difference needs at least two entries with results on at least two instances")
    ax = style.prepare_axes(ax)
    names = get_labels(runs)
    ranks = ranking.mean_ranks.tolist()
    count = len(ranks)
    # A post-hoc test says nothing unless Friedman's has found a difference.
    cliques = find_cliques(ranks, ranking.critical_difference) if ranking.p < ALPHA else [(0, count - 1)]
    for row, (first, last) in enumerate(cliques, 1):
        ends = [ranks[first] - 0.01 * count, ranks[last] + 0.01 * count]
        ax.plot(ends, [0.45 * row] * 2, color=style.BLUE, linewidth=3.5, solid_capstyle="butt", clip_on=False, zorder=3)
    half = (count + 1) // 2
    top = 0.45 * len(cliques) + 0.7
    for position, (entry, rank) in enumerate(ranking.mean_ranks.items()):
        is_left = position < half
        y = top + (position if is_left else count - 1 - position)
        edge = 1 - 0.03 * count if is_left else 1.03 * count
        ax.plot([rank, rank, edge], [0, y, y], color="black", linewidth=0.8, clip_on=False)
        text = f" {style.escape_label(names[entry])} ({rank:.2f}) "
        ax.text(edge, y, text, ha="right" if is_left else "left", va="center", fontsize=9)
    ax.set(xlim=(1, count), ylim=(top + half - 0.5, 0), yticks=[], xticks=range(1, count + 1, 1 + count // 20))
    ax.xaxis.tick_top()
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    tested = f"Friedman p = {format_number(ranking.p, 2)} on {ranking.blocks} instances"
    ax.set_xlabel(f"mean rank; critical difference {ranking.critical_difference:.2f}; {tested}", fontsize=8)
    return ax


def group_swept_problems(frame: pd.DataFrame, axis: str) -> dict[str, list[str]]:
    """Return, for each problem that has several values of an axis, its names in the frame."""
    groups: dict[str, list[str]] = {}
    for name in frame["problem"].unique():
        if axis in sweeps.parse_axis_values(name):
            groups.setdefault(sweeps.remove_axis(name, axis), []).append(name)
    return {problem: names for problem, names in groups.items() if len(names) > 1}


def plot_gain_along(frame: pd.DataFrame, problem: str, axis: str, *, ax: Axes | None = None) -> Axes:
    """Draw each entry's gain, with its interval, against the values of a sweep; where there is none, its speed-up.

    Args:
        frame: A study's frame, or its summary.
        problem: The problem's name without that axis, such as "stop6".
        axis: "k", "dim" or "distribution".
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> from pymoo_stop import compare
        >>> runs = compare("stop5", methods="N,WD", k=[2, 8], runs=3, budget=300)
        >>> plot_gain_along(runs, "stop5", "k").get_ylabel()
        'times better than N'
    """
    axis = check_choice("axis", axis, sweeps.AXES)
    groups = group_swept_problems(frame, axis)
    values = {
        name: sweeps.parse_axis_values(name)[axis]
        for name in groups[check_choice(f"problem with a sweep of {axis}", problem, groups)]
    }
    is_numeric = axis != "distribution"
    positions = values if is_numeric else {name: position for position, name in enumerate(values)}
    ax = style.prepare_axes(ax)
    names = get_labels(frame)
    styles = style.get_line_styles(frame)
    rows = as_summary(frame[frame["problem"].isin(values)]).dropna(subset="effect")
    field = "gain" if rows["gain"].notna().all() else "speed_up"
    columns = [field, f"{field}_low", f"{field}_high"]
    for entry, entry_rows in (
        rows.assign(position=rows["problem"].map(positions)).sort_values("position").groupby(ENTRY, sort=False)
    ):
        middle, low, high = style.mask_infinite(entry_rows[columns]).T
        x = entry_rows["position"].to_numpy(float)
        ax.fill_between(x, low, high, color=styles[entry]["color"], alpha=0.12, linewidth=0)
        ax.plot(x, middle, marker="o", markersize=3, label=style.escape_label(names[entry]), **styles[entry])
    ax.axhline(1, color=style.GRAY, linewidth=0.8)
    style.set_scale(ax, "y", np.append(style.mask_infinite(rows[columns]), 1))
    style.set_scale(ax, "x", list(values.values()) if is_numeric else [])
    ax.set_xticks(list(positions.values()), None if is_numeric else list(map(str, values.values())))
    ax.set(
        xlabel=_AXIS_NAMES[axis],
        ylabel=f"times better than {style.escape_label(get_baseline_name(rows))}" if field == "gain" else "speed-up",
    )
    style.set_title(ax, problem)
    return ax
