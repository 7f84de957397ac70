"""What the transfer methods cost."""

import random
from functools import partial
from itertools import islice, product

import numpy as np
from deap import algorithms, base, creator
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize

import deap_stop
import pymoo_stop as stop
from benchmarks.sections import format_ratios, print_table
from benchmarks.speed.timing import measure_once, measure_rounds, measure_side_by_side
from pymoo_stop.engine.loop import run_generations
from pymoo_stop.engine.meter import Meter
from pymoo_stop.methods.adaptation import ADAPTATIONS
from pymoo_stop.methods.names import PAPER_METHODS, STRATEGIES
from pymoo_stop.methods.timing import TIMINGS
from pymoo_stop.study.execution import execute_job, release_instance
from pymoo_stop.study.plan import Plan, Settings


def run_in_pymoo(instance: stop.Instance, method: str) -> None:
    hook = {} if method == "N" else {"callback": stop.TransferCallback(method)}
    minimize(stop.get_problem(instance), GA(pop_size=50), ("n_evals", 5000), seed=1, **hook)


def run_in_deap(instance: stop.Instance, method: str, individual: type | None = None) -> None:
    random.seed(1)
    deap_stop.register(toolbox := base.Toolbox(), instance, transfer=method, individual=individual)
    algorithms.eaMuPlusLambda(toolbox.population(n=50), toolbox, 50, 50, 0.9, 0.1, 99, verbose=False)


def show_overhead() -> None:
    """The time of a GA run of 5,000 evaluations on STOP 6 (d = 50, k = 100) over that without transfer, with its
    interval over the rounds. The first run in a process also computes the statistics of the sources."""
    creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
    creator.create("Individual", list, fitness=creator.FitnessMin)
    hosts = {"pymoo": (run_in_pymoo, 6), "DEAP": (partial(run_in_deap, individual=creator.Individual), 3)}
    rows = {method: {} for method in (*PAPER_METHODS[2:], "points", "auto")}
    instance = stop.get_instance("stop6")
    for (host, (run, round_count)), method in product(hosts.items(), rows):
        calls = {name: partial(run, instance, name) for name in ("N", method)}
        seconds = measure_rounds(calls, round_count)
        rows[method][host] = format_ratios(seconds[method] / seconds["N"])
        if host == "pymoo":
            instance.knowledge_base.cache.clear()
            rows[method]["pymoo, first run"] = measure_once(calls[method]) / seconds["N"][-1]
    print_table(rows, "Method")


def show_study() -> None:
    """Median milliseconds for one run on STOP 6: in the main loop alone, in `compare` with 30 runs, and with `auto`."""
    instance = stop.get_instance("stop6")

    def run_main_loop() -> None:
        rngs = list(map(np.random.default_rng, range(30)))
        list(islice(run_generations(stop.EA(), Meter([instance.target] * 30, rngs, 5000), rngs), 99, 100))

    plan = Plan([instance], "ea", ["auto"], Settings(), runs=3)
    calls = {
        "Main loop": (run_main_loop, 30),
        "`compare`": (partial(stop.compare, "stop6", methods="N", jobs=1), 30),
        "`auto`": (lambda: [execute_job(*work) for work in plan.generate_jobs(set())], 3),
    }
    seconds = measure_rounds({name: call for name, (call, _) in calls.items()}, 5)
    print_table({"Milliseconds": {name: 1e3 * np.median(seconds[name]) / count for name, (_, count) in calls.items()}})


def show_with_fronts() -> None:
    """Milliseconds for one run with two objectives, without transfer and with `auto`, through each interface."""

    def run_nsga2(instance: stop.Instance, budget: int, method: str) -> None:
        stop.minimize(stop.get_problem(instance), NSGA2(50), ("n_evals", budget), seed=1, method=method, quiet=True)

    def run_in_study(algorithm: str, instance: stop.Instance, budget: int, method: str) -> None:
        plan = Plan([instance], algorithm, [method], Settings(budget=budget), runs=1)
        for work in plan.generate_jobs(set()):
            execute_job(*work)

    rows = {}
    for name, budget in ("welded-beam", 1000), ("mstop8@k=1000@source_budget=1000", 5000):
        instance = stop.get_instance(name)
        hosts = {
            "pymoo": run_nsga2,
            "DEAP": partial(run_in_study, "deap-nsga2"),
            "engine": partial(run_in_study, "nsga2"),
        }
        calls = {
            (host, method): partial(run, instance, budget, method)
            for host, run in hosts.items()
            for method in ("N", "auto")
        }
        rows[name, f"{budget:,} evaluations"] = {
            ", ".join(key): 1e3 * seconds for key, seconds in measure_side_by_side(calls, rounds=2).items()
        }
    print_table(rows, "Problem")


def show_methods() -> None:
    """Milliseconds a run on the engine, with the sources' statistics shared among 30 runs (3 at d = 1,000)."""
    names = [
        *PAPER_METHODS,
        *(name for name, make in STRATEGIES.items() if not make().needs_surrogate),
        *(f"WD+{part}" for part in (*TIMINGS, *ADAPTATIONS)),
    ]
    rows = {name: {} for name in names}
    for dim, k in (50, 100), (2, 100), (1000, 100), (50, 1), (50, 1000):
        instance = stop.get_instance(f"Rastrigin-Te-m2-{dim}-{k}")
        for name in names:
            runs = 30 if dim < 1000 else 3
            for budget in 200, 5000:  # The short one loads the kernels.
                instance.knowledge_base.cache.clear()
                plan = Plan([instance], "ea", [name], Settings(budget=budget), runs=runs)
                seconds = sum(measure_once(partial(execute_job, *work)) for work in plan.generate_jobs(set()))
            rows[name][f"d = {dim}, k = {k}"] = 1e3 * seconds / runs
        release_instance()
    print_table(rows, "Method")
