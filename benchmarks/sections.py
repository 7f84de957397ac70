"""A benchmark is a few sections, each of which prints Markdown tables."""

import argparse
import inspect
import os
import platform
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec

import numpy as np
import pandas as pd

from pymoo_stop.analysis.statistics import estimate_geometric_mean, estimate_mean
from pymoo_stop.analysis.tables import format_number


def main(description: str | None, *sections: Callable[[], None]) -> None:
    """Run the sections that the command line names, or all."""
    known = {section.__name__.removeprefix("show_"): section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(known)}; default: all")
    chosen = parser.parse_args().sections or list(known)
    if unknown := set(chosen) - set(known):
        parser.error(f"unknown section {', '.join(sorted(unknown))}; valid: {', '.join(known)}")
    print(f"Python {platform.python_version()} on {os.cpu_count()} cores ({platform.machine()})")
    for name in chosen:
        print(f"\n## {name}\n\n{inspect.getdoc(known[name])}", flush=True)
        try:
            known[name]()
        except ModuleNotFoundError as error:
            print(f"\nSkipped, because a peer is missing: {error}", flush=True)


@cache
def is_installed(package: str) -> bool:
    """Return whether the optional peer `package` is installed, and say so once if it is not."""
    is_found = find_spec(package) is not None
    if not is_found:
        print(f"{package} is not installed, and is left out.", flush=True)
    return is_found


def print_table(table: pd.DataFrame | dict, title: str = "") -> None:
    """Print a frame, or a dict of rows that are dicts, with `title` above the row names."""
    frame = pd.DataFrame.from_dict(table, orient="index") if isinstance(table, dict) else table
    rows = [[title, *map(str, frame.columns)], ["---"] + ["---:"] * len(frame.columns)]
    for name, *cells in frame.itertuples():
        label = ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)
        rows.append([label, *(cell if isinstance(cell, str) else format_number(cell) for cell in cells)])
    print("", *(f"| {' | '.join(row)} |" for row in rows), sep="\n", flush=True)


def format_interval(logarithms: Iterable[float]) -> str:
    """Return the geometric mean of independent values with these `logarithms`, and its 95% t interval."""
    return "{} ({} to {})".format(*map(format_number, estimate_geometric_mean(np.array(list(logarithms)))))


def format_ratios(ratios: Iterable[float]) -> str:
    """Return the geometric mean of the independent `ratios`, and its 95% t interval."""
    return format_interval(np.log(list(ratios)))


def format_mean(values: Iterable[float]) -> str:
    """Return the mean of the independent `values`, and half the width of its 95% t interval."""
    mean, _, high = estimate_mean(np.array(list(values)))
    return f"{format_number(mean)} ± {format_number(high - mean, 2)}"


def append_summary(table: pd.DataFrame) -> pd.DataFrame:
    """Return the `table` of ratios with a row "All" that has `format_ratios` of each column."""
    return pd.concat([table, table.apply(format_ratios).to_frame("All").T])


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))
