"""What the baselines for expensive problems share."""

import numpy as np

from pymoo_stop.core.embedding import encode_one_hot
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind
from pymoo_stop.models.kriging import MATERN, Kriging, finite_values, normal_scores
from pymoo_stop.sources.sources import Sources
from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy

_MAX_FITTED_POINTS = 500


class SurrogateMethod(Strategy):
    """A method that works only through `guided`."""

    kinds = frozenset(Kind)
    needs_surrogate = True

    def propose(self, target: Batch) -> Proposal | None:
        return None


def fitted_points(sources: Sources, source: int) -> Points:
    """Return a source's points, best first. Of a long run, these are the best and an even choice of the others."""
    points = sources.evaluated(source)
    points = points.select_rows(np.flatnonzero(np.isfinite(points.x).all(axis=1))).best()
    return points.select_rows(np.unique(np.linspace(0, len(points.x) - 1, _MAX_FITTED_POINTS).astype(int)))


def ranks_model(sources: Sources, source: int) -> Kriging:
    """Fit a model to the normal scores of a source's values."""
    points = fitted_points(sources, source)
    return Kriging(encode_one_hot(sources.space, points.x), normal_scores(finite_values(points)), MATERN)
