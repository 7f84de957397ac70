"""A pymoo algorithm as a solver of one objective."""

import copy
from typing import Any

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.mixed import MixedVariableSampling
from pymoo.core.problem import Problem
from pymoo.termination.max_eval import MaximumFunctionCallTermination

from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.encoding import create_operators, declare_variables, encode_points, is_mixed
from pymoo_stop.engine.objective import Objective
from pymoo_stop.utils.arrays import Array


class ObjectiveProblem(Problem):
    """An `Objective` as a problem for `algorithm`, with dicts as points if its sampling returns those.

    It also has the other attributes of the user's problem, which a repair may read.
    """

    def __init__(self, objective: Objective, algorithm: Algorithm) -> None:
        sampling = internals.get_sampling(algorithm)
        self.has_dicts = isinstance(sampling, MixedVariableSampling) or (sampling is None and is_mixed(objective.space))
        super().__init__(
            n_obj=objective.n_objectives,
            n_ieq_constr=objective.n_constraints - objective.equality_count,
            n_eq_constr=objective.equality_count,
            **declare_variables(objective.space, as_dicts=self.has_dicts),
        )
        self._objective = objective
        if objective.space.is_discrete and objective.problem is not None:
            attributes = {name: value for name, value in vars(objective.problem).items() if name != "vars"}
            self.__dict__ = attributes | self.__dict__

    @property
    def operators(self) -> dict[str, Any]:
        """The sampling and the variation for its variables."""
        return create_operators(self._objective.space)

    def _evaluate(self, x: Array, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        self._objective(encode_points(self._objective.space, x))
        f, _, h, residuals = self._objective.latest.arrays
        out["F"] = f
        out["G"] = self._objective.latest.constraints[:, : self.n_ieq_constr]
        if self.n_eq_constr:
            out["H"] = np.full((len(x), self.n_eq_constr), np.inf) if h is None else h
        if residuals is not None:
            out["residuals"] = residuals

    def __deepcopy__(self, memo: dict[int, Any]) -> ObjectiveProblem:
        return self


def set_up(algorithm: Any, problem: Any, budget: int, rng: np.random.Generator) -> Any:
    """Return a copy of `algorithm` that is ready to run. Its seed is never 0, which pycma reads as none."""
    termination = MaximumFunctionCallTermination(budget)
    return copy.deepcopy(algorithm).setup(problem, termination=termination, seed=int(rng.integers(1, 2**31)))


class PymooSolver:
    """Solves a source with a copy of `algorithm`."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        size = getattr(algorithm, "pop_size", None)
        self.size = getattr(size, "value", size)

    def __call__(self, objective: Objective, rng: np.random.Generator) -> None:
        set_up(self.algorithm, ObjectiveProblem(objective, self.algorithm), objective.budget, rng).run()
