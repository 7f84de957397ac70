"""Intercepts the steps of a pymoo algorithm, so that its adapter sees every evaluation and every generation."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.adapter import Offspring, PymooAdapter
from pymoo_stop.adapters.pymoo.cma_adapter import CmaAdapter
from pymoo_stop.adapters.pymoo.evaluation import ErrorPolicy, evaluate_members
from pymoo_stop.adapters.pymoo.result import Interceptor, RunResult
from pymoo_stop.adapters.pymoo.run import Service
from pymoo_stop.adapters.pymoo.subscription import Subscription
from pymoo_stop.core.evaluation_log import NO_ID
from pymoo_stop.storage.pymoo_objects import list_members
from pymoo_stop.utils.validation import InputError

_ATTRIBUTE = "_stop_hook"
_INTERCEPTED = {
    "next": "run_step",
    "infill": "create_infill",
    "advance": "advance_algorithm",
    "_set_optimum": "end_generation",
    "result": "create_result",
}


def get_hook(algorithm: Algorithm) -> Hook:
    """Return the hook of `algorithm`. The first call installs it."""
    if _ATTRIBUTE not in vars(algorithm):
        vars(algorithm)[_ATTRIBUTE] = Hook(algorithm)
    return vars(algorithm)[_ATTRIBUTE]


class Hook(Interceptor):
    """Its methods replace those of `algorithm`, as attributes of that one object.

    An algorithm with a method `create_adapter(sample, variables)` supplies its own adapter.
    """

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self.adapter: PymooAdapter | None = None
        self.error_policy = ErrorPolicy()
        self._subscriptions: dict[str, Subscription] = {}
        """Those that wait for the first individuals, which show the kinds of the variables."""
        self._overrides = {name: vars(algorithm)[name] for name in _INTERCEPTED if name in vars(algorithm)}
        self._known_members: dict[int, tuple[Individual, int]] = {}
        """By `id`, the individuals of this step that need no telling, each with the ID of its evaluation."""
        self._is_first_step = True
        self._ended_generation = 0
        self._is_in_infill = False
        self._is_in_step = False
        """Whether the algorithm evaluates its points itself, and not the user between `ask` and `tell`."""
        self._can_evaluate = False
        self._is_snapshot = False
        for name, replacement in _INTERCEPTED.items():
            setattr(algorithm, name, getattr(self, replacement))

    def get_service(self, subscription: Subscription) -> Service | None:
        """Return what serves `subscription`, once the run has started."""
        return None if self.adapter is None else self.adapter.services.get(subscription.token)

    def add_subscription(self, subscription: Subscription) -> None:
        """Serve `subscription`, unless it is served already."""
        if self._is_snapshot or self.get_service(subscription) is not None:
            return
        self._subscriptions[subscription.token] = subscription
        if self.algorithm.is_initialized:
            self.start(self.algorithm.pop)

    def subscribe_from_sampling(self, subscription: Subscription, sample: Population) -> Population:
        """Serve a `subscription` that arrives while the first population is sampled, and return that `sample`."""
        self.add_subscription(subscription)
        return sample if self._is_in_infill else self.start(sample).process_first_generation(sample)

    def start(self, sample: Offspring) -> PymooAdapter:
        """Serve the waiting subscriptions, and return the adapter. The first call creates it from `sample`."""
        adapter = self.adapter
        if adapter is None:
            algorithm = self.algorithm
            variables = next(filter(None, (entry.config.variables for entry in self._subscriptions.values())), None)
            if hasattr(algorithm, "create_adapter"):
                adapter = algorithm.create_adapter(list_members(sample), variables)
            else:
                adapter_class = CmaAdapter if internals.is_cma(algorithm) else PymooAdapter
                adapter = adapter_class(algorithm, list_members(sample), variables)
            self.adapter = adapter
        while self._subscriptions:
            adapter.add_subscription(self._subscriptions.pop(next(iter(self._subscriptions))))
        return adapter

    def _call_original(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if name in self._overrides:
            return self._overrides[name](*args, **kwargs)
        return getattr(type(self.algorithm), name)(self.algorithm, *args, **kwargs)

    def run_step(self) -> None:
        """Replace `next`."""
        self._can_evaluate = True
        with self._watch_step():
            self._call_original("next")

    def create_infill(self) -> Offspring:
        """Replace `infill`: return the next offspring, with transferred points among them."""
        is_first = not self.algorithm.is_initialized
        self._is_in_infill = True
        offspring = self._call_original("infill")
        self._is_in_infill = False
        offspring = self._process_offspring(offspring, is_first=is_first)
        if not self._is_snapshot:  # Between `ask` and `tell`, the user may call the algorithm's evaluator.
            vars(internals.get_innermost_evaluator(self.algorithm)).setdefault("_eval", self._evaluate)
        return offspring

    def _process_offspring(self, offspring: Offspring, *, is_first: bool) -> Offspring:
        if self._is_snapshot or not list_members(offspring):
            return offspring
        can_evaluate, self._can_evaluate = self._can_evaluate, False
        if is_first:
            offspring = self.start(offspring).process_first_generation(offspring, can_evaluate=can_evaluate)
        elif self.adapter is not None:
            is_first_step, self._is_first_step = self._is_first_step, False
            offspring = self.adapter.process_offspring(
                offspring, is_first_step=is_first_step, can_evaluate=can_evaluate
            )
        self._known_members |= {id(member): (member, NO_ID) for member in list_members(offspring) if member.evaluated}
        return offspring

    def advance_algorithm(self, infills: Offspring = None, **kwargs: Any) -> Any:
        """Replace `advance`: record the `infills` that the user has evaluated, and remove the rejected ones."""
        if self._is_snapshot:
            return self._call_original("advance", infills, **kwargs)
        if self._subscriptions and infills is not None:
            self.start(infills)
        if self.adapter is not None:
            members = list_members(infills)
            self.tell_members([member for member in members if id(member) not in self._known_members])
            infills = self.adapter.replace_rejected(infills, [self._known_members[id(member)][1] for member in members])
        # An algorithm such as D-NSGA-II creates and evaluates its offspring inside `advance`.
        mating = getattr(self.algorithm, "mating", None) if infills is None else None
        try:
            with self._watch_step(), _override_attribute(mating, "do", self._mate_parents):
                return self._call_original("advance", infills, **kwargs)
        finally:
            self._known_members = {}

    def end_generation(self) -> None:
        """Replace `_set_optimum`, which pymoo calls after a generation and before the callbacks."""
        self._call_original("_set_optimum")
        algorithm = self.algorithm
        adapter = self.adapter
        if adapter is None or self._ended_generation == algorithm.n_iter or not algorithm.is_initialized:
            return
        has_new_rows = len(adapter.loop.log) > adapter.loop.log.generation_start
        if self._is_first_step and algorithm.n_iter > 1 and adapter.loop.methods and has_new_rows:
            raise InputError(
                f"{type(algorithm).__name__} made a generation without calling infill(), ask() or its mating, "
                "so transfer cannot reach its offspring"
            )
        self._ended_generation = algorithm.n_iter
        self._is_first_step = True
        adapter.end_generation()

    def create_result(self) -> RunResult:
        """Replace `result`: its optimum includes the best evaluated points."""
        optimum = self.algorithm.opt
        if self.adapter is not None:
            self.adapter.finish_optimum()
        try:
            return RunResult(self._call_original("result"))
        finally:
            self.algorithm.opt = optimum

    @contextmanager
    def _watch_step(self) -> Iterator[None]:
        evaluator = internals.get_innermost_evaluator(self.algorithm)
        was_in_step, self._is_in_step = self._is_in_step, True
        vars(evaluator).setdefault("_eval", self._evaluate)
        try:
            yield
        finally:
            self._is_in_step = was_in_step
            if not was_in_step and getattr(vars(evaluator).get("_eval"), "__self__", None) is self:
                del evaluator._eval

    def _mate_parents(self, *args: Any, **kwargs: Any) -> Offspring:
        mating = self.algorithm.mating
        return self._process_offspring(type(mating).do(mating, *args, **kwargs), is_first=False)

    def _evaluate(self, problem: Problem, members: Population, *args: Any, **kwargs: Any) -> None:
        """Replace the evaluator's `_eval`. Outside a step, evaluations wait for `tell`, unless one raises."""
        evaluator = internals.get_innermost_evaluator(self.algorithm)

        def evaluate(group: Population) -> None:
            type(evaluator)._eval(evaluator, problem, group, *args, **kwargs)

        if self.adapter is None or problem is not self.algorithm.problem:
            evaluate(members)
            return
        is_saving = any(recorder.journal is not None for recorder in self.adapter.loop.recorders)
        finished: list[Individual] = []
        try:
            report = self.tell_members if self._is_in_step else finished.extend
            evaluate_members(
                evaluate, problem, members, report, self.error_policy, is_saving=is_saving and self._is_in_step
            )
        except BaseException:
            self.tell_members(finished)
            raise

    def tell_members(self, members: list[Individual]) -> None:
        """Record the evaluated `members` now, before they are passed to `advance`."""
        if self.adapter is not None and members:
            ids = self.adapter.tell(members)
            self._known_members.update(zip(map(id, members), zip(members, ids, strict=True), strict=True))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_known_members": list(self._known_members.values())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _known_members={id(entry[0]): entry for entry in state["_known_members"]})
        self._is_in_step = False  # A callback writes a checkpoint inside a step.

    def __deepcopy__(self, memo: dict[int, object]) -> Hook:
        duplicate = memo[id(self)] = Hook.__new__(Hook)
        state = self.__getstate__()
        if self.algorithm.history is None:  # `save_history` is taking a snapshot, which needs no copy of the run.
            state |= {"adapter": None, "_subscriptions": {}, "_known_members": [], "_is_snapshot": True}
        duplicate.__setstate__(copy.deepcopy(state, memo))
        return duplicate


@contextmanager
def _override_attribute(owner: object, name: str, replacement: Callable[..., object]) -> Iterator[None]:
    """Set an attribute of `owner` temporarily. An existing one, as in a restored checkpoint, is kept."""
    if owner is None or name in vars(owner):
        yield
        return
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        delattr(owner, name)
