"""WS-CMA-ES (Nomura et al., arXiv 2012.06932)."""

import numpy as np

from pymoo_stop.methods.selection import compute_wasserstein
from pymoo_stop.sources.sources import Sources
from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy
from pymoo_stop.utils.arrays import Array

_SPREAD = 0.1
_EVALUATIONS_TO_CHOOSE = 200


def promising_gaussian(sources: Sources, source: int) -> tuple[Array, Array]:
    """Return the mean of a source's best 10% of points, and their covariance plus 0.1² I."""
    x = sources.best_points(source, 0.1)
    mean = x.mean(axis=0)
    return mean, (x - mean).T @ (x - mean) / len(x) + _SPREAD**2 * np.eye(len(mean))


def split_covariance(covariance: Array) -> tuple[float, Array]:
    """Return CMA-ES's step size and its matrix of determinant 1. A plain determinant would underflow."""
    variances = np.diag(covariance)
    if not variances.all():  # A variable whose bounds are equal has no spread, and gets a negligible one.
        covariance = covariance + np.diag((variances == 0) * 1e-10 * variances.max())
    sigma = float(np.exp(np.linalg.slogdet(covariance)[1] / (2 * len(covariance))))
    return sigma, covariance / sigma**2


class WarmStart(Strategy):
    """Moves the search, once, to where one source did well.

    A CMA-ES goes on from that Gaussian; any other host evaluates one generation drawn from it. The
    method is defined for one source. Among several, WD chooses after 200 evaluations.
    """

    name = "WS-CMA-ES"
    reads_archive = False

    def start(self, runs: int) -> None:
        self.done = False

    def ranking(self, target: Batch) -> Array:
        return compute_wasserstein(self.sources.at(target.evaluations), target)

    def propose(self, target: Batch) -> Proposal | None:
        if self.done or (len(self.sources) > 1 and target.evaluations < _EVALUATIONS_TO_CHOOSE):
            return None
        self.done = True
        chosen = self.ranking(target).argmin(axis=1)
        fits = [self.sources.fitted(source, promising_gaussian) for source in chosen.tolist()]
        x = [
            rng.multivariate_normal(*fit, size=target.room, method="cholesky")
            for rng, fit in zip(target.rngs, fits, strict=True)
        ]
        means, covariances = zip(*fits, strict=True)
        restart = np.array(means), np.array(covariances)
        return Proposal(np.array(x), np.repeat(chosen[:, None], target.room, axis=1), restart=restart)
