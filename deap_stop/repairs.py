"""Making a transferred point obey what a toolbox's operators keep."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from deap_stop.individuals import AnyIndividual, is_individual, overwrite_genes
from pymoo_stop.core.box import Bounds
from pymoo_stop.utils.validation import InputError

Function = Callable[..., Any]


def find_bounds(functions: Mapping[str, Function]) -> Bounds | None:
    """Return the `low` and `up` with which a bounded operator has been registered."""
    for name in "mutate", "mate":
        keywords = getattr(functions.get(name), "keywords", {})
        if "low" in keywords and "up" in keywords:
            return keywords["low"], keywords["up"]
    return None


def needs_repair(repair: Function | None, functions: Mapping[str, Function]) -> bool:
    """Return whether `repair_individual` could change anything."""
    return repair is not None or _is_decorated(functions.get("mate")) or _is_decorated(functions.get("mutate"))


def repair_individual(
    individual: AnyIndividual, repair: Function | None, functions: Mapping[str, Function]
) -> AnyIndividual:
    """Apply the user's `repair`, and the decorators of `mate` and `mutate`.

    A decorator cannot be taken off its operator, so the operator is made to do nothing: a crossover gets two equal
    parents, and a mutation the probability 0. A mutation without `indpb` is a last resort, for it moves the point.
    """
    if repair is not None:
        result = repair(individual)
        if result is not None and result is not individual:
            overwrite_genes(individual, list(result))
    mate, mutate = (functions[name] if _is_decorated(functions.get(name)) else None for name in ("mate", "mutate"))
    try:
        if mate is not None:
            individual = _get_first_individual(mate(individual, copy.deepcopy(individual)))
        if isinstance(mutate, partial) and "indpb" in mutate.keywords:
            individual = _get_first_individual(mutate(individual, indpb=0))
        elif mutate is not None and mate is None and repair is None:
            individual = _get_first_individual(mutate(individual))
    except TypeError as error:
        if repair is None:
            raise InputError(
                f"mate or mutate is decorated, and cannot be applied to a transferred point alone ({error}). "
                "Pass repair= to inject: a function that makes one individual valid."
            ) from None
    return individual


def _is_decorated(operator: Function | None) -> bool:
    """Return whether a registered operator wraps another function."""
    function = getattr(operator, "func", operator)
    cells = getattr(function, "__closure__", None) or ()
    return hasattr(function, "__wrapped__") or any(callable(cell.cell_contents) for cell in cells)


def _get_first_individual(result: Any) -> AnyIndividual:
    return result if is_individual(result) else result[0]
