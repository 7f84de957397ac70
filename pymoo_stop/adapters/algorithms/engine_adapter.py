"""One run of a backbone of the engine as the host of an injection loop."""

import numpy as np

from pymoo_stop.core.evaluation_log import NO_ID, NO_ROW
from pymoo_stop.core.points import Points
from pymoo_stop.engine.backbones import Backbone, Search
from pymoo_stop.engine.meter import Meter
from pymoo_stop.search.state import HostState
from pymoo_stop.transfer.host import HostAdapter
from pymoo_stop.transfer.loop import InjectionLoop
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.splitmix import create_states


class EngineAdapter(HostAdapter):
    """Runs `backbone` on the one task of `meter`, with the random stream `rng` and the methods of `loop`.

    As in pymoo, candidates are evaluated before the generation, and the accepted ones replace offspring.
    """

    def __init__(self, backbone: Backbone, meter: Meter, rng: np.random.Generator, loop: InjectionLoop) -> None:
        self._backbone = backbone
        self._meter = meter
        self._rng = rng
        self._loop = loop
        self._space = meter.space
        self._slot_count = backbone.size // 2
        self._evaluated: dict[int, tuple[Array, Array]] = {}
        self._inserted_ids: list[int] = []
        self._rows: list[int] = []
        """The row in the log of each offspring so far."""

    def run(self) -> Search:
        """Run until the meter has finished, and return the final search."""
        state = create_states([self._rng])
        x = self._backbone.sample(state, self._space)
        search = self._backbone.create_search(x, self._evaluate_generation(x), state, self._space)
        self._slot_count = self._backbone.size
        while True:
            self._loop.end_generation(
                np.array([self._rows[number] for number in search.get_member_numbers()[0].tolist()])
            )
            if self._meter.finished:
                return search
            x = search.ask()
            search.tell(x, self._evaluate_generation(x))

    def get_state(self) -> HostState:
        meter = self._meter
        max_count = 0 if meter.finished else meter.budget - meter.spent
        return HostState(max_count, self._slot_count, self._backbone.size, can_evaluate=True, can_reject=True)

    def evaluate(self, ids: list[int], x: Array) -> None:
        unit = self._space.to_unit(x)
        f, _ = self._evaluate_points(unit, x, ids)
        self._evaluated.update(zip(ids, zip(unit, f, strict=True), strict=True))

    def insert(self, ids: list[int], x: Array) -> None:
        self._inserted_ids = ids

    def _evaluate_points(self, unit: Array, x: Array, ids: list[int] | None) -> tuple[Array, Array]:
        """Return the values and the rows of the points `x`, or `unit` normalized. Beyond the budget they have none."""
        meter = self._meter
        start = meter.spent
        f = meter(unit[None])[0]
        count = meter.spent - start
        if count:
            values = meter.latest.select_rows(0).select_rows(slice(count))
            self._loop.tell(Points(x[:count], values), ids or [NO_ID] * count)
        return f, np.where(np.arange(len(x)) < count, np.arange(start, start + len(x)), NO_ROW)

    def _evaluate_generation(self, offspring: Array) -> Array:
        """Overwrite some of `offspring` (1, size, dim) with accepted candidates, and return the values of all."""
        self._loop.inject(self)
        x = offspring[0]
        if not self._inserted_ids:
            f, rows = self._evaluate_points(x, self._space.from_unit(x), None)
        else:
            slots, others = np.split(self._rng.permutation(len(x)), [len(self._inserted_ids)])
            x[slots], values = map(np.array, zip(*map(self._evaluated.pop, self._inserted_ids), strict=True))
            f = np.empty((len(x), *values.shape[1:]))
            rows = np.empty(len(x), int)
            f[slots], rows[slots] = values, self._loop.log.get_rows(self._inserted_ids)
            if len(others):
                f[others], rows[others] = self._evaluate_points(x[others], self._space.from_unit(x[others]), None)
        self._rows += rows.tolist()
        return f[None]
