"""pymoo's CMA-ES classes as hosts."""

import math

from pymoo.core.individual import Individual

from pymoo_stop.adapters.gaussian_hosts import add_distribution, end_sampled_generation
from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.adapter import PymooAdapter
from pymoo_stop.adapters.pymoo.gaussian import Distribution, report_replaced_sample
from pymoo_stop.search.state import HostState
from pymoo_stop.utils.arrays import Array

_MIN_POPULATION_SIZE = 4


class CmaAdapter(PymooAdapter):
    """Reports each replaced sample to pycma, and can move its distribution."""

    max_skipped_count = 1

    def get_generation_size(self) -> int:
        size = getattr(self.algorithm, "pop_size", None) or internals.get_cma_options(self.algorithm).get("popsize")
        return size if isinstance(size, int) else 4 + int(3 * math.log(self.codec.space.dim))

    def create_state(self, slot_count: int, offspring_count: int, can_evaluate: bool) -> HostState:
        state = super().create_state(slot_count, offspring_count, can_evaluate)
        if self.algorithm.is_initialized:  # Most of a sample must come from the distribution.
            state.max_count = slot_count // 2
            state.slot_count = 1
            state.can_reject = can_evaluate
        return add_distribution(state, can_restart=self.algorithm.is_initialized)

    def encode(self, x: Array) -> Array:
        for column, value in internals.get_fixed_variables(self.algorithm).items():
            x[:, column] = value
        return super().encode(internals.round_integer_variables(self.algorithm, x))

    def set_distribution(self, mean: Array, covariance: Array) -> None:
        if Distribution(self.algorithm).set_gaussian(mean, covariance):
            self.offspring = type(self.algorithm).infill(self.algorithm)

    def find_private_copy(self) -> str | None:
        return None  # `replace_offspring` updates it.

    def select_slots(self, slots: list[int]) -> list[int]:
        return slots[-len(self._queue) :]  # pycma gives its first samples special roles.

    def replace_offspring(self, members: list[Individual], slot: int, replacement: Individual) -> None:
        sample = members[slot].X
        super().replace_offspring(members, slot, replacement)
        if self.algorithm.is_initialized:
            report_replaced_sample(self.algorithm, slot, sample, replacement.X)

    def record_population(self) -> None:
        sample_size = len(self.loop.log) - self.loop.log.generation_start
        end_sampled_generation(self.loop, max(min(sample_size, len(self.algorithm.pop)), _MIN_POPULATION_SIZE))
