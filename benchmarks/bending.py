"""The study of Sun et al., and the valley follower that their paper suggests."""

import numpy as np
import pandas as pd

import pymoo_stop as stop
from benchmarks.figures import create_grid, save
from benchmarks.sections import main, print_table
from pymoo_stop import plots
from pymoo_stop.analysis.tables import format_number
from pymoo_stop.methods.names import PAPER_METHODS
from pymoo_stop.workflows import BEND_ALGORITHMS

SETTINGS = {"budget": 100_000, "target": 1e-8, "seed": 1}
VALLEYS = ["bent-cigar", "bent-cigar@xi=4", "bent-cigar@psi=4", "bent-cigar@upsilon=4", "rotated-cigar"]


def format_ert(row: pd.Series) -> str:
    """Return the ERT with half the width of its interval, after the success rate if that is under 100%."""
    if not row.success_rate:
        return "0%"
    rate = f"{row.success_rate:.0%}, " * bool(row.success_rate < 1)
    spread = f" ± {format_number((row.ert_high - row.ert_low) / 2, 2)}" if row.ert_high < np.inf else ""
    return f"{rate}{row.ert:,.0f}{spread}"


def _format_gain(row: pd.Series) -> str:
    return f"{row.gain:.2f} ({row.gain_low:.2f} to {row.gain_high:.2f})"


def pivot_summary(summary: pd.DataFrame, cell, rows: str | list[str], columns: str | list[str]) -> pd.DataFrame:
    order = {name: pd.Categorical(summary[name], summary[name].unique()) for name in ("problem", "algorithm", "method")}
    return summary.assign(cell=summary.apply(cell, axis=1), **order).pivot(index=rows, columns=columns, values="cell")


def summarize_study(problems, algorithms, methods="N", **options) -> pd.DataFrame:
    return stop.summarize(stop.compare(problems, algorithms=algorithms, methods=methods, **SETTINGS | options))


def show_landscapes() -> None:
    """The three cigars, drawn into docs/figures."""
    figure, panels = create_grid(1, 3, 10, 3.4)
    for name, ax in zip(("cigar", "rotated-cigar", "bent-cigar"), panels, strict=True):
        plots.plot_landscape(name, ax=ax)
    save(figure, "landscapes")


def show_study() -> None:
    """ERT ± half its 95% interval, after the success rate where that is under 100%. 200 trials."""
    varied = [
        f"bent-cigar@{name}"
        for name in ["xi=4", "xi=8", "psi=4", "psi=8", "upsilon=2", "upsilon=4", "varpi=2", "varpi=8"]
    ]
    summary = summarize_study(
        ["cigar", "rotated-cigar", "rotated-cigar@centered=true", "bent-cigar", *varied], BEND_ALGORITHMS, runs=200
    )
    print_table(pivot_summary(summary, format_ert, "problem", "algorithm"), "Problem")
    pair = summary[summary["problem"].isin(["rotated-cigar", "bent-cigar"])]
    print_table(pivot_summary(pair, lambda row: row["mean"], "problem", "algorithm"), "Mean best value")


def show_pymoo() -> None:
    """The same with pymoo's algorithms. 30 trials."""
    summary = summarize_study(["rotated-cigar", "bent-cigar"], "pymoo-cmaes,pymoo-cmaes-capped,pymoo-pso", runs=30)
    print_table(pivot_summary(summary, format_ert, "problem", "algorithm"), "Problem")


def show_valley() -> None:
    """The ERT without the valley follower over that with it, and its 95% interval. 50 trials in DEAP, 20 in pymoo."""
    problems = {name: name for name in (*VALLEYS, "bent-cigar@dim=5", "rotated-cigar@dim=5")}
    problems |= {f"Rosenbrock, d = {dim}": stop.Task("rosenbrock", np.ones(dim)) for dim in (2, 10)}
    columns = {}
    for name, runs in ("deap-cma", 50), ("pymoo-cmaes", 20):
        summary = summarize_study(problems, [name, f"{name}-valley"], runs=runs, baseline=name)
        columns[name] = summary[summary["algorithm"] != name].set_index("problem").apply(_format_gain, axis=1)
    print_table(pd.DataFrame(columns), "Problem")


def show_transfer() -> None:
    """The ERT of N over each method's on the bent cigar, with a 95% interval. 20 sources, 50 trials."""
    summary = summarize_study("bent-cigar", "deap-cma,bbob-pso", PAPER_METHODS, runs=50)
    print_table(
        pivot_summary(
            summary.query("method != 'N'"),
            _format_gain,
            "method",
            "algorithm",
        ),
        "Method",
    )


if __name__ == "__main__":
    main(__doc__, show_landscapes, show_study, show_pymoo, show_valley, show_transfer)
