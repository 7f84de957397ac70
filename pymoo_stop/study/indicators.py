"""The indicator by which a study scores a problem with multiple objectives."""

from collections.abc import Callable, Sequence

import numpy as np

from pymoo_stop.core.indicators import IGD, FrontIndicator, FunctionIndicator, Hypervolume, IGDPlus
from pymoo_stop.engine.backbones import NSGA2
from pymoo_stop.engine.solving import record_backbone
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.study.entries import import_reference
from pymoo_stop.study.signatures import create_user_signature
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.random_streams import create_rng, seed_global_generators
from pymoo_stop.utils.validation import InputError, check_choice

type IndicatorOption = str | Callable[[Array], float] | None

_MARGIN = 0.1
_DISTANCE_INDICATORS = {"igd": IGD, "igd-plus": IGDPlus}


def check_reference_point(point: Sequence[float] | None) -> Array | None:
    """Return the option `reference_point` as an array."""
    reference = None if point is None else as_float_array("reference_point", point)
    if reference is not None and not (reference.ndim == 1 and len(reference) > 1 and np.isfinite(reference).all()):
        raise InputError(f"reference_point must be one finite number for each objective; got {point!r:.80}")
    return reference


def check_indicator(indicator: IndicatorOption, reference: Array | None) -> IndicatorOption:
    """Return the option `indicator` as a canonical name, a function or None."""
    if isinstance(indicator, str) and ":" in indicator:
        indicator = import_reference(indicator)
    if indicator is not None and not callable(indicator):
        indicator = check_choice(
            "indicator", str(indicator).replace("+", "-plus"), [*_DISTANCE_INDICATORS, "hypervolume"]
        )
    if reference is not None and indicator not in (None, "hypervolume"):
        raise InputError(f"reference_point applies only to indicator='hypervolume'; got indicator={indicator!r:.60}")
    return indicator


def create_indicator(task: BaseTask, option: IndicatorOption, reference: Array | None, budget: int) -> FrontIndicator:
    """Return the indicator `option`. The default is IGD for a known front without `reference`, else the hypervolume."""
    if callable(option):
        return FunctionIndicator(option, task.n_objectives)
    if option in _DISTANCE_INDICATORS or (option is None and reference is None):
        front = task.pareto_front()
        if front is not None and len(front):
            return _DISTANCE_INDICATORS[option or "igd"](front)
        if option is not None:
            raise InputError(f"indicator={option!r} requires a known Pareto front, which {task.name} does not have")
    return Hypervolume(estimate_reference_point(task, budget) if reference is None else reference)


def identify_indicator(indicator: FrontIndicator) -> str:
    """Return a string that differs between indicators whose scores cannot be compared, reference points aside."""
    if isinstance(indicator, FunctionIndicator):
        return f"function {create_user_signature(indicator.function).definition}"
    return "normalized hypervolume" if isinstance(indicator, Hypervolume) and indicator.is_estimate else indicator.name


def estimate_reference_point(task: BaseTask, budget: int) -> Array:
    """Run NSGA-II once, and return a point 10% beyond the nadir of its fronts at half and at all of `budget`.

    No entry of the study takes part, so adding an entry changes no score.
    """
    with seed_global_generators(create_rng("pilot")):
        (history,) = record_backbone(NSGA2(), [task], [create_rng("pilot")], budget)
    values = history.points.values
    prefixes = [values.select_rows(slice(end)) for end in ((budget + 1) // 2, budget)]
    objectives = np.vstack([prefix.objectives[prefix.get_nondominated_mask() & prefix.feasible] for prefix in prefixes])
    if len(np.unique(objectives, axis=0)) < 2:
        objectives = values.objectives[np.isfinite(values.objectives).all(axis=1)]
    if not len(objectives):
        raise InputError(f"A pilot run on {task.name} found no finite values. Give the study a reference_point.")
    nadir = objectives.max(axis=0)
    extent = np.ptp(objectives, axis=0)
    return nadir + _MARGIN * np.where(extent > 0, extent, np.maximum(np.abs(nadir), 1))
