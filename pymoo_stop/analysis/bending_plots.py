"""The panels of the bending paper's figures."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from pymoo_stop.adapters.algorithms.names import get_host
from pymoo_stop.analysis import style
from pymoo_stop.analysis.baseline import ENTRY
from pymoo_stop.analysis.summary import summarize
from pymoo_stop.analysis.tables import get_labels
from pymoo_stop.catalog.names import get_instance
from pymoo_stop.engine.meter import Meter
from pymoo_stop.engine.objective import Objective, solve
from pymoo_stop.problems.bending import PARAMETERS, Bending
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import InputError, check_choice

_PIXELS = 300
_SAMPLES = 3


def plot_landscape(problem: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a problem of two variables on a logarithmic color scale, with a star at its optimum.

    Each pixel shows the lowest of several samples, so that a valley thinner than a pixel stays visible.

    Args:
        problem: A name or an instance, with two variables.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_landscape("bent-cigar")
    """
    ax = style.prepare_axes(ax)
    task = get_instance(problem).target
    if task.dim != 2:
        raise InputError(f"A landscape needs a problem of 2 variables; {task.name} has {task.dim}")
    side = (np.arange(_PIXELS * _SAMPLES) + 0.5) / (_PIXELS * _SAMPLES)
    f = task.unit_values(np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2))
    f = f.reshape(_PIXELS, _SAMPLES, _PIXELS, _SAMPLES).min(axis=(1, 3))
    f = style.mask_infinite(f - min(f.min(), 0))
    low, high = np.nanquantile(f[f > 0], [0.002, 0.98])
    (left, bottom), (right, top) = task.box.lower, task.box.upper
    norm = LogNorm(low, high)
    extent = (left, right, bottom, top)
    ax.imshow(np.maximum(f, low), norm=norm, cmap="cividis", origin="lower", extent=extent)
    if task.optimum is not None:
        ax.plot(*task.optimum, "*", color="white", markeredgecolor="black", markersize=11, zorder=4, clip_on=False)
    ax.set(xlim=(left, right), ylim=(bottom, top), xticks=[left, (left + right) / 2, right])
    ax.set_yticks([bottom, (bottom + top) / 2, top])
    style.set_title(ax, task.name)
    return ax


def plot_trace(problem: Any, *, seed: int = 0, ax: Axes | None = None) -> Axes:
    """Draw the path of one run of `deap-cma` over the landscape: the best point of each generation.

    Args:
        problem: A name or an instance, with two variables.
        seed: That of the run.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_trace("rotated-cigar")
    """
    ax = plot_landscape(problem, ax=ax)
    task = get_instance(problem).target
    rng = create_rng("trace", seed)
    path: list[Array] = []
    meter = Meter([task], [rng], 20_000, 1e-8, unit=False)
    host: Any = get_host("deap-cma")[1]
    objective = Objective(meter, lambda points: path.append(points.x[points.f.argmin()]))
    solve(lambda objective, rng: host.run(objective, rng, None), objective, rng)
    ax.plot(*np.array(path).T, color=style.VERMILION, linewidth=1.2, marker=".", markersize=2)
    ax.plot(*path[0], "o", color="white", markeredgecolor="black", markersize=5)
    style.set_title(ax, f"{task.name}, {meter.count_evaluations(0):,} evaluations")
    return ax


def plot_grid(bending: Bending | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a square grid as it appears after `bending`, or unbent. The cigar's valley is the thick line.

    Args:
        bending: The map, or None for the straight grid.
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_grid(Bending(xi=2))
    """
    ax = style.prepare_axes(ax)
    half = (bending.length if bending else 10) / 2
    along = half * np.tan(np.linspace(-1.565, 1.565, 1500))
    for offset in np.linspace(-3 * half, 3 * half, 25):
        across = np.full_like(along, offset)
        for line, color in ((along, across), style.BLUE), ((across, along), style.VERMILION):
            points = np.column_stack(line) if bending is None else bending.inverse(np.column_stack(line))
            points[np.abs(points).max(axis=1) > 50 * half] = np.nan
            ax.plot(*points.T, color=color, linewidth=0.4 if offset else 2.2, zorder=2 if offset else 3)
    ax.set(xlim=(-half, half), ylim=(-half, half), aspect="equal", xticks=[-half, 0, half], yticks=[-half, 0, half])
    style.set_title(ax, "bent" if bending else "original")
    return ax


def select_sweep(summary: pd.DataFrame, parameter: str) -> pd.DataFrame:
    """Return the rows of the bent cigars that differ from the default in `parameter` alone, with its `value`."""
    pattern = re.compile(rf"bent-cigar(?:@{parameter}=(\d+(?:\.\d+)?))?")
    values = [float(match[1] or 1) if (match := pattern.fullmatch(name)) else np.nan for name in summary["problem"]]
    return summary.assign(value=values).dropna(subset="value").sort_values("value", kind="stable")


def plot_sweep(frame: pd.DataFrame, parameter: str, *, ax: Axes | None = None) -> Axes:
    """Draw the ERT with its interval (dots) and the mean evaluations (dotted) of `bend(sweep=True)`.

    The ERT is missing where no trial succeeded.

    Args:
        frame: That study's frame, or its summary.
        parameter: "xi", "psi", "upsilon" or "varpi".
        ax: By default pyplot's current axes.

    Returns:
        The axes.

    Examples:
        >>> import pymoo_stop as stop
        >>> ax = plot_sweep(stop.bend(algorithms="bbob-pso", sweep=True, runs=1, budget=80), "xi")
    """
    ax = style.prepare_axes(ax)
    parameter = check_choice("parameter", parameter, PARAMETERS)
    rows = select_sweep(frame if "group" in frame else summarize(frame), parameter)
    names = get_labels(frame)
    if "ert" not in rows or rows.empty:
        raise InputError("This needs the results of bend(sweep=True)")
    styles = style.get_line_styles(frame)
    for entry, entry_rows in rows.groupby(ENTRY, sort=False):
        color, (ert, low, high) = (
            styles[entry]["color"],
            style.mask_infinite(entry_rows[["ert", "ert_low", "ert_high"]]).T,
        )
        ax.plot(
            entry_rows["value"], ert, marker="o", markersize=4, label=style.escape_label(names[entry]), **styles[entry]
        )
        ax.vlines(entry_rows["value"], low, high, color=color, linewidth=1)
        ax.plot(entry_rows["value"], entry_rows["mean_evaluations"], ":", color=color, linewidth=1)
    style.set_scale(ax, "y", rows[["ert_low", "ert_high", "mean_evaluations"]])
    ax.set(xlabel=parameter, ylabel="ERT; dotted: mean evaluations")
    return ax
