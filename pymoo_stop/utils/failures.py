"""Turning the exceptions of an objective into failed evaluations."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import Any, NamedTuple

from pymoo_stop.utils.partial_results import FunctionWrapper
from pymoo_stop.utils.validation import InputError

type ExceptionTypes = tuple[type[Exception], ...]


class Failure(NamedTuple):
    """The result of an evaluation that raised. `message` replaces the exception, which may not be picklable."""

    message: str


def check_catch(catch: object) -> ExceptionTypes:
    """Return the argument `catch`, which is one exception class or several, as a tuple."""
    kinds = tuple(catch) if isinstance(catch, tuple | list) else (catch,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise InputError(
            f"catch must be an exception class, such as RuntimeError, or a tuple of them; got {catch!r:.60}"
        )
    return kinds


class Catching(FunctionWrapper):
    """Calls `function`, and returns a `Failure` for an exception of these `kinds`."""

    def __init__(self, function: Callable[[Any], Any], kinds: ExceptionTypes) -> None:
        super().__init__(function)
        self._kinds = kinds

    def __call__(self, item: Any) -> Any:
        try:
            return self._function(item)
        except BrokenExecutor:  # Every later evaluation would fail too.
            raise
        except self._kinds as error:
            return Failure(f"{type(error).__name__}: {error}")
