"""A study's settings, checked, and the batches of runs that it consists of."""

import math
import warnings
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pymoo_stop.adapters.algorithms.base import Host
from pymoo_stop.adapters.algorithms.names import get_host, get_method
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.catalog.names import has_layout
from pymoo_stop.core.indicators import FrontIndicator
from pymoo_stop.core.variables import Variables, check_variables
from pymoo_stop.engine.backbones import BACKBONES
from pymoo_stop.problems.placement import LAYOUTS
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.sources.alignment import Alignment
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.study.entries import parse_entries
from pymoo_stop.study.indicators import (
    IndicatorOption,
    check_indicator,
    check_reference_point,
    create_indicator,
    identify_indicator,
)
from pymoo_stop.study.leakage import exclude_target_runs
from pymoo_stop.study.problems import StudyInstance, create_instances
from pymoo_stop.study.signatures import Component, Signature, create_builtin_signature, create_user_signature
from pymoo_stop.study.sweeps import Sweep, expand_sweep
from pymoo_stop.transfer.method import Method
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.memory import check_memory
from pymoo_stop.utils.text import escape_control_characters
from pymoo_stop.utils.validation import MAX_BUDGET, MAX_RUNS, MAX_SOURCES, InputError, check_choice, check_integer

_MAX_BATCH_RUNS = 128
_MAX_GENERATION_VALUES = 2**18  # Coordinates of one generation of a batch.
_MAX_BATCH_VALUES = 2**30  # Coordinates of a whole batch: a few seconds, which is what a kill can lose.
_BYTES_PER_RUN = 8000


class SkippedMethods(UserWarning):
    """Some methods of a study do not apply to the variables of some of its problems."""


class Key(NamedTuple):
    """The identifier of a run."""

    problem: str
    instance: int
    algorithm: str
    method: str
    run: int


@dataclass(frozen=True)
class Settings:
    """The settings that all runs in one directory share. A run ends early at `target`, if there is one."""

    seed: int = 0
    budget: int = 5000
    target: float | None = None
    k: int | None = None
    layout: str = "exact"

    def normalize_values(self) -> Settings:
        """Return the validated settings in their canonical types and spelling."""
        if self.target is not None and not (isinstance(self.target, int | float) and math.isfinite(self.target)):
            raise InputError(f"target must be a finite number; got {self.target!r:.60}")
        return Settings(
            check_integer("seed", self.seed, 0, 2**62),
            check_integer("budget", self.budget, 1, MAX_BUDGET),
            None if self.target is None else float(self.target),
            None if self.k is None else check_integer("k", self.k, 1, MAX_SOURCES),
            check_choice("layout", self.layout, LAYOUTS),
        )


class InstanceProfile(NamedTuple):
    """The properties of an instance that the report and the planner need."""

    dim: int
    similarities: Array
    compiled: bool
    memory: int
    objectives: int


class Job(NamedTuple):
    """Runs of one algorithm and method, which are computed together on one instance."""

    settings: Settings
    algorithm: str
    host: Host
    method: str
    transfer: Method
    runs: tuple[int, ...]
    indicator: FrontIndicator | None


class Plan:
    """Problems, crossed with algorithms and methods. Building it checks everything that can be checked."""

    def __init__(
        self,
        problems: Any,
        algorithms: Any,
        methods: Any,
        settings: Settings,
        *,
        runs: int,
        instances: int = 1,
        knowledge_base: KnowledgeBase | None = None,
        own_runs: bool = False,
        reference_point: Sequence[float] | None = None,
        indicator: IndicatorOption = None,
        sweep: Sweep | None = None,
        variables: Variables | None = None,
    ) -> None:
        self._variables = check_variables(variables)
        self.settings = settings.normalize_values()
        self.runs = check_integer("runs", runs, 1, MAX_RUNS)
        self.reference_point = check_reference_point(reference_point)
        self.indicator = check_indicator(indicator, self.reference_point)
        self.indicators: dict[StudyInstance, FrontIndicator] = {}
        self._set_entries("ea" if algorithms is None else algorithms, methods)

        count = check_integer("instances", instances, 1, MAX_RUNS)
        self.instances = self._create_instances(problems, count, knowledge_base, sweep or {})
        self._check_options(count)
        targets = {planned.problem: planned.build().target for planned in self.instances if planned.number == 0}
        if variables is not None and not any(hasattr(target, "problem") for target in targets.values()):
            raise InputError("variables describes your own pymoo problems, and the study has none. Leave it out.")
        if algorithms is None:
            self._set_entries(_choose_algorithm(list(targets.values())), methods)
        self._skipped = self._find_inapplicable_methods(targets)
        if self.transfers and not own_runs:
            self.instances = [exclude_target_runs(planned) for planned in self.instances]
        self.profiles = {planned: self._create_profile(planned.problem, planned.build()) for planned in self.instances}
        if self.indicator is not None and all(profile.objectives == 1 for profile in self.profiles.values()):
            raise InputError("indicator applies only to problems with multiple objectives, and the study has none")

    def _create_instances(
        self, problems: Any, count: int, knowledge_base: KnowledgeBase | None, sweep: Sweep
    ) -> list[StudyInstance]:
        arguments = expand_sweep(parse_entries("problem", problems), sweep)
        self._check_size(len(arguments) * count)
        defaults: dict[str, object] = {"seed": self.settings.seed, "layout": self.settings.layout}
        defaults |= {} if self.settings.k is None else {"k": self.settings.k}

        def create_named_instances(pair: tuple[str | None, Any]) -> tuple[str, list[StudyInstance]]:
            resolved = create_instances(*pair, count, defaults, knowledge_base, self._variables)
            return resolved[0].problem, resolved

        named = _index_by_name("problem", arguments, create_named_instances)
        return [planned for resolved in named.values() for planned in resolved]

    def _check_size(self, instance_count: int) -> None:
        total = instance_count * len(self.pairs) * self.runs
        check_memory(total * _BYTES_PER_RUN, f"The results of {total:,} runs")

    def _set_entries(self, algorithms: Any, methods: Any) -> None:
        self.hosts = _resolve_entries("algorithm", algorithms, get_host)
        self.methods = _resolve_entries("method", methods, get_method)
        self.pairs = [(algorithm, method) for algorithm in self.hosts for method in self._list_methods(algorithm)]
        self.transfers = any(self.methods[method].strategy for _, method in self.pairs)

    def _find_inapplicable_methods(self, targets: Mapping[str, BaseTask]) -> set[tuple[str, str]]:
        """Return the (problem, method) pairs to skip, with a warning. Raise for a method that applies to no problem."""
        refusals = {
            (problem, name): refusal
            for name, method in self.methods.items()
            for problem, target in targets.items()
            if method.strategy is not None and (refusal := method.strategy.describe_refusal(target.space))
        }
        for (_, name), refusal in refusals.items():
            if all((problem, name) in refusals for problem in targets):
                raise InputError(refusal)
        if refusals:
            problems, names = (", ".join(dict.fromkeys(column)) for column in zip(*refusals, strict=True))
            message = f"{names} cannot run on {problems}, and are skipped there. {next(iter(refusals.values()))}"
            warnings.warn(escape_control_characters(message), SkippedMethods, stacklevel=4)
        return set(refusals)

    def _list_pairs(self, planned: StudyInstance) -> list[tuple[str, str]]:
        return [pair for pair in self.pairs if (planned.problem, pair[1]) not in self._skipped]

    def choose_indicators(self, stored: Mapping[tuple[str, int], tuple[str, Array | None]]) -> None:
        """Create the indicator of each instance with multiple objectives.

        `stored` has the identifier and the reference point of the indicator of each instance with finished runs.
        """
        for planned in [planned for planned, profile in self.profiles.items() if profile.objectives > 1]:
            identifier, reference = stored.get((planned.problem, planned.number), (None, self.reference_point))
            indicator = create_indicator(planned.build().target, self.indicator, reference, self.settings.budget)
            is_same_point = self.reference_point is None or np.array_equal(reference, self.reference_point)  # type: ignore[arg-type]
            if identifier not in (None, identify_indicator(indicator)) or not is_same_point:
                point = "" if reference is None else f", with the reference point {reference.tolist()}"
                raise InputError(
                    f"The stored runs on {planned.problem} were scored by another indicator ({identifier}{point}); "
                    "choose another directory"
                )
            self.indicators[planned] = indicator

    def _check_options(self, instances: int) -> None:
        """Refuse an option that no problem of the study would follow."""
        k = self.settings.k
        names = [planned.source for planned in self.instances if isinstance(planned.source, str)]
        is_applied = {
            "instances": instances == 1 or any(planned.number for planned in self.instances),
            "k": k is None or any(len(planned.build().sources) == k for planned in self.instances),
            "layout": self.settings.layout == Settings.layout or any(map(has_layout, names)),
        }
        for option in [option for option in is_applied if not is_applied[option]]:
            raise InputError(
                f"{option} would change nothing here. It applies to problems that the study generates from a name "
                "or a function, unless the name or a knowledge base settles it. Leave it out."
            )

    def _list_methods(self, algorithm: str) -> list[str]:
        """A function without a `transfer` parameter is a baseline: it runs under N alone."""
        host = self.hosts[algorithm]
        if host.is_baseline:
            names = [name for name, method in self.methods.items() if method.strategy is None]
            if not names:
                raise InputError(f"{algorithm} takes no `transfer`, so it runs only with the method N; add N")
            return names
        for name, method in self.methods.items():
            if method.strategy is not None and method.strategy.needs_surrogate and not host.is_surrogate:
                raise InputError(f"The method {name} needs the algorithm surrogate, saea or bo-lcb; got {algorithm}")
        for refusal in filter(None, map(host.describe_refusal, self.methods.values())):
            raise InputError(f"{algorithm} {refusal}")
        return list(self.methods)

    def _create_profile(self, name: str, instance: Instance) -> InstanceProfile:
        stored = instance.stored
        dim = instance.target.dim
        if self.transfers and stored is None:
            instance.solver.check_memory(dim, len(instance.sources))
        memory = instance.solver.estimate_memory(instance.sources) if self.transfers else 0
        if self.transfers and stored is None:
            if not instance.sources:
                raise InputError(f"{name} has no sources. Give the study a knowledge base, or only the method N.")
            check_memory(memory, f"The {len(instance.sources):,} solved sources of {name}")
        if self.transfers and stored is not None:
            Alignment(list(stored), instance.target.space, None)  # It raises if no run fits.
        check_memory(48 * dim * max(host.batch_size for host in self.hosts.values()), f"A population on {name}")
        objectives = instance.target.n_objectives
        for algorithm, host in self.hosts.items():
            for incompatibility in filter(None, [host.describe_incompatibility(instance.target)]):
                raise InputError(f"{algorithm} cannot run on {name}: it {incompatibility}.")
            if not host.takes_space(instance.target.space):
                raise InputError(
                    f"{algorithm} cannot run on {name}: it has no operators for {instance.target.space}. Use pymoo-ga, "
                    "deap-ga, surrogate, or a pymoo algorithm with a sampling and operators for those variables."
                )
            if host.hits_center and np.array_equal(instance.target.unit_optimum, np.full(dim, 0.5)):  # type: ignore[arg-type]
                warnings.warn(
                    f"The optimum of {name} is the center of the bounds, which {algorithm} reaches exactly in one step "
                    "from a bound. Its results there overstate its performance.",
                    stacklevel=5,
                )
        if self.reference_point is not None and len(self.reference_point) != objectives:
            raise InputError(
                f"reference_point has {len(self.reference_point)} numbers, and {name} has n_obj = {objectives}"
            )
        return InstanceProfile(dim, instance.similarities, instance.target.rowwise, memory, objectives)

    def create_signatures(self) -> dict[Component, Signature]:
        """Return the signature of each problem, algorithm and method."""
        return {
            **{
                Component("problem", planned.problem): planned.create_signature()
                for planned in self.instances
                if not planned.number
            },
            **{
                Component("algorithm", name): _create_signature(name, host, get_host)
                for name, host in self.hosts.items()
            },
            **{
                Component("method", name): _create_signature(name, use, get_method)
                for name, use in self.methods.items()
            },
        }

    def list_keys(self) -> list[Key]:
        """Return every run, in order."""
        return [
            Key(planned.problem, planned.number, *pair, run)
            for planned in self.instances
            for pair in self._list_pairs(planned)
            for run in range(self.runs)
        ]

    def generate_jobs(self, finished: Container[Key]) -> Iterator[tuple[StudyInstance, Job]]:
        """Yield the runs that are not `finished`, in batches."""
        for planned in self.instances:
            for algorithm, method in self._list_pairs(planned):
                host = self.hosts[algorithm]
                prefix = (planned.problem, planned.number, algorithm, method)
                missing = [run for run in range(self.runs) if (*prefix, run) not in finished]
                step = self._get_batch_size(host, self.methods[method], self.profiles[planned])
                for start in range(0, len(missing), step):
                    runs = tuple(missing[start : start + step])
                    yield planned, self.create_job(planned, algorithm, method, runs)

    def create_job(self, planned: StudyInstance, algorithm: str, method: str, runs: tuple[int, ...]) -> Job:
        """Return the job of these runs."""
        indicator = self.indicators.get(planned)
        return Job(self.settings, algorithm, self.hosts[algorithm], method, self.methods[method], runs, indicator)

    def _get_batch_size(self, host: Host, method: Method, profile: InstanceProfile) -> int:
        if not (host.batch_size and profile.compiled) or (method.strategy is not None and method.strategy.stepwise):
            return 1
        limits = _MAX_GENERATION_VALUES // host.batch_size, _MAX_BATCH_VALUES // self.settings.budget
        return max(1, min(_MAX_BATCH_RUNS, min(limits) // profile.dim))


def _choose_algorithm(targets: list[BaseTask]) -> str:
    """Return the default algorithm: the engine's if it has operators for all `targets`, and otherwise pymoo's."""
    has_fronts = any(target.n_objectives > 1 for target in targets)
    if all(BACKBONES["ea"].takes_space(target.space) for target in targets):
        return "nsga2" if has_fronts else "ea"
    return "pymoo-nsga2" if has_fronts else "pymoo-ga"


def _resolve_entries[T](kind: str, arguments: Any, get: Callable[[Any], tuple[str, T]]) -> dict[str, T]:
    def resolve_entry(pair: tuple[str | None, Any]) -> tuple[str, T]:
        default_name, value = get(pair[1])
        return pair[0] or default_name, value

    return _index_by_name(kind, parse_entries(kind, arguments), resolve_entry)


def _index_by_name[T](
    kind: str, arguments: list[tuple[str | None, Any]], get: Callable[[Any], tuple[str, T]]
) -> dict[str, T]:
    resolved: dict[str, T] = {}
    for name, value in map(get, arguments):
        if name in resolved:
            raise InputError(f"The {kind} {name} is there twice. To distinguish them, give a dict of names.")
        resolved[name] = value
    return resolved


def _create_signature(name: str, value: object, get: Callable[[str], tuple[str, object]]) -> Signature:
    """A built-in component is identified by its name and revision, so that a later release can continue a study."""
    revision = getattr(value, "revision", "")
    signature = create_user_signature(value, revision)
    with suppress(InputError):
        if create_user_signature(get(name)[1], revision) == signature:
            return create_builtin_signature(revision)
    return signature
