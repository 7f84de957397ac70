"""`auto` against the warm start on recurring problems. The instances have seeds from 2000."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import optimize

import pymoo_stop as stop
from benchmarks.held_out import create_bbob_instance, create_module_instance
from benchmarks.sections import format_ratios, geometric_mean, main, print_table
from pymoo_stop.analysis.speed_up import attach_speed_ups
from pymoo_stop.catalog.recurring import FAMILIES

SEED = 2000
BUDGET = 1000
HOSTS = {"pymoo-ga": "GA", "pymoo-de": "DE", "pymoo-cmaes": "CMA-ES"}
BLIND = stop.Auto(prediction=False)
SINGLE = [name for name, kind in FAMILIES.items() if kind.n_objectives == 1]
HELD_OUT_BBOB = range(2, 25, 2)


def run_study(instances: list[stop.Instance], methods: list, hosts=tuple(HOSTS), budget: int = BUDGET) -> pd.DataFrame:
    """Return one run on each instance, with its `family`."""
    problems = {f"{instance.name} {number}": instance for number, instance in enumerate(instances)}
    with warnings.catch_warnings(action="ignore"):
        runs = stop.compare(problems, algorithms=hosts, methods=methods, runs=1, budget=budget, seed=SEED, curves=True)
    if (runs["error"] != "").any():
        raise RuntimeError(runs["error"].max())
    return runs.assign(family=runs["problem"].str.rpartition(" ")[0])


def shuffle_values(instance: stop.Instance) -> stop.Instance:
    """Return the instance with each source's values given to the wrong points."""
    rng = np.random.default_rng(SEED)
    kb = stop.KnowledgeBase()
    for run in instance.knowledge_base:
        values = run.points.values.select_rows(rng.permutation(len(run.points.x)))
        box = run.box.lower, run.box.upper
        kb.add(
            run.box.from_unit(run.points.x),
            values.f,
            g=values.constraints if values.constraints.size else None,
            bounds=box,
        )
    return stop.Instance(instance.name, instance.target, instance.sources, instance.solver, knowledge_base=kb)


def compute_scipy_curve(instance: stop.Instance) -> np.ndarray:
    """Evaluate the sources' best points, and continue from the best with L-BFGS-B or SLSQP, in normalized space."""
    problem = stop.get_problem(instance)
    rng = np.random.default_rng(SEED)
    known: dict[bytes, tuple[float, np.ndarray]] = {}

    def evaluate(unit: np.ndarray) -> tuple[float, np.ndarray]:
        if unit.tobytes() not in known:
            if len(known) == BUDGET:
                raise StopIteration
            x = problem.xl + unit * (problem.xu - problem.xl)
            f, g = problem.evaluate(x, return_values_of=["F", "G"], random_state=rng)
            known[unit.tobytes()] = float(f[0]), g
        return known[unit.tobytes()]

    bests = [run.best.x[0] for run in instance.knowledge_base][::-1]
    start = min(bests, key=lambda unit: (np.maximum(evaluate(unit)[1], 0).sum(), evaluate(unit)[0]))
    scale = abs(evaluate(start)[0]) or 1.0
    settings = {"method": "L-BFGS-B", "options": {"ftol": 0, "gtol": 0}}
    if problem.n_ieq_constr:  # The margin keeps its last points feasible.
        inside = {"type": "ineq", "fun": lambda unit: -evaluate(unit)[1] - 1e-8}
        settings = {"method": "SLSQP", "constraints": inside, "options": {"ftol": 1e-14}}
    with suppress(StopIteration), warnings.catch_warnings(action="ignore"):
        optimize.minimize(lambda unit: evaluate(unit)[0] / scale, start, bounds=[(0, 1)] * len(start), **settings)
    values = [f if (g <= 0).all() else np.inf for f, g in known.values()]
    return np.column_stack([np.arange(1, len(values) + 1), np.fmin.accumulate(values)])


def show_headline() -> None:
    """Speed-up over `warm`: 10 sources, 1,000 evaluations, one run on each of 4 instances of each held-out family.
    The intervals are over the families."""
    seeds = range(SEED, SEED + 4)
    instances = [stop.get_instance("drifting-steps", seed=seed) for seed in seeds] + list(
        map(create_module_instance, seeds)
    )
    instances += [create_bbob_instance(function, seed) for function in HELD_OUT_BBOB for seed in seeds]
    runs = run_study(instances, ["warm", "auto", BLIND, "points", "N"])
    curves = {f"{instance.name} {number}": compute_scipy_curve(instance) for number, instance in enumerate(instances)}
    scipy = runs[runs["method"] == "warm"].assign(method="SciPy", curve=lambda subset: subset["problem"].map(curves))
    control = run_study(list(map(shuffle_values, instances)), [BLIND]).assign(method="shuffled")
    runs = attach_speed_ups(pd.concat([runs, scipy, control], ignore_index=True)).query("method != 'warm'")
    table = runs.dropna(subset="speed_up").pivot_table(
        "speed_up", ["method", "family"], "algorithm", geometric_mean, sort=False
    )
    table = table.rename(columns=HOSTS).assign(All=table.apply(geometric_mean, axis=1))
    print_table(table.groupby("method", sort=False).agg(format_ratios), "Method")
    print_table(table.loc[BLIND.name].assign(SciPy=table.loc["SciPy", "All"]), "Family")


if __name__ == "__main__":
    main(__doc__, show_headline)
