"""The number of evaluations that the termination of a pymoo algorithm allows."""

import math
from collections.abc import Callable

from pymoo.core.algorithm import Algorithm
from pymoo.core.termination import TerminateIfAll, Termination


def get_evaluation_limit(algorithm: Algorithm) -> float:
    """Return the evaluation count at which the run ends at the latest; infinity if no criterion ensures one."""
    return _combine_limits(algorithm.termination, lambda criterion: _get_attribute(criterion, "n_max_evals"))


def get_generation_limit(algorithm: Algorithm) -> float:
    """Return the generation count at which the run ends at the latest; infinity if no criterion ensures one."""
    return _combine_limits(algorithm.termination, lambda criterion: _get_attribute(criterion, "n_max_gen"))


def get_budget(algorithm: Algorithm, first_size: int, generation_size: int) -> int | None:
    """Return the largest number of evaluations without transfer, or None if it is unknown.

    The first generation has `first_size` evaluations, and each later one `generation_size`.
    """

    def get_limit(criterion: Termination) -> float:
        by_generations = first_size + (_get_attribute(criterion, "n_max_gen") - 1) * generation_size
        return min(_get_attribute(criterion, "n_max_evals"), by_generations)

    budget = _combine_limits(algorithm.termination, get_limit)
    return None if budget == math.inf else max(int(budget), first_size)


def _get_attribute(criterion: Termination, name: str) -> float:
    limit = getattr(criterion, name, None)
    return math.inf if limit is None else limit


def _combine_limits(termination: object, get_limit: Callable[[Termination], float]) -> float:
    if isinstance(termination, TerminateIfAll):
        return max((_combine_limits(criterion, get_limit) for criterion in termination.criteria), default=math.inf)
    if isinstance(termination, list | tuple):
        return min((_combine_limits(criterion, get_limit) for criterion in termination), default=math.inf)
    if isinstance(termination, Termination):
        return min(get_limit(termination), _combine_limits(list(vars(termination).values()), get_limit))
    return math.inf
