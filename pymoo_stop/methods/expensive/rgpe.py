"""RGPE of Feurer et al. (arXiv:1802.02219): a sum of models, each weighted by how well it ranks the target's points."""

import numpy as np

from pymoo_stop.core.embedding import encode_one_hot
from pymoo_stop.methods.expensive.base import SurrogateMethod, ranks_model
from pymoo_stop.methods.expensive.portfolio import create_portfolio
from pymoo_stop.models.kriging import MATERN, Kriging, check_budget, expected_improvement, finite_values, normal_scores
from pymoo_stop.search.sequential import SequentialSearch, Suggestion
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.metadata import Features
from pymoo_stop.utils.arrays import Array

_SAMPLES = 1000
_PORTFOLIO = 2
_RANDOM = 300
_CLIMBERS = 5
_NEIGHBORS = 20
_STEPS = (0.1, 0.03, 0.01, 0.003)


def model_weights(predicted: Array, left_out: Array, y: Array, budget: int, rng: np.random.Generator) -> Array:
    """Return the weights of the sources and last the target's, given the means `predicted` (sources, n)."""
    count = len(y)
    if count < 3:
        return np.full(len(predicted) + 1, 1 / (len(predicted) + 1))
    drawn = rng.multinomial(count, np.full(count, 1 / count), _SAMPLES).astype(np.float32)
    is_lower = y[:, None] < y
    orders = [*(predictions[:, None] < predictions for predictions in predicted), left_out[:, None] < y]
    losses = np.array([(drawn @ (order != is_lower).astype(np.float32) * drawn).sum(axis=1) for order in orders])
    chances = (1 - count / budget) * (losses[:-1] < losses[-1]).mean(axis=1)
    losses[:-1][rng.random(len(chances)) >= chances] = np.inf
    is_lowest = losses == losses.min(axis=0)
    return (is_lowest / is_lowest.sum(axis=0)).mean(axis=1)


class _Ensemble(SequentialSearch):
    def __init__(self, search: SequentialSearch, sources: Sources) -> None:
        super().__init__(search.space, search.budget, search.rng)
        check_budget(search.budget)
        self.queue = create_portfolio(sources, _PORTFOLIO)
        self._bests = sources.best
        self._models = [sources.fitted(source, ranks_model) for source in range(len(sources))]
        self._parameters: Array | None = None

    def suggest_point(self) -> Suggestion:
        if len(self.points.x) < 2:
            return Suggestion(self.sample(1)[0])
        known = encode_one_hot(self.space, self.points.x)
        y = normal_scores(finite_values(self.points))
        target = Kriging(known, y, MATERN, self._parameters if len(y) % 10 else None)
        self._parameters = target.parameters
        predicted = np.array([model.predict(known) for model in self._models])
        weights = model_weights(predicted, target.left_out_means(), y, self.budget, self.rng)
        used = [(weight, model) for weight, model in zip(weights, [*self._models, target], strict=True) if weight]
        lowest = float(target.predict(known).min())

        def best_first(x: Array) -> Array:
            x = self.round_points(x)
            parts = np.array(
                [weight * np.array(model.predict_with_std(encode_one_hot(self.space, x))) for weight, model in used]
            )
            gains = expected_improvement(parts[:, 0].sum(axis=0), np.linalg.norm(parts[:, 1], axis=0), lowest)
            return x[np.argsort(-gains, kind="stable")]

        x = best_first(np.vstack([self.sample(_RANDOM), self._bests, self.points.best(_CLIMBERS).x]))
        for step in _STEPS:
            starts = np.repeat(x[:_CLIMBERS], _NEIGHBORS, axis=0)
            x = best_first(np.vstack([x[:_CLIMBERS], starts + step * self.rng.standard_normal(starts.shape)]))
        return Suggestion(next(filter(self.is_new, x), x[0]))


class RGPE(SurrogateMethod):
    """It takes the whole search over."""

    name = "RGPE"

    def guided(self, search: SequentialSearch, features: Features) -> SequentialSearch:
        return _Ensemble(search, self.sources)
