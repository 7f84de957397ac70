"""What is known of pymoo's algorithms by their class, and where they keep things that are not public."""

from contextlib import suppress
from typing import Any

import numpy as np
from pymoo.algorithms.base.local import LocalSearch
from pymoo.core.algorithm import Algorithm, LoopwiseAlgorithm
from pymoo.core.evaluator import Evaluator
from pymoo.core.problem import Problem

from pymoo_stop.utils.arrays import Array, normalize_columns

LOCAL_SAMPLE_SIZE = 20
"""The random points among which a local search, CMA-ES included, picks its start."""

_WORKS = "GA, DE, PSO, the CMA-ES classes, ES, G3PCX, NSGA2, MOEAD and the other population algorithms"
SEEDING_HINT = "Seed it: pymoo_stop.minimize, or sampling=TransferSampling()."
_CLASSES_WITH_COPIES = ("MOCMAES", "COMOCMAES")
_SEED_FOR_ZERO = 2**31 - 1


def is_pymoo_class(algorithm: Algorithm, *names: str) -> bool:
    """Tell by name, which spares importing pycma, or Optuna, for an algorithm that is neither."""
    return any(kind.__name__ in names and kind.__module__.startswith("pymoo.") for kind in type(algorithm).__mro__)


def is_cma(algorithm: Algorithm) -> bool:
    """Return whether an algorithm is one of pymoo's three CMA-ES classes."""
    return is_pymoo_class(algorithm, "CMAES", "SimpleCMAES")


def takes_one_objective(algorithm: Algorithm) -> bool:
    """Return whether an algorithm is one of those that pymoo files under a single objective."""
    return type(algorithm).__module__.startswith("pymoo.algorithms.soo.") and not is_pymoo_class(
        algorithm, "RandomSearch"
    )


def is_local_search(algorithm: Algorithm) -> bool:
    """Return whether an algorithm goes on from the best of its first points alone."""
    return isinstance(algorithm, LocalSearch)


def is_loopwise(algorithm: Algorithm) -> bool:
    """Return whether an algorithm evaluates a generation in many small steps."""
    return isinstance(algorithm, LoopwiseAlgorithm) and not is_local_search(algorithm)


def chooses_all_points(algorithm: Algorithm) -> bool:
    """Return whether an algorithm can be neither seeded nor injected into."""
    return is_pymoo_class(
        algorithm, "DIRECT", "Optuna", "BracketSearch", "LineSearch", "SciPyMinimize", "LocalSearchScipy"
    )


def describe_injection_refusal(algorithm: Algorithm) -> str | None:
    """Say why an overwritten offspring would corrupt an algorithm's search; None if it would not."""
    name = type(algorithm).__name__
    if chooses_all_points(algorithm):
        return f"{name} chooses its own points and cannot use transfer. It works with {_WORKS}."
    if is_cma(algorithm):
        parallel = getattr(algorithm, "parallelize", True)
        return None if parallel else f"{name}(parallelize=False) cannot take injected points; use parallelize=True"
    if is_pymoo_class(algorithm, *_CLASSES_WITH_COPIES):
        return f"{name} keeps private copies of its offspring, and cannot use TransferCallback. {SEEDING_HINT}"
    if is_local_search(algorithm):
        return f"{name} cannot use TransferCallback. Seed it: pymoo_stop.minimize, or {name}(x0=TransferSampling())."
    return None


def get_sampling(algorithm: Algorithm) -> object:
    """Return what makes an algorithm's first points: a sampling, or the user's own array or population."""
    return getattr(getattr(algorithm, "initialization", algorithm), "sampling", None)


def get_innermost_evaluator(algorithm: Algorithm) -> Evaluator:
    """Return the evaluator that does the work. pymoo's constraint handling wraps it in one that counts nothing."""
    evaluator = algorithm.evaluator
    while isinstance(getattr(evaluator, "wrapped", None), Evaluator):
        evaluator = evaluator.wrapped
    return evaluator


def may_keep_private_copies(algorithm: Algorithm) -> bool:
    """Return whether `algorithm` is known to keep copies of its offspring, or creates them with a user's code."""
    is_known = type(algorithm)._infill.__module__.startswith(("pymoo.", "pymoo_stop."))
    return not is_known or is_pymoo_class(algorithm, *_CLASSES_WITH_COPIES)


def find_private_copy(algorithm: Algorithm, x: Array) -> str | None:
    """Return the name of an attribute in which `algorithm` keeps its offspring `x`, perhaps rescaled, for later use."""
    methods = {name: value for base in reversed(type(algorithm).__mro__) for name, value in vars(base).items()}
    readers = [method for name, method in methods.items() if name not in ("__init__", "_setup", "_infill")]
    read_names = {name for method in readers for name in getattr(getattr(method, "__code__", None), "co_names", ())}
    for name, value in vars(algorithm).items():
        if name not in read_names or not isinstance(value, np.ndarray | list):
            continue
        with suppress(TypeError, ValueError):  # It holds other objects than numbers.
            copy = np.array(value, float)
            if copy.shape == x.shape and np.allclose(*(map(normalize_columns, (copy, x)) if len(x) > 2 else (copy, x))):
                return name
    return None


def front_is_downloaded_or_drawn(problem: Problem) -> bool:
    """Return whether pymoo would fetch a problem's front from the internet, or estimate it from random points."""
    methods = [vars(kind).get("_calc_pareto_front") for kind in type(problem).__mro__]
    names = {name for method in methods for name in getattr(getattr(method, "__code__", None), "co_names", ())}
    return not names.isdisjoint({"Remote", "load_pareto_front_from_file", "_calc_pareto_set_interior"})


def get_cma_options(algorithm: Algorithm) -> dict[str, Any]:
    """Return the options that a CMA-ES hands to pycma; none for another algorithm."""
    if not is_cma(algorithm):
        return {}
    return algorithm.options if is_pymoo_class(algorithm, "CMAES") else algorithm.opts


def replace_zero_seed(algorithm: Algorithm) -> None:
    """Replace the seed 0, which pycma reads as no seed, in an algorithm that has been set up."""
    if get_cma_options(algorithm).get("seed") == 0:
        get_cma_options(algorithm)["seed"] = _SEED_FOR_ZERO


def get_fixed_variables(algorithm: Algorithm) -> dict[int, float]:
    """Return the values, in the problem's coordinates, that pycma's option `fixed_variables` pins."""
    fixed = get_cma_options(algorithm).get("fixed_variables") or {}
    point = np.array([fixed.get(column, 0.0) for column in range(algorithm.problem.n_var if fixed else 0)])
    return {column: float(algorithm.norm.backward(point)[column]) for column in fixed}


def round_integer_variables(algorithm: Algorithm, x: Array) -> Array:
    """Round the columns of the points `x` that pycma's option `integer_variables` lists, in pycma's coordinates."""
    columns = np.array(get_cma_options(algorithm).get("integer_variables", ()), int)
    if len(columns):
        bounds = (
            algorithm.problem.bounds() if algorithm.problem.has_bounds() else np.outer([-1, 1], [np.inf] * len(x.T))
        )
        lower, upper = (algorithm.norm.forward(bound)[columns] for bound in bounds)
        normalized = algorithm.norm.forward(x).copy()
        normalized[:, columns] = np.clip(np.rint(normalized[:, columns]), np.ceil(lower), np.floor(upper))
        x[:, columns] = algorithm.norm.backward(normalized)[:, columns]
    return x


def remove_bounds(algorithm: Algorithm) -> None:
    """Let a CMAES that has been set up sample outside its problem's box."""
    algorithm.options["bounds"] = [-np.inf, np.inf]
