"""Multimodal and integer families."""

from functools import partial

import numpy as np
from scipy.stats import ortho_group

from benchmarks.families.base import Draws, Family, Model
from benchmarks.families.smooth import create_bbob


def create_wind_farm(draws: Draws) -> Model:
    """The positions of 8 turbines that lose least to each other's wakes, under a changing wind rose."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    weights = np.exp((1 + 0.2 * draws.parameters[0]) * np.cos(angles - 0.5 - 0.2 * draws.parameters[1]))
    winds = np.exp(-1j * angles)[:, None, None]

    def evaluate(x):
        positions = x[::2] + 1j * x[1::2]
        offsets = (positions[:, None] - positions) * winds
        widths = 0.04 + 0.1 * np.abs(offsets.real)
        deficits = (offsets.real > 0) * (0.04 / widths) ** 2 * np.exp(-((offsets.imag / widths) ** 2))
        speeds = 1 - np.minimum(np.linalg.norm(deficits, axis=2), 1)
        return {"F": 1 - weights @ (speeds**3).mean(axis=1) / weights.sum()}

    return Model(evaluate, 0, 1, 16)


def create_lattice(draws: Draws) -> Model:
    """A rotated ellipsoid on 10 integers, with a drifting center."""
    matrix = ortho_group.rvs(10, random_state=draws.shared) * np.geomspace(1, 6, 10)
    center = draws.shared.uniform(-10, 10, 10) + draws.parameters @ draws.shared.standard_normal((4, 10))
    return Model(lambda x: {"F": 1 + (((x - center) @ matrix) ** 2).sum()}, -20, 20, 10, is_integer=True)


def create_staffing(draws: Draws) -> Model:
    """The servers of 12 queues with changing demands: wages plus waiting times, and a penalty on the total."""
    shared = draws.shared
    demands = shared.uniform(4, 20, 12) * np.exp(0.06 * draws.parameters @ shared.standard_normal((4, 12)))
    wages = shared.uniform(1, 3, 12)

    def evaluate(x):
        waiting = 30 * np.logaddexp(0, (demands - x) / np.sqrt(demands)) ** 2 * np.sqrt(demands)
        return {"F": wages @ x + waiting.sum() + 0.05 * max(x.sum() - 180, 0) ** 2}

    return Model(evaluate, 0, 40, 12, is_integer=True)


FAMILIES = {
    "wind-farm": Family(create_wind_farm),
    "bbob-15": Family(partial(create_bbob, 15)),
    "lattice": Family(create_lattice),
    "bbob-17": Family(partial(create_bbob, 17), is_held_out=True),
    "bbob-21": Family(partial(create_bbob, 21), is_held_out=True),
    "staffing": Family(create_staffing, is_held_out=True, is_walk=True),
}
