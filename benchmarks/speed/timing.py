"""Timing that holds up on a noisy machine."""

import gc
import math
import subprocess
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

_MIN_SECONDS = 0.02


@dataclass(frozen=True)
class ExternalCall:
    """A `command` that takes a loop count as its last argument, and prints the CPU seconds of one loop."""

    command: tuple[str, ...]

    def __call__(self, loop_count: int = 1) -> float:
        return float(subprocess.check_output([*self.command, str(loop_count)]))


def measure_once(call: Callable[[], object], loops: int = 1) -> float:
    """Return the CPU seconds of `call`, averaged over `loops`."""
    if isinstance(call, ExternalCall):
        return call(loops)
    gc.collect()
    start = time.process_time()
    for _ in range(loops):
        call()
    return (time.process_time() - start) / loops


def measure_rounds[K: Hashable](calls: Mapping[K, Callable[[], object]], rounds: int) -> dict[K, np.ndarray]:
    """Return each call's CPU seconds on one core in each round. The calls alternate, after a warm-up."""
    with threadpool_limits(1):
        loops = {}
        for name, call in calls.items():
            first = measure_once(call)
            loops[name] = math.ceil(_MIN_SECONDS / max(first if first > 1 else measure_once(call), 1e-6))
        samples = [{name: measure_once(call, loops[name]) for name, call in calls.items()} for _ in range(rounds)]
    return {name: np.array([sample[name] for sample in samples]) for name in calls}


def measure_side_by_side[K: Hashable](calls: Mapping[K, Callable[[], object]], rounds: int = 7) -> dict[K, float]:
    """Return each call's lowest CPU seconds in `measure_rounds`."""
    return {name: float(seconds.min()) for name, seconds in measure_rounds(calls, rounds).items()}
