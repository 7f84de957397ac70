"""Individuals and genetic operators for the variables of a `Space`."""

import random
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from deap import tools

from deap_stop.individuals import AnyIndividual
from pymoo_stop.core.space import Kind, Space

_DISTRIBUTION_INDEX = 15.0
_MIXED_DEVIATION = 0.1  # Of a numeric variable's mutation, as a fraction of its range.


def create_individual(kind: Callable[[Iterable[Any]], Any], space: Space) -> AnyIndividual:
    """Return a uniformly distributed individual of the class `kind`."""
    if space.is_linear:
        return kind(list(map(random.uniform, space.lower.tolist(), space.upper.tolist(), strict=True)))
    if space.common_kind is Kind.BINARY:
        return kind([random.getrandbits(1) for _ in range(space.dim)])
    unit = np.array([random.random() for _ in range(space.dim)])
    step_counts = np.maximum(space.upper - space.lower, 1)
    is_stepped = (space.kinds >= Kind.INTEGER) & (space.kinds != Kind.PERMUTATION)
    return kind(space.decode(space.from_unit(np.where(is_stepped, unit * (step_counts + 1) // 1 / step_counts, unit))))


def create_operators(space: Space, objective_count: int) -> dict[str, Callable[..., Any]]:
    """Return `mate`, `mutate` and `select` for `space`."""
    rate = 1 / space.dim
    mate: Callable[..., Any] = partial(tools.cxUniform, indpb=0.5)
    mutate: Callable[..., Any] = partial(mutate_mixed, space=space)
    if space.is_linear:
        options = {"eta": _DISTRIBUTION_INDEX, "low": space.lower.tolist(), "up": space.upper.tolist()}
        mate = partial(tools.cxSimulatedBinaryBounded, **options)
        mutate = partial(tools.mutPolynomialBounded, **options, indpb=rate)
    elif space.common_kind is Kind.BINARY:
        mutate = partial(tools.mutFlipBit, indpb=rate)
    elif space.common_kind is Kind.PERMUTATION:
        mate, mutate = tools.cxOrdered, tools.mutInversion
    select = partial(tools.selTournament, tournsize=3) if objective_count == 1 else tools.selNSGA2
    return {"mate": mate, "mutate": mutate, "select": select}


def mutate_mixed(individual: AnyIndividual, space: Space) -> tuple[AnyIndividual]:
    """Change each gene with probability 1 / dim: a number by a normal step, and a category to another option."""
    unit = space.to_unit(space.encode([individual]))[0]
    columns = [column for column in range(space.dim) if random.random() * space.dim < 1]
    for column in columns:
        step_count = max(int(space.upper[column] - space.lower[column]), 1)
        if space.kinds[column] >= Kind.BINARY:
            unit[column] = (
                (round(unit[column] * step_count) + random.randint(1, step_count)) % (step_count + 1) / step_count
            )
        else:
            step = random.gauss(0, _MIXED_DEVIATION)
            unit[column] += step + np.sign(step) * (space.kinds[column] == Kind.INTEGER) / (2 * step_count)
    genes = space.decode(space.from_unit(np.clip(unit, 0, 1)))
    for column in columns:
        individual[column] = genes[column]
    return (individual,)
