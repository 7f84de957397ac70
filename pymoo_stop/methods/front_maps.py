"""The published baselines for multiple objectives. Each acts in every tenth generation.

S is a source's population at the same stage, T the target's, and Z the source's last. Rows are paired by their order.
"""

from abc import abstractmethod

import numpy as np

from pymoo_stop.methods.adaptation import pair_by_rank, with_ones
from pymoo_stop.methods.mixtures import AMTEA
from pymoo_stop.methods.selection import compute_wasserstein
from pymoo_stop.sources import kernels
from pymoo_stop.sources.sources import by_rank_quantile
from pymoo_stop.sources.stage import Stage
from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy
from pymoo_stop.utils.arrays import Array, normalize_columns
from pymoo_stop.utils.threads import limit_to_one_thread
from pymoo_stop.utils.validation import InputError, check_integer

PERIOD = 10
_RIDGE = 1e-5
_AE_POINTS = 10
_TEMPERATURE = 0.1
_SINKHORN_STEPS = 1000
_SINKHORN_TOLERANCE = 1e-6


def fit(x: Array, y: Array) -> Array:
    """Return the ridge regression's map from the rows of x to those of y."""
    return np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T @ y)


class LearnedMap(Strategy):
    """Maps a source's last population by what relates its population to the target's."""

    reads_archive = False

    @abstractmethod
    def map_points(self, stage: Stage, target: Batch, run: int, distances: Array) -> tuple[Array, int]:
        """Return one run's points and their source, given its distance by WD to each source."""

    def propose(self, target: Batch) -> Proposal | None:
        if (target.generation + 1) % PERIOD:
            return None
        stage = self.sources.at(target.evaluations)
        with limit_to_one_thread():
            found = [
                self.map_points(stage, target, run, distances)
                for run, distances in enumerate(compute_wasserstein(stage, target))
            ]
        return Proposal.of_each([x[: target.room] for x, _ in found], [source for _, source in found])


class Autoencoding(LearnedMap):
    """AE of Feng, Ong, Jiang and Gupta (2017): the best ten of a random source, through an affine map."""

    name = "AE"

    def map_points(self, stage: Stage, target: Batch, run: int, distances: Array) -> tuple[Array, int]:
        source = int(target.rngs[run].integers(len(stage)))
        t = target.x[run]
        z = self.sources.population(source, -1)[:_AE_POINTS]
        return with_ones(z) @ fit(with_ones(pair_by_rank(stage.population(source), t)), t), source


class MSSTO(LearnedMap):
    """Zhang, Zhou, Chen, Yao and Cao (2020): a linear map from the weighted mean of the nearest sources.

    Args:
        nearest: The number of sources, which are weighted by the inverse of their distance.

    Examples:
        >>> MSSTO(nearest=30).name
        'MSSTO-30'
    """

    def __init__(self, *, nearest: int = 1) -> None:
        self.nearest = check_integer("nearest", nearest)
        self.name = "MSSTO" + f"-{self.nearest}" * (self.nearest > 1)

    def map_points(self, stage: Stage, target: Batch, run: int, distances: Array) -> tuple[Array, int]:
        t = target.x[run]
        chosen = distances.argsort(kind="stable")[: self.nearest].tolist()
        weights = 1 / np.maximum(distances[chosen], 1e-12)
        s = np.average([pair_by_rank(stage.population(source), t) for source in chosen], 0, weights)
        z = np.average([pair_by_rank(self.sources.population(source, -1), t) for source in chosen], 0, weights)
        return z @ fit(s, t), chosen[0]


class OptimalTransport(LearnedMap):
    """OTES of Liu et al. (2025): an affine map to where optimal transport takes the nearest source's members."""

    name = "OTES"

    def map_points(self, stage: Stage, target: Batch, run: int, distances: Array) -> tuple[Array, int]:
        source = int(distances.argmin())
        t = target.x[run]
        s = stage.population(source)
        ranks = by_rank_quantile(len(s), len(t))
        theirs = stage.get_objectives(source)[ranks]
        if target.objectives is None or target.objectives.shape[2] != theirs.shape[1]:
            raise InputError(f"OTES needs sources with as many objectives as the problem; one has {theirs.shape[1]}")
        cost = _compute_distances(s[ranks], t) + _compute_distances(
            _scale_objectives(theirs), _scale_objectives(target.objectives[run])
        )
        z = self.sources.population(source, -1)
        return with_ones(z) @ fit(with_ones(s[ranks]), transport_plan(cost) @ t), source


def _compute_distances(a: Array, b: Array) -> Array:
    return np.sqrt(kernels.squared_euclidean(a, b))


def _scale_objectives(objectives: Array) -> Array:
    """Scale each objective to [0, 1], where a failed one is the worst."""
    return normalize_columns(np.nan_to_num(objectives, nan=np.inf))


def transport_plan(cost: Array) -> Array:
    """Rescale the columns and rows of exp(-cost / 0.1) until all sum to 1."""
    # Taking each row's and each column's least cost off changes no plan, and keeps all of them from underflowing.
    cost = cost - cost.min(axis=1, keepdims=True)
    weights = np.exp(np.maximum((cost.min(axis=0) - cost) / _TEMPERATURE, -200))
    rows = np.ones(len(cost))
    for _ in range(_SINKHORN_STEPS):
        columns = 1 / (rows @ weights)
        sums = weights @ columns
        has_settled = np.abs(rows * sums - 1).max() < _SINKHORN_TOLERANCE
        rows = 1 / sums
        if has_settled:
            break
    return rows[:, None] * weights * columns


class AMTNSGA2(AMTEA):
    """Da, Gupta and Ong (2019): AMTEA in every tenth generation. It never looks at the objectives."""

    name = "AMT-NSGA-II"
    period = PERIOD
