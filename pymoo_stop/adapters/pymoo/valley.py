"""The valley follower inside pymoo's CMA-ES."""

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.callback import Callback
from pymoo.core.population import Population
from pymoo.util.optimum import filter_optimum

from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.gaussian import Distribution, get_pycma_state
from pymoo_stop.adapters.pymoo.problem_properties import get_box
from pymoo_stop.engine.valley import ValleyTracker
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

_ATTRIBUTE = "_stop_valley"


class ValleyFollower(Callback):
    """Lets CMAES, BIPOPCMAES or SimpleCMAES jump along a curved valley. Its trial points are counted.

    Examples:
        >>> from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
        >>> from pymoo.optimize import minimize
        >>> from pymoo_stop import get_problem
        >>> result = minimize(get_problem("bent-cigar"), CMAES(), ("n_evals", 300), seed=1, callback=ValleyFollower())
    """

    def update(self, algorithm: Algorithm) -> None:
        """Take a generation, and perhaps jump."""
        if not internals.is_cma(algorithm):
            name = type(algorithm).__name__
            raise InputError(f"ValleyFollower works with CMAES, BIPOPCMAES and SimpleCMAES, not {name}")
        es = get_pycma_state(algorithm)
        if es is None or not algorithm.has_next():
            return
        followed, follower = vars(algorithm).get(_ATTRIBUTE, (None, None))
        if followed != id(es):  # A start or a restart: this population is not from its distribution.
            box = get_box(algorithm.problem) if algorithm.problem.has_bounds() else None
            vars(algorithm)[_ATTRIBUTE] = id(es), ValleyTracker(box)
            return
        jump = follower.add_generation(
            algorithm.pop.get("X"), _get_objectives(algorithm.pop), lambda x: _evaluate_trial(algorithm, x)
        )
        if jump is not None:
            Distribution(algorithm).apply_jump(jump)


def _get_objectives(members: Population) -> Array:
    return np.array([member.f if member.feas else np.inf for member in members], float)


def _evaluate_trial(algorithm: Algorithm, x: Array) -> float:
    trial = Population.new(X=x[None])
    algorithm.evaluator.eval(algorithm.problem, trial, algorithm=algorithm)
    algorithm.opt = filter_optimum(Population.merge(algorithm.opt, trial), least_infeasible=True)
    return float(_get_objectives(trial)[0])
