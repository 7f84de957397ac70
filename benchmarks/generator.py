"""The claims and figures of Xue et al. The figures go to docs/figures."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import pymoo_stop as stop
from benchmarks.figures import create_grid, save
from benchmarks.sections import main, print_table
from pymoo_stop import plots
from pymoo_stop.analysis.significance import compute_rank_sum_p
from pymoo_stop.analysis.style import BLUE, VERMILION
from pymoo_stop.catalog.special import EXISTING_TARGETS
from pymoo_stop.methods.names import PAPER_METHODS
from pymoo_stop.problems.distributions import DISTRIBUTIONS
from pymoo_stop.problems.interval import compute_optimal_radii

FINALS = Path(__file__).parents[1] / "tests" / "data" / "finals.csv"
SIDES = (1, 1.4, 6)


def show_ranks() -> None:
    """Fig. 8. For the seven selectors: their rank groups, and how many are in a better group than R."""
    suites = [f"existing-{name}" for name in EXISTING_TARGETS], [f"stop{i}" for i in range(5, 9)]
    (figure, panels), rows = create_grid(2, 2, 13, 6), {}
    for k, pair in zip((100, 1000), panels, strict=True):
        for problems, ax in zip(suites, pair, strict=True):
            summary = stop.summarize(stop.compare(problems, k=k))
            plots.plot_rank_groups(summary, ax=ax).set_title(f"k = {k:,}")
            for problem, problem_summary in summary.groupby("problem", sort=False):
                groups = problem_summary.set_index("method")["group"]
                selectors = groups[list(PAPER_METHODS[2:])]
                rows.setdefault(problem, {})[f"Groups, k = {k:,}"] = selectors.nunique()
                rows[problem][f"Better than R, k = {k:,}"] = (selectors < groups["R"]).sum()
    print_table(rows, "Problem")
    save(figure, "rank-groups")


def show_published() -> None:
    """Our medians over those of the authors' code, on the published instances in the directory $STOP_INSTANCES."""
    if "STOP_INSTANCES" not in os.environ:
        print("\nSkipped: STOP_INSTANCES is not set.")
        return
    rows = {}
    for (name, method), theirs in pd.read_csv(FINALS).groupby(["instance", "method"])["best"]:
        ours = stop.compare([Path(os.environ["STOP_INSTANCES"], f"{name}.mat")], methods=method)["best"]
        p = compute_rank_sum_p([(ours.to_numpy(), theirs.to_numpy())])
        rows.setdefault(name, {})[method] = f"{ours.median() / theirs.median():.2f}" + f" (p = {p:.2f})" * (
            method == "N"
        )
    print_table(rows, "Instance")


def draw_stations(rng: np.random.Generator, count: int, gaussian: bool = False) -> np.ndarray:
    return np.sort(np.clip(rng.normal(0.5, 0.1, (count, 2)), 0, 1) if gaussian else rng.random((count, 2)))


def show_coverage() -> None:
    """Figs. 4 and 5, and the optimum coverage of 10,000 interval tasks on a grid of 100 by 100."""
    rng = np.random.default_rng(0)
    optima = compute_optimal_radii(tasks := draw_stations(rng, 10_000))
    coverages = {side: stop.optimum_coverage(optima, bounds=(0, side)) for side in SIDES}
    print_table({side: {"Coverage": value} for side, value in coverages.items()}, "Side of the box")

    figure, (top, bottom) = create_grid(2, 4, 12, 5.6)
    top[0].plot(*tasks.T, ",", color=VERMILION)
    top[0].set(title="tasks", xlabel="station 1", ylabel="station 2", aspect="equal", xlim=(0, 1), ylim=(0, 1))
    for ax, (side, value) in zip(top[1:], coverages.items(), strict=True):
        ax.plot(*optima.T, ",", color=BLUE)
        ax.set(title=f"optima: coverage {value:.3f}", xlabel="radius 1", ylabel="radius 2", aspect="equal")
        ax.set(xlim=(0, side), ylim=(0, side))
    first = compute_optimal_radii(draw_stations(rng, 1001))
    cases = {
        "side 1.4, uniform": (first, 1.4),
        "side 6, uniform": (first, 6),
        "side 1.4, Gaussian": (compute_optimal_radii(draw_stations(rng, 1001, gaussian=True)), 1.4),
        "side 1.4, another sample": (compute_optimal_radii(draw_stations(rng, 1001)), 1.4),
    }
    for ax, (title, (radii, side)) in zip(bottom, cases.items(), strict=True):
        plots.plot_similarities(stop.similarity(radii[1:], radii[0], bounds=(0, side)), ax=ax).set_title(title)
    save(figure, "interval-coverage")


def show_scenarios() -> None:
    """Figs. 6 and 7."""
    figure, panels = create_grid(2, 4, 11, 5.6)
    cases = ("sphere", "intra", None), ("ackley", "inter", ["sphere"])
    for (family, scenario, families), row in zip(cases, panels, strict=True):
        instance = stop.generate(family, scenario, [0.9, 0.6, 0.3], dim=2, seed=3, families=families)
        labels = [f"{scenario}: target", *(f"s = {value:.1f}" for value in instance.similarities)]
        for task, label, ax in zip((instance.target, *instance.sources), labels, row, strict=True):
            plots.plot_landscape(task, ax=ax).set_title(f"{label}, {task.name}", fontsize=10)
    save(figure, "scenarios")

    figure, panels = create_grid(2, 4, 11, 4.2)
    for name, ax in zip(DISTRIBUTIONS, panels.flat, strict=True):
        similarities = stop.generate("sphere", "intra", name, dim=25, k=10_000).similarities
        plots.plot_similarities(similarities, ax=ax).set_title(name)
    save(figure, "distributions")


if __name__ == "__main__":
    main(__doc__, show_ranks, show_published, show_coverage, show_scenarios)
