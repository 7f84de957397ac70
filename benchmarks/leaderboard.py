"""Which transfer method to pick. The instances have seeds from 2000, on which `auto` was not tuned."""

import numpy as np
import pandas as pd

import pymoo_stop as stop
from benchmarks.sections import format_interval, format_ratios, geometric_mean, main, print_table
from pymoo_stop.analysis.significance import ALPHA, adjust_holm, compute_rank_sum_p
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.methods.adaptation import ADAPTATIONS
from pymoo_stop.methods.names import PAPER_METHODS
from pymoo_stop.methods.timing import TIMINGS

SEED, BUDGET = 2000, 5000
HIGH, MIXED, LOW = ([f"stop{i}" for i in range(first, first + 4)] for first in (1, 5, 9))
GROUPS = {"STOP 1-4": HIGH, "STOP 5-8": MIXED, "STOP 9-12": LOW}
CELL = ["problem", "instance", "method"]


def compute_gains(runs: pd.DataFrame) -> pd.DataFrame:
    """Return N's median final value over each method's, for each (problem, instance). Values have a floor of 1e-8."""
    medians = runs.groupby(CELL, sort=False)["best"].median().clip(lower=1e-8).unstack()[runs["method"].unique()]
    return medians.rdiv(medians["N"], axis=0)


def get_baseline_median(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, N's median final value on its instance."""
    return runs["best"].where(runs["method"] == "N").groupby([runs["problem"], runs["instance"]]).transform("median")


def format_by_group(gains: pd.DataFrame) -> pd.DataFrame:
    """Return the geometric mean of `gains` in each group of problems, with an interval over the instances."""
    means = {name: np.log(gains.loc[problems]).groupby("instance").mean() for name, problems in GROUPS.items()}
    return pd.DataFrame({name: logarithms.apply(format_interval) for name, logarithms in means.items()})


def count_evaluations_to_match(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the median evaluations after which N's median final value is reached; the budget if never."""
    pairs = zip(runs["curve"], get_baseline_median(runs), strict=True)
    spent = [curve[curve[:, 1] <= threshold, 0].min(initial=BUDGET) for curve, threshold in pairs]
    return runs.assign(spent=spent).groupby(CELL, sort=False)["spent"].median().unstack()


def list_harmed_problems(runs: pd.DataFrame, method: str) -> str:
    """Name the problems on which a method is worse than N: rank-sum tests, with Holm's correction over problems."""
    scaled = runs.assign(best=runs["best"] / get_baseline_median(runs))
    p, worse = {}, {}
    for problem, subset in scaled.groupby("problem", sort=False):
        a, b = (subset.loc[subset["method"] == name, "best"].to_numpy() for name in (method, "N"))
        p[problem], worse[problem] = compute_rank_sum_p([(a, b)]), np.median(a) > np.median(b)
    adjusted = dict(zip(p, adjust_holm(np.array(list(p.values()))), strict=True))
    return ", ".join(name.removeprefix("stop") for name in p if worse[name] and adjusted[name] < ALPHA) or "none"


def show_board() -> None:
    """Gain: N's median final value over the method's. Backbone, k = 100, 5 runs on each of 4 instances."""
    parts = [f"WD+{part}" for part in ("F-5", "F-10", *TIMINGS, *ADAPTATIONS, "seed", "seed-only")]
    methods = [*PAPER_METHODS, "auto", "points", "warm", "AMTEA", "sTrEvO", "WS-CMA-ES", *parts]
    runs = stop.compare(methods=methods, runs=5, instances=4, seed=SEED, curves=True)
    gains = compute_gains(runs)
    table = format_by_group(gains).loc[gains.loc[HIGH + MIXED].apply(geometric_mean).sort_values().index[::-1]]
    table["Evaluations"] = count_evaluations_to_match(runs).loc[HIGH + MIXED].apply(geometric_mean)
    table["Worse than N on STOP"] = [
        list_harmed_problems(runs[runs["method"].isin([name, "N"])], name) for name in table.index
    ]
    print_table(table, "Method")


def show_conditions() -> None:
    """The gains of `points` and WD under other conditions, with 10 runs on each of 4 instances."""
    cases = {f"k = {k:,}": {"k": k} for k in (1, 10, 1000)}
    for solver in "de-rand", "bbob-pso":
        cases[f"Sources solved by {solver}"] = {"problems": {p: f"{p}@solver={solver}" for p in HIGH + MIXED + LOW}}
    rows = {}
    for name, options in cases.items():
        runs = stop.compare(methods="N,points,WD", runs=10, instances=4, seed=SEED, **options)
        table = format_by_group(compute_gains(runs))
        for method in "points", "WD":
            rows[name, method] = {**table.loc[method], "Worse than N on STOP": list_harmed_problems(runs, method)}
    print_table(rows, "Condition")


def show_arm() -> None:
    """The planar arm, 20 instances. The goal is often out of reach, so final values differ little."""
    runs = stop.compare("arm", methods="N,points,WD,KLD,sTrEvO", instances=20, seed=SEED, curves=True)
    table = {"Gain": compute_gains(runs), "Evaluations to N's result": count_evaluations_to_match(runs)}
    print_table({name: subset.apply(geometric_mean).to_dict() for name, subset in table.items()})


def show_traps() -> None:
    """Gain when the knowledge base is useless or misleading: five families at d = 25, 2 targets, 8 runs each."""
    rng, rows = np.random.default_rng(SEED), {}
    families = [stop.get_family(name) for name in ("ackley", "rastrigin", "levy", "griewank", "ellipsoid")] * 2
    wrong = {
        "Random points, not solved at all": None,
        "One task solved 50 times, anywhere": lambda target: rng.uniform(0.1, 0.9, 25),
        "The same, at the center of the bounds": lambda target: np.full(25, 0.5),
        "The same, within 0.2 of the target": lambda target: np.clip(target + rng.uniform(-0.2, 0.2, 25), 0, 1),
    }
    for name, draw_optimum in wrong.items():
        problems = {}
        for i, family in enumerate(families):
            target = rng.uniform(0.1, 0.9, 25)
            sources = [stop.Task.from_unit(family, draw_optimum(target) if draw_optimum else target)] * 50
            solver = (
                SourceSolver.from_options("ea", 5000)
                if draw_optimum
                else SourceSolver.from_options(evaluate_random_point, 1)
            )
            problems[i] = stop.Instance(f"trap{i}", stop.Task.from_unit(family, target), sources, solver)
        table = compute_gains(stop.compare(problems, methods="N,auto,points,WD,KLD,sTrEvO", runs=8, seed=SEED)).drop(
            columns="N"
        )
        rows[name] = {method: f"{format_ratios(subset)}; {subset.min():.2f}" for method, subset in table.items()}
    print_table(rows, "Sources")


def evaluate_random_point(objective, rng) -> None:
    objective(rng.uniform(objective.lower, objective.upper))


if __name__ == "__main__":
    main(__doc__, show_board, show_conditions, show_arm, show_traps)
