"""The variables of a `Space` in pymoo: their declaration, their form in `X`, and suitable genetic operators."""

from typing import Any

import numpy as np
from pymoo.core.mixed import MixedVariableDuplicateElimination, MixedVariableMating, MixedVariableSampling
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.operators.sampling.rnd import BinaryRandomSampling, IntegerRandomSampling, PermutationRandomSampling
lazy from pymoo.operators.crossover.ox import OrderCrossover
lazy from pymoo.operators.crossover.sbx import SBX
lazy from pymoo.operators.crossover.ux import UniformCrossover
lazy from pymoo.operators.mutation.bitflip import BitflipMutation
lazy from pymoo.operators.mutation.inversion import InversionMutation
lazy from pymoo.operators.mutation.pm import PM
lazy from pymoo.operators.repair.rounding import RoundingRepair

from pymoo_stop.adapters.pymoo.problem_properties import get_box
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.core.variables import Variables, create_space
from pymoo_stop.storage.pymoo_objects import get_declared_kind, parse_declared_variables
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError


def is_mixed(space: Space) -> bool:
    """Return whether pymoo needs `vars` for `space`, and a dict for each point."""
    return space.is_discrete and space.common_kind in (None, Kind.CHOICE)


def get_space(problem: Problem, variables: Variables | None) -> Space:
    """Return the variables that `problem` declares, with the user's description `variables`."""
    if getattr(problem, "vars", None) is not None:
        bounds, descriptions = parse_declared_variables(problem, variables)
        space = create_space(len(descriptions), bounds, descriptions)
    elif (kind := get_declared_kind(problem)) in (None, Kind.REAL) and variables is None:
        return Space.from_box(get_box(problem))
    else:
        dim = problem.n_var if problem.n_var > 0 else np.size(problem.xl)
        has_bounds = problem.has_bounds()
        may_be_permutation = not has_bounds or (np.all(problem.xl == 0) and np.isin(problem.xu, (dim - 1, dim)).all())
        if kind is Kind.INTEGER and variables is None and dim > 2 and may_be_permutation:
            raise InputError(
                f"The variables of {problem.name()} may be a permutation or independent integers. Pass "
                'variables="permutation" or variables="integer".'
            )
        space = create_space(dim, (problem.xl, problem.xu) if has_bounds else None, variables, kind)
    if not space.is_bounded:
        raise InputError(f"{problem.name()} has a real variable without bounds; a study needs both")
    return space


def declare_variables(space: Space, *, as_dicts: bool) -> dict[str, Any]:
    """Return the arguments of a pymoo problem with the variables of `space`; `as_dicts` declares them as `vars`."""
    if not as_dicts:
        vtype = bool if space.common_kind is Kind.BINARY else int if (space.kinds >= Kind.INTEGER).all() else float
        return {"n_var": space.dim, "xl": space.lower, "xu": space.upper, "vtype": vtype}
    declared: dict[str, object] = {}
    for column, kind in enumerate(space.kinds.tolist()):
        bounds = space.decode_number(column, space.lower[column]), space.decode_number(column, space.upper[column])
        if kind == Kind.CHOICE:
            declared[space.name(column)] = Choice(options=list(space.options[column]))
        else:
            variable = Binary() if kind == Kind.BINARY else (Integer if kind == Kind.INTEGER else Real)(bounds=bounds)
            declared[space.name(column)] = variable
    return {"vars": declared}


def decode_points(space: Space, x: Array, problem: Problem) -> Array:
    """Return the codes `x` (n, dim) in the form that `problem` evaluates."""
    if getattr(problem, "vars", None) is not None:
        return np.array([dict(zip(problem.vars, space.decode(row), strict=True)) for row in x], object)
    if space.options:
        return np.array(list(map(space.decode, x)), object)
    return x.astype(declare_variables(space, as_dicts=False)["vtype"])


def encode_points(space: Space, points: Array) -> Array:
    """Return the codes (n, dim) of pymoo's `points`, which are rows or dicts."""
    if len(points) and isinstance(points[0], dict):
        return space.encode([[point[space.name(column)] for column in range(space.dim)] for point in points])
    return space.encode(points)


def create_operators(space: Space) -> dict[str, Any]:
    """Return the arguments with which pymoo's GA or NSGA2 searches `space`; none for real variables."""
    if is_mixed(space):
        duplicates = MixedVariableDuplicateElimination()
        mating = MixedVariableMating(eliminate_duplicates=duplicates)
        return {"sampling": MixedVariableSampling(), "mating": mating, "eliminate_duplicates": duplicates}
    match space.common_kind:
        case Kind.BINARY:
            return {"sampling": BinaryRandomSampling(), "crossover": UniformCrossover(), "mutation": BitflipMutation()}
        case Kind.PERMUTATION:
            return {
                "sampling": PermutationRandomSampling(),
                "crossover": OrderCrossover(),
                "mutation": InversionMutation(),
            }
        case Kind.INTEGER:
            rounded = {"eta": 3.0, "vtype": float, "repair": RoundingRepair()}
            return {"sampling": IntegerRandomSampling(), "crossover": SBX(**rounded), "mutation": PM(**rounded)}
    return {}
