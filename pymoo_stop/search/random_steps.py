"""Random steps by CMA-ES, which need no smoothness."""

import numpy as np
lazy import cmaes

from pymoo_stop.core.points import Points
from pymoo_stop.utils.arrays import Array


class RandomSteps:
    """Changes the variables of `start` at `columns` by `scale` times `factor` times a normal vector, and adapts that.

    Without a `factor`, the covariance is diagonal. A generation has at least `min_size` points.
    Call `tell` after each `ask`.
    """

    def __init__(
        self, start: Array, columns: Array, scale: float, factor: Array | None, rng: np.random.Generator, min_size: int
    ) -> None:
        self._start = start
        self._columns = columns
        self._scale = scale
        self._factor = factor
        self._rng = rng
        self._dim = max(len(columns), 2)  # The library needs two variables.
        size = max(4 + int(3 * np.log(self._dim)), min_size)
        kind = cmaes.SepCMA if factor is None else cmaes.CMA
        self._strategy = kind(np.zeros(self._dim), 1.0, seed=0, population_size=size)
        self._draws = np.empty((0, self._dim))
        self._excess = np.empty(0)

    @property
    def has_ended(self) -> bool:
        """Whether its steps have become too small to change anything."""
        return bool(self._strategy.should_stop())

    def ask(self) -> Array:
        """Return the next generation."""
        strategy = self._strategy
        strategy.reseed_rng(int(self._rng.integers(2**32)))  # A pickle of the strategy lacks its random state.
        self._draws = np.array([strategy.ask() for _ in range(strategy.population_size)])
        steps = self._draws[:, : len(self._columns)]
        batch = np.tile(self._start, (len(steps), 1))
        batch[:, self._columns] += self._scale * (steps if self._factor is None else steps @ self._factor.T)
        clipped = np.clip(batch, 0, 1)
        self._excess = np.linalg.norm(batch - clipped, axis=1)
        return clipped

    def tell(self, batch: Points) -> None:
        """Receive the evaluated `batch`. Points that lay farther outside the bounds rank a little lower."""
        ranks = batch.values.order().argsort() + self._excess.argsort(kind="stable").argsort() * (self._excess > 0) / 4
        self._strategy.tell(list(zip(self._draws, ranks.tolist(), strict=True)))
