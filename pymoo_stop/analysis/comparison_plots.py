"""The panels of a comparison. Each takes a study's frame, or its summary, and draws one problem on `ax`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch
from numpy.typing import ArrayLike

from pymoo_stop.analysis import style
from pymoo_stop.analysis.baseline import ENTRY
from pymoo_stop.analysis.statistics import compute_quantiles
from pymoo_stop.analysis.summary import get_measure_name, summarize
from pymoo_stop.analysis.tables import get_baseline_name, get_labels, get_significance
from pymoo_stop.engine.tallies import compute_checkpoints
from pymoo_stop.problems.measures import similarity_histogram
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError, create_choice_error

_GROUP_COLORS = ("#9ECAE1", "#E4E4E4")


def select_problem(frame: pd.DataFrame, problem: str) -> pd.DataFrame:
    """Return the rows of one problem, which must have some."""
    problem_rows = frame[frame["problem"] == problem]
    if problem_rows.empty:
        raise create_choice_error("problem", problem, frame["problem"].unique())
    return problem_rows


def as_summary(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a summary as it is, and summarize runs."""
    return frame if "group" in frame else summarize(frame)


def _label_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), [style.escape_label(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def plot_rank_groups(frame: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw one column for each problem, best entry on top. Entries that do not differ share a shaded box.

    Args:
        frame: A study's frame, or its summary.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> runs = stop.compare("stop5", methods="N,WD", k=5, runs=3, budget=300)
        >>> ax = plot_rank_groups(runs)
    """
    ax = style.prepare_axes(ax)
    summary = as_summary(frame)
    names = get_labels(summary)
    problems = list(summary["problem"].unique())
    transfers = (summary["method"] != "N").any()
    for column, problem in enumerate(problems):
        ranked = select_problem(summary, problem).dropna(subset="group")
        ranked = ranked.sort_values(["group", "ert" if "ert" in ranked else "median"], kind="stable")
        for position, row in enumerate(ranked.itertuples()):
            name = style.escape_label(names[row.algorithm, row.method])
            weight = "bold" if row.method == "N" and transfers else None
            ax.text(column, position + 1, name, ha="center", va="center", fontsize=8, fontweight=weight)
        first = 0.62
        for group, size in ranked.groupby("group").size().items():
            color = _GROUP_COLORS[bool(group > 1)]
            ax.add_patch(
                FancyBboxPatch((column - 0.43, first), 0.86, size - 0.24, "square,pad=0", fc=color, ec="#666", lw=0.5)
            )
            first += size
    ax.set_xticks(range(len(problems)), [style.escape_label(name).replace("@", "\n@") for name in problems])
    ax.set(
        xlim=(-0.5, len(problems) - 0.5), ylim=(len(names) + 0.6, 0.4), yticks=range(1, len(names) + 1), ylabel="rank"
    )
    return ax


def sample_curves(curves: list[Array], evaluation_counts: Array) -> Array:
    """Return each run's best value (runs, marks) after these numbers of evaluations."""
    return np.array(
        [curve[np.maximum(curve[:, 0].searchsorted(evaluation_counts, "right") - 1, 0), 1] for curve in curves]
    )


def plot_convergence(runs: pd.DataFrame, problem: str, *, ax: Axes | None = None) -> Axes:
    """Draw the median best value over the evaluations, in a band of the quartiles.

    Args:
        runs: A study's frame, with `curves=True`.
        problem: The problem's name in it.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> runs = stop.compare("stop5", methods="N,WD", k=5, runs=3, budget=300, curves=True)
        >>> ax = plot_convergence(runs, "stop5")
    """
    if "curve" not in runs:
        raise InputError("This frame has no curves. Ask for them with compare(..., curves=True).")
    ax = style.prepare_axes(ax)
    names = get_labels(runs)
    problem_rows = select_problem(runs, problem)
    problem_rows = problem_rows[problem_rows["curve"].map(len) > 0]
    styles = style.get_line_styles(runs)
    drawn_values = [np.empty(0)]
    has_target = "success" in runs
    early_values = []
    for entry, entry_rows in problem_rows.groupby(ENTRY, sort=False):
        evaluation_counts = compute_checkpoints(int(problem_rows["evaluations"].max()))
        evaluation_counts = (
            evaluation_counts if has_target else evaluation_counts[evaluation_counts * 100 >= evaluation_counts[-1]]
        )
        low, middle, high = map(
            style.mask_infinite,
            compute_quantiles(sample_curves(list(entry_rows["curve"]), evaluation_counts), [0.25, 0.5, 0.75], 0),
        )
        ax.fill_between(evaluation_counts, low, high, color=styles[entry]["color"], alpha=0.15, linewidth=0)
        ax.plot(evaluation_counts, middle, label=style.escape_label(names[entry]), linewidth=1.3, **styles[entry])
        drawn_values += [low, high]
        early_values.append(np.nan_to_num(high[evaluation_counts.searchsorted(evaluation_counts[-1] / 10)], nan=np.inf))
    style.set_scale(ax, "y", np.concatenate(drawn_values))
    if not has_target and ax.get_yscale() == "log" and ax.get_ylim()[1] > 1e6 * max(early_values):
        ax.set_ylim(
            np.nanmin(np.concatenate(drawn_values)) / 2, 100 * max(early_values)
        )  # A huge start would flatten the rest.
    style.set_scale(ax, "x", [1, 100] if has_target else [])
    ax.set(xlabel="evaluations", ylabel=get_measure_name(problem_rows).replace("value", "best value"))
    style.set_title(ax, problem)
    return ax


def plot_final_values(runs: pd.DataFrame, problem: str, *, ax: Axes | None = None) -> Axes:
    """Draw each run's final value as a dot, over a bar of the quartiles with a mark at the median.

    Args:
        runs: A study's frame.
        problem: The problem's name in it.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> runs = stop.compare("stop5", methods="N,WD", k=5, runs=3, budget=300)
        >>> ax = plot_final_values(runs, "stop5")
    """
    return _plot_strips(
        runs, problem, "best", f"final {get_measure_name(select_problem(runs, problem))}", style.prepare_axes(ax)
    )


def plot_evaluations(runs: pd.DataFrame, problem: str, *, ax: Axes | None = None) -> Axes:
    """Draw the evaluations of each trial of a study with a target. Trials that missed it are crosses.

    Args:
        runs: A study's frame.
        problem: The problem's name in it.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> runs = stop.compare("stop5", methods="N,WD", k=5, runs=3, budget=300, target=15)
        >>> ax = plot_evaluations(runs, "stop5")
    """
    return _plot_strips(runs, problem, "evaluations", "evaluations of a trial", style.prepare_axes(ax))


def _plot_strips(runs: pd.DataFrame, problem: str, column: str, label: str, ax: Axes) -> Axes:
    problem_rows = select_problem(runs, problem).dropna(subset="best")
    names = get_labels(runs)
    positions = np.empty(len(problem_rows))
    bars = []
    values = problem_rows[column].to_numpy(float)
    rows = list(names)
    for entry, index in problem_rows.groupby(ENTRY, sort=False).indices.items():
        positions[index] = rows.index(entry) + 0.5 * ((np.arange(len(index)) * 0.618) % 1 - 0.5)
        bars.append((rows.index(entry), *style.mask_infinite(compute_quantiles(values[index], [0.25, 0.5, 0.75]))))
    y, low, middle, high = np.reshape(bars, (-1, 4)).T
    is_unsuccessful = (
        ~problem_rows["success"].to_numpy(bool)
        if "success" in problem_rows
        else np.zeros(len(problem_rows), dtype=bool)
    )
    ax.hlines(y, low, high, color=_GROUP_COLORS[0], linewidth=9)
    ax.plot(
        style.mask_infinite(values[~is_unsuccessful]), positions[~is_unsuccessful], ".", color="#333", markersize=2.5
    )
    ax.plot(
        style.mask_infinite(values[is_unsuccessful]),
        positions[is_unsuccessful],
        "x",
        color=style.VERMILION,
        markersize=4,
    )
    ax.vlines(middle, y - 0.35, y + 0.35, color=style.BLUE, linewidth=1.8, zorder=3)
    style.set_scale(ax, "x", values)
    _label_rows(ax, list(names.values()))
    infinite = int(np.isinf(values).sum())
    ax.set_xlabel(label + f" ({infinite} infinite, not drawn)" * bool(infinite))
    style.set_title(ax, problem)
    return ax


def plot_gain(frame: pd.DataFrame, problem: str, *, ax: Axes | None = None) -> Axes:
    """Draw the gain over the baseline with its interval: blue if significantly better, vermilion if worse.

    Where values are negative, so that a ratio means nothing, the effect size is drawn.

    Args:
        frame: A study's frame, or its summary.
        problem: The problem's name in it.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> runs = stop.compare("stop5", methods="N,WD", k=5, runs=3, budget=300)
        >>> ax = plot_gain(runs, "stop5")
    """
    ax = style.prepare_axes(ax)
    names = get_labels(frame)
    problem_rows = as_summary(select_problem(frame, problem)).dropna(subset="effect")
    field, neutral = ("gain", 1.0) if problem_rows["gain"].notna().all() else ("effect", 0.5)
    values = style.mask_infinite(problem_rows[[field, f"{field}_low", f"{field}_high"]])
    markers = {"better": (style.BLUE, "o"), "worse": (style.VERMILION, "X"), "": (style.GRAY, "s")}
    significances = np.array([get_significance(row) for row in problem_rows.itertuples()], dtype=str)
    for kind, (color, marker) in markers.items():
        y = np.flatnonzero(significances == kind)
        ax.hlines(y, values[y, 1], values[y, 2], color=color)
        ax.plot(values[y, 0], y, marker, color=color, markersize=8 if kind == "worse" else 5)
    ax.axvline(neutral, color="black", linewidth=0.8)
    style.set_scale(ax, "x", np.append(values, neutral) if field == "gain" else [])
    _label_rows(ax, [names[entry] for entry in get_labels(problem_rows)] or [""])
    relation = "times better than" if field == "gain" else "probability of beating"
    ax.set_xlabel(f"{relation} {style.escape_label(get_baseline_name(problem_rows))}")
    style.set_title(ax, problem)
    return ax


def plot_similarities(similarities: ArrayLike, *, bins: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the histogram of the sources' similarities (Eq. 12 of Xue et al.).

    Args:
        similarities: Numbers from 0 to 1.
        bins: The number of equal bins.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_similarities([0.2, 0.9, 0.95])
    """
    ax = style.prepare_axes(ax)
    histogram = similarity_histogram(similarities, bins=bins)
    ax.stairs(histogram.shares, histogram.edges, fill=True, color=style.BLUE, alpha=0.8)
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="similarity", ylabel="fraction of sources")
    ax.locator_params("y", nbins=4)
    return ax


def plot_chosen(runs: pd.DataFrame, problem: str, budget: int, mean: float, ax: Axes) -> Axes:
    """Draw how similar the sources of the transferred points were. The gray line is the `mean` of all."""
    ax = style.prepare_axes(ax)
    names = get_labels(runs)
    problem_rows = select_problem(runs, problem)
    styles = style.get_line_styles(runs)
    ax.axhline(mean, color=style.GRAY, linewidth=3, alpha=0.4)
    for entry, entry_rows in problem_rows[problem_rows["chosen"].map(len) > 0].groupby(ENTRY, sort=False):
        level = pd.DataFrame(list(entry_rows["chosen"])).mean().to_numpy()
        evaluation_counts = (np.arange(len(level)) + 0.5) * budget / len(level)
        ax.plot(
            evaluation_counts,
            level,
            label=style.escape_label(names[entry]),
            linewidth=1.3,
            marker=".",
            markersize=2,
            **styles[entry],
        )
    ax.set(
        xlim=(0, budget), ylim=(-0.03, 1.03), yticks=[0, 0.5, 1], xlabel="evaluations", ylabel="similarity of source"
    )
    style.set_scale(ax, "x", [])
    style.set_title(ax, problem)
    return ax
