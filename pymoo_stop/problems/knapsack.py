"""The 0-1 knapsack of Da, Gupta and Ong (2019), on which AMTEA and sTrEvO were published."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.space import Kind, Space
from pymoo_stop.problems.binary import check_bits
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.arrays import Array, copy_read_only
from pymoo_stop.utils.jit import jit
from pymoo_stop.utils.validation import check_choice, check_integer

VARIANTS = tuple(f"{profits}-{capacity}" for profits in ("uc", "wc", "sc") for capacity in ("rk", "ak"))
"""Uncorrelated, weakly or strongly correlated profits, with a restrictive or an average capacity."""
MAX_ITEMS = 20_000
_MAX_WEIGHT = 10
_RESTRICTIVE_CAPACITY = 20


class Knapsack(BaseTask):
    """Minus the profit of a selection. Items of the lowest profit per weight are dropped until it fits `capacity`."""

    def __init__(self, name: str, weights: ArrayLike, profits: ArrayLike, capacity: int) -> None:
        self.name = name
        self.weights = np.array([check_integer("A weight", weight, 1, _MAX_WEIGHT) for weight in np.ravel(weights)])
        self.profits = copy_read_only(np.reshape(profits, len(self.weights)))
        self.capacity = check_integer("capacity", capacity, 0, _MAX_WEIGHT * MAX_ITEMS)
        self.space = Space((0, 1), check_integer("dim", len(self.weights), 1, MAX_ITEMS), kinds=Kind.BINARY)
        self._order = (self.profits / self.weights).argsort(kind="stable")

    @classmethod
    def from_variant(cls, variant: str, item_count: int, rng: np.random.Generator) -> Knapsack:
        """Draw `item_count` items for one of `VARIANTS`."""
        variant = check_choice("knapsack", variant, VARIANTS)
        weights = 1 + np.rint(9 * rng.random(item_count))
        draws = rng.random(item_count)
        correlated = weights + np.rint(5 - 10 * draws)
        profits = {"uc": 1 + np.rint(9 * draws), "wc": np.where(correlated > 0, correlated, weights), "sc": weights + 5}
        capacity = _RESTRICTIVE_CAPACITY if variant.endswith("rk") else int(weights.sum()) // 2
        return cls(f"knapsack-{variant}", weights, profits[variant[:2]], capacity)

    @cached_property
    def optimum(self) -> Array:  # type: ignore[override]
        """One optimal selection, by dynamic programming."""
        best = np.zeros(self.capacity + 1)
        decisions = []
        for weight, profit in zip(self.weights.tolist(), self.profits.tolist(), strict=True):
            with_item = np.append(np.full(weight, -np.inf), best + profit)[: len(best)]
            decisions.append(np.packbits(with_item > best, bitorder="little"))
            best = np.maximum(best, with_item)
        selection = np.zeros(self.dim)
        remaining = self.capacity
        for item in reversed(range(self.dim)):
            selection[item] = is_selected = int(decisions[item][remaining // 8]) >> remaining % 8 & 1
            remaining -= is_selected * int(self.weights[item])
        return copy_read_only(selection)

    def values(self, x: Array) -> Array:
        return self.unit_values(check_bits(x))

    def unit_values(self, u: Array) -> Array:
        return _compute_negative_profits(u, self.weights, self.profits, self._order, self.capacity)


@jit
def _compute_negative_profits(x: Array, weights: Array, profits: Array, order: Array, capacity: int) -> Array:
    f = np.empty(len(x))
    for row in range(len(x)):
        weight = 0
        profit = 0.0
        for item in range(len(weights)):
            is_selected = x[row, item] > 0.5
            weight += weights[item] * is_selected
            profit += profits[item] * is_selected
        for item in order:
            if weight <= capacity:
                break
            is_selected = x[row, item] > 0.5
            weight -= weights[item] * is_selected
            profit -= profits[item] * is_selected
        f[row] = 0.0 - profit
    return f
