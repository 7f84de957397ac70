"""Seeding a DEAP run."""

from dataclasses import replace
from typing import NamedTuple

from deap.base import Toolbox

from deap_stop.hooks import get_tracker, refresh_hooks
from deap_stop.individuals import AnyIndividual
from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.core.box import Bounds
from pymoo_stop.core.variables import Variables
from pymoo_stop.methods.names import DEFAULT_METHOD, MethodLike
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features
from pymoo_stop.transfer.seeding import PILOT_GENERATIONS
from pymoo_stop.utils.files import PathLike
from pymoo_stop.utils.validation import MAX_BUDGET, MAX_POPULATION, InputError, check_integer


class Seeded(NamedTuple):
    """What `seed_population` returns.

    Attributes:
        population: The evaluated individuals, best first.
        evaluations: What they have cost, which no logbook has seen.

    Examples:
        >>> population, evaluations = Seeded([], 0)
    """

    population: list[AnyIndividual]
    evaluations: int


def seed_population(
    toolbox: Toolbox,
    n: int,
    method: MethodLike = DEFAULT_METHOD,
    *,
    knowledge_base: KnowledgeBase | PathLike | None = None,
    bounds: Bounds | None = None,
    variables: Variables | None = None,
    features: Features | None = None,
    align: str | None = None,
    pilot: int = PILOT_GENERATIONS,
    budget: int | None = None,
) -> Seeded:
    """Make and evaluate a first population, of which up to half are the earlier runs' best points.

    The method also works in the next few generations of the run that goes on from it.

    Args:
        toolbox: A toolbox with `population` and `evaluate`.
        n: The size of the population.
        method: As in `inject`, like `knowledge_base`, `bounds`, `variables`, `features`, `align` and `budget`.
        pilot: The generations after which a selector ranks the sources, and brings in the nearest ones' elites.

    Returns:
        The population, and the evaluations that it has cost.

    Examples:
        >>> from deap_stop import register
        >>> toolbox = Toolbox()
        >>> _ = register(toolbox, "stop5", k=3)
        >>> seed_population(toolbox, 10).evaluations
        10
    """
    tracker = get_tracker(toolbox)
    n = check_integer("n", n, 1, MAX_POPULATION)
    pilot = check_integer("pilot", pilot)
    config = TransferConfig.from_options(
        method, knowledge_base, align=align, features=features, seeds=True, injects=False, pilot=pilot
    )
    for name in "population", "evaluate":
        if not hasattr(toolbox, name):
            raise InputError(f'seed_population needs toolbox.{name}; register "{name}" first')
    options = tracker.options.with_task(bounds, features=config.features, variables=variables)
    if budget is not None:
        options = replace(options, budget=check_integer("budget", budget, 1, MAX_BUDGET))
    with tracker.suspend_tracking():
        population = toolbox.population(n=n)
    tracker.start_seeded_run(population, options, config)
    refresh_hooks(toolbox)
    for individual, values in zip(population, toolbox.map(toolbox.evaluate, population), strict=True):
        individual.fitness.values = values
    population.sort(key=lambda individual: individual.fitness, reverse=True)
    return Seeded(population, len(population))
