"""What transfer and the valley follower do to the strategies of `deap.cma`."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import cma

from deap_stop.individuals import get_violation, has_constraints, overwrite_genes
from pymoo_stop.engine.valley import Jump
from pymoo_stop.methods.warm_start import split_covariance
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

_INJECTABLE = (cma.Strategy, cma.StrategyOnePlusLambda, cma.StrategyActiveOnePlusLambda)


def find_strategy(*functions: Any) -> Any:
    """Return the object whose methods are registered as `generate` and `update`."""
    for function in functions:
        strategy = getattr(getattr(function, "func", function), "__self__", None)
        if strategy is not None:
            return strategy
    raise InputError(
        'The strategy cannot be reached. Register its own methods: toolbox.register("generate", '
        'strategy.generate, Individual) and toolbox.register("update", strategy.update).'
    )


def is_cma(strategy: Any) -> bool:
    """Return whether a strategy is the (μ/μ, λ) CMA-ES."""
    return isinstance(strategy, cma.Strategy)


def check_injectable(strategy: Any) -> None:
    """Refuse a `strategy` of `deap.cma` whose update a transferred point would corrupt."""
    from_deap = any(kind.__module__ == cma.__name__ for kind in type(strategy).__mro__)
    if from_deap and not isinstance(strategy, _INJECTABLE):
        raise InputError(
            f"{type(strategy).__name__} cannot take injected points. cma.Strategy, cma.StrategyActiveOnePlusLambda and "
            "cma.StrategyOnePlusLambda can, and seed_population gives any strategy its first parents."
        )


def round_to_steps(strategy: Any, x: Array) -> Array:
    """Round the points `x` to the step sizes of the integer variables of `strategy`, if it has any."""
    if not isinstance(strategy, cma.StrategyActiveOnePlusLambda):
        return x
    is_integer = strategy.S_int > 0
    x[:, is_integer] = strategy.S_int[is_integer] * np.around(x[:, is_integer] / strategy.S_int[is_integer])
    return x


def update(strategy: Any, population: list[Any], injected: list[Any], original: Callable[[list[Any]], Any]) -> Any:
    """Call the `original` update of `strategy` so that the `injected` part of `population` keeps its step size."""
    if not injected or not isinstance(strategy, _INJECTABLE):
        return original(population)
    injected_ids = set(map(id, injected))
    if not isinstance(strategy, cma.StrategyActiveOnePlusLambda):
        population.sort(key=lambda individual: individual.fitness, reverse=True)  # As the original update does.
    if is_cma(strategy):
        return original([_clip_step(strategy, one) if id(one) in injected_ids else one for one in population])
    if sampled := [individual for individual in population if id(individual) not in injected_ids]:
        original(sampled)
    for individual in injected:
        is_feasible = individual.fitness.valid and not (has_constraints(individual) and get_violation(individual))
        if is_feasible and (not hasattr(strategy.parent, "fitness") or strategy.parent.fitness <= individual.fitness):
            strategy.parent = copy.deepcopy(individual)
    return None


def _clip_step(strategy: Any, individual: Any) -> Any:
    """Return a copy whose step has a Mahalanobis length of at most √d + 2d / (d + 2)."""
    step = np.asarray(individual) - strategy.centroid
    dim = strategy.dim
    length = np.linalg.norm(strategy.B.T @ step / strategy.diagD) / strategy.sigma
    limit = math.sqrt(dim) + 2 * dim / (dim + 2)
    shortened = copy.deepcopy(individual)
    if length > limit:
        overwrite_genes(shortened, (strategy.centroid + step * (limit / length)).tolist())
    return shortened


def set_gaussian(strategy: Any, mean: Array, covariance: Array) -> None:
    """Let a CMA-ES go on from this Gaussian."""
    strategy.sigma, strategy.C = split_covariance(covariance)
    variances, strategy.B = np.linalg.eigh(strategy.C)
    strategy.centroid = mean
    strategy.diagD = np.sqrt(variances)
    strategy.BD = strategy.B * strategy.diagD
    strategy.pc = 0 * mean
    strategy.ps = 0 * mean


def apply_jump(strategy: Any, to: Jump) -> None:
    """Move a CMA-ES's mean, and turn its covariance and evolution paths with the valley."""
    strategy.centroid = to.x
    strategy.C = to.rotation @ strategy.C @ to.rotation.T
    for name in "B", "BD", "pc", "ps":
        setattr(strategy, name, to.rotation @ getattr(strategy, name))
