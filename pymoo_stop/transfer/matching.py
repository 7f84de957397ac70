"""Matching points that are told without an ID to the requests that they answer."""

from collections.abc import Mapping

import numpy as np

from pymoo_stop.core.evaluation_log import NO_ID, Request
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.utils.arrays import Array

_CONVERSION_ERROR = 1e-12  # The normalized distance that a conversion between units may cause.
_MAX_ROUNDING_ERROR = 0.05  # In the normalized space.
_MAX_ROUNDED_DIGITS = 12


def match_requests(x: Array, requests: Mapping[int, Request], space: Space) -> list[int]:
    """Return for each row of `x` the ID in `requests` that it answers, or `NO_ID`.

    A point answers a request if each variable equals the requested one or is a rounded real near it. The nearest pairs
    are matched first, and of equal pairs the earlier request.
    """
    unit = space.to_unit(x)
    is_rounded = _is_rounded(x) & (space.kinds < Kind.INTEGER)
    tolerances = np.where(is_rounded, _MAX_ROUNDING_ERROR, _CONVERSION_ERROR)
    pairs = []
    for evaluation_id, request in requests.items():
        errors = np.abs(unit - space.to_unit(request.x))
        rows = np.flatnonzero((errors <= tolerances).all(axis=1))
        pairs += [(errors[row].sum(), evaluation_id, row) for row in rows.tolist()]
    ids = [NO_ID] * len(x)
    matched = set()
    for _, evaluation_id, row in sorted(pairs):
        if ids[row] == NO_ID and evaluation_id not in matched:
            ids[row] = evaluation_id
            matched.add(evaluation_id)
    return ids


def _is_rounded(x: Array) -> Array:
    """Return which elements of `x` have few decimal digits, or are single-precision numbers."""
    with np.errstate(all="ignore"):
        scaled = x * 10.0 ** (_MAX_ROUNDED_DIGITS - np.ceil(np.log10(np.abs(x))))
        return (np.abs(scaled - np.rint(scaled)) <= 1e-15 * np.abs(scaled)) | (x.astype(np.float32) == x)
