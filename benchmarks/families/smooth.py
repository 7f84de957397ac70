"""Smooth families without constraints."""

from functools import cache, partial

import numpy as np
from scipy.stats import ortho_group

from benchmarks.families.base import Draws, Family, Model


def create_rosenbrock(draws: Draws) -> Model:
    """A curved valley in 8 variables, whose curvature, steepness and end change."""
    a, b, c, _ = draws.parameters
    end, steepness, bend = 1 + 0.02 * a, 100 * np.exp(0.2 * b), 1 + 0.01 * c
    return Model(
        lambda x: {"F": 5 + (steepness * (x[1:] - bend * x[:-1] ** 2) ** 2 + (end - x[:-1]) ** 2).sum()}, -2, 2, 8
    )


def create_quartic(draws: Draws) -> Model:
    """An ellipsoid of condition 100 plus a quartic in 20 variables, with full-rank drift and changing axes."""
    rotation = ortho_group.rvs(20, random_state=draws.shared)
    center = draws.shared.uniform(-2, 2, 20) + 0.2 * draws.task.standard_normal(20)
    matrix = rotation * np.geomspace(1, 10, 20) * np.exp(0.05 * draws.task.standard_normal(20))

    def evaluate(x):
        z = (x - center) @ matrix
        return {"F": 100 + (z**2).sum() + 0.002 * (z**4).sum()}

    return Model(evaluate, -5, 5, 20)


def create_pendulum(draws: Draws) -> Model:
    """The 15 torques that bring a pendulum from a changing state to a changing angle."""
    a, b, c, _ = draws.parameters

    def evaluate(x):
        angle, speed, cost = 0.2 * a, 0.2 * b, 0.0
        for torque in x.tolist():
            speed += 0.2 * (torque - 2 * np.sin(angle) - 0.1 * speed)
            angle += 0.2 * speed
            cost += (angle - 1 - 0.1 * c) ** 2 + 0.1 * speed**2 + 0.05 * torque**2
        return {"F": cost}

    return Model(evaluate, -5, 5, 15)


def create_logistic(draws: Draws) -> Model:
    """A logistic regression with 12 correlated inputs, on a new sample of 400 in each task."""
    mixing = np.eye(12) + 0.3 * draws.shared.standard_normal((12, 12))
    truth = 0.5 * draws.shared.standard_normal(12)
    inputs = draws.task.standard_normal((400, 12)) @ mixing
    signs = np.sign(inputs @ truth + draws.task.logistic(size=400))
    return Model(lambda x: {"F": np.logaddexp(0, -signs * (inputs @ x)).mean() + 1e-3 * x @ x}, -3, 3, 12)


def create_springs(draws: Draws) -> Model:
    """The energy of a chain of 8 masses on stiff springs, with changing wind, weight and anchor."""
    a, b, c, d = draws.parameters
    masses = draws.shared.uniform(0.5, 1.5, 8) * (1 + 0.1 * a)
    nominal = np.column_stack([np.arange(1, 9), np.full(8, -3)])

    def evaluate(x):
        nodes = np.vstack([[0, 0], nominal + x.reshape(8, 2), [9 + 0.2 * b, 0.3 * c]])
        lengths = np.linalg.norm(np.diff(nodes, axis=0), axis=1)
        return {"F": 10 * ((lengths - 1) ** 2).sum() + masses @ nodes[1:-1, 1] - 0.1 * d * nodes[:, 0].sum()}

    return Model(evaluate, -3, 3, 16)


def create_pricing(draws: Draws) -> Model:
    """The prices of 25 products under a nested demand, with changing costs and market size."""
    shared = draws.shared
    costs = shared.uniform(1, 2, 25) * np.exp(0.04 * draws.parameters @ shared.standard_normal((4, 25)))
    costs *= np.exp(0.005 * draws.task.standard_normal(25))
    sensitivities, qualities = shared.uniform(0.8, 1.6, 25), shared.uniform(0, 1, 25)

    def evaluate(x):
        weights = np.exp(qualities + sensitivities * (costs.mean() - x))
        return {"F": -(1 + 0.1 * draws.parameters[0]) * (x - costs) @ weights / (1 + weights.sum())}

    return Model(evaluate, 2, 6, 25)


@cache
def _get_bbob(function: int, instance: int):
    """Return the function in 10 variables, with the minimum 0."""
    import ioh

    problem = ioh.get_problem(function, instance, 10)
    return lambda x: problem(x) - problem.optimum.y


def create_bbob(function: int, draws: Draws) -> Model:
    """A BBOB function in 10 variables, with a shift of rank 3 plus a small one of full rank."""
    instance = int(draws.shared.integers(1, 50))
    shift = 0.15 * draws.parameters[:3] @ draws.shared.standard_normal((3, 10)) + 0.04 * draws.task.standard_normal(10)
    return Model(lambda x: {"F": _get_bbob(function, instance)((x - shift).tolist())}, -5, 5, 10)


FAMILIES = {
    "rosenbrock": Family(create_rosenbrock),
    "quartic": Family(create_quartic),
    "pendulum": Family(create_pendulum, is_walk=True),
    "logistic": Family(create_logistic),
    "springs": Family(create_springs, is_held_out=True),
    "pricing": Family(create_pricing, is_held_out=True, is_walk=True),
    "bbob-10": Family(partial(create_bbob, 10), is_held_out=True),
    "bbob-14": Family(partial(create_bbob, 14), is_held_out=True),
}
