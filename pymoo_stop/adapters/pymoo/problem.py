"""Our instances as pymoo problems, and a user's pymoo problem as a task."""

import os
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.problem import Problem

from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.encoding import (
    create_operators,
    declare_variables,
    decode_points,
    encode_points,
    get_space,
    is_mixed,
)
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.core.values import Values
from pymoo_stop.core.variables import Variables
from pymoo_stop.problems.interval import IntervalCoverage
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.pymoo_objects import create_constraint_encoding, parse_residuals
from pymoo_stop.utils.arrays import Array, copy_read_only
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import InputError


class StopProblem(Problem):
    """The target of an `instance`, as a vectorized pymoo problem. `get_problem` makes one.

    Noise follows the seed of the algorithm that evaluates. Under ask and tell, where no algorithm
    is passed, it follows the instance's seed.
    """

    def __init__(self, instance: Instance) -> None:
        task = instance.target
        self.instance = instance
        self.has_dicts = is_mixed(task.space)
        self._noise = {os.getpid(): create_rng("noise", instance.name, instance.seed)} if task.noise else {}
        super().__init__(
            n_obj=task.n_objectives,
            n_ieq_constr=3 if isinstance(task, IntervalCoverage) else task.n_constraints,
            requires_kwargs=bool(task.noise),
            **declare_variables(task.space, as_dicts=self.has_dicts),
        )

    @property
    def knowledge_base(self) -> KnowledgeBase:
        """The sources' runs. They are solved on first use."""
        return self.instance.knowledge_base

    @property
    def features(self) -> dict[str, float]:
        """What a user would know of the task beforehand. Transfer uses them unless it is given others."""
        return dict(self.instance.target.features)

    @property
    def operators(self) -> dict[str, Any]:
        """The sampling and the variation for its variables, as in `GA(**problem.operators)`; empty for real ones."""
        return create_operators(self.instance.target.space)

    def name(self) -> str:
        """Return the instance's name."""
        return self.instance.name

    def pareto_set(self, *args: Any, **kwargs: Any) -> Array | None:
        """Return the best points (n, dim), or None where they are not known."""
        task = self.instance.target
        x = task.pareto_set()
        return None if x is None else decode_points(task.space, x, self)

    def pareto_front(self, *args: Any, **kwargs: Any) -> Array | None:
        """Return their noise-free objectives (n, objectives), or None where they are not known."""
        return self.instance.target.pareto_front()

    def _evaluate(self, x: Array, out: dict[str, Any], *args: Any, algorithm: Any = None, **kwargs: Any) -> None:
        task = self.instance.target
        x = np.ascontiguousarray(encode_points(task.space, x) if self.has_dicts else x, dtype=float)
        if x.ndim != 2 or x.shape[1] != self.n_var:  # pymoo checks arrays, but not lists.
            raise InputError(f"x must be an array of shape (n, {self.n_var}); got {x.shape}")
        if "dF" in out:
            raise InputError(f"{self.name()} is a black box and has no gradient; leave out dF")
        if self.n_ieq_constr and isinstance(task, IntervalCoverage):
            out["F"] = task.compute_cost(x)
            out["G"] = task.compute_constraints(x)
        elif self.n_ieq_constr:
            values = task.evaluate(x)
            out["F"], out["G"] = values.f, values.constraints
        else:
            out["F"] = task.values(x)
        if task.noise:
            rng = self._get_noise_rng() if algorithm is None else algorithm.random_state
            out["F"] = task.add_noise(x, out["F"], rng.random(len(x)))

    def _get_noise_rng(self) -> np.random.Generator:
        # A copy in another process gets fresh entropy. With the copied state, every worker would draw alike.
        if os.getpid() not in self._noise:
            self._noise[os.getpid()] = np.random.default_rng()
        return self._noise[os.getpid()]


class ProblemTask(BaseTask):
    """A pymoo problem. `variables` gives the kinds that it does not declare."""

    rowwise = False
    precise = True

    def __init__(self, problem: Any, name: str | None = None, variables: Variables | None = None) -> None:
        self.problem = problem
        self.name = name or problem.name()
        self.n_objectives = problem.n_obj
        space = get_space(problem, variables)
        self.box = space.box
        if not space.is_linear or space.names is not None:
            self.space = space
        self.n_constraints = problem.n_constr
        self.equality_count = problem.n_eq_constr

    def with_optimum(self) -> ProblemTask:
        """Take over the problem's optimum, if it states one."""
        optimum = self.problem.pareto_set()
        if optimum is not None:
            self.optimum = copy_read_only(np.reshape(optimum, (-1, self.dim))[0])
        return self

    def pareto_front(self) -> Array | None:
        if internals.front_is_downloaded_or_drawn(self.problem):
            return None
        try:
            front = self.problem.pareto_front()
        except Exception:  # With many objectives, some need directions from the user.
            return None
        return None if front is None else np.array(front, float).reshape(-1, self.n_objectives)

    def values(self, x: Array) -> Array:
        return self.evaluate(x).f

    def evaluate(self, x: Array) -> Values:
        problem = self.problem
        out = problem.evaluate(
            decode_points(self.space, x, problem), return_values_of=["F", "G", "H"], return_as_dictionary=True
        )
        encoding = create_constraint_encoding(Individual.default_config(), problem.n_constr)
        g = out["G"] if problem.n_ieq_constr else np.empty((len(x), 0))
        residuals = parse_residuals(out.get("residuals") if problem.n_obj == 1 else None).reshape(len(x), -1)
        return encoding.create_values(out["F"], g, out["H"] if problem.n_eq_constr else None, residuals)
