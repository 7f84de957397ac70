"""`SurrogateSearch` against its peers. The instances have seeds from 2000.

The section `tables` reads the files of Salinas, Shen and Perrone from the directory that STOP_TUNING_TABLES names.
"""

import os
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.spatial import KDTree

import pymoo_stop as stop
from benchmarks import peers
from benchmarks.recurring import BLIND, SEED, SINGLE
from benchmarks.sections import append_summary, format_mean, geometric_mean, is_installed, main, print_table
from benchmarks.speed.timing import measure_side_by_side
from pymoo_stop.analysis.comparison_plots import sample_curves
from pymoo_stop.core.box import Box

BUDGET = 200
SOURCES = {"k": 8, "solver": "surrogate", "source_budget": BUDGET}
TUNED = ("photovoltaic", "pressure-vessel", "reaching-arm", "drifting-bowl", "drifting-rugged")
BASELINES = ("SAS-CKT", "RGPE", "portfolio", "bounding-box")
OURS = {"auto": "auto", "auto, no features": BLIND, "no sources": "N", "warm": "warm"}


def create_entries(kb: stop.KnowledgeBase) -> dict[str, dict]:
    """Return each entry's arguments of `compare`."""
    methods = OURS | {name: name for name in BASELINES}
    functions = {"DYCORS": partial(peers.run_dycors, size=peers.get_default_size(kb))} if is_installed("pySOT") else {}
    if is_installed("optuna") and is_installed("cmaes"):
        functions["Optuna CMA-ES"] = partial(peers.optuna_sampler, kb=kb, kind="cma")
    if is_installed("optuna"):
        functions["Optuna TPE"] = partial(peers.optuna_sampler, kb=kb, kind="tpe")
    found = {name: {"algorithms": "surrogate", "methods": [method]} for name, method in methods.items()}
    return found | {name: {"algorithms": {name: function}, "methods": "N"} for name, function in functions.items()}


def compute_curve(
    instance: stop.Instance, entry: dict, budget: int = BUDGET, target: float | None = None
) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        options = {"runs": 1, "budget": budget, "target": target, "seed": instance.seed, "jobs": 1, "curves": True}
        run = stop.compare(instance, own_runs=True, **entry, **options).iloc[0]
    if run["error"]:
        raise RuntimeError(run["error"])
    return run["curve"]


def measure_cases(function: Callable[..., dict], cases: Iterable[tuple]) -> pd.DataFrame:
    return pd.DataFrame(Parallel(-1)(delayed(function)(*case) for case in cases))


def compute_goal_ratio(rows: np.ndarray, baseline: np.ndarray, budget: int) -> float:
    """Return the evaluations of `baseline` over those of `rows` to the baseline's final value; 2 budgets if never.

    Unlike a study's speed-up it is not symmetric, so compare the ratios of entries with each other.
    """
    if not baseline[-1, 1] < np.inf:
        return np.nan
    cost, baseline_cost = (c[c[:, 1] <= baseline[-1, 1], 0].min(initial=2 * budget) for c in (rows, baseline))
    return float(baseline_cost / cost)


def compare_with_dycors(family: str, seed: int, names: Iterable[str] | None = None) -> dict:
    instance = stop.get_instance(family, seed=seed, **SOURCES)
    instance.jobs = 1
    known = create_entries(instance.knowledge_base)
    baseline = compute_curve(instance, known.pop("DYCORS"))
    goal = float(min(baseline[-1, 1], 1e300))
    baseline = baseline if goal < 1e300 else np.array([[BUDGET, goal]])  # It found nothing feasible.
    row = {
        name: compute_goal_ratio(compute_curve(instance, known[name], target=goal), baseline, BUDGET)
        for name in names or known
    }
    return {"family": family, **row}


def show_recurring() -> None:
    """DYCORS's evaluations over each entry's to the value that DYCORS has after 200, with 8 sources of 200 evaluations.
    Geometric means of one run on each of 6 instances; an unsuccessful run counts as 400 evaluations."""
    peers.import_pysot()
    runs = measure_cases(compare_with_dycors, [(family, SEED + number) for family in SINGLE for number in range(6)])
    table = runs.groupby("family", sort=False).agg(geometric_mean)
    unseen = table.drop(index=list(TUNED))
    table.loc["All"] = table.agg(geometric_mean)
    table.loc["The five held-out families"] = unseen.agg(geometric_mean)
    print_table(table, "Family")


class TuningTable(stop.BaseTask):
    """One data set of a table: a point has the value of the nearest real training run."""

    rowwise = False

    def __init__(self, name: str, x: np.ndarray, f: np.ndarray) -> None:
        self.name = name
        self.box = Box((0, 1), x.shape[1])
        self.f = f
        self.tree = KDTree(x)

    def values(self, x):
        return self.f[self.tree.query(x)[1]]


def load_tuning_tasks(name: str, metric: str) -> list[TuningTable]:
    table = pd.read_csv(Path(os.environ["STOP_TUNING_TABLES"], f"{name}.csv.zip")).query("task != 'wiki-rolling'")
    x = table.filter(like="hp_")
    x = (x - x.min()) / (x.max() - x.min())
    groups = table.groupby("task")[metric]
    return [TuningTable(task, x.loc[subset.index].to_numpy(), subset.to_numpy()) for task, subset in groups]


def rank_entries(
    table: str, tasks: list[TuningTable], number: int, seed: int, names: Iterable[str] | None = None
) -> dict:
    rng = np.random.default_rng(seed)
    kb = stop.KnowledgeBase()
    for task in tasks[:number] + tasks[number + 1 :]:
        rows = rng.permutation(len(task.f))[:BUDGET]
        kb.add(task.tree.data[rows], task.f[rows], bounds=(0, 1))
    instance = stop.Instance(tasks[number].name, tasks[number], [], None, seed=seed, knowledge_base=kb)
    instance.solver = stop.get_instance("spring").solver
    known = create_entries(kb)
    del known["auto, no features"]
    marks = np.array([10, 25, 50])
    values = pd.DataFrame(
        {name: sample_curves([compute_curve(instance, known[name], 50)], marks)[0] for name in names or known}, marks
    )
    return {"task": f"{table} {number}", "ranks": values.rank(axis=1)}


def show_tables(seed: int = SEED, names: Iterable[str] | None = None, repeats: int = 2) -> None:
    """Mean rank after 10, 25 and 50 evaluations. Each task is left out twice, with 200 random rows of each other."""
    if "STOP_TUNING_TABLES" not in os.environ:
        print("\nSkipped, because STOP_TUNING_TABLES is not set.")
        return
    known = {
        "DeepAR": load_tuning_tasks("DeepAR", "metric_CRPS"),
        "XGBoost": load_tuning_tasks("XGBoost", "metric_error"),
    }
    cases = [
        (table, tasks, number, seed + repeat, names)
        for table, tasks in known.items()
        for number in range(len(tasks))
        for repeat in range(repeats)
    ]
    runs = measure_cases(rank_entries, cases)
    ranks = pd.concat(runs["ranks"].tolist(), keys=runs["task"].tolist()).groupby(level=[0, 1]).mean()
    print_table(ranks.groupby(level=1).agg(format_mean).T, "Entry")


def measure_poor_sources(family: str, dim: int, seed: int) -> dict:
    def create_instance(scenario: str, similarity: float) -> stop.Instance:
        options = SOURCES | {"seed": seed, "dim": dim}
        made = stop.generate(family, scenario, [similarity] * SOURCES["k"], **options)
        made.jobs = 1
        return made

    alone = create_instance("inter", 0.0)
    # All the misleading sources agree on one wrong optimum.
    wrong = create_instance("intra", 0.6)
    wrong.sources = wrong.sources[:1] * SOURCES["k"]
    baseline = {"algorithms": "surrogate", "methods": "N"}
    dycors_curve = compute_curve(alone, {"algorithms": {"DYCORS": peers.run_dycors}, "methods": "N"})
    goal = float(
        compute_curve(alone, baseline | {"algorithms": {"other seed": stop.SurrogateSearch()}}, BUDGET * 3 // 4)[-1, 1]
    )
    reached = np.array([[1, goal]])
    subset = compute_curve(alone, baseline)
    spent = {
        name: 1
        / compute_goal_ratio(compute_curve(problem, baseline | {"methods": "auto"}, target=goal), reached, BUDGET)
        for name, problem in (("useless", alone), ("misleading", wrong))
    }
    return {
        "problem": f"{family}, d = {dim}",
        "final value, DYCORS over ours": max(dycors_curve[-1, 1], 1e-9) / max(subset[-1, 1], 1e-9),
        "speed-up over DYCORS": compute_goal_ratio(subset, dycors_curve, BUDGET),
        **{
            f"evaluations with {name} sources": count * compute_goal_ratio(subset, reached, BUDGET)
            for name, count in spent.items()
        },
    }


def show_poor_sources() -> None:
    """Without sources against DYCORS, 200 evaluations; and the evaluations with poor sources, over those with none,
    to reach what another run without sources has after 150. Geometric means of 3 instances."""
    peers.import_pysot()
    problems = [("ackley", 10), ("rosenbrock", 10), ("griewank", 10), ("levy", 10), ("rastrigin", 5), ("schwefel", 5)]
    runs = measure_cases(
        measure_poor_sources, [(*problem, SEED + number) for problem in problems for number in range(3)]
    )
    table = runs.groupby("problem", sort=False).agg(geometric_mean)
    print_table(append_summary(table), "Problem")


def show_cpu() -> None:
    """CPU seconds of a whole run on one core, through `minimize`. The sources' models are fitted in each run."""

    def run_surrogate(instance: stop.Instance, budget: int, method: str) -> None:
        for run in instance.knowledge_base:
            run.cache.clear()
        problem = stop.get_problem(instance)
        stop.minimize(problem, stop.SurrogateSearch(), ("n_evals", budget), seed=1, method=method, quiet=True)

    peers.import_pysot()
    rows = {}
    for dim, k, budget in (10, 8, 200), (50, 100, 200):
        instance = stop.get_instance(
            "drifting-kinked", dim=dim, **SOURCES | ({"k": k, "solver": "ea"} if k > 8 else {})
        )
        calls = {
            "auto": partial(run_surrogate, instance, budget, "auto"),
            "no sources": partial(run_surrogate, instance, budget, "N"),
            "DYCORS": partial(
                compute_curve, instance, {"algorithms": {"DYCORS": peers.run_dycors}, "methods": "N"}, budget
            ),
        }
        seconds = measure_side_by_side(calls, rounds=3 if dim == 10 else 1)
        rows[f"d = {dim}, k = {k}, {budget} evaluations"] = seconds | {
            "auto / DYCORS": seconds["auto"] / seconds["DYCORS"]
        }
    print_table(rows)


if __name__ == "__main__":
    main(__doc__, show_recurring, show_tables, show_poor_sources, show_cpu)
