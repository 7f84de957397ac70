"""One call that fills a toolbox."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from deap import tools
from deap.base import Toolbox

from deap_stop.fitness import Fitness
from deap_stop.hooks import check_toolbox, configure_toolbox, get_tracker, get_user_function
from deap_stop.individuals import MINIMIZING_CLASSES, Individual, MaxIndividual
from deap_stop.operators import create_individual, create_operators
from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.catalog.names import get_instance
from pymoo_stop.core.variables import describe_variables
from pymoo_stop.methods.names import DEFAULT_METHOD, MethodLike
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.utils.random_streams import seed_global_generators
from pymoo_stop.utils.validation import InputError

_DEFAULTS_ATTRIBUTE = "from_deap_stop"


def register(
    toolbox: Toolbox,
    problem: Any,
    *,
    transfer: MethodLike | bool | None = None,
    knowledge_base: KnowledgeBase | None = None,
    align: str | None = None,
    individual: Callable[[Iterable[float]], Any] | None = None,
    maximize: bool | None = None,
    **options: Any,
) -> Instance:
    """Add `evaluate`, `individual`, `population`, `mate`, `mutate` and `select` for one of our problems.

    The operators suit its variables: real, binary or a permutation. What you have registered is kept; what an
    earlier call registered is replaced.

    Args:
        toolbox: Your toolbox.
        problem: As in `pymoo_stop.get_problem`, like `options`.
        transfer: A method to inject with, or True for the default.
        knowledge_base: Runs to use in place of the problem's own.
        align: Where bounds differ, "native" keeps a point's values and "box" its normalized position.
        individual: The class of the individuals.
        maximize: Whether `evaluate` returns the negated value, as it does if the class's fitness is maximized.

    Returns:
        The problem's instance.

    Examples:
        >>> toolbox = Toolbox()
        >>> register(toolbox, "stop5", k=10, transfer="auto").name
        'Ackley-Ta-m1-25-10'
    """
    check_toolbox(toolbox)
    if transfer is None:
        transfer = knowledge_base is not None
    method = transfer if not isinstance(transfer, bool) else DEFAULT_METHOD if transfer else "N"
    config = TransferConfig.from_options(method, knowledge_base, align=align)
    instance = get_instance(problem, **options)
    box = instance.target.box
    objectives = instance.target.n_objectives
    space = instance.target.space

    kind = individual or (
        MaxIndividual if maximize and objectives == 1 else MINIMIZING_CLASSES.get(objectives, Individual)
    )
    make = toolbox.individual if _is_user_defined(toolbox, "individual") else partial(create_individual, kind, space)
    fitness = Fitness(instance, maximize=_is_maximized(make, box.dim, objectives, maximize))
    if _is_user_defined(toolbox, "evaluate"):
        warnings.warn(
            f"The toolbox keeps the evaluate that it had, not {instance.name}'s. To change that, call "
            'toolbox.unregister("evaluate") first.',
            stacklevel=2,
        )
    add_missing(toolbox, evaluate=fitness, individual=make, population=partial(tools.initRepeat, list, make))
    add_missing(toolbox, **create_operators(space, objectives))
    injection = None if config.method.strategy is None else config
    options_before = get_tracker(toolbox).options
    task: dict[str, Any] = {"bounds": (box.lower, box.upper), "features": dict(instance.target.features)}
    if not (space.is_linear and (options_before.instance is None or options_before.instance.target.space.is_linear)):
        task["variables"] = describe_variables(space)
    configure_toolbox(toolbox, replace(options_before, instance=instance, transfer=injection, **task))
    return instance


def add_missing(toolbox: Toolbox, **functions: Callable[..., Any]) -> None:
    """Register each function unless the user has registered one of that name."""
    for name, function in functions.items():
        if not _is_user_defined(toolbox, name):
            toolbox.register(name, function)
            vars(toolbox).setdefault(_DEFAULTS_ATTRIBUTE, {})[name] = _get_registered(toolbox, name)


def _get_registered(toolbox: Toolbox, name: str) -> Any:
    return get_user_function(getattr(toolbox, name, None))


def _is_user_defined(toolbox: Toolbox, name: str) -> bool:
    return hasattr(toolbox, name) and getattr(toolbox, _DEFAULTS_ATTRIBUTE, {}).get(name) is not _get_registered(
        toolbox, name
    )


def _is_maximized(make: Callable[[], Any], dim: int, objectives: int, maximize: bool | None) -> bool:
    """Look at one individual, without using up the script's random numbers."""
    with seed_global_generators(np.random.default_rng(0)):
        sample = make()
    weights: Any = getattr(getattr(sample, "fitness", None), "weights", ())
    if len(sample) != dim or len(weights) != objectives or len(set(np.sign(weights))) > 1:
        raise InputError(
            f"The problem needs individuals with {dim} genes and {objectives} fitness weights of one sign; "
            f"these have {len(sample)} and the weights {weights}"
        )
    if maximize not in (None, weights[0] > 0):
        raise InputError(f"maximize={maximize} contradicts the individuals' fitness weights {weights}")
    return weights[0] > 0
