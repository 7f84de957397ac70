"""The plan of a study over sequences of tasks, in which each entry builds its own knowledge base."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pymoo_stop.adapters.algorithms.names import PEERS, get_host, get_method
from pymoo_stop.adapters.lookup import find_instance
from pymoo_stop.catalog.names import get_canonical_name
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features, check_features
from pymoo_stop.study.entries import parse_entries
from pymoo_stop.study.execution import Outcome
from pymoo_stop.study.plan import Job, Key, Plan, Settings
from pymoo_stop.study.problems import StudyInstance, as_instance, create_instances
from pymoo_stop.study.store import Store
from pymoo_stop.study.sweeps import Sweep
from pymoo_stop.utils.random_streams import create_rng, seed_global_generators
from pymoo_stop.utils.validation import InputError, check_choice, check_integer

TASK_SEPARATOR = " task "
"""A task is a problem of the study, named by its sequence, this separator and its index."""
MAX_TASKS = 200
_DEFAULT_TASK_COUNT = 12
_PEER_METHOD = "warm"

type SequenceFeatures = bool | Sequence[Features] | Mapping[str, Sequence[Features]] | None


class SequencePlan(Plan):
    """The sequences `problems`, crossed with `algorithms` and `methods`, and `peers` under the method warm."""

    def __init__(
        self,
        problems: Any,
        algorithms: Any,
        methods: Any,
        settings: Settings,
        *,
        features: SequenceFeatures,
        peers: Any,
        task_count: int | None,
        runs: int,
        instances: int,
    ) -> None:
        self._features = features
        self.peers = [check_choice("peer", name, PEERS) for _, name in parse_entries("peer", peers)] if peers else []
        self._task_count = None if task_count is None else check_integer("task_count", task_count, 2, MAX_TASKS)
        super().__init__(problems, algorithms, methods, settings, runs=runs, instances=instances, own_runs=True)
        if self._skipped:
            raise InputError("Each method must apply to the variables of every sequence")

    def _set_entries(self, algorithms: Any, methods: Any) -> None:
        super()._set_entries(algorithms, methods)
        for peer in self.peers:
            if (
                self.methods.setdefault(_PEER_METHOD, get_method(_PEER_METHOD)[1]).revision
                != get_method("warm")[1].revision
            ):
                raise InputError(f"The peers run under the method {_PEER_METHOD}; give your method another name")
            if peer in self.hosts:
                raise InputError(f"{peer} is in both algorithms and peers; remove it from one")
            self.hosts[peer] = get_host(peer)[1]
            self.pairs.append((peer, _PEER_METHOD))
            self.transfers = True

    def _create_instances(
        self, problems: Any, count: int, knowledge_base: KnowledgeBase | None, sweep: Sweep
    ) -> list[StudyInstance]:
        is_named = isinstance(problems, str | Mapping)
        sequences = parse_entries("problem", problems) if is_named else [("sequence", problems)]
        planned: list[StudyInstance] = []
        for name, source in sequences:
            is_generated = isinstance(source, str)
            name = name or get_canonical_name(source)
            for number in range(count if is_generated else 1):
                tasks = self._generate_tasks(source, number) if is_generated else self._convert_tasks(name, source)
                self._check_size(len(planned) + len(tasks))
                planned += self._link_tasks(name, number, tasks)
        if len({(task.problem, task.number) for task in planned}) < len(planned):
            raise InputError("A sequence is in problems twice. To distinguish them, give a dict of names.")
        return planned

    def _generate_tasks(self, name: str, number: int) -> list[BaseTask]:
        """Return the sources of the problem `name`, followed by its target."""
        task_count = self._task_count or _DEFAULT_TASK_COUNT
        instance = find_instance(name, {}, {"seed": self.settings.seed + number, "k": task_count - 1})
        if instance is None or len(instance.sources) != task_count - 1:
            raise InputError(f"{name!r:.60} does not generate {task_count} tasks; give a list of problems")
        return [*instance.sources, instance.target]

    def _convert_tasks(self, name: str, problems: object) -> list[BaseTask]:
        if not isinstance(problems, list | tuple) or not 2 <= len(problems) <= MAX_TASKS:
            raise InputError(f"The sequence {name} must be a list of 2 to {MAX_TASKS} problems; got {problems!r:.80}")
        if self._task_count not in (None, len(problems)):
            raise InputError(f"task_count={self._task_count}, and the sequence {name} has {len(problems)} problems")
        defaults = {"seed": self.settings.seed}
        return [create_instances(None, problem, 1, defaults, None)[0].build().target for problem in problems]

    def _link_tasks(self, name: str, number: int, tasks: list[BaseTask]) -> list[StudyInstance]:
        for index, task in enumerate(tasks):
            if task.n_objectives > 1 or task.dim != tasks[0].dim:
                raise InputError(
                    f"Each task of {name} must have one objective and {tasks[0].dim} variables; task {index} has "
                    f"{task.n_objectives} and {task.dim}"
                )
        planned: list[StudyInstance] = []
        for index, (task, features) in enumerate(zip(tasks, self._get_features(name, tasks), strict=True)):
            instance = as_instance(task, KnowledgeBase())
            instance.name = f"{name}{TASK_SEPARATOR}{index}"  # It labels the random streams.
            previous = planned[-1] if planned else None
            planned.append(StudyInstance(instance.name, number, instance, features=features, previous=previous))
        return planned

    def _get_features(self, name: str, tasks: list[BaseTask]) -> list[Features]:
        features = self._features.get(name) if isinstance(self._features, Mapping) else self._features
        if isinstance(self._features, Mapping) and features is None:
            raise InputError(f"features must be a list with one dict per task, or have the key {name!r}")
        if features is None or isinstance(features, bool):
            return [dict(task.features) if features else {} for task in tasks]
        if not isinstance(features, list | tuple) or len(features) != len(tasks):
            raise InputError(f"features must list one dict for each of the {len(tasks)} tasks; got {features!r:.80}")
        return list(map(check_features, features))

    def generate_jobs(self, finished: Container[Key]) -> Iterator[tuple[StudyInstance, Job]]:
        """Yield one job for each run of an entry through a sequence, unless its last task is `finished`."""
        predecessors = {planned.previous for planned in self.instances}
        for last in [planned for planned in self.instances if planned not in predecessors]:
            for algorithm, method in self.pairs:
                for run in range(self.runs):
                    if Key(last.problem, last.number, algorithm, method, run) not in finished:
                        yield last, self.create_job(last, algorithm, method, (run,))

    def store_reuse_values(self, store: Store) -> None:
        """Evaluate each task at the best point of any entry on the previous task, and write that to `store`."""
        best: dict[tuple[str, int], Outcome] = {}
        for outcome in store.read_outcomes():
            key = outcome.key.problem, outcome.key.instance
            if not outcome.error and outcome.best < (best[key].best if key in best else np.inf):
                best[key] = outcome
        values = {}
        for planned in self.instances:
            if planned.previous is not None and (previous := best.get((planned.previous.problem, planned.number))):
                task = planned.build().target
                with seed_global_generators(create_rng("reuse")):
                    value = task.evaluate(task.box.clip_points(previous.x[None])).f[0]
                values[planned.problem, planned.number] = float(value)
        store.write_reuse_values(values)
