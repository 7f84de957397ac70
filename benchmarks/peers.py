"""Other libraries' optimizers for expensive problems, as a study's algorithms. They see a penalty for constraints."""

import logging
import sys
import warnings
from importlib import import_module
from types import ModuleType

import numpy as np

import pymoo_stop as stop

_PENALTY = 100


def _compute_penalized(objective: stop.Objective, unit: np.ndarray, size: float) -> float:
    objective(objective.box.from_unit(np.asarray(unit)))
    return float(objective.latest.f[0] + _PENALTY * size * objective.latest.violation[0])


def get_default_size(kb: stop.KnowledgeBase) -> float:
    return float(np.median([abs(run.best.f[0]) for run in kb]))


def import_pysot() -> None:
    """Import pySOT. Its dependency pyDOE2 imports the removed module `imp`, and does not use it."""
    sys.modules.setdefault("imp", ModuleType("imp"))
    with warnings.catch_warnings(action="ignore"):
        import_module("pySOT")


def run_dycors(objective: stop.Objective, rng: np.random.Generator, size: float = 1.0) -> None:
    """pySOT's DYCORS with its default settings."""
    import_pysot()
    from poap.controller import SerialController
    from pySOT.experimental_design import SymmetricLatinHypercube
    from pySOT.optimization_problems import OptimizationProblem
    from pySOT.strategy import DYCORSStrategy
    from pySOT.surrogate import CubicKernel, LinearTail, RBFInterpolant

    dim = objective.dim
    problem = OptimizationProblem()
    vars(problem).update(dim=dim, lb=np.zeros(dim), ub=np.ones(dim), int_var=np.array([], int), cont_var=np.arange(dim))
    model = RBFInterpolant(dim, problem.lb, problem.ub, kernel=CubicKernel(), tail=LinearTail(dim))
    controller = SerialController(lambda unit: _compute_penalized(objective, unit, size))
    design = SymmetricLatinHypercube(dim, 2 * (dim + 1))
    controller.strategy = DYCORSStrategy(max(objective.budget, design.num_pts + 2), problem, design, model)
    logging.getLogger("pySOT").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        controller.run()


def optuna_sampler(objective: stop.Objective, rng: np.random.Generator, kb: stop.KnowledgeBase, kind: str) -> None:
    """Optuna's TPE, or its CMA-ES warm-started from all the sources' trials. The sources' best points come first."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {f"x{column}": optuna.distributions.FloatDistribution(0, 1) for column in range(objective.dim)}
    seed = int(rng.integers(2**31))
    with warnings.catch_warnings(action="ignore"):
        sampler = optuna.samplers.TPESampler(seed=seed)
        if kind == "cma":  # Ranks make the sources' values comparable.
            trials = [
                optuna.create_trial(params=dict(zip(space, x.tolist(), strict=True)), distributions=space, value=rank)
                for run in kb
                for rank, x in enumerate(run.points.best().x.astype(float))
            ]
            sampler = optuna.samplers.CmaEsSampler(source_trials=trials, seed=seed)
        study = optuna.create_study(sampler=sampler)
        for run in list(kb)[::-1]:
            study.enqueue_trial(dict(zip(space, run.best.x[0].tolist(), strict=True)))
        size = get_default_size(kb)
        while True:
            trial = study.ask(space)
            study.tell(trial, _compute_penalized(objective, [trial.params[name] for name in space], size))
