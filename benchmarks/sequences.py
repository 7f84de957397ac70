"""Sequences of 12 tasks from an empty knowledge base, against solvers that start from their previous results."""

import warnings
from itertools import product

import joblib
import numpy as np
import pandas as pd
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM
from pymoo.operators.repair.rounding import RoundingRepair
from pymoo.operators.sampling.rnd import IntegerRandomSampling

import pymoo_stop as stop
from benchmarks.families import constrained, fits, rough, smooth
from benchmarks.families.base import Model
from benchmarks.figures import plot_sequence_costs
from benchmarks.sections import (
    append_summary,
    format_interval,
    format_ratios,
    geometric_mean,
    is_installed,
    main,
    print_table,
)
from pymoo_stop.adapters.algorithms.peers import Peer
from pymoo_stop.analysis.sequence import compute_cost

FAMILIES = smooth.FAMILIES | constrained.FAMILIES | fits.FAMILIES | rough.FAMILIES
SMOOTH = [*smooth.FAMILIES, *constrained.FAMILIES, "peaks", "oscillation", "rational", "growth", "conduction"]
HELD_OUT = [name for name in SMOOTH if FAMILIES[name].is_held_out]
BUILT_IN = "photovoltaic", "lotka-volterra", "pressure-vessel", "spring", "reaching-arm", "drifting-bowl"
OURS = {"SurrogateSearch": "surrogate", "GA": "pymoo-ga"}
FIRST_SEED = 100  # Tuning used lower seeds.
FIRST_SCORED = 5


class DFOLS(Peer):
    """DFO-LS on the residuals. It runs beside our algorithms, under their method, and reads only its last results."""

    def describe_refusal(self, method) -> None:
        return None

    def minimize(self, objective, outputs, start, radius, rng) -> None:
        import dfols

        bounds = np.zeros(len(start)), np.ones(len(start))
        dfols.solve(outputs.compute_residuals, start, bounds=bounds, rhobeg=radius, maxfun=2 * objective.budget)


def run_sequences(names, sequence_count: int, *, has_residuals=False, has_features=False, **options) -> pd.DataFrame:
    """Return the runs, with the columns `family` and `seed`, and the logarithm of their `cost`."""
    problems, features = {}, {}
    for name, seed in product(names, range(FIRST_SEED, FIRST_SEED + sequence_count)):
        label = f"{name} {seed}"
        if name in FAMILIES:
            problems[label], features[label] = FAMILIES[name].create_sequence(seed)
            for model in problems[label]:
                model.has_residuals = has_residuals
        else:
            instance = stop.get_instance(name, seed=seed, k=11)
            tasks = [*instance.sources, instance.target]
            problems[label] = [stop.Instance(name, task, [], instance.solver) for task in tasks]
    options = {"algorithms": OURS, "peers": "slsqp,cobyqa"} | options
    with warnings.catch_warnings(action="ignore"):  # A peer may find no feasible point.
        runs = stop.compare_sequence(problems, features=features if has_features else None, runs=1, **options)
    if "error" in runs and runs["error"].fillna("").any():
        raise RuntimeError(runs["error"].fillna("").max())
    labels = runs["problem"].str.split(expand=True)
    return runs.assign(family=labels[0], seed=labels[1], cost=np.log(runs["cost"]))


def pivot_costs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the mean `cost` of the scored tasks, by family and seed (rows) and by algorithm and method (columns)."""
    scored = runs[runs["task_index"] >= FIRST_SCORED]
    return scored.pivot_table("cost", ["family", "seed"], ["algorithm", "method"], sort=False)


def measure_costs(names, sequence_count: int, **options) -> pd.DataFrame:
    return pivot_costs(run_sequences(names, sequence_count, **options))


def print_savings(costs: pd.DataFrame, title: str = "Family", *, by_family: bool = True) -> None:
    """Print the cost of each family's best peer, and its ratio to ours. The interval is over the families."""
    means = costs.groupby("family", sort=False).mean()
    ours = [column for column in means if column[0] in OURS]
    peers = means.drop(columns=ours).droplevel("method", axis=1)
    savings = means[ours].rsub(peers.min(axis=1), axis=0)
    savings.columns = [algorithm if method == "auto" else f"{algorithm}, {method}" for algorithm, method in ours]
    table = pd.DataFrame({"Best peer": peers.idxmin(axis=1), "Its evaluations": np.exp(peers.min(axis=1))})
    table = table.join(np.exp(savings)).astype(object)
    table.loc["All"] = [
        "",
        np.exp(peers.min(axis=1).mean()),
        *map(format_interval, (savings[name] for name in savings)),
    ]
    print_table(table if by_family else table.loc[["All"]], title)


def show_headline() -> None:
    """The best peer's evaluations over ours, without residuals or features: 3 sequences of each held-out family."""
    runs = run_sequences(HELD_OUT, 3)
    print_savings(pivot_costs(runs))
    plot_sequence_costs(runs)


def show_tuning() -> None:
    """The same on 2 new sequences of each family that was used in tuning."""
    print_savings(measure_costs([*(name for name in SMOOTH if name not in HELD_OUT), *BUILT_IN, "drifting-kinked"], 2))


def show_nonsmooth() -> None:
    """The same on 3 sequences of `drifting-kinked`, which was used in tuning. The interval is over the sequences."""
    costs = measure_costs(["drifting-kinked"], 3)
    print_savings(costs.set_axis(costs.index.map(str).rename("family")), "Sequence")


def show_residuals() -> None:
    """The same with residuals, against DFO-LS and `least_squares`, on 2 sequences of each held-out fit."""
    algorithms = OURS | ({"dfo-ls": DFOLS()} if is_installed("dfols") else {})
    names = [name for name, family in fits.FAMILIES.items() if family.is_held_out]
    options = {"has_residuals": True, "budget": 100, "peers": "least-squares"}
    print_savings(measure_costs(names, 2, algorithms=algorithms, **options))


def show_conditions() -> None:
    """The held-out families under other conditions, on one sequence each."""
    print_savings(measure_costs(HELD_OUT, 1, has_features=True), "With features", by_family=False)
    print_savings(measure_costs(HELD_OUT, 1, budget=100), "100 evaluations", by_family=False)


def show_ablation() -> None:
    """The evaluations in a GA without one component of `auto`, over those with all, on one sequence of each family."""
    methods = {"auto": "auto"} | {name: stop.Auto(**{name: False}) for name in stop.Auto().settings.switches}
    del methods["gaussian"]
    names = ["pendulum", "logistic", "dispatch", "barrier", "peaks"]
    costs = measure_costs(names, 1, has_features=True, algorithms="pymoo-ga", methods=methods, peers="slsqp")[
        "pymoo-ga"
    ]
    ratios = costs.sub(costs.pop("auto"), axis=0).droplevel("seed").T
    print_table(np.exp(ratios).assign(All=ratios.apply(format_interval, axis=1)), "Component turned off")


def solve_sequence(models: list[Model], algorithm: str, budget: int, seed: int) -> stop.KnowledgeBase:
    """Solve `models` in order with `auto`, and return the runs."""
    knowledge_base = stop.KnowledgeBase()
    for index, model in enumerate(models):
        host = stop.SurrogateSearch() if algorithm == "SurrogateSearch" else GA(50)
        if algorithm == "GA" and model.vtype is int:
            rounded = {"vtype": float, "repair": RoundingRepair()}
            host = GA(50, IntegerRandomSampling(), crossover=SBX(**rounded), mutation=PM(**rounded))
        stop.minimize(
            model, host, ("n_evals", budget), seed=100 * seed + index, knowledge_base=knowledge_base, quiet=True
        )
    return knowledge_base


def measure_rounding(name: str, algorithm: str) -> float:
    """Return the cost with an objective of 6 digits over that with all digits. Both are scored on the exact values."""
    models = FAMILIES[name].create_sequence(FIRST_SEED)[0]
    runs = {}
    for digit_count in 6, 0:
        for model in models:
            model.digit_count = digit_count
        runs[digit_count] = solve_sequence(models, algorithm, 300, FIRST_SEED)
    values = {
        key: [model.evaluate(run.points.x)[:, 0] for model, run in zip(models, runs[key], strict=True)] for key in runs
    }
    optima = [np.min(pair) for pair in zip(*values.values(), strict=True)]
    gap = np.median([models[index].evaluate(runs[0][index - 1].best.x)[0, 0] - optima[index] for index in range(1, 12)])
    costs = [
        [
            compute_cost(np.column_stack([np.arange(1, 301), f]), optimum, gap, 300)
            for f, optimum in zip(curves, optima, strict=True)
        ]
        for curves in values.values()
    ]
    return geometric_mean(np.divide(*costs)[FIRST_SCORED:])


def show_rounding() -> None:
    """The evaluations with an objective printed with 6 digits, over those with all digits."""
    names = ["quartic", "pendulum", "logistic", "springs"]  # In pricing, two targets lie below the sixth digit.
    ratios = joblib.Parallel(-1)(joblib.delayed(measure_rounding)(*case) for case in product(names, OURS))
    table = pd.DataFrame(np.reshape(ratios, (-1, len(OURS))), names, list(OURS))
    print_table(append_summary(table), "Family")


def solve_with_pycma(models: list[Model], budget: int, seed: int) -> list[float]:
    """Return the best values of pycma, which starts each task from the best of its latest three results."""
    import cma

    rng = np.random.default_rng(seed)
    results, values = [], []
    for model in models:
        width = model.xu - model.xl
        starts = results[-3:] or [model.xl + width * rng.random(model.n_var)]
        options = {
            "bounds": [model.xl, model.xu],
            "CMA_stds": width,
            "seed": int(rng.integers(1, 2**31)),
            "verbose": -9,
        }
        options |= {"integer_variables": list(range(model.n_var))} if model.vtype is int else {}

        def evaluate(x, model=model):
            return model.function(np.round(x) if model.vtype is int else x)["F"]

        best = min(starts, key=evaluate)
        strategy = cma.CMAEvolutionStrategy(best, 0.05 if results else 0.2, options)
        strategy.optimize(evaluate, maxfun=budget - len(starts))
        results.append(min(best, strategy.result.xbest, key=evaluate))
        values.append(evaluate(results[-1]))
    return values


def measure_rough(name: str, seed: int) -> dict:
    """Return our final values after 500 evaluations over those of pycma after 1,000."""
    models = FAMILIES[name].create_sequence(seed)[0]
    with warnings.catch_warnings(action="ignore"):
        reference = np.array(solve_with_pycma(models, 1000, seed))
    ratios = {"family": name}
    for algorithm in OURS:
        values = np.array([run.best.f[0] for run in solve_sequence(models, algorithm, 500, seed)])
        ratios[algorithm] = values[FIRST_SCORED:].mean() / reference[FIRST_SCORED:].mean()
    return ratios


def show_multimodal() -> None:
    """The mean final value after 500 evaluations over pycma's after 1,000, on 3 sequences. Below 1, ours is better."""
    cases = product(rough.FAMILIES, range(FIRST_SEED, FIRST_SEED + 3))
    ratios = pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(measure_rough)(*case) for case in cases))
    print_table(ratios.groupby("family", sort=False).agg(format_ratios), "Family")


if __name__ == "__main__":
    main(
        __doc__,
        show_headline,
        show_tuning,
        show_nonsmooth,
        show_residuals,
        show_conditions,
        show_ablation,
        show_rounding,
        show_multimodal,
    )
