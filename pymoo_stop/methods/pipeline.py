"""The strategy that is a selector, a timing rule and an adaptation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pymoo_stop.core.space import Kind
from pymoo_stop.core.values import replace_nan_by_inf
from pymoo_stop.methods.adaptation import ADAPTATIONS, Adaptation
from pymoo_stop.methods.selection import (
    DISTANCE_SELECTORS,
    SELECTORS,
    Selector,
    compute_hamming,
    nearest_best,
    relaxed_ordinal_correlation,
)
from pymoo_stop.methods.timing import TIMINGS, Timing
from pymoo_stop.sources.stage import Stage
from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.threads import limit_to_one_thread
from pymoo_stop.utils.validation import InputError, check_integer, look_up_choice


class Transfer(Strategy):
    """In every `every`-th generation, transfer a random member of the nearest source's last population.

    `what` measures the distance to the sources, `when` gives the probability of transferring, and
    `how` adapts the point.

    Args:
        what: A selector: its name, or a function of (sources, target) that returns distances (runs, k).
        every: The period in generations.
        when: A timing rule: its name, or a function of (s, t, rng) that returns a probability.
        how: An adaptation: its name, or a function of (x, s, t, rng) that returns a point.

    Examples:
        >>> Transfer("OC", every=5, how="M2-A").name
        'OC+F-5+M2-A'
    """

    reads_archive = False

    def __init__(
        self,
        what: str | Selector,
        *,
        every: int = 1,
        when: str | Timing | None = None,
        how: str | Adaptation | None = None,
    ) -> None:
        self.every = check_integer("every", every)
        self.what, what_name = _resolve_component("selector", what, SELECTORS)
        self.when, when_name = _resolve_component("timing rule", when, TIMINGS)
        self.how, how_name = _resolve_component("adaptation", how, ADAPTATIONS)
        self.name = "+".join(filter(None, [what_name, f"F-{every}" * (every > 1), when_name, how_name]))
        if self.what in DISTANCE_SELECTORS and self.how is None and when_name in ("", "coin"):
            self.kinds = frozenset(Kind)

    @property
    def is_built_in(self) -> bool:
        return super().is_built_in and self.how in (None, *ADAPTATIONS.values())

    def compute_distances(self, stage: Stage, target: Batch) -> Array:
        """Return the selector's distances. NaN from a built-in selector, for a degenerate population, is farthest."""
        distances = as_float_array("A selector's result", self.what(stage, target))
        if distances.shape != (expected := (len(target.x), len(stage))):
            raise InputError(f"A selector must return shape (runs, k) = {expected}; got {distances.shape}")
        if self.what not in SELECTORS.values() and np.isnan(distances).any():
            raise InputError(f"The selector of {self.name} returned NaN distances; return inf to exclude a source")
        return replace_nan_by_inf(distances)

    def ranking(self, target: Batch) -> Array:
        return self.compute_distances(self.sources.at(target.evaluations), target)

    def propose(self, target: Batch) -> Proposal | None:
        if (target.generation + 1) % self.every:
            return None
        stage = self.sources.at(target.evaluations)
        if self.what is relaxed_ordinal_correlation:
            chosen = relaxed_ordinal_correlation(stage, target, only_nearest=True).argmin(axis=1)
        else:
            chosen = self.compute_distances(stage, target).argmin(axis=1)
        if self.what is compute_hamming:
            x = np.array([nearest_best(self.sources, i, t[0]) for i, t in zip(chosen, target.x, strict=True)])
        else:
            x = self.sources.final_members(chosen, target.random())
        x, use = x.astype(float), np.ones(len(x), dtype=bool)
        if self.when or self.how:
            for run, (t, rng) in enumerate(zip(target.x, target.rngs, strict=True)):
                s = stage.population(chosen[run])
                if self.when:
                    use[run] = rng.random() < self.when(s, t, rng)
                if self.how and use[run]:
                    with limit_to_one_thread():
                        x[run] = self.how(x[run], s, t, rng)
        return Proposal(x[:, None], chosen[:, None], use[:, None])


def _resolve_component(kind: str, part: Any, table: Mapping[str, Any]) -> tuple[Any, str]:
    if part is None and table is not SELECTORS:
        return None, ""
    function = part if callable(part) else look_up_choice(kind, part, table)
    default_name = getattr(function, "__name__", type(function).__name__)
    return function, next((name for name, known in table.items() if known is function), default_name)
