"""What happens at each call that a toolbox receives.

Every call of `evaluate` is counted. A call of `map` on it is one generation, and so is `generate` up to `update`.
Direct calls form a generation until the loop selects or varies again; if it does that for each individual, or
never, until there are as many as in the first population.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from deap_stop.evaluation import Evaluation, get_noisy_fitness, map_untracked
from deap_stop.individuals import AnyIndividual, has_constraints, is_individual, list_individuals
from deap_stop.injection import inject_into_batch, inject_into_call, inject_into_mutant, overwrite_offspring
from deap_stop.offspring import Site, get_call_site
from deap_stop.options import Options
from deap_stop.registry import RunRegistry
from deap_stop.repairs import Function
from deap_stop.sampled import SampledRun
from deap_stop.strategies import find_strategy
from deap_stop.toolbox_run import MIN_POPULATION_SIZE, ToolboxRun
from pymoo_stop.adapters.config import TransferConfig, warn_unused
from pymoo_stop.transfer.log import TransferLog
from pymoo_stop.utils.validation import InputError

_MAX_STRATEGIES = 256
_MAX_ESCAPED_GENERATIONS = 3
_MAX_UNSEEN_CALLS = 20


class _ThreadState(threading.local):
    is_suspended = False


class Tracker:
    """The state behind the hooks of one toolbox. Each hook calls a method with the user's function as `inner`."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.functions: dict[str, Function] = {}
        self.latest_log = TransferLog()
        self.has_escaped = False
        """Whether `evaluate` has been pickled, as a pool of processes does."""
        self._escaped_count = 0
        self._unseen_count = 0
        self._has_seen_evaluation = False
        self._is_active = options.is_active
        self._registry = RunRegistry(options, {})
        self._sampled_runs: dict[int, SampledRun] = {}
        self._sampling: SampledRun | None = None
        self._thread = _ThreadState()
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[Options]]:
        return Tracker, (self.options,)

    @property
    def is_needed(self) -> bool:
        """Whether there is anything to do. If not, the toolbox keeps the user's functions and their speed."""
        return self._is_active or get_noisy_fitness(self.functions.get("evaluate")) is not None

    @property
    def current_run(self) -> ToolboxRun | None:
        """The latest run."""
        return self._registry.current

    def register(self, name: str, function: Function) -> None:
        """Note the user's `function` of this `name`. Another objective starts another run."""
        self.functions[name] = self._registry.functions[name] = function
        if name == "evaluate":
            self.set_options(self.options)

    def set_options(self, options: Options) -> None:
        """End all runs, and use `options` for the next."""
        if self._registry.current is not None:
            self._registry.current.finish_run()
        self.options = options
        self._is_active = options.is_active
        self._registry = RunRegistry(options, self.functions)
        self._sampled_runs = {}
        self._sampling = None
        self._has_seen_evaluation = False
        self._unseen_count = 0

    def start_seeded_run(self, population: list[AnyIndividual], options: Options, seeding: TransferConfig) -> None:
        """Start a run from `population`, with these `options` and the method of `seeding`."""
        self._is_active = True
        self._add_first_population(self._registry.start_run(options, seeding), population)

    @contextmanager
    def suspend_tracking(self) -> Iterator[None]:
        """Let the calls of this thread pass through untracked."""
        was_suspended = self._thread.is_suspended
        self._thread.is_suspended = True
        try:
            yield
        finally:
            self._thread.is_suspended = was_suspended

    @property
    def _is_tracking(self) -> bool:
        return self._is_active and not self._thread.is_suspended

    # Creating individuals.

    def create_population(self, inner: Function, *args: Any, **kwargs: Any) -> Any:
        """Start a run."""
        population = inner(*args, **kwargs)
        if self._is_tracking and self.options.is_active and (individuals := list_individuals(population)):
            with self._lock:
                self._add_first_population(self._registry.start_run(), individuals)
        return population

    def _add_first_population(self, run: ToolboxRun, population: list[AnyIndividual]) -> None:
        run.claim_individuals(population)
        run.offspring.add(population)
        run.is_from_population = True
        if has_constraints(population[0]):  # The loop checks the constraints before it calls `evaluate`.
            with self.suspend_tracking():
                run.get_codec(population)
                overwrite_offspring(run, population, len(population))

    def select_individuals(self, inner: Function, *args: Any, **kwargs: Any) -> Any:
        """Note which run continues and, with multiple objectives, its survivors."""
        selected = inner(*args, **kwargs)
        candidates = args[0] if args and self._is_tracking else ()
        if not (isinstance(candidates, list) and candidates and is_individual(candidates[0])):
            return selected
        is_population = isinstance(selected, list) and 2 * len(selected) >= min(len(candidates), 8)
        with self._lock:
            run = self._registry.find_parent_run(candidates if is_population else candidates[:2])
            if run is None:
                return selected
            if run.is_from_population and run.has_claimed(candidates[0]) and candidates[0].fitness.valid:
                self._count_unseen_calls(_MAX_UNSEEN_CALLS)
            is_survival = is_population and run.loop.log.objective_count > 1
            is_survival = is_survival and run.size <= 2 * len(selected) < 2 * len(candidates)
            self._end_evaluations(run, list_individuals(selected) if is_survival else [])
            run.offspring.was_selected = True
            run.claim_individuals(candidates if is_population else ())
        return selected

    def vary_individuals(self, inner: Function, *args: Any, **kwargs: Any) -> Any:
        """Note the offspring of an operator."""
        result = inner(*args, **kwargs)
        if self._is_tracking and args and is_individual(args[0]):
            children = list_individuals(result) or [args[0]]
            with self._lock:
                run = self._registry.find_parent_run(args[:1]) or self._registry.start_run()
                if run.offspring.consecutive_count:
                    self._end_evaluations(run, [])
                run.offspring.has_operators = True
                run.claim_individuals(children)
                if run.loop.methods or not run.is_started:
                    run.offspring.add(children)
        return result

    def mutate_individual(self, inner: Function, *args: Any, **kwargs: Any) -> Any:
        """Note the offspring of `mutate`. With a `ConstrainedFitness`, transferred points replace them here."""
        result = self.vary_individuals(inner, *args, **kwargs)
        run = self._registry.current
        if self._is_tracking and run is not None and run.loop.methods and args and is_individual(args[0]):
            mutant = (list_individuals(result) or args)[0]
            if has_constraints(mutant) and run.generation_count:
                with self._lock, self.suspend_tracking():
                    inject_into_mutant(run, mutant)
        return result

    def clone_individual(self, inner: Function, *args: Any, **kwargs: Any) -> Any:
        """Refuse a loop that continues while other processes evaluate without `toolbox.map`."""
        if self.has_escaped:
            self.has_escaped = False
            self._escaped_count += 1
            if self._escaped_count >= _MAX_ESCAPED_GENERATIONS and self.options.is_active:
                raise InputError(
                    "toolbox.evaluate goes to other processes without passing through toolbox.map, so transfer "
                    'and recording cannot see it. Use toolbox.register("map", pool.map) and toolbox.map.'
                )
        return inner(*args, **kwargs)

    def _end_evaluations(self, run: ToolboxRun, survivors: list[AnyIndividual]) -> None:
        offspring = run.offspring
        is_full = run.open_count >= max(run.size, MIN_POPULATION_SIZE)
        if offspring.consecutive_count > 2 or survivors or not run.generation_count or is_full:
            run.end_generation(survivors)
        if offspring.consecutive_count:
            offspring.discard_unevaluated()
            run.confirm_run()
        offspring.consecutive_count = 0

    def _count_unseen_calls(self, count: int) -> None:
        """Warn once if a loop has evaluated many times, and no evaluation has been seen."""
        if self._has_seen_evaluation or self.has_escaped or self._escaped_count or not self.options.is_active:
            return
        self._unseen_count += count
        if self._unseen_count - count < _MAX_UNSEEN_CALLS <= self._unseen_count:
            warn_unused(
                "This toolbox is neither recorded nor injected into: its loop does not call toolbox.evaluate with one "
                "individual as the first argument. Use pymoo_stop.Advisor for such a loop."
            )

    # Evaluating.

    def map_function(self, inner: Function, function: Function, *iterables: Iterable[Any], **kwargs: Any) -> Any:
        """Treat a map of `evaluate` as one generation."""
        get_objective = getattr(type(function), "get_objective", None)
        objective = get_objective and get_objective(function, self)
        if self._thread.is_suspended or objective is None or len(iterables) != 1:
            return inner(function, *iterables, **kwargs)
        individuals = list(iterables[0])
        mapper = partial(inner, **kwargs) if kwargs else inner
        site = get_call_site()
        with self.suspend_tracking():
            if not (individuals and self._is_tracked(individuals[0], len(individuals))):
                return map_untracked(mapper, objective, individuals)
            with self._lock:
                run = self._find_run(individuals, site)
                is_ended_later = run.strategy is not None or has_constraints(individuals[0])
                is_ended_later |= run.loop.log.objective_count > 1 and run.generation_count > 0  # By `select`.
                if is_ended_later and run.strategy is None and run.generation_count:
                    run.end_generation()
                run.get_codec(individuals)
                run.claim_individuals(individuals)
            evaluation = Evaluation(run, objective, mapper, self._lock, self._note_evaluated)
            rejected = inject_into_batch(run, individuals, site, evaluation.evaluate)
            run.offspring.mark_evaluated(individuals)
            values = evaluation.complete_batch(individuals, rejected)
        if not is_ended_later:
            with self._lock:
                run.end_generation()
        return values

    def evaluate(self, inner: Function, individual: AnyIndividual, *args: Any, **kwargs: Any) -> Any:
        """Treat a direct call as part of a generation."""
        if self._thread.is_suspended or not self._is_tracked(individual, 1):
            return inner(individual, *args, **kwargs)
        site = get_call_site()
        with self.suspend_tracking():
            with self._lock:
                run = self._find_run([individual], site)
                if not run.is_started:
                    run.get_codec(run.offspring.list_waiting() or [individual])
                run.claim_individuals([individual])
                function = (lambda argument: inner(argument, *args, **kwargs)) if args or kwargs else inner
                evaluation = Evaluation(run, function, None, self._lock, self._note_evaluated)
                rejected = inject_into_call(run, individual, site, evaluation.evaluate)
                run.offspring.mark_evaluated([individual])
            return evaluation.complete_batch([individual], rejected)[0]

    def _is_tracked(self, individual: object, count: int) -> bool:
        """Return whether `count` evaluations of objects like `individual` belong to a run."""
        self._escaped_count = 0
        if self._sampling is not None and self._sampling.sample is not None:
            return self._sampling.is_tracked and is_individual(individual)
        if not self.options.is_active and (self._registry.current is None or not self._is_active):
            return False
        if not is_individual(individual):
            self._count_unseen_calls(count)
        return is_individual(individual)

    def _find_run(self, individuals: list[AnyIndividual], site: Site) -> ToolboxRun:
        """Return the run of `individuals`, after ending a generation to which they do not belong."""
        if self._sampling is not None and self._sampling.sample is not None:
            return self._sampling.run
        run = self._registry.find_evaluated_run(individuals, site)
        offspring = run.offspring
        first = individuals[0]
        if not run.generation_count:
            if first not in offspring and run.has_claimed(first):
                run.end_generation()
        elif not offspring.has_operators and run.open_count >= max(run.size, MIN_POPULATION_SIZE):
            run.end_generation()
        if run.generation_count and offspring.loop_site is None and (first in offspring or not offspring.has_operators):
            offspring.loop_site = site
        if run.options.valley and run.strategy is None and run.generation_count > 1:
            raise InputError("follow_valley works with cma.Strategy, through toolbox.generate and toolbox.update")
        return run

    def _note_evaluated(self, run: ToolboxRun, individuals: list[AnyIndividual]) -> None:
        self._has_seen_evaluation = True
        self._registry.confirm_if_large(run)
        if run.loop.events or run.is_confirmed:
            self.latest_log = run.loop.events
        if self._sampling is not None and self._sampling.run is run:
            self._sampling.evaluated_ids.update(map(id, individuals))

    # Strategies.

    def generate(self, inner: Function, *args: Any, **kwargs: Any) -> Any:
        """Treat the sample of a strategy as one generation."""
        sample = inner(*args, **kwargs)
        if not self._is_tracking or not isinstance(sample, list) or not list_individuals(sample):
            return sample
        strategy = find_strategy(inner, self.functions.get("update"))
        if id(strategy) not in self._sampled_runs:
            # It continues from the parent, or the seeded population, that has just been evaluated.
            run = self._registry.current
            if run is None or run.strategy is not None or run.generation_count > 1 or not run.evaluation_count:
                run = self._registry.start_run()
            recent = list(self._sampled_runs.items())[-_MAX_STRATEGIES:]
            self._sampled_runs = dict([*recent, (id(strategy), SampledRun(run, strategy))])
        self._sampling = self._sampled_runs[id(strategy)]
        self._registry.current = self._sampling.run
        self._has_seen_evaluation = True
        self.latest_log = self._sampling.run.loop.events
        with self.suspend_tracking():
            return self._sampling.generate(sample, lambda: inner(*args, **kwargs))

    def update(self, inner: Function, *args: Any, **kwargs: Any) -> Any:
        """End the generation that `generate` started, or note a particle that has moved."""
        sampling = self._sampling
        is_sampling = self._is_tracking and sampling is not None and sampling.sample is not None
        if sampling is None or not (is_sampling and args and list_individuals(args[0])):
            return self.vary_individuals(inner, *args, **kwargs)
        population, *others = args

        def evaluate_trials(individuals: list[AnyIndividual]) -> list[object]:
            return map_untracked(self.functions["map"], self.functions["evaluate"], individuals)

        with self.suspend_tracking():
            return sampling.update(
                population, lambda individuals: inner(individuals, *others, **kwargs), evaluate_trials
            )
