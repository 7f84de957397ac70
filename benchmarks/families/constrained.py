"""Smooth families with constraints."""

import numpy as np

from benchmarks.families.base import Draws, Family, Model


def create_cantilever(draws: Draws) -> Model:
    """The widths and heights of 10 segments, under 89 stresses, 10 aspect ratios and one deflection."""
    a, b, c, _ = draws.parameters
    positions = np.linspace(0, 1, 90)[:-1]
    segments = (10 * positions).astype(int)
    moments = (1 + 0.1 * a) * (1 - positions) + (0.5 + 0.1 * b) * (1 - positions) ** 2

    def evaluate(x):
        widths, heights = x[:10], x[10:]
        stresses = moments / (widths * heights**2)[segments]
        deflection = (moments * (1 - positions) / (widths * heights**3)[segments]).mean()
        ratios = heights / widths / 3 - 1
        return {"F": widths @ heights, "G": np.r_[stresses - 1, ratios, deflection / (0.26 + 0.01 * c) - 1]}

    return Model(evaluate, [0.2] * 10 + [0.4] * 10, [1.2] * 10 + [3] * 10, 20)


def create_dispatch(draws: Draws) -> Model:
    """The outputs of 12 generators, which must cover a changing demand plus the losses."""
    shared = draws.shared
    a, b, c, _ = draws.parameters
    fuel = np.where(np.arange(12) % 2, 1 + 0.05 * b, 1 + 0.05 * c)
    linear, quadratic = shared.uniform(7, 11, 12) * fuel, shared.uniform(0.005, 0.02, 12) * fuel
    factor = shared.uniform(0, 3e-3, (12, 12))

    def evaluate(x):
        balance = (x.sum() - ((factor @ x) ** 2).sum() - 1800 - 100 * a) / 10
        return {"F": linear @ x + quadratic @ x**2 + 1e-5 * (x**3).sum(), "H": [balance]}

    return Model(evaluate, 30, 300, 12)


def create_barrier(draws: Draws) -> Model:
    """The shortest path through 6 waypoints around two disks that move."""
    centers = np.array([[1, 0.35], [2.1, -0.35]]) + 0.05 * draws.parameters.reshape(2, 2)

    def evaluate(x):
        path = np.vstack([[0, 0], x.reshape(6, 2), [3, 0]])
        samples = np.vstack([path[1:-1], (path[1:] + path[:-1]) / 2])
        distances = np.linalg.norm(samples[:, None] - centers, axis=2)
        return {"F": (np.diff(path, axis=0) ** 2).sum(), "G": 0.6 - distances.ravel()}

    nominal = np.column_stack([np.linspace(0, 3, 8)[1:-1], [-0.2, -0.3, -0.1, 0.1, 0.3, 0.2]]).ravel()
    return Model(evaluate, nominal - 0.3, nominal + 0.3, 12)


_NODES = np.array([[2, 1], [2, 0], [1, 1], [1, 0], [0, 1], [0, 0]]) * 360.0
_BARS = np.array([[4, 2], [2, 0], [5, 3], [3, 1], [2, 3], [0, 1], [4, 3], [5, 2], [2, 1], [3, 0]])


def create_truss(draws: Draws) -> Model:
    """The ten-bar truss, with limits on 10 stresses and 4 displacements, under changing loads."""
    a, b, c, _ = draws.parameters
    offsets = _NODES[_BARS[:, 1]] - _NODES[_BARS[:, 0]]
    lengths = np.linalg.norm(offsets, axis=1)
    strains = np.zeros((10, 6, 2))
    strains[np.arange(10), _BARS[:, 1]] = offsets / lengths[:, None] ** 2
    strains[np.arange(10), _BARS[:, 0]] = -offsets / lengths[:, None] ** 2
    strains = strains.reshape(10, 12)[:, :8]
    loads = np.array([0, 0, 10 * c, -100 - 10 * a, 0, 0, 0, -100 - 10 * b])

    def evaluate(x):
        displacements = np.linalg.solve(1e4 * (strains.T * x * lengths) @ strains, loads)
        stresses = 1e4 * strains @ displacements / 25
        return {"F": 0.1 * x @ lengths, "G": np.r_[stresses - 1, -stresses - 1, -displacements[1::2] / 2 - 1]}

    return Model(evaluate, 0.5, 40, 10)


def create_portfolio(draws: Draws) -> Model:
    """The weights of 15 assets that sum to 1, with the highest return under a limit on the variance."""
    shared = draws.shared
    exposures = 0.1 * shared.standard_normal((4, 15))
    covariance = exposures.T @ exposures + np.diag(shared.uniform(0.02, 0.06, 15))
    returns = shared.uniform(0.05, 0.1, 15) + 0.05 * draws.parameters @ exposures
    returns += 0.002 * draws.task.standard_normal(15)
    limit = 2 / np.linalg.inv(covariance).sum()
    return Model(
        lambda x: {"F": -returns @ x, "G": [x @ covariance @ x / limit - 1], "H": [100 * (x.sum() - 1)]}, 0, 0.4, 15
    )


def create_welded_beam(draws: Draws) -> Model:
    """The cheapest welded beam for a changing load and length."""
    load, length = 6000 + 500 * draws.parameters[0], 14 + 0.7 * draws.parameters[1]

    def evaluate(x):
        weld, span, height, width = x
        radius = np.hypot(span, weld + height) / 2
        direct = load / (np.sqrt(2) * weld * span)
        inertia = 2 * np.sqrt(2) * weld * span * (span**2 / 12 + (weld + height) ** 2 / 4)
        torsional = load * (length + span / 2) * radius / inertia
        shear = np.sqrt(direct**2 + direct * torsional * span / radius + torsional**2)
        buckling = 4.013 * 5e6 * height * width**3 / length**2 * (1 - 0.395 * height / length)
        limits = shear / 13600, 6 * load * length / (width * height**2) / 30000, weld / width, load / buckling
        return {"F": 1.10471 * weld**2 * span + 0.04811 * height * width * (14 + span), "G": np.array(limits) - 1}

    return Model(evaluate, 0.1, [2, 10, 10, 2], 4)


FAMILIES = {
    "cantilever": Family(create_cantilever),
    "dispatch": Family(create_dispatch, is_walk=True),
    "barrier": Family(create_barrier),
    "truss": Family(create_truss, is_held_out=True),
    "portfolio": Family(create_portfolio, is_held_out=True),
    "welded-beam": Family(create_welded_beam, is_held_out=True, is_walk=True),
}
