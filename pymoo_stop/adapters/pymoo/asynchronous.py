"""Evaluating individuals on an executor, which receives a new one whenever one has finished."""

from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from typing import Any

from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from pymoo_stop.adapters.pymoo.evaluation import ErrorPolicy
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.failures import Catching, Failure
from pymoo_stop.utils.validation import InputError
from pymoo_stop.utils.workers import count_workers


def _evaluate_point(problem: Problem, names: list[str], x: Array) -> dict[str, Any]:
    return problem.evaluate(x, return_values_of=names, return_as_dictionary=True)


class AsynchronousEvaluator:
    """Submits to `executor`, which is from `concurrent.futures` or is a Dask client.

    A copy shares the executor. A pickle has none, and keeps the individuals that were running.

    Attributes:
        worker_count: That of the executor, if it shows one.
        running: The submitted individuals that have not been collected.
    """

    def __init__(self, executor: Any) -> None:
        is_client = hasattr(executor, "get_executor")
        if not (is_client or isinstance(executor, Executor)):
            raise InputError(f"executor must be a concurrent.futures.Executor or a Dask client; got {executor!r:.60}")
        self.worker_count = count_workers(executor)
        self.executor: Executor | None = executor.get_executor(pure=False) if is_client else executor
        self.running: list[Individual] = []
        self._futures: list[Future[Any]] = []

    def submit_members(
        self, problem: Problem, members: list[Individual], names: list[str], policy: ErrorPolicy
    ) -> None:
        """Start to evaluate the outputs `names` of `members`."""
        function = Catching(partial(_evaluate_point, problem, names), policy.kinds)
        for member in members if self.executor is not None else ():
            # A copy, because a thread's objective may change its argument.
            self._futures.append(self.executor.submit(function, Population.create(member.copy()).get("X")))  # type: ignore[union-attr]
            self.running.append(member)

    def collect_members(
        self, problem: Problem, policy: ErrorPolicy, finished: list[Individual], *, is_last: bool
    ) -> None:
        """Wait for one evaluation, or for all if it `is_last`, and append those that have values to `finished`.

        After an exception, the evaluations that have started are completed and appended before it propagates.
        """
        errors: list[BaseException] = []
        try:
            wait(self._futures, return_when=ALL_COMPLETED if is_last else FIRST_COMPLETED)
        finally:
            self._collect_done(problem, policy, finished, errors)
        if errors:
            try:
                wait([future for future in self._futures if not future.cancel()])
            finally:
                self._collect_done(problem, policy, finished, errors)
            raise errors[0]

    def _collect_done(
        self, problem: Problem, policy: ErrorPolicy, finished: list[Individual], errors: list[BaseException]
    ) -> None:
        """Move the evaluations that are done from `running` to `finished`, or their exceptions to `errors`."""
        for future in [future for future in self._futures if future.done()]:
            index = self._futures.index(future)
            del self._futures[index]
            member = self.running.pop(index)
            if future.cancelled():
                continue
            if (error := future.exception()) is not None:
                errors.append(error)
            else:
                _set_outputs(problem, member, future.result(), policy)
                finished.append(member)

    def __deepcopy__(self, memo: dict[int, object]) -> AsynchronousEvaluator:
        duplicate = AsynchronousEvaluator.__new__(AsynchronousEvaluator)
        vars(duplicate).update(vars(self), running=[], _futures=[])
        return duplicate

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"executor": None, "_futures": []}


def _set_outputs(problem: Problem, member: Individual, outputs: dict[str, Any] | Failure, policy: ErrorPolicy) -> None:
    if isinstance(outputs, Failure):
        policy.mark_failed(problem, member, outputs)
        return
    population = Population.create(member)
    for name, value in outputs.items():
        population.set(name, value)
    member.evaluated.update(outputs)
