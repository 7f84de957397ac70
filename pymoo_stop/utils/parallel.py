"""A parallel map that starts worker processes only if they reduce the elapsed time."""

import pickle
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence

lazy import joblib
lazy from joblib.externals.loky.process_executor import BrokenProcessPool, TerminatedWorkerError

from pymoo_stop.utils.validation import check_integer

_IDLE_TIMEOUT_SECONDS = 30
_IMPORT_SECONDS = 1.0
MIN_PARALLEL_SECONDS = 4.0
"""The estimated remaining time above which workers, which take about one second to start, are used."""


def get_worker_count(jobs: int | None) -> int:
    """Return the number of workers for the argument `jobs`: one per core for None or -1."""
    return joblib.cpu_count() if jobs is None or jobs == -1 else check_integer("jobs", jobs, 1, 4096)


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], jobs: int | None, *, workers_are_running: bool = False
) -> Iterator[tuple[int, R]]:
    """Yield `(index, function(item))` for each of `items`, in order of completion.

    Items are computed in this process until the estimated remaining time exceeds `MIN_PARALLEL_SECONDS`, and then
    on up to `jobs` workers. If `workers_are_running` after an earlier call, they are used from the start.
    """
    worker_count = get_worker_count(jobs)
    pending = dict(enumerate(items))
    durations: list[float] = []
    for index in range(len(items)):
        is_long = workers_are_running or _estimate_item_seconds(durations) * len(pending) > MIN_PARALLEL_SECONDS
        if worker_count > 1 and len(pending) > 1 and is_long:
            yield from _map_on_workers(function, pending, worker_count)
            break
        start_time = time.perf_counter()
        result = function(pending.pop(index))
        durations.append(time.perf_counter() - start_time)
        yield index, result
    for index, item in pending.items():  # These could not be pickled.
        yield index, function(item)


def _map_on_workers[T, R](
    function: Callable[[T], R], pending: dict[int, T], worker_count: int
) -> Iterator[tuple[int, R]]:
    """Yield results, and remove each completed item from `pending`. Items that cannot be pickled remain there."""
    # The timeout ends workers whose parent process was killed.
    with joblib.parallel_config("loky", idle_worker_timeout=_IDLE_TIMEOUT_SECONDS):
        pool = joblib.Parallel(min(worker_count, len(pending)), return_as="generator_unordered", batch_size=1)
    # joblib mistakes a large knowledge base for a memory leak and restarts the worker, which loses no result.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
    try:
        for index, result in pool([joblib.delayed(_call_with_index)(function, *pair) for pair in pending.items()]):
            del pending[index]
            yield index, result
    except TerminatedWorkerError:
        raise OSError("A worker process crashed or was killed, perhaps for lack of memory. Try fewer jobs.") from None
    except (pickle.PicklingError, BrokenProcessPool) as error:
        # The cause is a formatted traceback, in which pickle's notes follow the exception's line.
        cause = [repr(error), *re.findall(r"^[\w.]+: .*", str(error.__cause__), re.MULTILINE)][-1]
        warnings.warn(f"The work cannot be sent to other processes ({cause}), so it uses one core.", stacklevel=2)


def _estimate_item_seconds(durations: list[float]) -> float:
    """Return the mean of `durations`, without the time that the first item may have spent on imports."""
    return (max(durations[0] - _IMPORT_SECONDS, 0.0) + sum(durations[1:])) / len(durations) if durations else 0.0


def _call_with_index[T, R](function: Callable[[T], R], index: int, item: T) -> tuple[int, R]:
    return index, function(item)
