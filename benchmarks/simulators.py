"""Parallel workers, noise, crashes, tolerances and multiple objectives, on families that were held out of tuning."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from typing import NamedTuple

import joblib
import moocore
import numpy as np
import pandas as pd
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.evaluator import Evaluator

import pymoo_stop as stop
from benchmarks.families.base import Model
from benchmarks.held_out_fronts import DESIGNS, create_design_instance
from benchmarks.sections import format_interval, format_mean, geometric_mean, main, print_table
from benchmarks.sequences import FAMILIES, FIRST_SCORED, FIRST_SEED, HELD_OUT, solve_sequence
from pymoo_stop.analysis.sequence import compute_cost
from pymoo_stop.catalog.recurring import TRADE_OFFS

WORKER_COUNT = 32
ALGORITHMS = "SurrogateSearch", "GA"


class Sequence(NamedTuple):
    """The tasks of a family, the optimal point and value of each, and the gap as in `compare_sequence`."""

    models: list[Model]
    points: list[np.ndarray]
    optima: list[float]
    gap: float


def solve_reference(name: str) -> Sequence:
    """Take the optima from a serial search without noise, which passes through the sequence twice."""
    models = FAMILIES[name].create_sequence(FIRST_SEED)[0]
    for model in models:
        model.has_residuals = False
    runs = list(solve_sequence(models[:4] + models, "SurrogateSearch", 300, FIRST_SEED))[4:]
    points, optima = [run.best.x[0] for run in runs], [float(run.best.f[0]) for run in runs]
    reused = [model.evaluate(x, return_values_of=["F"])[0] for model, x in zip(models[1:], points, strict=False)]
    return Sequence(models, points, optima, float(np.median(np.abs(np.subtract(reused, optima[1:])))))


@cache
def get_sequences() -> dict[str, Sequence]:
    return dict(zip(HELD_OUT, joblib.Parallel(-1)(map(joblib.delayed(solve_reference), HELD_OUT)), strict=True))


def measure_families(function, *variants) -> pd.DataFrame:
    """Return the dicts of `function(sequence, *variant)` for each family and each combination of `variants`."""
    cases = list(product(get_sequences(), *variants))
    rows = joblib.Parallel(-1)(joblib.delayed(function)(get_sequences()[name], *rest) for name, *rest in cases)
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(cases))


def solve_tasks(models: list[Model], create_algorithm, budget: int, **options):
    """Yield the result and the run of each of `models`, which are solved in order."""
    knowledge_base = stop.KnowledgeBase()
    for seed, model in enumerate(models, 1):
        options |= {"seed": seed, "knowledge_base": knowledge_base, "quiet": True}
        yield stop.minimize(model, create_algorithm(), ("n_evals", budget), **options), knowledge_base[-1]


def replace_function(model: Model, function) -> Model:
    """Return a problem like `model` that calls `function` with a point and the outputs of `model` there."""
    names = ["F", "G", "H"]

    def evaluate(x):
        return function(x, model.evaluate(x, return_values_of=names, return_as_dictionary=True))

    replaced = Model(model.function, model.xl, model.xu, model.n_var)
    replaced.function = evaluate
    return replaced


class RoundCounter(Evaluator):
    """Notes the round of each evaluation."""

    def __init__(self) -> None:
        super().__init__()
        self.rounds = [0]

    def _eval(self, problem, pop, *args, **kwargs):
        self.rounds += (self.rounds[-1] + 1 + np.arange(len(pop)) // WORKER_COUNT).tolist()
        super()._eval(problem, pop, *args, **kwargs)


def measure_rounds(sequence: Sequence, algorithm: str, round_count: int, method: str) -> dict:
    def create_algorithm():
        kind = stop.SurrogateSearch if algorithm == "SurrogateSearch" else lambda **options: GA(32, **options)
        return kind(evaluator=RoundCounter())

    costs, totals = [], []
    solved = solve_tasks(
        sequence.models, create_algorithm, round_count * WORKER_COUNT, method=method, workers=WORKER_COUNT
    )
    for (result, run), optimum in zip(solved, sequence.optima, strict=True):
        rounds = result.algorithm.evaluator.rounds[1:]
        f = np.where((run.points.g <= 1e-6).all(axis=1), run.points.f, np.inf)
        costs.append(compute_cost(np.column_stack([rounds, f]), optimum, sequence.gap, round_count))
        totals.append(rounds[-1])
    return {"cost": geometric_mean(costs[FIRST_SCORED:]), "total": max(totals)}


def show_workers() -> None:
    """The rounds to the targets on 32 workers, with 10 or 30 rounds per task. An unsuccessful run counts twice that."""
    results = measure_families(measure_rounds, ALGORITHMS, [10, 30], ["auto", "warm"])
    table = {}
    for entry, group in results.groupby(level=[1, 2], sort=False):
        costs = group["cost"].unstack()
        table[entry] = {method: geometric_mean(costs[method]) for method in costs}
        table[entry] |= {"warm over auto": format_interval(np.log(costs["warm"] / costs["auto"]))}
        table[entry] |= {"Most rounds in a run": group["total"].max()}
    print_table(table, "Algorithm, rounds")


def show_utilization() -> None:
    """The fraction of the time that 16 threads are busy, with 320 evaluations of 0.2 to 2 s, log-uniformly."""
    *earlier, model = FAMILIES["springs"].create_sequence(FIRST_SEED)[0][:4]
    knowledge_base = solve_sequence(earlier, "SurrogateSearch", 150, FIRST_SEED)
    durations = []

    def wait_for_simulation(x, outputs):
        durations.append(0.2 * 10 ** np.random.default_rng(len(durations)).random())
        time.sleep(durations[-1])
        return outputs

    problem = replace_function(model, wait_for_simulation)
    table = {}
    with ThreadPoolExecutor(16) as executor:
        for name, algorithm in {
            "executor=": stop.SurrogateSearch(executor=executor),
            "Batches": stop.SurrogateSearch(batch=16),
        }.items():
            if name == "Batches":
                problem.elementwise_runner = lambda function, points: list(executor.map(function, points))
            durations.clear()
            start = time.perf_counter()
            options = {"seed": 1, "knowledge_base": knowledge_base, "record": False, "quiet": True}
            result = stop.minimize(problem, algorithm, ("n_evals", 320), **options)
            table[name] = {"Busy": sum(durations) / 16 / (time.perf_counter() - start), "Result": f"{result.F[0]:.7g}"}
    print_table(table)


def solve_with_pycma(models: list[Model], penalty: float) -> list[np.ndarray]:
    """Return pycma's final means. It starts each task from the best of its latest three."""
    import cma

    results = []
    for seed, model in enumerate(models, 1):

        def evaluate(x, model=model):
            f, g, h = model.evaluate(x, return_values_of=["F", "G", "H"])
            return f[0] + penalty * (np.maximum(g, 0).sum() + np.abs(h).sum())

        width = model.xu - model.xl
        start = (
            min(results[-3:], key=evaluate)
            if results
            else model.xl + width * np.random.default_rng(0).random(len(width))
        )
        options = {"bounds": [model.xl, model.xu], "CMA_stds": width, "seed": seed, "verbose": -9}
        strategy = cma.CMAEvolutionStrategy(start, 0.05 if results else 0.2, options)
        results.append(strategy.optimize(evaluate, maxfun=297).result.xfavorite)
    return results


def measure_noise(sequence: Sequence, algorithm: str) -> dict:
    rng = np.random.default_rng([FIRST_SEED, len(algorithm), sequence.models[0].n_var])
    deviation = 0.1 * sequence.gap
    models = [
        replace_function(model, lambda x, outputs: outputs | {"F": outputs["F"] + deviation * rng.standard_normal()})
        for model in sequence.models
    ]
    results = []
    if algorithm == "pycma":
        points = solve_with_pycma(models, 1e3 * sequence.gap)
    else:
        create_algorithm = stop.SurrogateSearch if algorithm == "SurrogateSearch" else lambda: GA(50)
        results = [result for result, _ in solve_tasks(models, create_algorithm, 300)]
        points = [result.pop[0].X if result.X is None else result.X for result in results]
    true = [model.evaluate(x, return_values_of=["F"])[0] for model, x in zip(sequence.models, points, strict=True)]
    estimated = [(result, f) for result, f in zip(results[1:], true[1:], strict=False) if result.F is not None]
    return {
        "regret": geometric_mean(
            np.maximum(np.abs(np.subtract(true, sequence.optima)) / sequence.gap, 1e-4)[FIRST_SCORED:]
        ),
        "errors": [(result.F[0] - f) / deviation for result, f in estimated],
        "covered": [np.searchsorted(result.data["confidence_interval"], f) == 1 for result, f in estimated],
    }


def show_noise() -> None:
    """Normal noise of a tenth of the gap, and 300 evaluations per task: the true regret of the result over that of
    pycma's final mean, the bias of `result.F` in standard deviations, and the coverage of 95% intervals."""
    results = measure_families(measure_noise, [*ALGORITHMS, "pycma"])
    regrets = results["regret"].unstack(sort=False)
    print_table(regrets, "Regret over the gap")
    table = {}
    for algorithm in ALGORITHMS:
        errors, covered = (np.concatenate(results[name][:, algorithm].tolist()) for name in ("errors", "covered"))
        table[algorithm] = {
            "Regret over pycma's": format_interval(np.log(regrets[algorithm] / regrets["pycma"])),
            "Bias": format_mean(errors),
            "Coverage": f"{covered.mean():.1%} of {len(covered)}",
        }
    print_table(table, "Algorithm")


def measure_crashes(sequence: Sequence, is_learning: bool) -> dict:
    model = sequence.models[0]
    normal = np.random.default_rng(FIRST_SEED).standard_normal(model.n_var)
    normal /= np.linalg.norm(normal) * (model.xu - model.xl)
    limit = np.mean(sequence.points, axis=0) @ normal - 0.01

    def crash_beyond_plane(x, outputs):
        if x @ normal > limit:
            raise RuntimeError("diverged")
        return outputs

    method = stop.Auto()
    method.settings = method.settings.__replace__(min_boundary_failures=2 if is_learning else 10**6)
    models = [replace_function(model, crash_beyond_plane) for model in sequence.models]
    results = [
        result for result, _ in solve_tasks(models, stop.SurrogateSearch, 100, method=method, catch=RuntimeError)
    ]
    values = [np.inf if result.F is None else result.F[0] for result in results]
    return {
        "Failed of 100": np.mean([len(result.data["errors"]) for result in results[FIRST_SCORED:]]),
        "Median excess over the gap": np.median(np.subtract(values, sequence.optima)[FIRST_SCORED:]) / sequence.gap,
    }


def show_crashes() -> None:
    """`SurrogateSearch` with 100 evaluations that raise beyond a plane just before the mean optimum. The excess is over
    the optimum without that plane."""
    results = measure_families(measure_crashes, [True, False]).groupby(level=1, sort=False).median()
    print_table(results.rename({True: "With the learned boundary", False: "Without"}), "Median of the families")


def measure_tolerance(sequence: Sequence) -> dict:
    tolerance = 0.01 * sequence.gap
    solved = list(solve_tasks(sequence.models, lambda: stop.SurrogateSearch(tolerance=tolerance), 300))[FIRST_SCORED:]
    excess = np.subtract([run.best.f[0] for _, run in solved], sequence.optima[FIRST_SCORED:]) / tolerance
    return {
        "Evaluations": np.median([run.spent for _, run in solved]),
        "Within it": np.mean(excess <= 1),
        "Largest excess": excess.max(),
    }


def show_tolerance() -> None:
    """`SurrogateSearch` with a tolerance of 1% of the gap, and a budget of 300. The excess is in tolerances."""
    table = measure_families(measure_tolerance).set_axis(HELD_OUT)
    table.loc["All"] = geometric_mean(table["Evaluations"]), table["Within it"].mean(), table["Largest excess"].max()
    print_table(table, "Family")


def measure_front(kind: type, seed: int) -> dict:
    instance = create_design_instance(kind, seed) if kind in DESIGNS else stop.get_instance(kind.family, seed=seed)
    problem = stop.get_problem(instance)
    options = {"seed": seed, "method": stop.Auto(prediction=False), "quiet": True}

    def find_front(algorithm, budget: int, **overrides) -> tuple[np.ndarray, np.ndarray]:
        knowledge_base = stop.KnowledgeBase()
        result = stop.minimize(
            problem, algorithm, ("n_evals", budget), callback=stop.Recorder(knowledge_base), **options | overrides
        )
        values = knowledge_base[0].points.values
        return result.F, values.f[values.get_nondominated_mask()]

    reference = find_front(NSGA2(50), 4000)[1]
    population, evaluated = find_front(NSGA2(50), 400)
    fronts = {"SurrogateSearch, 100": find_front(stop.SurrogateSearch(), 100)[0]}
    fronts |= {"NSGA-II, 400: result": population, "NSGA-II, 400: all points": evaluated}
    fronts["SurrogateSearch, 100, no sources"] = find_front(stop.SurrogateSearch(), 100, method="N")[0]
    ideal, nadir = reference.min(axis=0), reference.max(axis=0)
    volume = moocore.Hypervolume(ref=nadir + 0.1 * (nadir - ideal))
    return {"design": kind.family} | {name: 100 * volume(front) / volume(reference) for name, front in fronts.items()}


def show_fronts() -> None:
    """The hypervolume with `auto`, 10 sources and no features, as a percentage of that of all points of NSGA-II after
    4,000 evaluations: the mean of 3 instances."""
    cases = product([*DESIGNS, *TRADE_OFFS], range(2000, 2003))
    table = pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(measure_front)(*case) for case in cases))
    table = table.groupby("design", sort=False).mean()
    print_table(pd.concat([table.map("{:.1f}".format), table.apply(format_mean).to_frame("All").T]), "Design")


if __name__ == "__main__":
    main(__doc__, show_workers, show_noise, show_crashes, show_tolerance, show_fronts, show_utilization)
