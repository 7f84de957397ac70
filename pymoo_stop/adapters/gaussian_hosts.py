"""The rules that the adapters of pymoo's and DEAP's CMA-ES share."""

from dataclasses import replace

import numpy as np

from pymoo_stop.core.evaluation_log import sort_rows
from pymoo_stop.search.state import HostState
from pymoo_stop.transfer.loop import InjectionLoop

_MAX_STREAK = 4  # The same best value in many consecutive generations would terminate a CMA-ES.


def add_distribution(state: HostState, *, can_restart: bool) -> HostState:
    """Return `state` for a host that samples from a Gaussian."""
    return replace(state, has_distribution=True, can_restart=can_restart, max_streak=_MAX_STREAK)


def end_sampled_generation(loop: InjectionLoop, size: int) -> None:
    """End a generation of a CMA-ES, which has no survivors, and record the best `size` points so far.

    Methods see its own latest sample as the population. The better half of the sample counts as surviving.
    """
    log = loop.log
    if log.generation_start == len(log):
        return
    sample = sort_rows(log.points, np.arange(log.generation_start, len(log)))
    sampled = sample[~np.isin(sample, loop.transferred_rows[-len(sample) :])]
    survivors = sample[: max(1, len(sample) // 2)].tolist()
    loop.end_generation(size=size, population=sampled if len(sampled) else sample, survivors=survivors)
