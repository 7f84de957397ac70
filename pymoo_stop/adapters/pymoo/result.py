"""The result of a pymoo run that had hooks."""

import copy
import io
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
from pymoo.core.algorithm import Algorithm
from pymoo.core.evaluator import Evaluator
from pymoo.core.result import Result

from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.adapters.pymoo.subscription import Subscription


class Interceptor:
    """The base of the objects that `RunResult` removes from an algorithm, together with their bound methods."""


class RunResult(Result):
    """A result whose pickle has neither the knowledge base nor the state of transfer: its hooks are inactive."""

    def __init__(self, result: Result) -> None:
        self.__dict__.update(vars(result))

    def __reduce__(self) -> tuple[Callable[[bytes], object], tuple[bytes]]:
        result = Result()
        vars(result).update(vars(self))
        file = io.BytesIO()
        _ResultPickler(file).dump(result)
        return pickle.loads, (file.getvalue(),)

    def __copy__(self) -> RunResult:
        return RunResult(self)

    def __deepcopy__(self, memo: dict[int, object]) -> RunResult:
        duplicate = memo[id(self)] = RunResult(self)
        duplicate.__dict__.update(copy.deepcopy(vars(self), memo))
        return duplicate


class _ResultPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Subscription):
            return Subscription, (TransferConfig.from_options("N", None),)
        if isinstance(value, Algorithm | Evaluator) and any(map(_is_intercepted, vars(value).values())):
            constructor, arguments, state, *others = value.__reduce_ex__(self.proto)
            state = {name: attribute for name, attribute in state.items() if not _is_intercepted(attribute)}
            return constructor, arguments, state, *others
        return super().reducer_override(value)


def _is_intercepted(attribute: object) -> bool:
    return isinstance(getattr(attribute, "__self__", attribute), Interceptor)
