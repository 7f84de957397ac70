"""Creating a run from a user's arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.box import Bounds
from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import sort_by_mean
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.core.values import Values
from pymoo_stop.core.variables import VariableCodec, Variables
from pymoo_stop.storage.run import History
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.validation import InputError

_MAX_OVERSHOOT = 0.5  # The distance beyond a bound, as a fraction of the range, above which the bounds are wrong.
_EXPECTED_SHAPES = "x must have shape (n, dim) and f (n,), or x (generations, size, dim) and f (generations, size)"


def parse_arrays(
    x: ArrayLike,
    f: ArrayLike | None,
    g: ArrayLike | None,
    evaluations: ArrayLike | None,
    bounds: Bounds | None,
    variables: Variables | None,
) -> tuple[Space, History]:
    """Return the space and the history for the arguments of `KnowledgeBase.add`. Variables are real by default."""
    bounds = (0, 1) if bounds is None else bounds
    if variables is None:
        history = create_history(_split_generations(x, f, g), evaluations)
        return Space(bounds, history.points.x.shape[1]), history
    points = np.array(x, dtype=object)
    if points.ndim != 2 or not points.size:
        raise InputError(f"With variables, x must have shape (n, dim); got {points.shape}")
    codec = VariableCodec(points.tolist(), bounds, variables, Kind.REAL)
    return codec.space, create_history(_split_generations(codec.encode(points.tolist()), f, g), evaluations)


def create_history(generations: Sequence[Points], evaluations: ArrayLike | None = None) -> History:
    """Return the history of `generations`. `evaluations` is their cumulative cost, by default one per point."""
    sizes = [len(generation.x) for generation in generations]
    starts = np.cumsum([0, *sizes[:-1]])
    members = [start + sort_by_mean(generation) for start, generation in zip(starts, generations, strict=True)]
    x = np.concatenate([generation.x for generation in generations])
    points = Points(x, Values.from_sequence([generation.values for generation in generations]))
    counts = np.cumsum(sizes) if evaluations is None else _check_evaluation_counts(evaluations, len(sizes))
    return History.from_generations(points, members, counts)


def check_bounds(x: Array, space: Space) -> None:
    """Raise if the points `x` lie so far outside the bounds of `space` that the bounds must be wrong."""
    overshoot = np.maximum(space.lower - x.min(axis=0), x.max(axis=0) - space.upper)
    width = space.upper - space.lower
    for column in np.flatnonzero(overshoot > _MAX_OVERSHOOT * np.where(width > 0, width, 1.0)):
        raise InputError(
            f"{space.name(column)} ranges from {x[:, column].min():g} to {x[:, column].max():g}, far outside its "
            f"bounds [{space.lower[column]:g}, {space.upper[column]:g}]. Pass the problem's bounds=(lower, upper)."
        )


def _split_generations(x: ArrayLike, f: ArrayLike | None, g: ArrayLike | None) -> list[Points]:
    """Return one generation if `x` has shape (n, dim), and otherwise one for each element of `x`."""
    try:
        is_flat = np.ndim(x[0]) == 1  # type: ignore[index]
        arrays: list[Sequence[ArrayLike] | None] = [[a] if is_flat and a is not None else a for a in (x, f, g)]  # type: ignore[misc]
        count = 1 if is_flat else len(x)  # type: ignore[arg-type]
        rows = list(zip(*([None] * count if array is None else array for array in arrays), strict=True))
    except TypeError, ValueError, LookupError:
        raise InputError(f"{_EXPECTED_SHAPES}, with the same number of generations, at least one") from None
    try:
        generations = [Points.of(x, _fill_missing_values(f, x), g) for x, f, g in rows]
    except InputError as error:
        raise InputError(f"{_EXPECTED_SHAPES}. In one generation: {error}") from None
    if len({(points.x.shape[1], points.f.shape[1:], points.g.shape[1]) for points in generations}) > 1:
        raise InputError("The number of variables, objectives or constraints changes between generations")
    return generations


def _fill_missing_values(f: ArrayLike | None, x: ArrayLike) -> ArrayLike:
    return np.full(as_float_array("x", x).shape[:1], np.nan) if f is None else f


def _check_evaluation_counts(evaluations: ArrayLike, generation_count: int) -> Array:
    counts = as_float_array("evaluations", evaluations)
    if counts.shape != (generation_count,) or not ((np.diff(counts, prepend=0) >= 0) & (counts < 2**62)).all():
        raise InputError(f"evaluations must be {generation_count} cumulative counts, one for each generation")
    return counts
