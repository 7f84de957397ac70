"""pymoo's algorithms in a study."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.operators.sampling.lhs import LHS
from pymoo.operators.sampling.rnd import FloatRandomSampling
lazy from pymoo.algorithms.moo.moead import MOEAD
lazy from pymoo.algorithms.moo.nsga2 import NSGA2
lazy from pymoo.algorithms.moo.nsga3 import NSGA3
lazy from pymoo.algorithms.moo.sms import SMSEMOA
lazy from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
lazy from pymoo.algorithms.soo.nonconvex.de import DE
lazy from pymoo.algorithms.soo.nonconvex.es import ES
lazy from pymoo.algorithms.soo.nonconvex.g3pcx import G3PCX
lazy from pymoo.algorithms.soo.nonconvex.ga import GA
lazy from pymoo.algorithms.soo.nonconvex.pso import PSO
lazy from pymoo.util.ref_dirs import get_reference_directions

from pymoo_stop.adapters.algorithms.base import STEP_SIZE, OutsideHost, TransferOfRun, sample_cma_start
from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.encoding import create_operators, encode_points
from pymoo_stop.adapters.pymoo.hook import get_hook
from pymoo_stop.adapters.pymoo.repairs import find_repairs
from pymoo_stop.adapters.pymoo.solver import ObjectiveProblem, set_up
from pymoo_stop.adapters.pymoo.subscription import Subscription
from pymoo_stop.adapters.pymoo.surrogate_search import SurrogateSearch
from pymoo_stop.adapters.pymoo.valley import ValleyFollower
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Space
from pymoo_stop.core.variables import describe_variables
from pymoo_stop.engine.objective import Objective
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.transfer.log import TransferLog
from pymoo_stop.transfer.method import Method
from pymoo_stop.utils.arrays import Array

_POPULATION_SIZE = 50  # That of the backbones.
# These tests of pycma's would end a run that is still creeping along a valley.
_NO_EARLY_STOP = dict.fromkeys(("maxiter", "tolupsigma", "tolfacupx"), np.inf)


class PymooHost(OutsideHost):
    """Runs a copy of a pymoo algorithm. A user's algorithm may have operators for any variables."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self.is_surrogate = isinstance(algorithm, SurrogateSearch)

    def describe_incompatibility(self, task: BaseTask) -> str | None:
        if task.n_constraints and internals.is_pymoo_class(self.algorithm, "MOEAD"):
            return "takes no constraints"
        if self.is_surrogate and (limit := self.algorithm.max_objective_count) > 1:
            return f"takes at most {limit} objectives" if task.n_objectives > limit else None
        is_scalar = self.is_surrogate or internals.takes_one_objective(self.algorithm)
        return super().describe_incompatibility(task) if is_scalar else None

    def takes_space(self, space: Space) -> bool:
        if self.is_surrogate:
            return not space.has_partial_permutation
        sampling = internals.get_sampling(self.algorithm)
        is_continuous = type(sampling) in (FloatRandomSampling, LHS) or internals.is_local_search(self.algorithm)
        return not (space.is_discrete and is_continuous and not find_repairs(self.algorithm))

    def describe_refusal(self, method: Method) -> str | None:
        if method.strategy is None or internals.describe_injection_refusal(self.algorithm) is None:
            return None
        if internals.chooses_all_points(self.algorithm):
            return "chooses all of its points itself, so it runs only with the method N"
        seeds = method.seeds or method.strategy.opens
        return None if seeds else "cannot take injected points; write +seed-only after the method's name"

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        _run(_set_up_algorithm(self.algorithm, objective, objective.budget, rng, transfer), objective)


def _run(algorithm: Algorithm, objective: Objective) -> None:
    try:
        algorithm.run()
    finally:  # The objective ends a run whose last generation is not whole.
        members = algorithm.pop if algorithm.is_initialized else None
        if objective.n_objectives > 1 and members is not None:
            x, f, g = members.get("X", "F", "G")
            objective.note_population(Points.of(encode_points(objective.space, x), f, g))


class GeneticHost(PymooHost):
    """pymoo's GA with the backbone's population, and with operators for the task's variables."""

    def __init__(self) -> None:
        super().__init__(GA(pop_size=_POPULATION_SIZE))

    def takes_space(self, space: Space) -> bool:
        return not space.has_partial_permutation

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        PymooHost(GA(pop_size=_POPULATION_SIZE, **create_operators(objective.space))).run(objective, rng, transfer)


class FrontHost(OutsideHost):
    """One of pymoo's algorithms for multiple objectives, with the backbone's population."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def describe_incompatibility(self, task: BaseTask) -> str | None:
        return (
            PymooHost(self._create_algorithm(task.n_objectives)).describe_incompatibility(task)
            if task.n_objectives > 1
            else "takes multiple objectives"
        )

    def takes_space(self, space: Space) -> bool:
        return not space.is_discrete or (self.kind == "nsga2" and not space.has_partial_permutation)

    def _create_algorithm(self, objectives: int, **operators: object) -> Algorithm:
        if self.kind in ("nsga3", "moead"):
            return (NSGA3 if self.kind == "nsga3" else MOEAD)(_create_directions(objectives))
        return (NSGA2 if self.kind == "nsga2" else SMSEMOA)(pop_size=_POPULATION_SIZE, **operators)

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        algorithm = self._create_algorithm(objective.n_objectives, **create_operators(objective.space))
        PymooHost(algorithm).run(objective, rng, transfer)


def _create_directions(objectives: int) -> Array:
    """Return the coarsest even grid with at least as many directions as the backbone has members."""

    parts = next(parts for parts in count(1) if math.comb(parts + objectives - 1, parts) >= _POPULATION_SIZE)
    return get_reference_directions("das-dennis", objectives, n_partitions=parts)


def create_default_host(name: str) -> PymooHost:
    """Return the algorithm `name` with pymoo's defaults, except that GA and DE have the backbone's population."""
    factories: dict[str, Callable[[], Algorithm]] = {
        "de": lambda: DE(pop_size=_POPULATION_SIZE),
        "pso": lambda: PSO(),
        "es": lambda: ES(),
        "g3pcx": lambda: G3PCX(),
    }
    return GeneticHost() if name == "ga" else PymooHost(factories[name]())


def create_surrogate_host(backbone: str) -> PymooHost:
    """Return `SurrogateSearch` with this `backbone`."""
    return PymooHost(SurrogateSearch(backbone=backbone))


class RestartedCMAES(OutsideHost):
    """CMAES from a new point whenever it has converged, and after `cap` evaluations at the latest."""

    def __init__(self, cap: int | None = None, valley: bool = False) -> None:
        self.cap = cap
        self.valley = valley

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:

        while True:
            original = CMAES(x0=sample_cma_start(objective, rng), sigma=STEP_SIZE, **_NO_EARLY_STOP)
            if self.valley:
                original.callback = ValleyFollower()
            algorithm = _set_up_algorithm(original, objective, self.cap or objective.budget, rng, transfer)
            if objective.open_box:
                internals.remove_bounds(algorithm)
            algorithm.run()


def _set_up_algorithm(
    original: Algorithm, objective: Objective, budget: int, rng: np.random.Generator, transfer: TransferOfRun | None
) -> Algorithm:
    problem = ObjectiveProblem(objective, original)
    algorithm = set_up(original, problem, budget, rng)
    variables = describe_variables(objective.space, is_named=problem.has_dicts)
    if isinstance(algorithm, SurrogateSearch):
        algorithm.variables = variables or algorithm.variables
    if transfer is not None:
        transfer.logs.append((objective.evaluations, algorithm.data.setdefault("transfer", TransferLog())))
        get_hook(algorithm).add_subscription(Subscription(replace(transfer.config, variables=variables)))
    return algorithm
