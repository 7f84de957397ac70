"""The calls that switch injection, recording and the valley follower on for a toolbox."""

from collections.abc import Callable
from dataclasses import replace

from deap.base import Toolbox

from deap_stop.hooks import configure_toolbox, get_tracker
from deap_stop.individuals import AnyIndividual
from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.core.box import Bounds
from pymoo_stop.core.replicates import Estimate
from pymoo_stop.core.variables import Variables
from pymoo_stop.methods.names import DEFAULT_METHOD, MethodLike
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features, check_features
from pymoo_stop.storage.run_storage import RunStorage
from pymoo_stop.transfer.log import TransferLog
from pymoo_stop.utils.failures import ExceptionTypes, check_catch
from pymoo_stop.utils.files import PathLike
from pymoo_stop.utils.validation import MAX_BUDGET, check_integer


def inject(
    toolbox: Toolbox,
    method: MethodLike = DEFAULT_METHOD,
    *,
    knowledge_base: KnowledgeBase | PathLike | None = None,
    bounds: Bounds | None = None,
    variables: Variables | None = None,
    repair: Callable[[AnyIndividual], object] | None = None,
    budget: int | None = None,
    workers: int | None = None,
    noisy: bool | None = None,
    catch: type[Exception] | ExceptionTypes = (),
    name: str = "",
    features: Features | None = None,
    align: str | None = None,
) -> None:
    """From now on, put points from earlier runs in place of some offspring before they are evaluated.

    Args:
        toolbox: Your toolbox.
        method: A name such as "auto" or "WD", a selector, or a `Strategy`. "N" turns injection off again.
        knowledge_base: A `KnowledgeBase` or a directory. After `register` it is the problem's own by default.
        bounds: (lower, upper), each a number or one for each gene. By default they are those of `register`, or
            the `low` and `up` of `mutate` or `mate`. Bits, choices, permutations and a strategy's reals need none.
        variables: Names, by which runs are matched, or a dict of names and kinds, as in {"rate": "log", "n": None}.
        repair: Makes a transferred individual valid, in place or by returning it. The decorators of `mate`
            and `mutate` are applied in any case.
        budget: About how many evaluations a run will spend, which lets transfer take its fraction early.
        workers: The number of individuals that `toolbox.map` evaluates at once. By default it is read from that
            function; if a custom one does not show it, it is the population size.
        noisy: As in `pymoo_stop.minimize`. `get_estimate` returns the result of a noisy run.
        catch: Exception classes. An evaluation that raises one is recorded as failed, with an infinite fitness.
        name: The name of the runs in logs, if they are recorded.
        features: A description of the task, such as {"load": 3.1}.
        align: Where bounds differ, "native" keeps a point's values and "box" its normalized position.

    Examples:
        >>> kb = KnowledgeBase()
        >>> inject(Toolbox(), knowledge_base=kb, bounds=(0, 10))
    """
    options = get_tracker(toolbox).options
    config = TransferConfig.from_options(
        method, knowledge_base, align=align, features=features, workers=workers, noisy=noisy
    )
    if config.method.strategy is None:
        configure_toolbox(toolbox, replace(options, transfer=None, catch=check_catch(catch)))
        return
    options = options.with_task(bounds, str(name), config.features, variables)
    if config.storage is None:
        options.get_instance()
    budget = None if budget is None else check_integer("budget", budget, 1, MAX_BUDGET)
    configure_toolbox(
        toolbox, replace(options, transfer=config, repair=repair, budget=budget, catch=check_catch(catch))
    )


def record(
    toolbox: Toolbox,
    knowledge_base: KnowledgeBase | PathLike | None,
    *,
    bounds: Bounds | None = None,
    variables: Variables | None = None,
    name: str = "",
    features: Features | None = None,
) -> None:
    """From now on, add each run of this toolbox to a knowledge base, with maximized objectives negated.

    Args:
        toolbox: Your toolbox.
        knowledge_base: A `KnowledgeBase`; or a directory, which gets every evaluation at once; or None to stop.
        bounds: As in `inject`, like `variables`, `name` and `features`.

    Examples:
        >>> record(Toolbox(), KnowledgeBase(), bounds=(0, 10), name="monday", features={"load": 3.1})
    """
    options = get_tracker(toolbox).options
    if knowledge_base is None:
        configure_toolbox(toolbox, replace(options, storage=None))
    else:
        options = options.with_task(bounds, str(name), check_features(features), variables)
        configure_toolbox(toolbox, replace(options, storage=RunStorage(knowledge_base)))


def transfer_log(toolbox: Toolbox) -> TransferLog:
    """List what was transferred. Reading it changes nothing.

    Args:
        toolbox: A toolbox that `inject`, `register` or `seed_population` has been called with.

    Returns:
        The transferred points of its latest run that had any.

    Examples:
        >>> transfer_log(Toolbox())
        []
    """
    return get_tracker(toolbox).latest_log


def get_estimate(toolbox: Toolbox) -> Estimate | None:
    """Return the result of a noisy run. A hall of fame holds the luckiest evaluation instead.

    Args:
        toolbox: A toolbox that `inject` or `record` has been called with.

    Returns:
        The best point of its latest run by estimated mean, with maximized objectives negated; None unless replicates
        have shown noise.

    Examples:
        >>> get_estimate(Toolbox()) is None
        True
    """
    run = get_tracker(toolbox).current_run
    return None if run is None else run.loop.estimate_best()


def follow_valley(toolbox: Toolbox) -> None:
    """Let the toolbox's `cma.Strategy` jump along a curved valley.

    `toolbox.update` evaluates the trial points and appends them to the population that it is given, so the logbook
    counts them.

    Args:
        toolbox: A toolbox whose `generate` and `update` are, or will be, those of a `cma.Strategy`.

    Examples:
        >>> follow_valley(Toolbox())
    """
    configure_toolbox(toolbox, replace(get_tracker(toolbox).options, valley=True))
