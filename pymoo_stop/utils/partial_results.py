"""Calling a user's `map` so that the finished results survive an exception in another item."""

import math
import os
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

type Mapper = Callable[[Callable[[Any], Any], Any], Iterable[Any]]


class _Unfinished(NamedTuple):
    """The outcome of an item that raised `error`, or that was skipped if that is None."""

    error: BaseException | None


class FunctionWrapper:
    """Shows the attributes of `function` to the mapper."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__name__":
            raise AttributeError(name)
        return getattr(self._function, name)


class _Guard(FunctionWrapper):
    """Returns an exception instead of raising it. It skips the items after an exception, and after `timeout`."""

    def __init__(self, function: Callable[[Any], Any], timeout: float) -> None:
        super().__init__(function)
        self.error: BaseException | None = None
        self._pid = os.getpid()
        self._deadline = time.monotonic() + timeout
        self._is_overdue = False

    def __call__(self, item: Any) -> Any:
        if self.error is not None or self._is_overdue:
            return _Unfinished(None)
        try:
            result = self._function(item)
        except BaseException as error:
            if os.getpid() != self._pid:  # Pickling drops the traceback.
                error.add_note("In the worker process:\n" + traceback.format_exc())
            self.error = error
            return _Unfinished(error)
        self._is_overdue = time.monotonic() > self._deadline
        return result


class _Replay(FunctionWrapper):
    """Raises `error` on the first call, and evaluates on a retry."""

    def __init__(self, function: Callable[[Any], Any], error: Exception) -> None:
        super().__init__(function)
        self._errors = [error]

    def __call__(self, item: Any) -> Any:
        if self._errors:
            raise self._errors.pop()
        return self._function(item)


def iterate_results(
    mapper: Mapper, function: Callable[[Any], Any], items: Any, timeout: float = math.inf
) -> Iterator[tuple[list[int], list[Any]]]:
    """Compute `mapper(function, items)`, and yield the indices and the results of groups of finished items.

    Every finished item is yielded before an exception propagates. The exception is then raised inside `mapper`, so that
    a mapper which handles exceptions still does. A serial mapper yields a group after every `timeout` seconds.
    """
    remaining = list(range(len(items)))
    while remaining:
        guard = _Guard(function, timeout)
        outcomes: dict[int, Any] = {}
        mapper_error = None
        try:
            outcomes.update(zip(remaining, mapper(guard, _select_items(items, remaining)), strict=True))
        except BaseException as error:  # Such as a killed worker. A lazy mapper has returned the earlier results.
            mapper_error = guard.error or error
        finished = [index for index, outcome in outcomes.items() if type(outcome) is not _Unfinished]
        if finished:
            yield finished, [outcomes.pop(index) for index in finished]
        if mapper_error is not None:
            raise mapper_error
        errors = {index: outcome.error for index, outcome in outcomes.items() if outcome.error is not None}
        if not (finished or errors):  # The mapper has cached the outcomes of skipped items.
            yield remaining, list(mapper(function, _select_items(items, remaining)))
            return
        for index, item_error in errors.items():
            if not isinstance(item_error, Exception):
                raise item_error
            yield [index], list(mapper(_Replay(function, item_error), _select_items(items, [index])))
        remaining = [index for index in outcomes if index not in errors]


def _select_items(items: Any, indices: list[int]) -> Any:
    if len(indices) == len(items):
        return items
    return items[indices] if isinstance(items, np.ndarray) else [items[index] for index in indices]
