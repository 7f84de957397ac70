"""Instances that are not made by Algorithm 1."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from pymoo_stop.catalog.deferred import DeferredTasks
from pymoo_stop.catalog.generator import DEFAULT_K, check_sizes
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems.arm import Arm
from pymoo_stop.problems.bending import PARAMETERS, Bending
from pymoo_stop.problems.families import FAMILIES, Family
from pymoo_stop.problems.interval import IntervalCoverage
from pymoo_stop.problems.kernels import SCHWEFEL_226_OPTIMUM
from pymoo_stop.problems.knapsack import MAX_ITEMS, VARIANTS, Knapsack
from pymoo_stop.problems.tasks import BaseTask, Task
from pymoo_stop.problems.valleys import BentTask, Cigar
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import InputError, check_boolean, check_choice, check_integer, check_positive

BENT_K = 20
EXISTING_TARGETS = ("sphere", "ackley", "rastrigin", "schwefel-2.26")
_INGREDIENTS = {  # The half-width of the bounds, and the optimum's coordinate.
    "sphere": (100, 0),
    "rosenbrock": (50, 1),
    "ackley": (50, 0),
    "rastrigin": (50, 0),
    "griewank": (100, 0),
    "weierstrass": (0.5, 0),
    "schwefel-2.26": (500, SCHWEFEL_226_OPTIMUM),
}


def create_existing(name: str, *, solver: SourceSolver, seed: int, dim: int = 50, k: int = DEFAULT_K) -> Instance:
    """One unshifted function of a multitask benchmark, with the other six in turn as its sources."""
    dim, k = check_sizes(dim, k)
    tasks = {
        family: Task(replace(FAMILIES[family], lower=-half, upper=half), np.full(dim, optimum))
        for family, (half, optimum) in _INGREDIENTS.items()
    }
    target = tasks.pop(name)
    others = list(tasks.values())
    return Instance(f"existing-{name}", target, list(islice(cycle(others), k)), solver, seed=seed)


def create_arm(*, solver: SourceSolver, seed: int, dim: int = 20, k: int = DEFAULT_K) -> Instance:
    """Planar arms whose reach and length are uniform in the unit square."""
    dim, k = check_sizes(dim, k)
    parameters = create_rng("arm", seed).random((k + 1, 2))
    sources = DeferredTasks(k, lambda: (Arm(reach, length, dim) for reach, length in parameters[1:]))
    return Instance("arm", Arm(parameters[0, 0], parameters[0, 1], dim), sources, solver, seed=seed)


def create_knapsack(
    *,
    solver: SourceSolver,
    seed: int,
    dim: int = 1000,
    k: int | None = None,
    target: str = "wc-ak",
    sources: Sequence[str] | str = ("uc-rk", "sc-rk", "wc-rk", "sc-ak"),
) -> Instance:
    """The knapsack `target`, with `k` sources that cycle through the variants `sources`. Each has its own items."""
    variants = [
        check_choice("knapsack", name, VARIANTS)
        for name in (sources.split("+") if isinstance(sources, str) else sources)
    ]
    dim, k = check_sizes(check_integer("dim", dim, 1, MAX_ITEMS), len(variants) if k is None else k)
    if not variants:
        raise InputError(f"sources must list at least one of {', '.join(VARIANTS)}")

    def create_task(index: int, variant: str) -> Knapsack:
        return Knapsack.from_variant(variant, dim, create_rng("knapsack", seed, index))

    tasks = DeferredTasks(k, lambda: map(create_task, range(1, k + 1), cycle(variants)))
    task = create_task(0, target)
    return Instance(task.name, task, tasks, solver, seed=seed)


def create_interval_coverage(*, solver: SourceSolver, seed: int, side: float = 1.0, k: int = DEFAULT_K) -> Instance:
    """Interval coverage with uniform stations, and radii in [0, side]."""
    _, k = check_sizes(2, k)
    if check_positive("side", side) < 1:
        raise InputError(f"side must be at least 1, so that the bounds contain every optimum; got {side}")
    stations = create_rng("interval-coverage", seed).random((k + 1, 2))
    sources = DeferredTasks(k, lambda: (IntervalCoverage(pair, side) for pair in stations[1:]))
    return Instance("interval-coverage", IntervalCoverage(stations[0], side), sources, solver, seed=seed)


def create_bent(
    base: Family | BaseTask,
    *,
    solver: SourceSolver,
    seed: int,
    dim: int | None = None,
    k: int = BENT_K,
    xi: float = 1,
    psi: float = 1,
    upsilon: float = 1,
    varpi: float = 1,
    length: float | None = None,
) -> Instance:
    """A bent base. Each source has the four parameters times log-uniform factors in [1/2, 2]."""
    if isinstance(base, Family):
        base.check_unconstrained()
        dim = 2 if dim is None else dim
        length = base.width if length is None else length
    elif dim not in (None, base.dim) or length is not None:
        raise InputError(f"The base has its own bounds and {base.dim} variables; leave out dim and length")
    else:
        dim = base.dim
        length = float(base.box.width.max())
    dim, k = check_sizes(dim, k, min_dim=2)
    bending = Bending(xi=xi, psi=psi, upsilon=upsilon, varpi=varpi, length=length)
    target = BentTask(base, bending, dim)

    def generate_sources() -> Iterator[BaseTask]:
        rng = create_rng("bent", seed)
        while True:
            factors = dict(zip(PARAMETERS, 2 ** rng.uniform(-1, 1, 4), strict=True))
            varied = replace(bending, **{name: getattr(bending, name) * factors[name] for name in PARAMETERS})
            with suppress(InputError):  # Its optimum is outside the bounds.
                yield BentTask(base, varied, dim)

    sources = DeferredTasks(k, lambda: islice(generate_sources(), k))
    return Instance(target.name, target, sources, solver, seed=seed)


def create_cigar(
    angle: float,
    *,
    solver: SourceSolver,
    seed: int,
    dim: int = 2,
    k: int = BENT_K,
    length: float = 10,
    centered: bool = False,
) -> Instance:
    """A straight cigar. Its sources are those of the bent cigar, so they are unlike it.

    The optimum is uniform in the central half of the bounds. If `centered`, it is the center, which a particle of
    `bbob-pso` reaches exactly in one step from a bound.
    """
    family = create_bent(FAMILIES["cigar"], solver=solver, seed=seed, dim=dim, k=k, length=length)
    optimum = create_rng("cigar", seed).uniform(-length / 4, length / 4, family.target.dim)
    is_centered = check_boolean("centered", centered)
    target = Cigar(np.zeros_like(optimum) if is_centered else optimum, angle, length)
    return Instance(target.name, target, family.sources, solver, seed=seed, series=family.series)
