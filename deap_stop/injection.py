"""The calls of a DEAP loop at which offspring are handed to the injection loop."""

import threading
from collections import Counter
from collections.abc import Sequence

from deap_stop.adapter import DeapAdapter, Evaluate
from deap_stop.individuals import AnyIndividual, has_constraints
from deap_stop.offspring import Site
from deap_stop.strategies import is_cma
from deap_stop.toolbox_run import MIN_POPULATION_SIZE, ToolboxRun
from pymoo_stop.adapters.config import warn_unused
from pymoo_stop.utils.workers import count_workers

_MAX_IDLE_GENERATIONS = 6


def inject_into_batch(
    run: ToolboxRun, individuals: list[AnyIndividual], site: Site, evaluate: Evaluate
) -> list[AnyIndividual]:
    """Overwrite some of the `individuals` that the code at `site` passes to `toolbox.map`.

    A stepwise method's points are passed to `evaluate` at once. Return the individuals that it has rejected.
    """
    if not run.loop.methods or has_constraints(individuals[0]):
        return []
    declared_count = None if run.options.transfer is None else run.options.transfer.worker_count
    run.loop.worker_count = declared_count or count_workers(run.functions["map"]) or max(run.size, len(individuals))
    counts = Counter(map(id, individuals))
    offspring = [
        individual
        for individual in individuals
        if counts[id(individual)] == 1 and _is_offspring(run, individual, site, is_direct=False)
    ]
    if not offspring or run.offspring.was_injected:
        _warn_if_idle(run)
        return []
    distinct = [individual for individual in individuals if counts[id(individual)] == 1]
    return overwrite_offspring(run, offspring, len(individuals), evaluate, distinct)


def overwrite_offspring(
    run: ToolboxRun,
    offspring: Sequence[AnyIndividual],
    total_count: int,
    evaluate: Evaluate | None = None,
    batch: Sequence[AnyIndividual] = (),
) -> list[AnyIndividual]:
    """Run the injection loop on `offspring`, of `total_count` individuals. Return the rejected ones.

    The individuals in `batch` may be passed to `evaluate` too.
    """
    adapter = _run_loop(run, offspring, total_count, evaluate, batch)
    for individual, evaluation_id in zip(adapter.remaining_slots, adapter.inserted_ids, strict=False):
        run.write_request(individual, evaluation_id)
    return list(adapter.evaluated.values())


def _run_loop(
    run: ToolboxRun,
    offspring: Sequence[AnyIndividual],
    total_count: int,
    evaluate: Evaluate | None,
    batch: Sequence[AnyIndividual] = (),
) -> DeapAdapter:
    run.offspring.was_injected = True
    if run.generation_count or run.strategy is not None:
        slots = [offspring[index] for index in run.rng.permutation(len(offspring)).tolist()]
    else:  # A user's own points come first in a first population, so only its last half is replaced.
        slots = list(reversed(offspring))[: total_count // 2]
    if run.strategy is not None and not run.loop.is_stepwise and (is_cma(run.strategy) or not run.generation_count):
        slots = slots[: total_count // 2]
    slot_ids = set(map(id, slots))
    others = [individual for individual in batch if id(individual) not in slot_ids]
    adapter = DeapAdapter(run, offspring[0], len(slots), total_count, slots, evaluate, others)
    run.loop.inject(adapter)
    return adapter


def inject_into_call(run: ToolboxRun, individual: AnyIndividual, site: Site, evaluate: Evaluate) -> list[AnyIndividual]:
    """Like `inject_into_batch`, for one `individual` that the code at `site` passes to `toolbox.evaluate`."""
    offspring = run.offspring
    if not run.loop.methods or has_constraints(individual):
        return []
    if not _is_offspring(run, individual, site, is_direct=True):
        _warn_if_idle(run)
        return []
    if not offspring.was_injected:
        waiting = offspring.list_waiting()
        is_replaceable = run.generation_count or run.strategy is not None or len(waiting) <= run.open_count + 1
        if run.loop.is_stepwise and threading.current_thread() is threading.main_thread():
            return _inject_stepwise(run, individual, evaluate) if is_replaceable else []
        if len(waiting) > 2:  # They are assigned now, so that the order in which threads take them has no effect.
            adapter = _run_loop(run, waiting, len(waiting), None)
            offspring.assigned = dict(zip(map(id, adapter.remaining_slots), adapter.inserted_ids, strict=False))
        else:
            _fill_queue(run, individual)
    evaluation_id = offspring.queue.pop(0) if offspring.queue else offspring.assigned.pop(id(individual), None)
    if evaluation_id is not None:
        run.write_request(individual, evaluation_id)
    return []


def _inject_stepwise(run: ToolboxRun, individual: AnyIndividual, evaluate: Evaluate) -> list[AnyIndividual]:
    evaluation_count = run.evaluation_count
    adapter = DeapAdapter(run, individual, 1, max(run.size - run.open_count, 1), [individual], evaluate)
    run.loop.inject(adapter)
    run.offspring.was_injected = run.evaluation_count == evaluation_count
    run.offspring.idle_generation_count = 0
    return list(adapter.evaluated.values())


def inject_into_mutant(run: ToolboxRun, individual: AnyIndividual) -> None:
    """Perhaps overwrite an `individual` that `mutate` returns, before the loop checks its constraints."""
    if not run.offspring.was_injected:
        _fill_queue(run, individual)
    if run.offspring.queue and (evaluation_id := run.offspring.queue.pop(0)) is not None:
        run.write_request(individual, evaluation_id)


def _fill_queue(run: ToolboxRun, template: AnyIndividual) -> None:
    """Request points for the rest of a generation whose individuals, which are like `template`, do not exist yet."""
    run.offspring.was_injected = True
    count = max(max(run.size, MIN_POPULATION_SIZE) - run.open_count, 1)
    adapter = DeapAdapter(run, template, count, count)
    run.loop.inject(adapter)
    if ids := adapter.inserted_ids:
        order = range(len(ids)) if has_constraints(template) else run.rng.permutation(count).tolist()
        run.offspring.queue = [ids[index] if index < len(ids) else None for index in order]


def _is_offspring(run: ToolboxRun, individual: AnyIndividual, site: Site, *, is_direct: bool) -> bool:
    offspring = run.offspring
    if run.strategy is not None or not run.generation_count:
        return offspring.is_unchanged(individual)
    if offspring.has_operators:
        return offspring.is_unchanged(individual) and (site == offspring.loop_site or not is_direct)
    return site == offspring.loop_site and (run.generation_count > 1 or offspring.was_selected)


def _warn_if_idle(run: ToolboxRun) -> None:
    offspring = run.offspring
    is_idle = offspring.idle_generation_count == _MAX_IDLE_GENERATIONS and not offspring.was_injected
    if is_idle and offspring.has_operators:
        offspring.idle_generation_count += 1
        warn_unused(
            "Nothing is being transferred: this loop changes its offspring between mate or mutate and evaluate, as a "
            "repair would. Make that change a decorator of those operators, with toolbox.decorate."
        )
