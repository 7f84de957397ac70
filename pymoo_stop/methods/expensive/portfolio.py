"""The zero-shot portfolio of Wistuba, Schilling and Schmidt-Thieme (2015). It never looks at the target's values."""

import numpy as np

from pymoo_stop.core.embedding import encode_one_hot
from pymoo_stop.methods.expensive.base import SurrogateMethod, fitted_points, ranks_model
from pymoo_stop.search.sequential import SequentialSearch, Suggestion
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.metadata import Features
from pymoo_stop.utils.arrays import Array

_MAX_CANDIDATES = 5000


def greedy_order(values: Array, count: int) -> list[int]:
    """Order candidates by their values (candidates, sources): each lowers the mean of the best ranks so far most."""
    untried = np.arange(len(values))
    order: list[int] = []
    while len(order) < count and len(untried):
        ranks = values[untried].argsort(axis=0, kind="stable").argsort(axis=0)
        reached = np.full(values.shape[1], np.inf)
        taken = []
        while len(order) < count and (ranks < reached).any():
            taken.append(int(np.minimum(ranks, reached).mean(axis=1).argmin()))
            order.append(int(untried[taken[-1]]))
            reached = np.minimum(reached, ranks[taken[-1]])
        untried = np.delete(untried, taken)
    return order


def create_portfolio(sources: Sources, count: int) -> list[Suggestion]:
    """Return the first points of the portfolio of the sources' own points, which every source's model scores."""
    each = [
        fitted_points(sources, source).x[: max(_MAX_CANDIDATES // len(sources), 1)] for source in range(len(sources))
    ]
    x = np.concatenate(each)
    credited = np.repeat(np.arange(len(sources)), list(map(len, each)))
    inner = encode_one_hot(sources.space, x)
    values = np.column_stack([sources.fitted(source, ranks_model).predict(inner) for source in range(len(sources))])
    return [Suggestion(x[row], int(credited[row])) for row in greedy_order(values, count)]


class Portfolio(SurrogateMethod):
    """Evaluates the portfolio in its order. The search goes on by itself only if that runs out."""

    name = "portfolio"

    def guided(self, search: SequentialSearch, features: Features) -> SequentialSearch:
        search.queue += create_portfolio(self.sources, search.budget)
        return search
