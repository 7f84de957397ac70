"""The number of points that a user's mapper evaluates at once."""

import itertools
from functools import partial
from typing import Any

lazy import joblib

from pymoo_stop.utils.validation import MAX_POPULATION, check_integer

_DELEGATES = "starmap", "client", "_client"  # pymoo's runners, and the executor of a Dask client.
_SIZES = "_processes", "_max_workers"  # The pools of multiprocessing, and the executors of concurrent.futures.


def check_workers(workers: object) -> int | None:
    """Return the argument `workers` as an int, or None if it is to be inferred."""
    return None if workers is None else check_integer("workers", workers, 1, MAX_POPULATION)


def count_workers(mapper: Any) -> int | None:
    """Return the worker count of a map function, pool, executor, Dask client or pymoo runner; None if it is unknown."""
    if mapper is map or mapper is itertools.starmap or type(mapper).__name__ == "LoopedElementwiseEvaluation":
        return 1
    if isinstance(mapper, partial):
        return count_workers(mapper.func)
    if hasattr(mapper, "__func__"):
        return count_workers(mapper.__self__)
    if callable(getattr(mapper, "nthreads", None)):
        return sum(mapper.nthreads().values()) or None  # An adaptive Dask cluster may have no workers yet.
    attributes = getattr(mapper, "__dict__", {})
    if isinstance(attributes.get("n_jobs"), int):
        return int(joblib.effective_n_jobs(attributes["n_jobs"]))
    for size in filter(lambda size: isinstance(size, int), map(attributes.get, _SIZES)):
        return size
    for name in filter(attributes.__contains__, _DELEGATES):
        return count_workers(attributes[name])
    return None
