"""Execution of one batch of runs."""

import threading
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from pymoo_stop.adapters.algorithms.base import Transferred
from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.indicators import IGD, FrontIndicator, Hypervolume, Violation
from pymoo_stop.core.points import Points
from pymoo_stop.engine.meter import Meter
from pymoo_stop.engine.recording import add_in_generations
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features, RunMetadata
from pymoo_stop.storage.recording import Recording
from pymoo_stop.storage.run_storage import RunStorage
from pymoo_stop.study.plan import Job, Key
from pymoo_stop.study.problems import StudyInstance
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.jit import CpuTimer
from pymoo_stop.utils.random_streams import create_rng, seed_global_generators
from pymoo_stop.utils.threads import limit_to_one_thread

PERIODS = 20
"""The number of equal intervals of the budget over which the similarity of the chosen sources is averaged."""

SEQUENCE_TOLERANCE = 1e-6
"""The largest feasible constraint value in a sequence, because local solvers converge from outside."""
_RECORDED_POPULATION_SIZE = 20
_MAX_FRONT_POINTS = 200
_JOB_LOCK = threading.Lock()
_EMPTY = np.empty(0)
_instance_cache: dict[str, Instance] = {}


class Outcome(NamedTuple):
    """One finished run.

    `curve` has rows (evaluation, best value), and `chosen` the mean source similarity in each period. `measures` has
    further results by column name. `front` has the non-dominated objective vectors, if there are multiple objectives.
    `reference_evaluations` are the first points of the batch, which reveal a later change of the problem.
    """

    key: Key
    evaluations: int = 0
    best: float = np.nan
    noise_free: float = np.nan
    error: str = ""
    x: Array = _EMPTY
    curve: Array = _EMPTY
    chosen: Array = _EMPTY
    measures: Mapping[str, float] | None = None
    front: Array = _EMPTY
    reference_evaluations: Array = _EMPTY


class _SequenceStep(NamedTuple):
    """The `knowledge_base` and the `features` of one task of a sequence, and the `listener` that records its run."""

    knowledge_base: KnowledgeBase
    features: Features
    listener: Callable[[Points], object]


def execute_job(planned: StudyInstance, job: Job) -> list[Outcome]:
    """Return the outcomes of the runs of `job`. The outcome of a run that raises contains the traceback."""
    # Jobs seed the global generators, and threaded linear algebra would round differently for each core count.
    with _JOB_LOCK, limit_to_one_thread():
        return (_execute_catching_errors if planned.features is None else _execute_sequence)(planned, job)


def list_job_keys(planned: StudyInstance, job: Job) -> list[Key]:
    """Return the keys of the runs of `job`."""
    tasks = planned.list_sequence()
    return [Key(task.problem, task.number, job.algorithm, job.method, run) for task in tasks for run in job.runs]


def release_instance() -> None:
    """Drop the instance that this process caches between jobs."""
    _instance_cache.clear()


def thin_front(front: Array) -> Array:
    """Return enough points of `front` to plot it: the extremes, and others at equal steps in the first objective."""
    if len(front) <= _MAX_FRONT_POINTS:
        return front
    rows = front[:, 0].argsort(kind="stable")[np.linspace(0, len(front) - 1, _MAX_FRONT_POINTS).astype(int)]
    return front[np.union1d(rows, front.argmin(axis=0))]


def _execute_catching_errors(planned: StudyInstance, job: Job) -> list[Outcome]:
    keys = list_job_keys(planned, job)
    try:
        if planned.key not in _instance_cache:
            release_instance()
            _instance_cache[planned.key] = planned.build()
        return _execute_runs(_instance_cache[planned.key], job, keys)
    except Exception, SystemExit:
        error = _format_exception()
    if len(keys) == 1:
        return [Outcome(keys[0], error=error)]
    return [outcome for run in job.runs for outcome in _execute_catching_errors(planned, job._replace(runs=(run,)))]


def _format_exception() -> str:
    return traceback.format_exc().encode(errors="backslashreplace").decode().replace("\0", "")


def _execute_sequence(last: StudyInstance, job: Job) -> list[Outcome]:
    """Run the one run of `job` on each task up to `last`, with its own earlier runs as the knowledge base."""
    keys = list_job_keys(last, job)
    knowledge_base = KnowledgeBase()
    outcomes: list[Outcome] = []
    try:
        for planned, key in zip(last.list_sequence(), keys, strict=True):
            instance = planned.build()
            features = dict(planned.features or {})
            log = EvaluationLog(instance.target.dim)
            step = _SequenceStep(knowledge_base, features, partial(add_in_generations, log, _RECORDED_POPULATION_SIZE))
            outcomes += _execute_runs(instance, job, [key], step)
            about = RunMetadata(instance.target.space, name=planned.problem, features=features)
            knowledge_base.append(Recording(about, log).to_run())
    except Exception, SystemExit:  # The later tasks would lack a source, so they fail too.
        outcomes += [Outcome(key, error=_format_exception()) for key in keys[len(outcomes) :]]
    return outcomes


def _get_seed_labels(seed: int, instance: Instance, key: Key) -> tuple[int | str, ...]:
    """Every method gets the random streams of N (common random numbers), so runs with one index are paired."""
    return seed, instance.name, key.instance, key.algorithm, "N", key.run


def _execute_runs(instance: Instance, job: Job, keys: list[Key], step: _SequenceStep | None = None) -> list[Outcome]:
    task = instance.target
    settings = job.settings
    labels = [_get_seed_labels(settings.seed, instance, key) for key in keys]
    rngs = [create_rng("run", *label) for label in labels]
    noise_rngs = [create_rng("noise", *label) for label in labels] if task.noise else rngs
    meter = Meter(
        [task] * len(keys),
        noise_rngs,
        settings.budget,
        settings.target,
        unit=job.host.batch_size > 0,
        indicator=job.indicator,
        tolerance=0.0 if step is None else SEQUENCE_TOLERANCE,
        listener=None if step is None else step.listener,
    )
    features = task.features if step is None else step.features
    with seed_global_generators(create_rng("globals", *labels[0])):
        storage = None if job.transfer.strategy is None else RunStorage((step or instance).knowledge_base)
        with CpuTimer() as timer:
            batches = job.host.compute_runs(
                meter, rngs, TransferConfig(job.transfer, storage, None, features, worker_count=1)
            )
    meter.tracker.close(meter.spent)
    reference_evaluations = meter.get_reference_evaluations()
    transferred = Transferred.from_batches(batches)
    outcomes = []
    for run, key in enumerate(keys):
        x = meter.get_best_point(run)
        best = float(meter.tracker.best[run])
        evaluation_count = meter.count_evaluations(run)
        measures = _compute_measures(meter, run, job.indicator) | {"seconds": timer.seconds / len(keys)}
        chosen = _EMPTY
        if storage is not None:
            points = transferred.select_run(run, evaluation_count)
            diagnostics, chosen = _compute_diagnostics(points, instance.similarities, settings.budget)
            measures |= diagnostics
        outcomes.append(
            Outcome(
                key,
                evaluations=evaluation_count,
                best=best,
                noise_free=task.noise_free(x) if task.noise and len(x) and best < np.inf else best,
                x=x,
                curve=meter.tracker.get_curve(run),
                chosen=chosen,
                measures=measures,
                front=thin_front(meter.tracker.get_front(run)),
                reference_evaluations=reference_evaluations,
            )
        )
    return outcomes


def _compute_measures(meter: Meter, run: int, indicator: FrontIndicator | None) -> dict[str, float]:
    task = meter.tasks[run]
    best = float(meter.tracker.best[run])
    measures = {}
    if task.n_constraints:
        measures = {Violation.name: float(meter.violation[run]), "first_feasible": float(meter.first_feasible[run])}
    if indicator is not None:
        measures[indicator.name] = max(0.0, -best) if isinstance(indicator, Hypervolume) else best
    if isinstance(indicator, IGD) and meter.populations:
        last = meter.populations[run]
        values = task.evaluate(last.x) if task.noise else last.values
        measures["final_igd"] = best if best == np.inf else IGD(indicator.front)(values)
    return measures


def _compute_diagnostics(points: Transferred, similarities: Array, budget: int) -> tuple[dict[str, float], Array]:
    """Return the diagnostics of the transferred `points` of one run, and the mean similarity in each period."""
    diagnostics = {"transferred": float(len(points.source))}
    if not len(points.source):
        return diagnostics, _EMPTY
    diagnostics["survival_rate"] = float(points.survived.mean())
    is_known = points.source < len(similarities)
    values = similarities[points.source[is_known]]
    if np.isfinite(values).any():
        diagnostics["source_similarity"] = float(np.nanmean(values))
    periods = points.evaluations[is_known] * PERIODS // budget
    counts = np.bincount(periods, None, PERIODS)
    return diagnostics, np.where(counts > 0, np.bincount(periods, values, PERIODS) / np.maximum(counts, 1), np.nan)
