"""The planar arm, in MToP's convention."""

import math

import numpy as np

from pymoo_stop.core.box import Box
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import jit


@jit
def _compute_distances(x: Array, reach: float, length: float) -> Array:
    f = np.empty(x.shape[0])
    links = x.shape[1]
    for i in range(x.shape[0]):
        angle = right = up = 0.0
        for j in range(links):
            angle += 2.0 * math.pi * reach * (x[i, j] - 0.5) / links
            right += math.cos(angle)
            up += math.sin(angle)
        f[i] = math.hypot(right * length / links - 0.5, up * length / links - 0.5)
    return f


class Arm(BaseTask):
    """The distance from (0.5, 0.5) to the tip of an arm of `dim` equal links with total `length`.

    Joint j turns by 2π `reach` (x_j - 0.5) / dim. The goal is often out of reach, and the optimum is
    not known in closed form.
    """

    def __init__(self, reach: float, length: float, dim: int) -> None:
        self.name = "arm"
        self.reach = float(reach)
        self.length = float(length)
        self.box = Box((0, 1), dim)

    def values(self, x: Array) -> Array:
        return _compute_distances(x, self.reach, self.length)
