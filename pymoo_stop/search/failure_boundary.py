"""A plane between the failed and the successful evaluations near the center of a trust region."""

import daqp
import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.utils.arrays import Array


class FailureBoundary:
    """Learns the edge of a region in which evaluations fail, as a linear constraint on the next step.

    The plane is uncertain, so a step retreats from it by a fraction of its length, which follows the failure rate.

    Evaluations may also fail at random, and a few such points are separable too. The failures are therefore discarded
    after several successful steps in a row that have not retreated. That also discards the `source_points`, if their
    region does not apply to the target.
    """

    def __init__(self, source_points: Points, settings: SearchSettings) -> None:
        self._settings = settings
        is_failed = source_points.values.failed
        self._failed = source_points.x[is_failed]
        self._source_successes = source_points.x[~is_failed]
        self._retreat = settings.initial_retreat
        self._has_retreated = False
        self._success_count = 0

    def add_points(self, x: Array, is_failed: Array, *, is_on_plane: bool) -> None:
        """Include the evaluated points `x`. `is_on_plane` says whether the plane limited the step to the first."""
        settings = self._settings
        self._failed = np.vstack([self._failed, x[is_failed]])
        if is_on_plane and is_failed[0]:
            self._success_count = 0
            self._retreat = np.clip(self._retreat * settings.retreat_growth, settings.initial_retreat / 10, 0.5)
        elif is_on_plane:
            self._success_count += not self._has_retreated
            self._retreat *= settings.retreat_decay
        if self._success_count >= settings.max_boundary_successes:
            self._failed = self._source_successes = x[:0]
            self._success_count = 0

    def find_plane(self, successful: Array, center: Array, factor: Array, length: float) -> tuple[Array, float] | None:
        """Return (normal, limit) such that normal·z <= limit for a step z = (x - `center`) `factor` of this `length`.

        It is parallel to the plane of the widest margin between the nearest failed and `successful` points.
        """
        settings = self._settings
        if len(self._failed) < settings.min_boundary_failures:
            return None
        z = (np.vstack([successful, self._source_successes, self._failed]) - center) @ factor
        signs = np.where(np.arange(len(z)) < len(z) - len(self._failed), -1.0, 1.0)
        order = np.linalg.norm(z, axis=1).argsort(kind="stable")
        order = order[: settings.boundary_points_per_variable * (len(center) + 1)]
        while (signs[order] > 0).sum() >= settings.min_boundary_failures:
            if (normal := _separate_points(z[order], signs[order])) is not None:
                heights = z[order] @ normal
                low, high = heights[signs[order] < 0].max(initial=0.0), heights[signs[order] > 0].min()
                limit = float(low + settings.boundary_fraction * (high - low) - self._retreat * length)
                self._has_retreated = limit < low
                return normal, limit
            order = order[: 2 * len(order) // 3]
        return None


def _separate_points(z: Array, signs: Array) -> Array | None:
    """Return the unit normal of the hard-margin classifier of the points `z`, or None if there is none."""
    matrix = signs[:, None] * np.column_stack([z / np.abs(z).max(), np.ones(len(z))])
    hessian = np.diag([*np.ones(z.shape[1]), 1e-6])
    limits = np.full(len(z), 1e30), np.ones(len(z))
    solution, _, status, _ = daqp.solve(hessian, np.zeros(len(hessian)), matrix, *limits, np.zeros(len(z), np.int32))
    length = np.linalg.norm(solution[:-1])
    return solution[:-1] / length if status > 0 and 0 < length < np.inf else None
