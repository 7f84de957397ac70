"""The vectorized main loop of the engine: the protocol of the papers, on a batch of runs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.points import Points
from pymoo_stop.engine.backbones import Backbone, Search
from pymoo_stop.engine.meter import Meter
from pymoo_stop.engine.orders import compute_dominance_scores
from pymoo_stop.search.generator import NO_SOURCE
from pymoo_stop.sources.sources import Sources
from pymoo_stop.storage.metadata import Features
from pymoo_stop.transfer.archive import Archive
from pymoo_stop.transfer.method import Method, StrategyDriver
from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.splitmix import create_states


class Step(NamedTuple):
    """One generation: the `search` after it, the points `x` (runs, size, dim) that it evaluated, and their values `f`.

    `sources` (runs, size) has the source of each point, if any was transferred.
    """

    search: Search
    x: Array
    f: Array
    sources: Array | None


class BatchTransfer:
    """Overwrites offspring with one proposal of `strategy` per generation, in one run for each of `rngs`.

    As in the papers, every proposed point is evaluated and competes for survival. Known points come first.
    """

    def __init__(
        self,
        method: Method,
        strategy: Strategy,
        sources: Sources,
        features: Features,
        rngs: Sequence[np.random.Generator],
    ) -> None:
        self._method = method
        self._features = features
        self._rngs = rngs
        self._known = sources.known.x
        self._driver = (
            StrategyDriver(method, strategy.create_started_copy(sources, len(rngs))) if len(sources) else None
        )
        self._logs = [EvaluationLog(sources.dim) for _ in rngs] if strategy.reads_archive else []
        self._generation_count = 0

    def evaluate(self, x: Array, meter: Meter, search: Search | None) -> tuple[Array, Array | None]:
        """Evaluate the offspring `x` of `search` after overwriting some. Return their values and their sources."""
        runs, size, dim = x.shape
        members, values = (np.empty((runs, 0, dim)), meter.latest.f) if search is None else search.get_population()
        proposal = self._propose_points(size // 2 if search is None else size, members, values, meter)
        self._generation_count += 1
        if proposal is not None and meter.space.is_discrete:
            proposal = proposal._replace(x=meter.space.round_unit(proposal.x))
        slots, sources = (None, None) if proposal is None else _overwrite_offspring(x, proposal, self._rngs)
        f = meter(x)
        for run, log in enumerate(self._logs):
            log.add(Points(x[run], meter.latest.select_rows(run)))
        if proposal is not None and self._driver is not None:
            scores = _compute_scores(f[np.arange(runs)[:, None], slots], values)
            self._driver.observe(np.where(proposal.used, scores, np.nan))
        return f, sources

    def _propose_points(self, count: int, members: Array, values: Array, meter: Meter) -> Proposal | None:
        if len(self._known):
            known, self._known = self._known[:count], self._known[count:]
            return Proposal.for_all(len(self._rngs), known, np.full(len(known), NO_SOURCE))
        if self._driver is None or not (self._generation_count or self._method.opens):
            return None
        target = Batch(
            members,
            _compute_scores(values, values),
            meter.spent,
            max(self._generation_count - 1, 0),
            count,
            self._rngs,
            Archive(self._logs),
            meter.budget,
            self._features,
            is_relative=values.ndim == 3,
            objectives=np.atleast_3d(values),
            is_first=not self._generation_count,
        )
        return self._driver.propose(target)


def run_generations(
    backbone: Backbone, meter: Meter, rngs: Sequence[np.random.Generator], transfer: BatchTransfer | None = None
) -> Iterator[Step]:
    """Yield the generations of one run of `backbone` for each of `rngs`, for as long as the caller iterates."""
    state = create_states(rngs)
    x = backbone.sample(state, meter.space)
    f, sources = (meter(x), None) if transfer is None else transfer.evaluate(x, meter, None)
    search = backbone.create_search(x, f, state, meter.space)
    while True:
        yield Step(search, x, f, sources)
        x = search.ask()
        f, sources = (meter(x), None) if transfer is None else transfer.evaluate(x, meter, search)
        search.tell(x, f)


def _compute_scores(f: Array, population: Array) -> Array:
    """Return one score per point, as `Values.compute_scores` does."""
    return f if f.ndim == 2 else compute_dominance_scores(f, population)


def _overwrite_offspring(x: Array, proposal: Proposal, rngs: Sequence[np.random.Generator]) -> tuple[Array, Array]:
    """Write `proposal` into consecutive slots of `x`, from a random one. Return the slots, and each slot's source."""
    runs, size, _ = x.shape
    # A run draws only when it has a point, so that its stream does not depend on the other runs.
    first = [rng.random() if used else 0.0 for rng, used in zip(rngs, proposal.used.sum(axis=1), strict=True)]
    slots = ((np.array(first) * size).astype(int)[:, None] + proposal.used.cumsum(axis=1)) % size
    used = np.nonzero(proposal.used)
    x[used[0], slots[used]] = proposal.x[used]
    sources = np.full((runs, size), NO_SOURCE)
    sources[used[0], slots[used]] = proposal.source[used]
    return slots, sources
