"""Solving source tasks, and recording the runs."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched

import numpy as np

from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.engine.assisted import SEARCHES, SearchSolver
from pymoo_stop.engine.backbones import BACKBONES, Backbone
from pymoo_stop.engine.loop import run_generations
from pymoo_stop.engine.meter import Meter
from pymoo_stop.engine.objective import Objective, Solver, solve
from pymoo_stop.engine.recording import add_in_generations
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.storage.metadata import RunMetadata
from pymoo_stop.storage.recording import Recording
from pymoo_stop.storage.run import History, Run
from pymoo_stop.utils.memory import check_memory
from pymoo_stop.utils.parallel import parallel_map
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import MAX_BUDGET, InputError, check_integer, look_up_choice

_CACHED_VALUES = 2**17  # Coordinates that are stepped together, so that they stay in the processor's cache.
_OUTSIDE_SIZE = 50
_SEARCH_BUDGET = 200
DEFAULT_BUDGET = 5000


@dataclass(frozen=True)
class SourceSolver:
    """How sources are solved: by a backbone or a callable, each in `budget` evaluations."""

    solver: Backbone | Solver
    budget: int

    @classmethod
    def from_options(cls, solver: str | Backbone | Solver, budget: int | None = None) -> SourceSolver:
        """Validate `solver`, and `budget`, whose default depends on it."""
        if not (isinstance(solver, Backbone) or callable(solver)):
            solvers: dict[str, Backbone | Solver] = {**BACKBONES, **{name: SearchSolver(name) for name in SEARCHES}}
            solver = look_up_choice("solver", solver, solvers)
        elif isinstance(solver, type):
            raise InputError(f"solver must be an instance, as in {solver.__name__}(), not the class")
        if budget is None:
            budget = _SEARCH_BUDGET if isinstance(solver, SearchSolver) else DEFAULT_BUDGET
        min_budget = solver.size if isinstance(solver, Backbone) else 1
        return cls(solver, check_integer("source_budget", budget, min_budget, MAX_BUDGET))

    @property
    def size(self) -> int:
        """The size of the recorded populations."""
        return getattr(self.solver, "size", None) or _OUTSIDE_SIZE

    def estimate_memory(self, tasks: Sequence[BaseTask]) -> int:
        """Return the bytes that the recorded runs take."""
        double = not isinstance(self.solver, Backbone)
        return sum(self.budget * (task.dim * (8 if double or task.precise else 4) + 16) for task in tasks)

    def check_memory(self, dim: int, task_count: int) -> None:
        """Raise if the runs of `task_count` tasks with `dim` variables cannot fit, even in single precision."""
        byte_count = task_count * self.budget * (4 * dim + 16)
        check_memory(byte_count, f"{task_count:,} solved sources of {dim:,} variables")

    def solve(self, tasks: Sequence[BaseTask], label: tuple[int | str, ...], jobs: int | None, dim: int) -> list[Run]:
        """Solve `tasks` for a target with `dim` variables. Run i depends on `label`, i and its task alone."""
        check_memory(self.estimate_memory(tasks), f"{len(tasks):,} solved sources")
        backbone = self.solver if isinstance(self.solver, Backbone) else None
        indices_by_shape = defaultdict(list)
        for index, task in enumerate(tasks):
            indices_by_shape[task.space.kinds.tobytes(), task.n_constraints].append(index)
        groups = []
        for indices in indices_by_shape.values():
            task = tasks[indices[0]]
            if backbone is not None and task.n_objectives > 1 and not backbone.is_multi_objective:
                raise InputError(f'The sources have {task.n_objectives} objectives; solve them with solver="nsga2"')
            if backbone is not None and not backbone.takes_space(task.space):
                raise InputError(
                    f"{type(backbone).__name__} cannot solve sources in {task.space}; choose another solver"
                )
            count = 1 if backbone is None else max(_CACHED_VALUES // (self.size * task.dim), 1)
            groups += [{index: tasks[index] for index in batch} for batch in batched(indices, count, strict=False)]
        if backbone is not None and all(task.rowwise for task in tasks):
            jobs = 1  # Compiled tasks are solved faster than a worker could send their runs back.
        solved = parallel_map(partial(self._solve_group, label, dim), groups, jobs)
        runs = {index: run for _, group_runs in solved for index, run in group_runs.items()}
        return [runs[index] for index in range(len(tasks))]

    def _solve_group(self, label: tuple[int | str, ...], dim: int, group: dict[int, BaseTask]) -> dict[int, Run]:
        tasks = list(group.values())
        rngs = [create_rng("source", *label, index) for index in group]
        if isinstance(self.solver, Backbone):
            histories = record_backbone(self.solver, tasks, rngs, self.budget)
        else:
            histories = [self._record_outside(self.solver, tasks[0], rngs[0])]
        solver = repr(self.solver) if isinstance(self.solver, Backbone) else None
        runs = {}
        for number, task, history in zip(group, tasks, histories, strict=True):
            about = RunMetadata(
                task.space if task.dim == dim else task.space.name_by_position(),
                name=f"source {number}",
                features=dict(task.features),
                time=None,
                align="box",
                in_unit_box=True,
            )
            if solver is not None:  # Solving it again gives the same run, so that has the same ID.
                about.id = _hash_labels(label, number, solver, self.budget, history.points.f[-8:].tobytes())
            runs[number] = Run(about, history)
        return runs

    def _record_outside(self, solver: Solver, task: BaseTask, rng: np.random.Generator) -> History:
        """Record every point, with the best so far as the population after every `size` of them."""
        log = EvaluationLog(task.dim)

        def record_points(points: Points) -> None:
            add_in_generations(
                log, self.size, Points(task.space.to_unit(task.box.clip_points(points.x)), points.values)
            )

        solve(solver, Objective(Meter([task], [rng], self.budget, unit=False), record_points), rng)
        return Recording(RunMetadata(task.space), log).to_run().history


def record_backbone(
    backbone: Backbone, tasks: Sequence[BaseTask], rngs: Sequence[np.random.Generator], budget: int
) -> list[History]:
    """Run a backbone once on each task, and keep every point and every generation's survivors."""
    meter = Meter(tasks, rngs, budget)
    generations = math.ceil(budget / backbone.size)
    shape = (len(tasks), generations, backbone.size)
    x = np.empty((*shape, meter.dim), np.float64 if any(task.precise for task in tasks) else np.float32)
    f = np.empty((*shape, meter.n_objectives))
    g = np.empty((*shape, tasks[0].n_constraints))
    members = np.empty(shape, np.int64)
    for generation, step in zip(range(generations), run_generations(backbone, meter, rngs), strict=False):
        x[:, generation] = step.x
        f[:, generation] = meter.latest.objectives
        members[:, generation] = step.search.get_member_numbers()
        if g.size:
            g[:, generation] = meter.latest.constraints
    starts = backbone.size * np.arange(generations + 1, dtype=np.int64)
    spent = np.minimum(starts[1:], budget)
    histories = []
    for run, task in enumerate(tasks):
        run_x, run_f, run_g = (part[run].reshape(starts[-1], -1)[:budget] for part in (x, f, g))
        points = Points(run_x.astype(np.float64 if task.precise else np.float32, copy=False), Values(run_f, run_g))
        histories.append(History(points, members[run].ravel(), starts, spent))
    return histories


def _hash_labels(*labels: object) -> str:
    return hashlib.sha256(repr(labels).encode()).hexdigest()[:32]
