"""The calls that run a study and then report it."""

import math
import time
import warnings
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pymoo_stop.adapters.algorithms.names import DEFAULT_PEERS
from pymoo_stop.analysis import report_files, runs_csv
from pymoo_stop.analysis.baseline import Baseline
from pymoo_stop.analysis.precision import check_precision
from pymoo_stop.analysis.progress import show_progress
from pymoo_stop.analysis.results import Results, drop_empty_columns, join_results
from pymoo_stop.catalog.names import SUITE
from pymoo_stop.core.variables import Variables
from pymoo_stop.methods.names import PAPER_METHODS
from pymoo_stop.problems.bending import PARAMETERS
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.study import sweeps
from pymoo_stop.study.indicators import IndicatorOption
from pymoo_stop.study.plan import Key, Plan, Settings
from pymoo_stop.study.running import execute_plan
from pymoo_stop.study.sequences import SequenceFeatures, SequencePlan
from pymoo_stop.study.store import FILE, Store
from pymoo_stop.utils.files import PathLike, as_path, lock_directory
from pymoo_stop.utils.parallel import MIN_PARALLEL_SECONDS, get_worker_count
from pymoo_stop.utils.validation import InputError

BEND_ALGORITHMS = ("deap-cma", "deap-cma-capped", "bbob-pso")
SWEEP = tuple(f"bent-cigar@{name}={value}" for name in PARAMETERS for value in range(2, 9))


def compare(
    problems: Any = tuple(SUITE),
    *,
    algorithms: Any = None,
    methods: Any = PAPER_METHODS,
    baseline: str | None = None,
    k: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    distribution: str | Sequence[str] | None = None,
    runs: int = 30,
    budget: int = 5000,
    instances: int = 1,
    layout: str = "exact",
    seed: int = 0,
    target: float | None = None,
    reference_point: Sequence[float] | None = None,
    indicator: IndicatorOption = None,
    precision: float | None = None,
    knowledge_base: KnowledgeBase | None = None,
    own_runs: bool = False,
    variables: Variables | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    out: PathLike | None = None,
    curves: bool = False,
    times: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Run each algorithm with each method on each problem.

    Args:
        problems: Names, paths, instances, pymoo problems, or functions from a seed to one of those: one, a list, a
            comma-separated string, or a dict that names them. "stop" (the default), "xstop" and "mstop" are suites.
        algorithms: Likewise names, backbones, pymoo algorithms or functions. The default is "ea", or "nsga2" for
            multiple objectives; with integer or mixed variables, "pymoo-ga" or "pymoo-nsga2".
        methods: Likewise names, selectors or strategies. The default is N and the paper's eight.
        baseline: What the others are measured against: a method, in each entry's own algorithm; or one entry, as
            "algorithm method" or as an algorithm. The default is N, and for speed-ups `warm` if the study has it.
        k: The number of sources of a problem that is given by name. A list is a sweep.
        dim: Its number of variables, or a list of them.
        distribution: The name of its similarity distribution, or a list of them.
        runs: The runs of each algorithm and method on each instance.
        budget: The evaluations on which a run is scored.
        instances: The instances of each problem that is a name or a function. Instance i has the seed `seed` + i.
        layout: "exact", or "reference" for the authors' placing of optima.
        seed: The seed of the runs and of the first instance.
        target: A value at which a run ends. The tables then give the expected running time.
        reference_point: One number for each objective. Fronts are then scored by their hypervolume up to it.
        indicator: What scores a front: "igd", "igd+", "hypervolume", or a function of the non-dominated objective
            vectors (n, objectives) for which lower is better. The default is IGD if the front is known.
        precision: Values within this distance of a known optimum count as equal in the statistics; by default 1e-8.
        knowledge_base: Runs to use in place of the problems' own.
        own_runs: Whether to keep those of them that solved the very problem.
        variables: For your pymoo problems, the kinds that they do not declare, such as "permutation".
        jobs: The number of cores; by default all.
        scheduler: A Dask client or address, to use a cluster instead.
        out: A directory. Runs are stored in it as they end, a later call computes only what is missing, and a report
            is written.
        curves: Whether to add the columns `x` and `curve`, and with multiple objectives `front`.
        times: Whether to add `seconds`, each run's CPU time: the one column that differs from call to call.
        progress: Whether to show a bar; by default on terminals and in notebooks.

    Returns:
        A frame with one row per run. `best` is its score, and lower is better.

    Examples:
        >>> compare("stop5", methods="N,WD", k=[2, 4], runs=1, budget=200)[["k", "method"]].to_numpy().tolist()
        [[2, 'N'], [2, 'WD'], [4, 'N'], [4, 'WD']]
    """
    directory = None if out is None else as_path(out)
    _check_workers(jobs, scheduler)
    precision = check_precision(precision)
    sweep = sweeps.check_sweep(k=k if sweeps.is_list(k) else None, dim=dim, distribution=distribution)
    one_k = None if k is None or "k" in sweep else int(sweeps.check_axis_value("k", k))
    settings = Settings(seed, budget, target, one_k, layout)
    plan = Plan(
        problems,
        algorithms,
        methods,
        settings,
        runs=runs,
        instances=instances,
        knowledge_base=knowledge_base,
        own_runs=own_runs,
        reference_point=reference_point,
        indicator=indicator,
        sweep=sweep,
        variables=variables,
    )
    requested = _run_study(plan, directory, baseline, precision, jobs, scheduler, progress)
    return _create_frame(requested, curves=curves, times=times)


def compare_sequence(
    problems: Any,
    *,
    features: SequenceFeatures = None,
    algorithms: Any = "pymoo-ga,surrogate",
    methods: Any = "auto",
    peers: Any = DEFAULT_PEERS,
    budget: int = 300,
    runs: int = 3,
    instances: int = 1,
    task_count: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    out: PathLike | None = None,
    curves: bool = False,
    times: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Solve a sequence of tasks with each entry, which builds its own knowledge base from nothing.

    Args:
        problems: The tasks in order: a list of single-objective problems with the same number of variables. Or the
            name of a problem with sources, which generates a sequence; several names with commas; or a dict of such.
        features: One dict per task, or such a list for each key of `problems`; or True for the tasks' own.
        algorithms: As in `compare`, like `methods`, `seed`, `jobs`, `scheduler`, `out`, `curves`, `times` and
            `progress`.
        peers: Some of "slsqp", "cobyqa", "pycma" and, for problems with residuals, "least-squares". Each starts from
            the best of its latest three results.
        budget: The evaluations for each task.
        runs: The passes of each entry through each sequence.
        instances: The sequences that each name generates, with successive seeds.
        task_count: Their number of tasks; by default 12.

    Returns:
        A frame with one row per run and task, which has `task_index` and `cost`: the evaluations to the task's
        targets. `summarize_sequence` gives the saving over the best peer.

    Examples:
        >>> runs = compare_sequence("photovoltaic", task_count=2, algorithms="ea", peers="slsqp", budget=60, runs=1)
        >>> runs[["task_index", "algorithm"]].to_numpy().tolist()
        [[0, 'ea'], [0, 'slsqp'], [1, 'ea'], [1, 'slsqp']]
    """
    directory = None if out is None else as_path(out)
    _check_workers(jobs, scheduler)
    options: dict[str, Any] = {
        "features": features,
        "peers": peers,
        "task_count": task_count,
        "runs": runs,
        "instances": instances,
    }
    plan = SequencePlan(problems, algorithms, methods, Settings(seed, budget), **options)
    baseline = plan.peers[0] if plan.peers else None
    requested = _run_study(plan, directory, baseline, None, jobs, scheduler, progress)
    return _create_frame(requested, curves=curves, times=times)


def _check_workers(jobs: int | None, scheduler: Any) -> None:
    get_worker_count(jobs)
    if jobs is not None and scheduler is not None:
        raise InputError(f"jobs and scheduler are mutually exclusive; got jobs={jobs}")


def _run_study(
    plan: Plan,
    directory: Path | None,
    baseline: str | None,
    precision: float | None,
    jobs: int | None,
    scheduler: Any,
    progress: bool | None,
) -> Results:
    """Compute the runs of `plan` that `directory` lacks, write the report, and return the results of the plan."""
    baseline = None if baseline is None else Baseline.from_name(baseline, plan.pairs).name
    if directory is not None:
        report_files.check_report_directory(directory, for_runs=True)
        directory.mkdir(parents=True, exist_ok=True)
    with closing(Store(directory, plan.settings)) as store:
        if directory is not None:
            _check_added_rows(plan, store, directory)
        with show_progress("Runs", len(plan.list_keys()), progress) as advance:
            start_time = time.perf_counter()
            execute_plan(plan, store, jobs, scheduler, advance)
        if isinstance(plan, SequencePlan):
            plan.store_reuse_values(store)
        used_workers = scheduler is None and time.perf_counter() - start_time > MIN_PARALLEL_SECONDS
        with (
            nullcontext() if directory is None else lock_directory(directory)
        ):  # Another study may share the directory.
            store.write_report_options(baseline, precision)
            results = Results.from_store(store)
            if directory is not None:
                runs_csv.write_runs(results.to_frame(), directory / runs_csv.FILE)
                reported = results.with_added_rows(directory / runs_csv.FILE)
                report_files.write_report(reported, directory, jobs if used_workers else 1, progress)
    requested = pd.DataFrame(plan.list_keys(), columns=Key._fields).merge(results.runs, on=Key._fields)
    requested = drop_empty_columns(requested, runs_csv.OPTIONAL_COLUMNS)
    return Results(requested, plan.settings, baseline=baseline, precision=precision)


def _create_frame(results: Results, *, curves: bool, times: bool) -> pd.DataFrame:
    runs = results.to_frame(curves=curves, times=times)
    _warn_of_failures(runs)
    return runs


def _check_added_rows(plan: Plan, store: Store, directory: Path) -> None:
    """Refuse now a runs.csv that cannot be read, or whose added rows a new run would replace."""
    with lock_directory(directory):
        stored_results = Results.from_store(store)
        added = stored_results.with_added_rows(directory / runs_csv.FILE).runs.iloc[len(stored_results.runs) :]
    for key in sorted(set(plan.list_keys()).intersection(added[runs_csv.KEY].itertuples(index=False, name=None))):
        raise InputError(
            f"{directory / runs_csv.FILE} has a row of yours for run {key[-1]} of {key[2]} with {key[3]} on {key[0]}, "
            "which the study would compute too. Give your row another algorithm's name."
        )


def _warn_of_failures(runs: pd.DataFrame) -> None:
    errors = runs.loc[runs["error"] != "", "error"]
    empty = (runs["best"] == math.inf).sum()
    if len(errors):
        message = f"{len(errors)} of {len(runs)} runs failed; see their `error`. The first:\n{errors.iloc[0]:.4000}"
        warnings.warn(message, FailedRuns, stacklevel=4)
    if empty:
        message = f"{empty} of {len(runs)} runs found no finite, feasible value inside the bounds; their `best` is inf."
        warnings.warn(message, FailedRuns, stacklevel=4)


class FailedRuns(UserWarning):
    """Some runs of a study raised an exception, or found no value."""


def bend(
    *,
    algorithms: Any = BEND_ALGORITHMS,
    methods: Any = ("N",),
    runs: int = 100,
    sweep: bool = False,
    budget: int = 100_000,
    target: float = 1e-8,
    **options: Any,
) -> pd.DataFrame:
    """Run the study of Sun et al.: the rotated cigar against the bent one.

    Args:
        algorithms: As in `compare`.
        methods: As in `compare`.
        runs: The trials of each.
        sweep: Whether to add bent cigars with one parameter at a time from 2 to 8.
        budget: The evaluations after which a trial has failed.
        target: The value at which it has succeeded.
        **options: Other arguments of `compare`.

    Returns:
        A frame with one row per trial.

    Examples:
        >>> bend(algorithms="bbob-pso", runs=1, budget=200)["problem"].tolist()
        ['rotated-cigar', 'bent-cigar']
    """
    problems = ("rotated-cigar", "bent-cigar", *(SWEEP if sweep else ()))
    return compare(problems, algorithms=algorithms, methods=methods, runs=runs, budget=budget, target=target, **options)


def load_results(
    *paths: PathLike,
    baseline: str | None = None,
    precision: float | None = None,
    curves: bool = False,
    times: bool = False,
) -> pd.DataFrame:
    """Read the runs of studies, and runs from elsewhere.

    Args:
        *paths: Studies' directories, and CSV files of runs.
        baseline: As in `compare`. By default, that of the first study.
        precision: Likewise.
        curves: As in `compare`.
        times: As in `compare`.

    Returns:
        One frame, like that of `compare`.

    Examples:
        >>> _ = compare("stop5", methods="N", runs=2, budget=100, out="small")
        >>> len(load_results("small"))
        2
    """
    return _read_results(paths, baseline, precision).to_frame(curves=curves, times=times)


def write_report(
    *paths: PathLike, baseline: str | None = None, precision: float | None = None, out: PathLike | None = None
) -> Path:
    """Write the report of studies, and of runs from elsewhere.

    Args:
        *paths: Studies' directories, and CSV files of runs.
        baseline: As in `compare`. By default, that of the first study.
        precision: Likewise.
        out: The report's directory. By default one study's report is rebuilt in place, and several inputs get a
            directory beside the first, named after it.

    Returns:
        The path of the page.

    Examples:
        >>> _ = compare("stop5", methods="N", runs=2, budget=100, out="small")
        >>> write_report("small").name
        'report.html'
    """
    results = _read_results(paths, baseline, precision)
    first = as_path(paths[0]).resolve()
    is_single_study = len(paths) == 1 and first.is_dir()
    directory = (
        as_path(out) if out is not None else first if is_single_study else first.with_name(f"{first.stem}-report")
    )
    if (directory / FILE).exists() and not (is_single_study and directory.resolve() == first):
        raise InputError(f"{directory} holds a study with its own report; choose another directory")
    report_files.check_report_directory(directory, for_runs=False)
    with lock_directory(directory):
        if (directory / FILE).exists() and not (directory / runs_csv.FILE).exists():
            runs_csv.write_runs(results.to_frame(), directory / runs_csv.FILE)
        return report_files.write_report(results, directory)


def _read_results(paths: tuple[PathLike, ...], baseline: str | None, precision: float | None) -> Results:
    if not paths:
        raise InputError("Give at least one study's directory or CSV file")
    results = join_results([Results.from_path(as_path(path)) for path in paths])
    if results.runs.empty:
        raise InputError(f"{paths[0]} holds no finished run yet")
    options: dict[str, Any] = {"baseline": baseline, "precision": check_precision(precision)}
    return replace(results, **{name: value for name, value in options.items() if value is not None})
