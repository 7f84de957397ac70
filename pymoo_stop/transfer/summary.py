"""One line on what transfer did in a run."""

from collections import Counter

import numpy as np

from pymoo_stop.core.indicators import BestValue
from pymoo_stop.core.values import Values
from pymoo_stop.transfer.active_method import ActiveMethod
from pymoo_stop.transfer.loop import InjectionLoop
from pymoo_stop.transfer.strategy import get_strategy_name
from pymoo_stop.utils.text import escape_control_characters

_MAX_LISTED_NAMES = 3


def summarize_transfer(loop: InjectionLoop, method: ActiveMethod | None) -> str:
    """Describe which runs `method` used and skipped in the run of `loop`, the cost, and the gain."""
    if method is None or method.sources.is_empty:
        return f"Transfer: none; all {loop.log.evaluation_count:,} evaluations were the algorithm's own."
    sources = method.sources
    sentences = [f"Transfer ({get_strategy_name(method.method.strategy)}): {_describe_usage(loop, method)}."]
    if sources.skipped_indices:
        names = _join_names(list(map(sources.name_of, sources.skipped_indices)))
        sentences.append(f"Skipped {len(sources.skipped_indices):,} that did not fit this problem ({names}).")
    sentences += [sources.option_mismatch, sources.describe_unknown_features(method.dispatcher.state.features)]
    return escape_control_characters(" ".join(filter(None, sentences)))


def _join_names(names: list[str]) -> str:
    return ", ".join(" ".join(name.split()) for name in names[:_MAX_LISTED_NAMES]) + ", ..." * (
        len(names) > _MAX_LISTED_NAMES
    )


def _describe_usage(loop: InjectionLoop, method: ActiveMethod) -> str:
    evaluation_count = loop.log.evaluation_count
    run_count = len(method.sources.ids)
    if method not in loop.methods:  # It guides the search of the host, and injects nothing.
        return f"{run_count:,} earlier runs guided {evaluation_count:,} evaluations; {_describe_start_and_end(loop)}"
    if not loop.events:
        return f"no point of the {run_count:,} earlier runs was tried in {evaluation_count:,} evaluations"
    events = sorted(loop.events, key=lambda event: (not event.survived, event.violation, np.sum(event.f)))
    names = list(Counter(event.name for event in events if event.source >= 0))
    usage = f"used {len(names):,} of {run_count:,} earlier runs" + f" ({_join_names(names)})" * bool(names)
    return f"{usage} for {len(events):,} of {evaluation_count:,} evaluations; {_describe_gain(loop)}"


def _get_final_value(loop: InjectionLoop) -> float:
    estimate = loop.estimate_best()
    return BestValue()(loop.log.values) if estimate is None else float(estimate.point.f[0])


def _describe_start_and_end(loop: InjectionLoop) -> str:
    values = loop.log.values
    if loop.log.objective_count > 1:
        return f"the front has {(values.get_nondominated_mask() & values.feasible).sum():,} points"
    end = f"the run ended at {_get_final_value(loop):.6g}" if values.feasible.any() else "no point was feasible"
    transferred = values.select_rows(loop.transferred_rows)
    if not transferred.feasible.any():
        return end
    name = " ".join(loop.events[transferred.order()[0]].name.split())
    return f"the best point taken from them ({name}) gave {BestValue()(transferred):.6g}, and {end}"


def _describe_gain(loop: InjectionLoop) -> str:
    """Compare with the host's points up to the first generation whose best point was transferred."""
    log = loop.log
    if log.objective_count > 1:
        return f"{sum(event.survived for event in loop.events):,} of its points entered the population"
    is_transferred = np.zeros(len(log), bool)
    is_transferred[loop.transferred_rows] = True
    f = np.where(log.values.feasible, log.values.f, np.inf)
    best_so_far = np.minimum.accumulate(f)
    ends = np.array([*(end.point_count for end in log.generation_ends), len(log)])
    generation_ends = ends[ends.searchsorted(np.arange(len(log)), side="right")]
    is_improvement = f < np.append(np.inf, best_so_far[:-1])
    rows = np.flatnonzero(is_transferred & is_improvement & (f <= best_so_far[generation_ends - 1]))
    if not len(rows):
        return "none of its points was ever the best"
    host_rows = np.flatnonzero(~is_transferred)
    if len(host_rows):
        host_rows = host_rows[host_rows < generation_ends[max(rows[0], host_rows[0])]]
    comparison = _describe_host_points(log.values.select_rows(host_rows))
    end = _get_final_value(loop)
    return f"it reached {f[rows[-1]]:.6g} at evaluation {rows[-1] + 1:,}{comparison}, and the run ended at {end:.6g}"


def _describe_host_points(values: Values) -> str:
    if not len(values.objectives):
        return ""
    best = BestValue()(values)
    outcome = f"gave {best:.6g}" if best < np.inf else "were all infeasible"
    return f", where the algorithm's first {len(values.objectives):,} points {outcome}"
