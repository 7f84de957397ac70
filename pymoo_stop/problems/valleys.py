"""The tasks of the bending study: raw and rotated cigars, and any base bent."""

import math

from pymoo_stop.core.box import Box
from pymoo_stop.problems.bending import Bending
from pymoo_stop.problems.families import FAMILIES, Family
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array, copy_read_only
from pymoo_stop.utils.jit import jit


@jit
def _rotate_points(x: Array, cosine: float, sine: float) -> Array:
    y = x.copy()
    for i in range(y.shape[0]):
        for j in range(y.shape[1] - 1):
            a = y[i, j]
            b = y[i, j + 1]
            y[i, j] = cosine * a + sine * b
            y[i, j + 1] = cosine * b - sine * a
    return y


class Cigar(BaseTask):
    """The cigar on [-L/2, L/2]^d, rotated about `optimum` by `angle` degrees in the planes (1, 2), (2, 3), ..."""

    precise = open_box = True
    optimum: Array

    def __init__(self, optimum: Array, angle: float, length: float) -> None:
        self.name = "rotated-cigar" if angle else "cigar"
        self.angle = angle
        self.box = Box((-length / 2, length / 2), len(optimum))
        self.optimum = copy_read_only(optimum)
        self.revision = " shifted" if optimum.any() else ""

    def values(self, x: Array) -> Array:
        radians = math.radians(self.angle)
        return FAMILIES["cigar"].function(_rotate_points(x - self.optimum, math.cos(radians), math.sin(radians)))


class BentTask(BaseTask):
    """A base evaluated at the bent point, on the base's box centered on the origin.

    The base is a family, with its optimum at the center, or another task. A task is evaluated at the
    nearest point of its box, and the squared excess is added.
    """

    precise = True

    def __init__(self, base: Family | BaseTask, bending: Bending, dim: int) -> None:
        self.base = base
        self.bending = bending
        self.name = f"bent-{base.name}{bending.label}"
        self.noise = base.noise
        half = bending.length / 2
        if isinstance(base, Family):
            self.rowwise = self.open_box = base.compiled
            self.box = Box((-half, half), dim)
            self.optimum = copy_read_only(bending.optimum(dim))
            return
        self.rowwise = base.rowwise
        self.box = Box((-base.box.width / 2, base.box.width / 2), dim)
        if base.unit_optimum is not None:
            optimum = bending.optimum(dim, (base.unit_optimum - 0.5) * bending.length)
            self.optimum = copy_read_only(self.box.from_unit(optimum / bending.length + 0.5))

    def values(self, x: Array) -> Array:
        base = self.base
        length = self.bending.length
        if isinstance(base, Family):
            return base.evaluate_unbounded(self.bending.forward(x))
        # Each side of the bounds is scaled to the map's length, and back.
        y = self.bending.forward((self.box.to_unit(x) - 0.5) * length)
        y = base.box.lower + (y / length + 0.5) * base.box.width
        inside = base.box.clip_points(y)
        return base.values(inside) + ((y - inside) ** 2).sum(axis=1)
