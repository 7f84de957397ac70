"""The engine against pygmo's and pymoo's genetic algorithms."""

import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import pymoo_stop as stop
from benchmarks.sections import format_ratios, is_installed, print_table
from benchmarks.speed.timing import ExternalCall, measure_rounds, measure_side_by_side
from pymoo_stop.engine.backbones import BACKBONES
from pymoo_stop.problems.families import FAMILIES
from pymoo_stop.study.execution import execute_job
from pymoo_stop.study.plan import Plan, Settings

RUNS = 30
_PYGMO_PYTHON = Path(__file__).parents[2] / ".venv-pygmo" / "bin" / "python"


def solve(family: str | stop.Family, dim: int, runs: int, solver: str = "ea") -> None:
    """Generate `runs` tasks, and solve and record each one."""
    instance = stop.generate(family, "intra", "m1", dim=dim, k=runs, solver=solver)
    instance.jobs = 1
    len(instance.knowledge_base)


def create_unrecorded_call(family: str, dim: int) -> Callable[[], object]:
    """Return a call that makes the runs of a study, which keeps their curves and not their points."""
    plan = Plan([stop.generate(family, "intra", "m1", dim=dim, k=1)], "ea", ["N"], Settings(), runs=RUNS)
    return lambda: [execute_job(*item) for item in plan.generate_jobs(set())]


@cache
def has_pygmo() -> bool:
    command = [_PYGMO_PYTHON, "-c", "import pygmo"]
    is_available = _PYGMO_PYTHON.exists() and subprocess.run(command, capture_output=True).returncode == 0
    if not is_available:
        print("pygmo is left out: make benchmark installs it only if Python 3.14 is available.")
    return is_available


def create_pygmo_calls(label: str, problem_name: str, dim: int) -> dict[str, ExternalCall]:
    """Return one pygmo run on `problem_name` with `dim` variables under `label`, or nothing if pygmo is missing."""
    command = str(_PYGMO_PYTHON), str(Path(__file__).with_name("pygmo_worker.py")), problem_name, str(dim)
    return {label: ExternalCall(command)} if has_pygmo() else {}


def run_ga(name: str, dim: int) -> None:
    minimize(get_problem(name, n_var=dim), GA(pop_size=50), ("n_evals", 5000), seed=1)


def compile_simple_ga(name: str, dim: int) -> Callable[[], object]:
    """Return a call that makes 30 runs of evosax's SimpleGA, under `vmap` and `jit`, in JAX's single precision."""
    import jax
    from evosax.algorithms import SimpleGA
    from jax import numpy as jnp

    def evaluate_objective(x):
        ripples = jnp.cos(2 * jnp.pi * x).mean(axis=1)
        squares = (x**2).mean(axis=1)
        return (
            dim * (10 + squares - 10 * ripples)
            if name == "rastrigin"
            else -20 * jnp.exp(-0.2 * squares**0.5) - jnp.exp(ripples)
        )

    algorithm = SimpleGA(population_size=50, solution=jnp.zeros(dim))
    settings = algorithm.default_params

    def run_generation(state, key):
        asking, telling = jax.random.split(key)
        x, state = algorithm.ask(asking, state, settings)
        return algorithm.tell(telling, x, evaluate_objective(x), state, settings)[0], None

    def run(key):
        keys = jax.random.split(key, 101)
        x = jax.random.uniform(keys[0], (50, dim), minval=-5, maxval=5)
        state = algorithm.init(keys[1], x, evaluate_objective(x), settings)
        return jax.lax.scan(run_generation, state, keys[2:])[0].best_fitness

    compiled = jax.jit(jax.vmap(run))
    return lambda: compiled(jax.random.split(jax.random.key(1), RUNS)).block_until_ready()


def show_engine() -> None:
    """Median milliseconds for one run of 5,000 evaluations with a population of 50, and ratios with their intervals
    over the rounds. A source is also generated and recorded, which evosax and the run of a study are not."""
    rows = {}
    for name, dim in ("rastrigin", 50), ("ackley", 25), ("rastrigin", 2), ("rastrigin", 1000):
        batches = {"Study": create_unrecorded_call(name, dim), "Source": partial(solve, name, dim, RUNS)}
        batches |= {"evosax": compile_simple_ga(name, dim)} if is_installed("evosax") else {}
        seconds = {label: values / RUNS for label, values in measure_rounds(batches, 15 if dim < 1000 else 4).items()}
        others = {"Single source": partial(solve, name, dim, 1), "pymoo GA": partial(run_ga, name, dim)}
        seconds |= measure_rounds(others | create_pygmo_calls("pygmo sga", name, dim), 1)
        row = rows[name, f"d = {dim}"] = {label: 1e3 * np.median(values) for label, values in seconds.items()}
        for label in ("Study", "Source") if "evosax" in seconds else ():
            row[f"evosax / {label}"] = format_ratios(seconds["evosax"] / seconds[label])
    print_table(rows, "Problem")


def show_bits() -> None:
    """Milliseconds for one run of 5,000 evaluations with a population of 50 on 1,000 bits, in a study."""
    rows = {}
    for name in "Onemax-Ta-h1-1000-1", "knapsack":
        problem = stop.get_problem(name)
        calls = {
            "engine": partial(stop.compare, problem, methods="N", runs=RUNS, jobs=1),
            "pymoo GA": partial(minimize, problem, GA(50, **problem.operators), ("n_evals", 5000), seed=1),
        }
        engine, pymoo = measure_rounds(calls, 4).values()
        rows[name] = {
            "engine": 1e3 * np.median(engine) / RUNS,
            "pymoo GA / engine": format_ratios(RUNS * pymoo / engine),
        }
    print_table(rows, "Problem")


def show_families() -> None:
    """Milliseconds for one recorded run, for each family and then for each backbone on Rastrigin."""
    value = stop.Family("own", lambda z: np.sum(z**2, axis=-1), -5, 5)
    cases = {name: (name, "ea") for name in [*FAMILIES, "bent-cigar"]} | {"a NumPy sphere": (value, "ea")}
    cases |= {solver: ("rastrigin", solver) for solver in BACKBONES}
    rows = {}
    for dim in 2, 50, 1000:
        calls = {name: partial(solve, family, dim, RUNS, solver) for name, (family, solver) in cases.items()}
        calls |= create_pygmo_calls("pygmo sga, rastrigin", "rastrigin", dim)
        for name, seconds in measure_side_by_side(calls, rounds=3).items():
            rows.setdefault(name, {})[f"d = {dim}"] = 1e3 * seconds / (RUNS if name in cases else 1)
    print_table(rows)


def show_fronts() -> None:
    """Milliseconds for one run of NSGA-II, 10,000 evaluations with a population of 50 (52 for pygmo), at d = 30.
    The engine solves and records MSTOP sources; pygmo solves ZDT1 or DTLZ2."""

    def solve_sources(name: str, **options: object) -> None:
        len(stop.get_instance(name, k=RUNS, dim=30, **options).knowledge_base)

    rows = {}
    for objectives, problem in (2, "zdt1"), (3, "dtlz2"):
        calls = {
            "engine": partial(solve_sources, "mstop1", objectives=objectives),
            "engine, rotated": partial(solve_sources, "mstop4", objectives=objectives),
            "engine, both logistic embeddings": partial(solve_sources, "mstop9", objectives=objectives),
        }
        seconds = measure_side_by_side(calls | create_pygmo_calls("pygmo", problem, 30))
        row = {name: 1e3 * value / (RUNS if name in calls else 1) for name, value in seconds.items()}
        rows[objectives] = row | ({"pygmo / engine": row["pygmo"] / row["engine"]} if "pygmo" in row else {})
    print_table(rows, "Objectives")
