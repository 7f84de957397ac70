"""pymoo's `minimize`, which also seeds, injects, records and saves."""

import copy
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pymoo.core.algorithm import Algorithm
from pymoo.core.problem import Problem
from pymoo.core.result import Result

from pymoo_stop.adapters.config import TransferConfig, warn_unused
from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.callbacks import Callbacks
from pymoo_stop.adapters.pymoo.evaluation import ErrorPolicy
from pymoo_stop.adapters.pymoo.hook import get_hook
from pymoo_stop.adapters.pymoo.resumption import Resumption, describe_interrupted_run
from pymoo_stop.adapters.pymoo.subscription import Subscription
from pymoo_stop.adapters.pymoo.surrogate_search import SurrogateSearch
from pymoo_stop.core.variables import Variables
from pymoo_stop.methods.names import DEFAULT_METHOD, MethodLike
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features
from pymoo_stop.storage.pymoo_objects import IndividualCodec, list_members
from pymoo_stop.transfer.log import TransferLog
from pymoo_stop.transfer.summary import summarize_transfer
from pymoo_stop.utils.failures import ExceptionTypes, check_catch
from pymoo_stop.utils.files import PathLike
from pymoo_stop.utils.text import escape_control_characters
from pymoo_stop.utils.validation import InputError

_TOKEN = "minimize"


def minimize(
    problem: Problem,
    algorithm: Algorithm,
    termination: object = None,
    copy_algorithm: bool = True,
    copy_termination: bool = True,
    *,
    knowledge_base: KnowledgeBase | PathLike | None = None,
    method: MethodLike = DEFAULT_METHOD,
    record: bool = True,
    name: str = "",
    features: Features | None = None,
    variables: Variables | None = None,
    align: str | None = None,
    workers: int | None = None,
    noisy: bool | None = None,
    catch: type[Exception] | ExceptionTypes = (),
    resume: bool = False,
    quiet: bool = False,
    **kwargs: Any,
) -> Result:
    """Minimize as pymoo does, with the help of earlier runs, and keep this run for later ones.

    Args:
        problem: As in pymoo's `minimize`, like `algorithm`, `termination`, `copy_algorithm` and `copy_termination`.
        knowledge_base: A directory, which is created and gets every evaluation at once; or a `KnowledgeBase`.
            Without it, one of our own problems uses its sources, and nothing is recorded.
        method: A name such as "auto", "warm" or "WD", a selector, or a `Strategy`. "N" only records.
        record: Whether to add this run to `knowledge_base`.
        name: The name of this run in logs.
        features: A description of the task, such as {"load": 3.1}.
        variables: Names, by which runs are matched, or a dict of names and kinds, as in {"rate": "log", "n": None}.
        align: Where bounds differ, "native" keeps a point's values and "box" its normalized position.
        workers: The number of points that are evaluated at once. By default it is read from the problem's
            `elementwise_runner`; if a custom runner does not show it, it is the population size.
        noisy: Whether evaluations of one point differ. By default, `auto` and `SurrogateSearch` check that with one
            replicate. With True, `auto` also handles noise in a run without sources.
        catch: Exception classes. An evaluation that raises one is recorded as failed, and the run continues.
        resume: Whether a `SurrogateSearch` continues the interrupted run `name` in the directory, if there is one.
        quiet: Whether to leave out the summary of the transfer, and a slow `SurrogateSearch`'s progress.
        **kwargs: Whatever else pymoo's `minimize` takes, such as `seed`, `callback` and `verbose`.

    Returns:
        pymoo's result. Its `data["transfer"]` lists the transferred points, and `data["transfer_summary"]` is the line.
        On a noisy problem, `F` is an estimated mean, with `data["standard_error"]` and `data["confidence_interval"]`.
        With `catch`, `data["errors"]` lists the messages of the exceptions.
        If the directory could not be written, as on a full disk, `data["unsaved_run"]` is the `Run`.

    Examples:
        >>> from pymoo.algorithms.soo.nonconvex.ga import GA
        >>> from pymoo.problems import get_problem
        >>> kb = KnowledgeBase()
        >>> _ = minimize(get_problem("sphere"), GA(10), ("n_gen", 3), seed=1, knowledge_base=kb)
        Transfer: none; all 30 evaluations were the algorithm's own.
    """
    has_sources = knowledge_base is not None or hasattr(type(problem), "knowledge_base")
    if knowledge_base is None and (name or (not has_sources and (features or method not in (DEFAULT_METHOD, "N")))):
        raise InputError('name, features and method need knowledge_base=, such as the directory "runs"')
    algorithm = copy.deepcopy(algorithm) if copy_algorithm else algorithm
    injects = internals.describe_injection_refusal(algorithm) is None
    config = TransferConfig.from_options(
        method if has_sources or noisy else "N",
        knowledge_base,
        align=align,
        features=features,
        variables=variables,
        seeds=True,
        injects=injects,
        workers=workers,
        noisy=noisy,
    )
    if config.method.strategy is not None and internals.chooses_all_points(algorithm):
        warn_unused(f"{type(algorithm).__name__} chooses all of its points itself, so nothing is transferred.")
        config = TransferConfig.from_options("N", knowledge_base, features=features, variables=variables)
    _set_up(algorithm, problem, termination, copy_termination, kwargs)

    policy = ErrorPolicy(check_catch(catch))
    if policy.kinds:
        _check_catching(algorithm, config.worker_count)
        get_hook(algorithm).error_policy = policy
        algorithm.data["errors"] = policy.messages
    storage = config.storage if record else None
    if resume:
        _check_resume_arguments(algorithm, storage.directory if storage else None, name)
    subscription = Subscription(config, storage, str(name), config.features, _TOKEN)
    resumption = None
    hint = ""
    if isinstance(algorithm, SurrogateSearch):
        algorithm.variables = variables or algorithm.variables
        algorithm.set_worker_count(config.worker_count)
        algorithm.is_noisy = algorithm.is_noisy if noisy is None else noisy
        algorithm.progress.is_shown = not (quiet or kwargs.get("verbose"))
        resumption, hint = _find_interrupted_run(algorithm, subscription, resume=resume)
        if not quiet and (resumption or hint):
            print(escape_control_characters(resumption.description if resumption else hint), file=sys.stderr)
        if resumption is not None:  # Its recorder continues the stored run.
            algorithm.resumption = resumption
            subscription = Subscription(replace(config, features=resumption.run.features), token=_TOKEN)
    algorithm.data.setdefault("transfer", TransferLog())
    hook = get_hook(algorithm) if storage is not None or config.method.strategy is not None or policy.kinds else None
    try:
        if hook is not None:
            hook.add_subscription(subscription)
        result = algorithm.run()
    except BaseException:
        recorders = hook.adapter.loop.recorders if hook and hook.adapter else []
        for interrupted in {*recorders, *([resumption.recorder] if resumption else [])}:
            interrupted.interrupt_run()
        raise
    result.algorithm = algorithm
    line = "Transfer: none."
    if hook is not None and hook.adapter is not None and (service := hook.get_service(subscription)):
        if (recorder := resumption.recorder if resumption else service.recorder) is not None:
            recorder.finish_run()
            if recorder.journal is not None and not recorder.journal.is_complete:
                algorithm.data["unsaved_run"] = recorder.recording.to_run()
        line = summarize_transfer(hook.adapter.loop, service.method)
    if policy.messages and len(policy.messages) >= algorithm.evaluator.n_eval:
        raise InputError(
            f"All {len(policy.messages):,} evaluations raised an exception; the first was {policy.messages[0]}"
        )
    line = " ".join(filter(None, [line, *_describe_result(result), hint]))
    algorithm.data["transfer_summary"] = line = escape_control_characters(line)
    if not quiet:
        print(line)
    return result


def _describe_result(result: Result) -> Iterator[str]:
    """Yield a sentence each on failed evaluations, on noise and on an early stop, where they occurred."""
    if errors := result.data.get("errors"):
        yield f"{len(errors):,} evaluations raised an exception, such as {' '.join(errors[0].split()):.200}."
    if (error := result.data.get("standard_error")) and result.F is not None:
        yield f"The problem is noisy: the result's mean is {result.F[0]:.6g}, with standard error {error:.2g}."
    if reason := result.data.get("stop_reason"):
        yield reason


def _check_catching(algorithm: Algorithm, worker_count: int | None) -> None:
    """Raise if catching exceptions would make the parallel evaluations of a vectorized problem serial."""
    has_executor = isinstance(algorithm, SurrogateSearch) and algorithm.has_executor
    if (worker_count or 1) > 1 and not (algorithm.problem.elementwise or has_executor):
        raise InputError(
            f"catch= with workers={worker_count} requires an elementwise problem, because an exception does not say "
            "which point of a batch caused it. In a vectorized problem, return NaN for the points that fail."
        )


def _check_resume_arguments(algorithm: Algorithm, directory: Path | None, name: str) -> None:
    """Raise unless a run of `algorithm` with this `name` can be resumed from `directory`."""
    if not isinstance(algorithm, SurrogateSearch) or algorithm.is_initialized:
        raise InputError(
            f"resume=True requires a new SurrogateSearch; got {type(algorithm).__name__}. Continue other algorithms "
            "from a checkpoint."
        )
    if directory is None or not name:
        raise InputError("resume=True requires name=, a directory as knowledge_base=, and record=True")


def _find_interrupted_run(
    algorithm: SurrogateSearch, subscription: Subscription, *, resume: bool
) -> tuple[Resumption | None, str]:
    """Return the run to continue if `resume` is true, or otherwise a hint on how to continue one."""
    storage = subscription.storage
    if storage is None or storage.directory is None or algorithm.is_initialized:
        return None, ""
    codec = IndividualCodec(algorithm.problem, list_members(algorithm.get_sample()), algorithm.variables)
    if resume:
        return Resumption.open(storage, subscription.name, algorithm, codec, subscription.features), ""
    return None, describe_interrupted_run(
        storage.directory, subscription.name, codec.space
    ) if storage.directory.exists() else ""


def _set_up(
    algorithm: Algorithm, problem: Problem, termination: object, copy_termination: bool, kwargs: dict[str, Any]
) -> None:
    if algorithm.problem is None:
        if termination is not None:
            kwargs["termination"] = copy.deepcopy(termination) if copy_termination else termination
        algorithm.setup(problem, **kwargs)
        internals.replace_zero_seed(algorithm)
    elif kwargs.get("callback") is not None:  # pymoo would drop it.
        algorithm.callback = Callbacks(algorithm.callback, kwargs["callback"])
