"""DEAP's individuals as the core's arrays, and classes for users who have created none."""

import array
import copy
import struct
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import Any

import numpy as np
from deap import base

from pymoo_stop.core.box import Bounds
from pymoo_stop.core.values import Values
from pymoo_stop.core.variables import VariableCodec, Variables
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

type AnyIndividual = Any
"""A list, an `array.array` or an ndarray with a `fitness`. `creator` makes the classes while the script runs."""

TOKEN_ATTRIBUTE = "_stop_ticket"
"""The attribute of an individual that names its run. Checkpoints contain it."""


class FitnessMin(base.Fitness):
    """One objective, minimized."""

    weights = (-1.0,)


class FitnessMax(base.Fitness):
    """One objective, maximized."""

    weights = (1.0,)


class Individual(list[float]):
    """A list of genes with a fitness that is minimized. Unlike `creator`'s classes, workers can import it.

    Args:
        genes: Numbers.

    Examples:
        >>> Individual([0.5, 2.0]).fitness.weights
        (-1.0,)
    """

    fitness_class: type = FitnessMin

    def __init__(self, genes: Iterable[float] = ()) -> None:
        super().__init__(genes)
        self.fitness = self.fitness_class()

    def __deepcopy__(self, memo: dict[int, Any]) -> Individual:
        clone = type(self).__new__(type(self))
        clone[:] = self  # Genes are numbers, so they need no copies of their own.
        for name, value in vars(self).items():
            vars(clone)[name] = value if name == TOKEN_ATTRIBUTE else copy.deepcopy(value, memo)
        return clone


class MaxIndividual(Individual):
    """An `Individual` whose fitness is maximized.

    Args:
        genes: Numbers.

    Examples:
        >>> MaxIndividual([0.5, 2.0]).fitness.weights
        (1.0,)
    """

    fitness_class = FitnessMax


class _TwoObjectives(base.Fitness):
    weights = (-1.0,) * 2


class _ThreeObjectives(base.Fitness):
    weights = (-1.0,) * 3


class Individual2(Individual):
    """An `Individual` with two objectives, both minimized."""

    fitness_class = _TwoObjectives


class Individual3(Individual):
    """An `Individual` with three objectives, all minimized."""

    fitness_class = _ThreeObjectives


MINIMIZING_CLASSES: dict[int, type[Individual]] = {1: Individual, 2: Individual2, 3: Individual3}


def is_individual(value: object) -> bool:
    """Return whether a value has a fitness."""
    return hasattr(value, "fitness")


def list_individuals(result: object) -> list[AnyIndividual]:
    """Return the individuals that an operator has returned: one, several or none."""
    if is_individual(result):
        return [result]
    return list(filter(is_individual, result)) if isinstance(result, list | tuple) else []


class IndividualCodec:
    """Reads and writes individuals that are like the first ones of a run."""

    def __init__(self, first: Sequence[AnyIndividual], bounds: Bounds | None, variables: Variables | None) -> None:
        sample = first[0]
        if not isinstance(sample, list | array.array | np.ndarray) or getattr(sample, "ndim", 1) != 1:
            raise InputError(
                "Individuals must be flat lists, array.array or ndarrays. Sets, trees and other structures cannot be "
                f"recorded or transferred; got {sample!r:.100}"
            )
        self._codec = VariableCodec(first, bounds, variables)
        self.space = self._codec.space
        self.is_exact = isinstance(sample, list) or sample.itemsize == 8
        """Whether a point that is written can be read back to the last bit."""

    def encode(self, individuals: Sequence[AnyIndividual]) -> Array:
        """Return the individuals' codes (n, dim)."""
        return copy_genes(individuals) if self.space.is_linear else self._codec.encode(individuals)

    def write(self, individual: AnyIndividual, x: Array) -> None:
        """Put a point in place of an individual's genes."""
        overwrite_genes(individual, x.tolist() if self.space.is_linear else self._codec.decode(x))


def copy_genes(individuals: Sequence[AnyIndividual]) -> Array:
    """Copy genes that are numbers into an array (n, dim)."""
    try:
        if not isinstance(individuals[0], list):
            return np.array(individuals, dtype=float)
        pack = struct.Struct(f"{len(individuals[0])}d").pack  # From lists, this is twice as fast.
        return np.frombuffer(bytearray().join(starmap(pack, individuals))).reshape(len(individuals), -1)
    except TypeError, ValueError, struct.error:
        raise InputError("All individuals must have the same number of genes, each a number") from None


def has_constraints(individual: AnyIndividual) -> bool:
    """Return whether the loop, and not `evaluate`, checks the constraints of `individual`."""
    return isinstance(individual.fitness, base.ConstrainedFitness)


def get_violation(individual: AnyIndividual) -> float | None:
    """Return the total violation in the `ConstrainedFitness` of `individual`, or None if the loop has not set it."""
    violations = individual.fitness.constraint_violation
    return None if violations is None else float(np.sum(violations))


def read_objectives(values: Sequence[object], individual: AnyIndividual) -> Values:
    """Convert the `values` that `evaluate` returned for individuals like `individual`, with maximized ones negated."""
    signs = -np.sign(individual.fitness.weights)
    try:
        f = np.array(values, dtype=float).reshape(len(values), len(signs)) * signs
    except TypeError, ValueError:
        raise InputError(f"evaluate must return a tuple of {len(signs)} numbers; got {values[0]!r:.60}") from None
    return Values(f, np.empty((len(f), 0)))


def overwrite_genes(individual: AnyIndividual, genes: list[Any]) -> None:
    """Put these genes in place of an individual's."""
    individual[:] = array.array(individual.typecode, genes) if isinstance(individual, array.array) else genes
