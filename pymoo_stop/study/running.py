"""Execution of a plan."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import numpy as np

from pymoo_stop.core.indicators import IGD, Hypervolume
from pymoo_stop.sources.cache import CACHE_BYTES
from pymoo_stop.study.cluster import connect_client, execute_on_cluster
from pymoo_stop.study.continuation import Continuation
from pymoo_stop.study.execution import list_job_keys, release_instance, thin_front
from pymoo_stop.study.indicators import identify_indicator
from pymoo_stop.study.plan import Plan
from pymoo_stop.study.problems import StudyInstance, get_optimal_value
from pymoo_stop.study.signatures import get_versions
from pymoo_stop.study.store import Store, StoredInstance
from pymoo_stop.study.workers import execute_locally
from pymoo_stop.utils.memory import get_memory_limit
from pymoo_stop.utils.parallel import get_worker_count


def execute_plan(
    plan: Plan, store: Store, jobs: int | None, scheduler: object, advance: Callable[[int], object]
) -> None:
    """Compute and store the runs that `store` lacks. Call `advance` with each number of completed runs."""
    with ExitStack() as stack:
        stack.callback(release_instance)
        scored = {(key.problem, key.instance) for key in store.read_finished_keys()}
        stored = {key: instance for key, instance in store.read_instances().items() if key in scored}
        plan.choose_indicators({key: (instance.indicator, instance.reference) for key, instance in stored.items()})
        signatures = plan.create_signatures()
        store.register_signatures(signatures, Continuation(plan, signatures, store).check_components())
        stack.callback(_register_final_state, plan, store)
        work = list(plan.generate_jobs(store.read_finished_keys()))
        advance(len(plan.list_keys()) - sum(len(list_job_keys(*item)) for item in work))
        if not work:
            return
        store.write_instances(
            {(planned.problem, planned.number): _describe_instance(plan, planned) for planned in plan.instances},
            get_versions(),
        )
        if scheduler is None:
            worker_bytes = max(profile.memory for profile in plan.profiles.values()) + CACHE_BYTES * plan.transfers + 1
            finished = execute_locally(work, max(1, min(get_worker_count(jobs), get_memory_limit() // worker_bytes)))
        else:
            finished = execute_on_cluster(work, connect_client(scheduler, stack))
        for outcomes in stack.enter_context(closing(finished)):
            store.add_outcomes(outcomes)
            advance(len(outcomes))


def _describe_instance(plan: Plan, planned: StudyInstance) -> StoredInstance:
    profile = plan.profiles[planned]
    instance = StoredInstance(profile.dim, profile.similarities, np.empty(0), profile.objectives)
    if planned.features is not None:
        instance = instance._replace(task_index=len(planned.list_sequence()) - 1)
    indicator = plan.indicators.get(planned)
    if indicator is None:
        return instance._replace(optimal_value=get_optimal_value(planned.build().target))
    instance = instance._replace(indicator=identify_indicator(indicator))
    if isinstance(indicator, IGD):
        return instance._replace(front=thin_front(indicator.front), optimal_value=0.0)
    return instance._replace(reference=indicator.reference) if isinstance(indicator, Hypervolume) else instance


def _register_final_state(plan: Plan, store: Store) -> None:
    """Running a user-defined object may change its state, such as a counter, without making it another object."""
    with suppress(OSError):  # A full disk has been reported already.
        store.extend_signatures(plan.create_signatures())
