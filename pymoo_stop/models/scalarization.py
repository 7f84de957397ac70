"""One part of a Pareto front as a problem with one objective, which the trust region's model and step can solve."""

from dataclasses import dataclass

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.utils.arrays import Array


@dataclass(frozen=True)
class Scalarization:
    """The sum of the objectives under `weights`. Their combinations in the rows of `tangents` become equalities.

    With those at 0, the sum is minimized along one line across the front, as in the normal-boundary intersection of
    Das and Dennis (1998). Unlike a weighted sum alone, that reaches concave parts.
    """

    weights: Array
    tangents: Array | None = None

    def __call__(self, points: Points, goal: Array | None = None) -> Points:
        """Return `points` with one objective. The line passes through the objective vector `goal`."""
        objectives, constraints, equalities, _ = points.values.arrays
        with np.errstate(over="ignore", invalid="ignore"):
            sums = (objectives @ self.weights)[:, None]
            if self.tangents is None:
                return Points(points.x, Values(sums, constraints, equalities))
            offsets = (objectives - (0 if goal is None else goal)) @ self.tangents.T
        equalities = offsets if equalities is None else np.hstack([equalities, offsets])
        return Points(points.x, Values(sums, np.hstack([constraints, np.abs(offsets)]), equalities))
