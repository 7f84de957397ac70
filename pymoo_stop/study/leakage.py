"""Exclusion of source runs that solved the target problem itself, which would reveal its solution."""

import warnings
from dataclasses import replace
from decimal import Decimal

import numpy as np

from pymoo_stop.core.values import Values
from pymoo_stop.core.verification import verify_values
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.run import Run
from pymoo_stop.study.problems import StudyInstance, as_instance
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.random_streams import create_rng, seed_global_generators

_MAX_CHECKED_RUNS = 100
_SAMPLE_SIZE = 16
_ROUNDED_DIGITS = range(5, 13)  # Fewer digits suggest exact grid values, and more are within the default tolerance.


class OwnRuns(UserWarning):
    """The knowledge base of a study contains runs of the target problem, which were excluded."""


def exclude_target_runs(planned: StudyInstance) -> StudyInstance:
    """Return `planned` without the runs in its knowledge base whose values its target reproduces."""
    instance = planned.source
    if isinstance(instance, str) or instance.sources or instance.stored is None:
        return planned
    runs = list(instance.stored)
    matcher = _RunMatcher(instance.target)
    with seed_global_generators(create_rng("own runs")):
        excluded = [run for run in runs[-_MAX_CHECKED_RUNS:] if matcher.matches_run(run)]
    if not excluded:
        return planned
    warnings.warn(
        f"{len(excluded)} of the {len(runs)} runs in the knowledge base solved {planned.problem} itself, and are "
        "left out. To use them, pass own_runs=True.",
        OwnRuns,
        stacklevel=5,
    )
    return replace(planned, source=as_instance(instance, KnowledgeBase(run for run in runs if run not in excluded)))


class _RunMatcher:
    """Evaluates stored points on `task`. On a deterministic task, a run of another problem costs one evaluation."""

    def __init__(self, task: BaseTask) -> None:
        self._task = task
        self._rng = create_rng("own runs", "noise")
        self._may_be_noisy = True

    def matches_run(self, run: Run) -> bool:
        """Return whether the best point of `run` inside the bounds, and then a sample, have their stored values."""
        task = self._task
        values = run.points.values
        if not run.about.has_values or (run.space.dim, values.objectives.shape[1]) != (task.dim, task.n_objectives):
            return False
        x = np.asarray(run.points.x, float)
        x = run.space.from_unit(x) if run.about.in_unit_box else x
        rows = np.flatnonzero(task.box.contains_points(x) & ~values.failed)
        if len(rows) < 2:
            return False
        best = rows[values.select_rows(rows).order()[:1]]
        sample = rows[np.unique(np.linspace(0, len(rows) - 1, _SAMPLE_SIZE).astype(int))]
        has_constraints = values.constraints.shape[1] == task.n_constraints
        table = np.hstack([x, _get_outputs(values, has_constraints)])
        resolution = _estimate_resolution(table[sample])
        try:
            return all(self._matches_rows(table[index], resolution, has_constraints) for index in (best, sample))
        except Exception:  # The runs of the study report an objective that raises.
            return False

    def _matches_rows(self, table: Array, resolution: Array, has_constraints: bool) -> bool:
        """`table` has rows (point, outputs). Its rounding to `resolution` is simulated as noise."""
        task = self._task

        def evaluate_rows() -> Array:
            errors = resolution * self._rng.uniform(-0.5, 0.5, table.shape)
            x = task.box.clip_points((table + errors)[:, : task.dim])
            values = task.evaluate(x)
            if task.noise:
                noisy = task.add_noise(x, values.f, self._rng.random(len(x)))
                values = replace(values, objectives=noisy.reshape(len(x), -1))
            return _get_outputs(values, has_constraints) + errors[:, task.dim :]

        can_replicate = self._may_be_noisy or bool(resolution.any())
        mismatch, is_noisy = verify_values(
            table[:, task.dim :], evaluate_rows, can_replicate=can_replicate, unbiased_count=len(table)
        )
        if mismatch is not None and not is_noisy:
            self._may_be_noisy = False
        return mismatch is None


def _get_outputs(values: Values, has_constraints: bool) -> Array:
    return np.column_stack([values.objectives, values.constraints if has_constraints else values.violation])


def _estimate_resolution(table: Array) -> Array:
    """Return the step to which each column was rounded when it was written as text, or 0 if it was not."""
    steps = np.zeros(table.shape[1])
    for index, column in enumerate(table.T):
        values = column[np.isfinite(column)].tolist()
        digits = max((len(Decimal(repr(value)).normalize().as_tuple().digits) for value in values), default=0)
        if digits in _ROUNDED_DIGITS:
            steps[index] = 10.0 ** (Decimal(max(map(abs, values))).adjusted() + 1 - digits)
    return steps
