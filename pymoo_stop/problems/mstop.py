"""The tasks of MSTOP (Xue et al., CEC 2024): a front's shape, a landscape, and embeddings around a center."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pymoo_stop.core.box import Box
from pymoo_stop.problems import front_kernels
from pymoo_stop.problems.embeddings import IDENTITY, Embedding
from pymoo_stop.problems.families import PAPER_FAMILIES
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array

FORMS = ("C1", "C2")
SHAPES = ("H1", "H2", "H3", "H4", "H5")
_GRID = {1: 1000, 2: 45}  # The reference points along each position variable.
_NO_NOISE = np.empty(0)


@dataclass(frozen=True)
class Recipe:
    """The places, from 0, of a task's form in `FORMS`, its shape in `SHAPES` and its landscape in `PAPER_FAMILIES`."""

    form: int
    shape: int
    landscape: int


class FrontTask(BaseTask):
    """One task with two or three objectives.

    Args:
        recipe: Its form, shape and landscape.
        center: A point of its Pareto set, in the normalized space.
        intervals: The lower and the upper end (2, objectives - 1) of each position variable.
        embeddings: The target's, and for a source then its own.
        counts_all: Whether Ackley and Rastrigin count the position variables too, as in the authors' code.
    """

    def __init__(
        self, recipe: Recipe, center: Array, intervals: Array, embeddings: Sequence[Embedding], *, counts_all: bool
    ) -> None:
        family = PAPER_FAMILIES[recipe.landscape]
        self.recipe = recipe
        self.center = np.array(center, float)
        self.intervals = np.array(intervals, float)
        self.embeddings = tuple(embeddings)
        self.counts_all = counts_all
        self.name = f"{FORMS[recipe.form]}-{SHAPES[recipe.shape]}-{family.name}"
        self.box = Box((family.lower, family.upper), len(self.center))
        self.optimum = self.box.from_unit(self.center)
        self.noise = family.noise
        self.n_objectives = self.intervals.shape[1] + 1
        inverses = [
            embedding.compute_inverse() for embedding in reversed(self.embeddings) if embedding.kind != IDENTITY
        ]
        self._inverses = np.array(inverses, order="C").reshape(-1, self.dim + 2, self.dim)
        uncounted = (self.n_objectives - 1) * counts_all
        self._settings = (self.intervals, recipe.landscape, family.width, uncounted, recipe.shape, recipe.form == 0)

    def values(self, x: Array) -> Array:
        return self.unit_values(self.box.to_unit(x))

    def unit_values(self, u: Array) -> Array:
        return front_kernels.compute_objectives(u, self.center, self._inverses, *self._settings, _NO_NOISE)

    def add_noise(self, x: Array, f: Array, draws: Array) -> Array:
        return front_kernels.compute_objectives(
            self.box.to_unit(x), self.center, self._inverses, *self._settings, self.noise * draws
        )

    def compute_pareto_set(self, t: Array) -> Array:
        """Return the Pareto set at the positions (n, objectives - 1), in the normalized space or outside it."""
        w = compute_latent_set(self.intervals, t, self.dim)
        for embedding in self.embeddings:
            w = embedding(w)
        return self.center + w

    def compute_pareto_front(self, t: Array) -> Array:
        """Return the noise-free front at the positions (n, objectives - 1)."""
        w = compute_latent_set(self.intervals, t, self.dim)
        return front_kernels.compute_objectives(w, np.zeros(self.dim), self._inverses[:0], *self._settings, _NO_NOISE)

    def pareto_set(self) -> Array:
        return self.box.from_unit(self.compute_pareto_set(self._list_reachable_positions()))

    def pareto_front(self) -> Array:
        return self.compute_pareto_front(self._list_reachable_positions())

    def _list_reachable_positions(self) -> Array:
        """Return an even grid. If some of its set lies outside the bounds, the center stands in for that."""
        low, high = self.intervals
        grid = np.array(list(product(np.linspace(0, 1, _GRID[len(low)]), repeat=len(low))))
        inside = (np.abs(self.compute_pareto_set(grid) - 0.5) <= 0.5 + 1e-12).all(axis=1)
        return grid if inside.all() else np.vstack([grid[inside], (0.5 - low) / (high - low)])


def compute_latent_set(intervals: Array, t: Array, dim: int) -> Array:
    """Return the Pareto set at the positions `t`, before any embedding."""
    low, high = intervals
    w = np.zeros((len(t), dim))
    w[:, : len(low)] = low + t * (high - low) - 0.5
    return w
