"""The figure of a study over sequences."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pymoo_stop.analysis import style
from pymoo_stop.analysis.sequence import get_sequence_names
from pymoo_stop.analysis.tables import get_labels
from pymoo_stop.utils.validation import InputError, check_choice


def plot_sequence_costs(runs: pd.DataFrame, sequence: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the evaluations that each entry needs, task by task.

    Args:
        runs: The frame of `compare_sequence`.
        sequence: The name of one of its sequences; by default the first.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> runs = stop.compare_sequence("spring", task_count=2, algorithms="ea", peers=(), runs=1, budget=60)
        >>> ax = plot_sequence_costs(runs)
    """
    if "cost" not in runs:
        raise InputError("runs must be the frame of compare_sequence, with the column cost")
    runs = runs.dropna(subset="task_index")
    names = get_sequence_names(runs)
    sequence = names.iloc[0] if sequence is None else check_choice("sequence", sequence, list(names.unique()))
    ax = style.prepare_axes(ax)
    labels = get_labels(runs)
    markers = style.get_markers(runs)
    colors = dict(zip(labels, style.COLORS * len(labels), strict=False))
    tasks = runs[names == sequence]
    for entry, rows in tasks.groupby(["algorithm", "method"], sort=False):
        costs = np.exp(np.log(rows["cost"]).groupby(rows["task_index"]).mean())
        label = style.escape_label(labels[entry])
        ax.plot(costs.index, costs, color=colors[entry], marker=markers[entry], markersize=4, label=label)
    style.set_title(ax, sequence)
    style.set_scale(ax, "y", tasks["cost"])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="task", ylabel="evaluations to the targets")
    return ax
