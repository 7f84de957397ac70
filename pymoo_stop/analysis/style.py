"""Shared figure style: a color-blind-safe palette, axes, and grids of panels."""

import math
from collections import Counter
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, LogLocator, NullLocator
lazy from matplotlib import pyplot

from pymoo_stop.analysis.baseline import METHODS_ATTRIBUTE, Entry, list_entries
from pymoo_stop.analysis.tables import format_number
from pymoo_stop.utils.arrays import Array

# Paul Tol's "muted" scheme, and the blue and vermilion of Okabe and Ito.
COLORS = ("#CC6677", "#332288", "#DDCC77", "#117733", "#88CCEE", "#882255", "#44AA99", "#999933", "#AA4499")
BLUE = "#0072B2"
VERMILION = "#D55E00"
GRAY = "#8A8A8A"
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^vDP<>X*"  # The count is coprime to that of the colors, so pairs repeat only after 90 series.
_MAX_MAGNITUDE = 1e150  # Matplotlib's ticks overflow beyond it.
_MAX_LABEL_LENGTH = 40
_TICK_SIZE = 8


def escape_label(name: object) -> str:
    """Keep a user's name from being read as a formula, or from hiding its legend entry."""
    text = " ".join(str(name).split())
    text = text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:18]}\N{HORIZONTAL ELLIPSIS}{text[-21:]}"
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


def get_line_styles(frame: pd.DataFrame) -> dict[Entry, dict[str, Any]]:
    """Return the color and the line style of each entry in `frame`. A method has one color in every algorithm."""
    return {
        entry: {
            "color": "black" if index < 0 else COLORS[index % len(COLORS)],
            "linestyle": _DASHES[(max(index, 0) + variant) % len(_DASHES)],
        }
        for entry, (index, variant) in _index_styles(frame).items()
    }


def get_markers(frame: pd.DataFrame) -> dict[Entry, str]:
    """Return the marker of each entry in `frame`. Entries with one color have different markers."""
    return {
        entry: _MARKERS[(index + 3 * variant) % len(_MARKERS)]
        for entry, (index, variant) in _index_styles(frame).items()
    }


def _index_styles(frame: pd.DataFrame) -> dict[Entry, tuple[int, int]]:
    """Return the index of each entry's method, -1 for N, and that of its algorithm among those with several methods.

    An algorithm with a single method is a series of its own, after the methods.
    """
    entries = list_entries(frame)
    method_counts = Counter(algorithm for algorithm, _ in entries)
    hosts = [algorithm for algorithm, count in method_counts.items() if count > 1 or len(method_counts) == 1]
    methods = frame.attrs.get(METHODS_ATTRIBUTE) or [method for algorithm, method in entries if algorithm in hosts]
    series: list[object] = [method for method in dict.fromkeys(methods) if method != "N"]
    series += [entry for entry in entries if entry[0] not in hosts]
    return {
        (algorithm, method): (-1 if method == "N" else series.index(method), hosts.index(algorithm))
        if algorithm in hosts
        else (series.index((algorithm, method)), 0)
        for algorithm, method in entries
    }


def prepare_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or pyplot's current axes."""
    if ax is None:
        ax = pyplot.gca()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=_TICK_SIZE)
    return ax


def set_title(ax: Axes, text: str) -> None:
    """Put a title on a panel. Its fixed height spares matplotlib a slow search for one."""
    ax.set_title(escape_label(text), fontsize=10, y=1.0)


def mask_infinite(values: Any) -> Array:
    """Return values with NaN, which is not drawn, in place of the infinite ones."""
    values = np.asarray(values, dtype=float)
    return np.where(np.isfinite(values), np.clip(values, -_MAX_MAGNITUDE, _MAX_MAGNITUDE), np.nan)


def set_scale(ax: Axes, axis_name: str, values: Any) -> None:
    """Make the "x" or "y" axis logarithmic if `values` span a factor of 5 or more and none is negative."""
    finite = mask_infinite(values).ravel()
    positive = finite[finite > 0]
    axis = getattr(ax, f"{axis_name}axis")
    if len(positive) and not (finite < 0).any() and (decades := np.ptp(np.log10(positive))) > 0.7:
        if (finite == 0).any():
            getattr(ax, f"set_{axis_name}scale")("symlog", linthresh=max(positive.min(), positive.max() * 1e-100))
            axis.get_major_locator().set_params(numticks=6)
        else:
            getattr(ax, f"set_{axis_name}scale")("log")
            axis.set_major_locator(
                LogLocator(subs=(1, 2, 5) if decades < 2 else (1,), numticks=12 if decades < 2 else 6)
            )
        axis.set_minor_locator(NullLocator())
    else:
        axis.get_major_locator().set_params(nbins=4)
    set_tick_format(ax, axis_name)


def set_tick_format(ax: Axes, axis_name: str) -> None:
    """Write the numbers on the "x" or "y" axis as the tables do."""
    axis = getattr(ax, f"{axis_name}axis")
    axis.set_major_formatter(_ShortNumbers())


class _ShortNumbers(Formatter):
    """Leaves a tick without its label where that would touch the label before."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return format_number(x, 5) if abs(x) < 1e4 else format_number(x)

    def format_ticks(self, values: list[float]) -> list[str]:
        ax = cast(Axis, self.axis).axes
        is_x = self.axis is ax.xaxis
        pixels = ax.transData.transform(np.column_stack([values, values]))[:, 0 if is_x else 1]
        low, high = ax.bbox.intervalx if is_x else ax.bbox.intervaly
        size = _TICK_SIZE * ax.figure.dpi / 72
        labels = []
        occupied_end = -math.inf
        for value, pixel in zip(values, pixels, strict=True):
            half = size * (0.33 * len(self(value)) + 0.2 if is_x else 0.55)
            fits = low - 1 <= pixel <= high + 1 and pixel - half >= occupied_end
            occupied_end = pixel + half if fits else occupied_end
            labels.append(self(value) * bool(fits))
        return labels


def create_grid(
    count: int,
    *,
    columns: int = 4,
    width: float = 3.0,
    height: float = 2.3,
    left: float = 0.7,
    right: float = 0.2,
    legend: int = 0,
) -> tuple[Figure, list[Axes]]:
    """Return a figure of `count` panels, with space for `legend` rows on top. Sizes are in inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    top = 0.35
    bottom = 0.55
    cell = (left + width + right, top + height + bottom)
    above = 0.25 * legend + 0.1 * bool(legend)
    size = columns * cell[0], rows * cell[1] + above
    figure = Figure(figsize=size)
    panels = []
    for i in range(count):
        x = i % columns * cell[0] + left
        y = (rows - 1 - i // columns) * cell[1] + bottom
        panels.append(figure.add_axes((x / size[0], y / size[1], width / size[0], height / size[1])))
    return figure, panels
