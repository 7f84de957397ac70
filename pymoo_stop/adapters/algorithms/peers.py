"""What a user can do without this package: SciPy or pycma, started from the previous results."""

import warnings
from abc import abstractmethod

import numpy as np
lazy import cma
lazy from scipy import optimize

from pymoo_stop.adapters.algorithms.base import OutsideHost, TransferOfRun
from pymoo_stop.adapters.algorithms.local_search import CachedOutputs
from pymoo_stop.core.space import Space
from pymoo_stop.core.values import Values
from pymoo_stop.engine.objective import Objective
from pymoo_stop.methods.warm import Warm
from pymoo_stop.transfer.method import Method
from pymoo_stop.utils.arrays import Array

_PREVIOUS_RESULT_COUNT = 3
_WARM_RADIUS = 0.05
_COLD_RADIUS = 0.2
_FINAL_RADIUS = 1e-10


class Peer(OutsideHost):
    """Under `warm`, it evaluates the results of the latest three runs, and starts from the best with a small radius.

    Without earlier runs it starts from a random point, with a larger radius. It works in the normalized space.
    """

    def describe_refusal(self, method: Method) -> str | None:
        is_supported = method.strategy is None or type(method.strategy) is Warm
        return None if is_supported else "is a peer, which runs only with the methods N and warm"

    def run(self, objective: Objective, rng: np.random.Generator, transfer: TransferOfRun | None) -> None:
        outputs = CachedOutputs(objective)
        sources = None if transfer is None else transfer.config.load_sources(Space.from_box(objective.box))
        start, radius = rng.random(objective.dim), _COLD_RADIUS
        if sources is not None and len(sources):
            results = sources.best[::-1][:_PREVIOUS_RESULT_COUNT].astype(float)
            start = results[Values.from_sequence(list(map(outputs.evaluate, results))).order()[0]]
            radius = _WARM_RADIUS
        with warnings.catch_warnings(action="ignore"):
            self.minimize(objective, outputs, start, radius, rng)

    @abstractmethod
    def minimize(
        self, objective: Objective, outputs: CachedOutputs, start: Array, radius: float, rng: np.random.Generator
    ) -> None:
        """Minimize `objective`, or its cached `outputs`, from `start` with first steps of this `radius`."""


class SLSQP(Peer):
    """SciPy's SLSQP with forward differences. The objective is scaled so that the first step has the radius."""

    def minimize(
        self, objective: Objective, outputs: CachedOutputs, start: Array, radius: float, rng: np.random.Generator
    ) -> None:
        step = np.sqrt(np.finfo(float).eps)  # SLSQP's own step, so that it reuses these evaluations.
        gradient = optimize.approx_fprime(start, outputs.compute_objective, np.where(start + step <= 1, step, -step))
        scale = float(np.linalg.norm(gradient)) / radius or 1.0
        optimize.minimize(
            lambda unit: outputs.compute_objective(unit) / scale,
            start,
            method="SLSQP",
            bounds=[(0, 1)] * len(start),
            constraints=outputs.create_constraints(start),
            options={"ftol": 1e-16, "maxiter": objective.budget},
        )


class COBYQA(Peer):
    """SciPy's COBYQA."""

    def minimize(
        self, objective: Objective, outputs: CachedOutputs, start: Array, radius: float, rng: np.random.Generator
    ) -> None:
        optimize.minimize(
            outputs.compute_objective,
            start,
            method="COBYQA",
            bounds=[(0, 1)] * len(start),
            constraints=outputs.create_constraints(start),
            options={"initial_tr_radius": radius, "final_tr_radius": _FINAL_RADIUS, "maxfev": 2 * objective.budget},
        )


class LeastSquares(Peer):
    """SciPy's trust-region reflective method on the residuals, with forward differences."""

    def minimize(
        self, objective: Objective, outputs: CachedOutputs, start: Array, radius: float, rng: np.random.Generator
    ) -> None:
        tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-14)
        optimize.least_squares(outputs.compute_residuals, start, bounds=(0, 1), **tolerances)


class Pycma(Peer):
    """pycma's CMA-ES, with the radius as its step size. Infeasible points rank last, by their violation."""

    def minimize(
        self, objective: Objective, outputs: CachedOutputs, start: Array, radius: float, rng: np.random.Generator
    ) -> None:
        options = {"bounds": [0, 1], "verbose": -9, "seed": np.nan, "randn": lambda *shape: rng.standard_normal(shape)}
        strategy = cma.CMAEvolutionStrategy(start, radius, options | {"tolfun": 0, "tolfunhist": 0})
        while not strategy.stop():
            sample = strategy.ask()
            strategy.tell(sample, np.fmin(objective(objective.box.from_unit(np.array(sample))), 1e308).tolist())
