"""Evaluating pymoo's individuals so that each finished evaluation is reported, with the point that was proposed."""

import copy
import math
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import LoopedElementwiseEvaluation, Problem

from pymoo_stop.storage.journal_writer import SYNC_INTERVAL_SECONDS
from pymoo_stop.storage.pymoo_objects import list_members
from pymoo_stop.utils.failures import Catching, ExceptionTypes, Failure
from pymoo_stop.utils.partial_results import Mapper, iterate_results

type Handler = Callable[[Mapper, Callable[[Any], Any], Any], list[Any]]


class _ThreadState(threading.local):
    handler: Handler | None = None


_thread_state = _ThreadState()


class _Reported(BaseException):
    """Ends the evaluation of a batch whose members have all received their values in smaller groups."""


class _InterceptedRunner:
    """Replaces the elementwise `runner` of a problem, and passes the next call of this thread to its handler."""

    def __init__(self, runner: Mapper) -> None:
        self.runner = runner

    def __call__(self, function: Callable[[Any], Any], points: Any) -> Any:
        handler, _thread_state.handler = _thread_state.handler, None
        return self.runner(function, points) if handler is None else handler(self.runner, function, points)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ((self.runner,), 0)  # A worker receives the problem as the user made it.


class ErrorPolicy:
    """An evaluation that raises an exception of these `kinds` counts as failed. `messages` lists those exceptions."""

    def __init__(self, kinds: ExceptionTypes = ()) -> None:
        self.kinds = kinds
        self.messages: list[str] = []

    def mark_failed(self, problem: Problem, member: Individual, failure: Failure) -> None:
        """Give `member` infinite outputs, which pymoo's algorithms rank last."""
        counts = problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr
        member.F, member.G, member.H = (np.full(count, np.inf) for count in counts)
        member.CV = None
        member.evaluated.update("FGH")
        self.messages.append(failure.message)


def evaluate_members(
    evaluate: Callable[[Population], object],
    problem: Problem,
    members: Population,
    report: Callable[[list[Individual]], object],
    policy: ErrorPolicy,
    *,
    is_saving: bool,
) -> None:
    """Call `evaluate(members)` for `problem`, and pass each member to `report` once it has its values.

    If one evaluation of an elementwise problem raises, the finished ones are reported first. If `is_saving`, serial
    evaluations are reported at least once per second. If `policy` catches exceptions, a vectorized problem receives one
    point per call, because an exception does not say which point caused it.
    """
    originals = _substitute_copies(members)

    def report_group(group: Population) -> None:
        finished = list_members(group)
        _restore_points(finished, originals)
        if len(finished) == 1 and finished[0].F is not None:  # Some problems give a single point a further axis.
            finished[0].F = finished[0].F.ravel()
        report(finished)

    def run_in_groups(runner: Mapper, function: Callable[[Any], Any], points: Any) -> list[Any]:
        if len(points) != len(members):  # A wrapper of the problem has changed the batch.
            return list(runner(function, points))
        timeout = SYNC_INTERVAL_SECONDS if is_saving and type(runner) is LoopedElementwiseEvaluation else math.inf
        function = Catching(function, policy.kinds) if policy.kinds else function
        for indices, outputs in iterate_results(runner, function, points, timeout):
            successes = {index: out for index, out in zip(indices, outputs, strict=True) if type(out) is not Failure}
            if len(successes) == len(members):
                return outputs
            for index, output in zip(indices, outputs, strict=True):
                if index not in successes:
                    policy.mark_failed(problem, members[index], output)
            if successes:
                _thread_state.handler = lambda *_, successes=successes: list(successes.values())
                evaluate(members[list(successes)])  # pymoo converts the outputs, without evaluating again.
            report_group(members[indices])
        raise _Reported

    try:
        if policy.kinds and not problem.elementwise:
            for group in (members[[index]] for index in range(len(members))):
                if isinstance(failure := Catching(evaluate, policy.kinds)(group), Failure):
                    policy.mark_failed(problem, group[0], failure)
                report_group(group)
            return
        handler = run_in_groups if len(members) > 1 or policy.kinds else None
        with _intercept_runner(problem, handler), suppress(_Reported):
            evaluate(members)
            report_group(members)
    finally:
        _restore_points(list_members(members) if originals else [], originals)


@contextmanager
def _intercept_runner(problem: Problem, handler: Handler | None) -> Iterator[None]:
    with ExitStack() as stack:
        while handler is not None and problem is not None and problem.elementwise:
            runner = problem.elementwise_runner
            if not isinstance(runner, _InterceptedRunner):
                problem.elementwise_runner = _InterceptedRunner(runner)
                stack.callback(setattr, problem, "elementwise_runner", runner)
            _thread_state.handler = handler
            stack.callback(setattr, _thread_state, "handler", None)
            inner = getattr(problem, "__object__", None)  # The problem inside one of pymoo's wrappers.
            problem = None if inner is problem else inner
        yield


def _substitute_copies(members: Population) -> dict[int, tuple[object, object]]:
    """Give `members` copies of their dicts, which pymoo would pass to the objective uncopied. Return both versions."""
    originals: dict[int, tuple[object, object]] = {}
    if len(members) and isinstance(members[0].X, dict):
        for member in list_members(members):
            original = member.X
            member.X = copy.copy(original)
            originals[id(member)] = original, member.X
    return originals


def _restore_points(members: list[Individual], originals: dict[int, tuple[object, object]]) -> None:
    for member in members if originals else ():
        original, substitute = originals[id(member)]
        if member.X is substitute:  # Otherwise the problem has set `out["X"]`.
            member.X = original
