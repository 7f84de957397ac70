"""Pictures of a knowledge base. A run's color is its place in it, from dark for the oldest to light."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pymoo_stop.analysis import style
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.run import Run
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError, create_choice_error

_MAX_RUNS = 100
_MAX_LABELED_VARIABLES = 12
_MAX_FEATURES = 4
_MAX_DRIFT_VARIABLES = 5


def plot_optima(knowledge_base: KnowledgeBase, *, ax: Axes | None = None) -> Axes:
    """Draw each of the latest 100 runs' best points as a line across the latest run's variables.

    Args:
        knowledge_base: The runs.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> kb = stop.get_instance("spring", k=3).knowledge_base
        >>> ax = plot_optima(kb)
    """
    runs, space, bests = _get_optima(knowledge_base)
    ax = style.prepare_axes(ax)
    for best, color in zip(bests, _get_colors(len(runs)), strict=True):
        ax.plot(best, marker=".", linewidth=0.8, color=color)
    if space.dim <= _MAX_LABELED_VARIABLES:
        names = [style.escape_label(space.name(column)) for column in range(space.dim)]
        ax.set_xticks(range(space.dim), names, rotation=25, ha="right")
    ax.set(ylim=(-0.05, 1.05), ylabel="place within the bounds")
    style.set_title(ax, "Best points (oldest dark, latest light)")
    return ax


def plot_drift(knowledge_base: KnowledgeBase, feature: str, *, ax: Axes | None = None) -> Axes:
    """Draw the best points against a feature, in the five variables in which they vary most.

    Args:
        knowledge_base: The runs.
        feature: The name of one of their features.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> kb = stop.get_instance("spring", k=3).knowledge_base
        >>> ax = plot_drift(kb, "load")
    """
    runs, space, bests = _get_optima(knowledge_base)
    rows_with_feature = [row for row, run in enumerate(runs) if feature in run.features]
    if not rows_with_feature:
        raise create_choice_error("feature", feature, _list_features(runs))
    values = [runs[row].features[feature] for row in rows_with_feature]
    positions = (
        [style.escape_label(value) for value in values] if any(isinstance(value, str) for value in values) else values
    )
    ax = style.prepare_axes(ax)
    spreads = np.where(space.kinds == Kind.CHOICE, -1, bests[rows_with_feature].std(axis=0))
    for column, color in zip(np.argsort(-spreads, kind="stable")[:_MAX_DRIFT_VARIABLES], style.COLORS, strict=False):
        ax.scatter(
            positions, bests[rows_with_feature, column], s=12, color=color, label=style.escape_label(space.name(column))
        )
    ax.set(xlabel=style.escape_label(feature), ylabel="place within the bounds", ylim=(-0.05, 1.3))
    ax.set_yticks(np.linspace(0, 1, 6))
    ax.legend(fontsize=7, loc="upper center", ncols=3, frameon=False, columnspacing=0.8, handletextpad=0.1)
    style.set_title(ax, f"Best points by {feature}")
    return ax


def plot_runs(knowledge_base: KnowledgeBase, *, ax: Axes | None = None) -> Axes:
    """Draw the best feasible value so far, in the first objective, of each of the latest 100 runs.

    Args:
        knowledge_base: The runs.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> kb = stop.get_instance("spring", k=3).knowledge_base
        >>> ax = plot_runs(kb)
    """
    runs, _, _ = _get_optima(knowledge_base)
    ax = style.prepare_axes(ax)
    ends = []
    for run, color in zip(runs, _get_colors(len(runs)), strict=True):
        values = run.points.values
        curve = np.fmin.accumulate(np.where(values.feasible, values.objectives[:, 0], np.nan))
        evaluation_counts = np.arange(1, len(curve) + 1) * run.spent / len(curve)
        ax.plot(evaluation_counts, style.mask_infinite(curve), linewidth=0.8, color=color, marker=".", markevery=[-1])
        ends += [np.fmax.reduce(curve), curve[-1]]
    style.set_scale(ax, "y", ends)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="evaluations", ylabel="best value")
    style.set_title(ax, "Convergence")
    return ax


def create_overview(knowledge_base: KnowledgeBase) -> Figure:
    """Return all three kinds of picture in one figure."""
    features = _list_features(_get_optima(knowledge_base)[0])[:_MAX_FEATURES]
    figure, (optima, runs, *drifts) = style.create_grid(2 + len(features), columns=3, left=0.9)
    plot_optima(knowledge_base, ax=optima)
    plot_runs(knowledge_base, ax=runs)
    for feature, ax in zip(features, drifts, strict=True):
        plot_drift(knowledge_base, feature, ax=ax)
    return figure


def _get_optima(knowledge_base: KnowledgeBase) -> tuple[list[Run], Space, Array]:
    latest = knowledge_base.filter(lambda run: run.about.has_values)[-_MAX_RUNS:]
    if not len(latest):
        raise InputError("The knowledge base has no run with values to draw")
    sources = Sources(list(latest), latest[-1].space)
    return [latest[index] for index in sources.indices.tolist()], sources.space, sources.best


def _list_features(runs: list[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in reversed(runs) for name in run.features))


def _get_colors(count: int) -> Array:
    return colormaps["viridis"](np.linspace(0, 0.9, count))
