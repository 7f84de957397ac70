"""DEAP's algorithms in a study."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
from deap import algorithms, cma, tools
from deap.base import Toolbox

import deap_stop
from deap_stop.hooks import configure_toolbox
from deap_stop.individuals import MINIMIZING_CLASSES
from deap_stop.operators import create_individual, create_operators
from deap_stop.options import Options
from deap_stop.registration import add_missing
from pymoo_stop.adapters.algorithms.base import STEP_SIZE, OutsideHost, TransferOfRun, sample_cma_start
from pymoo_stop.core.space import Space
from pymoo_stop.core.variables import describe_variables
from pymoo_stop.engine.objective import Objective
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array

_SIZE = 50
_CROSSOVER = 0.9
_MUTATION = 1.0
_CONVERGED = 1e-13


@contextmanager
def _create_toolbox(
    objective: Objective, values: Callable[[Array], Array], transfer: TransferOfRun | None
) -> Iterator[Toolbox]:
    """Yield a toolbox whose `map` evaluates a whole generation in one call."""
    toolbox = Toolbox()
    before = objective.evaluations
    make = partial(create_individual, MINIMIZING_CLASSES[objective.n_objectives], objective.space)
    toolbox.register("population", tools.initRepeat, list, make)
    toolbox.register("evaluate", values)
    toolbox.register("map", partial(_map_batch, values, objective.space))
    if transfer is not None:
        config = transfer.config
        bounds = objective.lower, objective.upper
        configure_toolbox(
            toolbox,
            Options(
                bounds=bounds,
                variables=describe_variables(objective.space),
                transfer=config,
                budget=objective.budget,
                features=config.features,
            ),
        )
    try:
        yield toolbox
    finally:
        if transfer is not None:
            transfer.logs.append((before, deap_stop.transfer_log(toolbox)))


def _map_batch(
    values: Callable[[Array], Array], space: Space, evaluate: object, members: list[list[float]]
) -> list[tuple[float, ...]]:
    return list(map(tuple, values(space.encode(members)).reshape(len(members), -1).tolist())) if members else []


class _GeneticHost(OutsideHost):
    def takes_space(self, space: Space) -> bool:
        return not space.has_partial_permutation


class MuPlusLambda(_GeneticHost):
    """`eaMuPlusLambda` with the operators that `deap_stop.register` gives a problem of multiple objectives."""

    def describe_incompatibility(self, task: BaseTask) -> str | None:
        return None if task.n_objectives in (2, 3) else "takes two or three objectives"

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        with _create_toolbox(objective, objective, transfer) as toolbox:
            add_missing(toolbox, **create_operators(objective.space, objective.n_objectives))
            population = toolbox.population(n=_SIZE)
            algorithms.eaMuPlusLambda(population, toolbox, _SIZE, _SIZE, 0.7, 0.3, objective.budget, verbose=False)


class SimpleGA(_GeneticHost):
    """`eaSimple` with the operators of `deap_stop.register`."""

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        with _create_toolbox(objective, objective, transfer) as toolbox:
            add_missing(toolbox, **create_operators(objective.space, 1))
            population = toolbox.population(n=_SIZE)
            algorithms.eaSimple(population, toolbox, _CROSSOVER, _MUTATION, objective.budget, verbose=False)


class RestartedCMA(OutsideHost):
    """`cma.Strategy` from a new point whenever it has converged, and after `cap` evaluations at the latest."""

    def __init__(self, cap: int | None = None, valley: bool = False) -> None:
        self.cap = cap
        self.valley = valley

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        values = objective if objective.open_box else partial(_evaluate_with_penalty, objective)
        shape = np.diag(np.maximum(objective.box.width, 1e-9) ** 2)
        while True:
            with _create_toolbox(objective, values, transfer) as toolbox:
                end = objective.evaluations + (self.cap or np.inf)
                strategy = cma.Strategy(sample_cma_start(objective, rng), STEP_SIZE, cmatrix=shape.copy())
                toolbox.register("generate", strategy.generate, _convert_genes)
                toolbox.register("update", strategy.update)
                if self.valley:
                    deap_stop.follow_valley(toolbox)
                with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                    _run_until_converged(toolbox, strategy, objective, end)


def _convert_genes(genes: Array) -> deap_stop.Individual:
    return deap_stop.Individual(genes.tolist())


def _run_until_converged(toolbox: Toolbox, strategy: cma.Strategy, objective: Objective, end: float) -> None:
    """The loop of `eaGenerateUpdate`, which has no way to stop, up to evaluation `end`."""
    min_step = _CONVERGED * strategy.sigma * strategy.diagD[-1]
    while (
        objective.evaluations < end
        and min_step < strategy.sigma * strategy.diagD[-1] < 1e100
        and strategy.diagD.min() > 0
    ):
        population = toolbox.generate()
        values = list(toolbox.map(toolbox.evaluate, population))
        for individual, value in zip(population, values, strict=True):
            individual.fitness.values = value
        toolbox.update(population)
        (low,), (high,) = min(values), max(values)
        if high - low <= _CONVERGED * abs(low):
            return


def _evaluate_with_penalty(objective: Objective, x: Array) -> Array:
    """Evaluate at the nearest point of the bounds. Add the squared excess, in units of the sample's own spreads."""
    inside = objective.box.clip_points(x)
    f = objective(inside)
    unit = objective.box.to_unit(x)
    excess = ((unit - objective.box.to_unit(inside)) ** 2).sum(axis=1)
    if not excess.any():
        return f
    if len(x) == 1:
        return np.full(1, np.inf)
    ordered = np.sort(np.minimum(f, 1e300))
    spread = (ordered[3 * len(f) // 4] - ordered[len(f) // 4]) or 1.0
    return f + np.where(excess > 0, spread * excess / max(unit.var(axis=0).sum(), 1e-300), 0)
