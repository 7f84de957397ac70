"""A study's algorithms and methods by name."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from pymoo_stop.adapters.algorithms.base import Host
from pymoo_stop.adapters.algorithms.in_engine import EngineHost
from pymoo_stop.adapters.algorithms.in_function import FunctionHost
from pymoo_stop.adapters.lookup import is_pymoo
from pymoo_stop.engine.assisted import SEARCHES
from pymoo_stop.engine.backbones import BACKBONES, Backbone
from pymoo_stop.methods.names import MethodLike, get_strategy
from pymoo_stop.transfer.method import Method
from pymoo_stop.transfer.strategy import get_strategy_name
from pymoo_stop.utils.validation import InputError, create_choice_error, find_choice, get_object_name, normalize_name
lazy from pymoo_stop.adapters.algorithms.in_deap import MuPlusLambda, RestartedCMA, SimpleGA
lazy from pymoo_stop.adapters.algorithms.in_pymoo import (
    FrontHost,
    PymooHost,
    RestartedCMAES,
    create_default_host,
    create_surrogate_host,
)
lazy from pymoo_stop.adapters.algorithms.local_search import LocalSearch
lazy from pymoo_stop.adapters.algorithms.peers import COBYQA, SLSQP, LeastSquares, Pycma

DEFAULT_PEERS = ("slsqp", "cobyqa", "pycma")
PEERS = (*DEFAULT_PEERS, "least-squares")
RESTART_CAP = 4000

_CMA_VARIANTS: dict[str, dict[str, Any]] = {"": {}, "-capped": {"cap": RESTART_CAP}, "-valley": {"valley": True}}
# Each factory is a function, so that a framework is imported only when it is used.
_NAMED: dict[str, Callable[[], Host]] = {
    **{
        f"pymoo-{name}": partial(lambda name: create_default_host(name), name)
        for name in ("ga", "de", "pso", "es", "g3pcx")
    },
    **{
        f"pymoo-cmaes{end}": partial(lambda **options: RestartedCMAES(**options), **options)
        for end, options in _CMA_VARIANTS.items()
    },
    **{
        f"pymoo-{name}": partial(lambda name: FrontHost(name), name) for name in ("nsga2", "nsga3", "moead", "sms-emoa")
    },
    **{name: partial(lambda name: create_surrogate_host(name), name) for name in SEARCHES},
    "slsqp": lambda: SLSQP(),
    "cobyqa": lambda: COBYQA(),
    "pycma": lambda: Pycma(),
    "least-squares": lambda: LeastSquares(),
    "local-search": lambda: LocalSearch(),
    "deap-nsga2": lambda: MuPlusLambda(),
    "deap-ga": lambda: SimpleGA(),
    **{
        f"deap-cma{end}": partial(lambda **options: RestartedCMA(**options), **options)
        for end, options in _CMA_VARIANTS.items()
    },
}
ALGORITHMS = (*BACKBONES, *_NAMED)


def get_method(method: MethodLike) -> tuple[str, Method]:
    """Return a method's canonical name and its use. After a name, "+seed" also seeds, and "+seed-only" only seeds."""
    name, _, last = method.rpartition("+") if isinstance(method, str) else ("", "", "")
    ending = find_choice(last, ["seed", "seed-only"])
    if ending is None:
        strategy = get_strategy(method)
        return get_strategy_name(strategy), Method(strategy)
    strategy = get_strategy(name) if name else None
    if strategy is None:
        raise InputError(f"+{ending} must follow a method that transfers, as in WD+{ending}")
    return f"{get_strategy_name(strategy)}+{ending}", Method(strategy, seeds=True, injects=ending == "seed")


def get_host(algorithm: Any) -> tuple[str, Host]:
    """Return an algorithm's canonical name, and what runs it."""
    if isinstance(algorithm, str):
        return _get_named_host(algorithm)
    if isinstance(algorithm, Host):
        return get_object_name(algorithm), algorithm
    if isinstance(algorithm, type) and (issubclass(algorithm, Backbone) or hasattr(algorithm, "infill")):
        algorithm = algorithm()
    if isinstance(algorithm, Backbone):
        names = (name for name, backbone in BACKBONES.items() if backbone == algorithm)
        return next(names, f"{normalize_name(get_object_name(algorithm))}-custom"), EngineHost(algorithm)
    if is_pymoo(algorithm, "Algorithm"):
        return get_object_name(algorithm), PymooHost(algorithm)
    try:
        inspect.signature(algorithm).bind_partial(None, None)
    except TypeError, ValueError:
        raise InputError(
            f"An algorithm must be a name, a pymoo algorithm, or a function of (objective, rng); got {algorithm!r:.80}"
        ) from None
    return get_object_name(algorithm), FunctionHost(algorithm)


def _get_named_host(algorithm: str) -> tuple[str, Host]:
    name = find_choice(algorithm, ALGORITHMS)
    if name is None:
        raise create_choice_error("algorithm", algorithm, ALGORITHMS, "; or your own, as module:name")
    return name, EngineHost(BACKBONES[name]) if name in BACKBONES else _NAMED[name]()
