"""A strategy together with the generations in which it is used."""

from dataclasses import dataclass

import numpy as np

from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.search.generator import Acceptance, CandidateGenerator, Candidates
from pymoo_stop.search.state import SearchState
from pymoo_stop.transfer.archive import Archive
from pymoo_stop.transfer.seeding import PILOT_GENERATIONS, propose_elites
from pymoo_stop.transfer.strategy import Batch, Proposal, Strategy, check_proposal, get_strategy_name
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import MAX_POPULATION

_MAX_INITIAL_POPULATION = 50  # A stepwise strategy may evaluate hundreds of points before the host has a population.


@dataclass(frozen=True)
class Method:
    """A `strategy`, or None for no transfer, and its use.

    If it `seeds`, it takes part in the first `pilot` generations. If it `injects`, it takes part in every generation
    after the first.
    """

    strategy: Strategy | None
    seeds: bool = False
    injects: bool = True
    pilot: int = PILOT_GENERATIONS

    @property
    def revision(self) -> str:
        """A string that changes whenever the results of the method do, so that a study never mixes the two."""
        return "" if self.strategy is None else "paired" + self.strategy.revision + "seeding 2" * self.seeds

    @property
    def opens(self) -> bool:
        """Whether it takes part in the first generation."""
        return self.strategy is not None and (self.seeds or self.strategy.opens)

    def is_active(self, generation_count: int) -> bool:
        """Return whether it proposes points after `generation_count` generations."""
        if not generation_count:
            return self.opens
        return self.injects or (self.seeds and generation_count < self.pilot)


class StrategyDriver:
    """Calls the started `strategy` of `method` for a batch of runs: `opening` first, and later `propose`."""

    def __init__(self, method: Method, strategy: Strategy) -> None:
        self._method = method
        self._strategy = strategy
        self._needs_opening = method.opens
        self._ranks_sources = method.seeds and type(strategy).ranking is not Strategy.ranking
        self._needs_elites = self._ranks_sources
        self._expects_scores = False

    def propose(self, target: Batch) -> Proposal | None:
        """Return the validated proposal of the strategy for `target`."""
        proposal = self._call_strategy(target)
        if proposal is None:
            return None
        return check_proposal(proposal, target, self._strategy.sources, clips_any=self._strategy.is_built_in)

    def _call_strategy(self, target: Batch) -> Proposal | None:
        strategy = self._strategy
        if self._needs_opening:
            self._needs_opening = False
            proposal = strategy.opening(target)
            self._expects_scores = strategy.stepwise and proposal is not None
            return proposal
        if not strategy.stepwise and (target.is_first or not target.x.size):
            return None
        generation_count = 0 if target.is_first else target.generation + 1
        if self._needs_elites and generation_count >= self._method.pilot:
            self._needs_elites = False
            distances = strategy.ranking(target)
            return None if distances is None else propose_elites(strategy.sources, distances, (target.room + 1) // 2)
        if not self._method.is_active(generation_count) or (self._ranks_sources and not self._method.injects):
            return None
        proposal = strategy.propose(target)
        self._expects_scores = proposal is not None
        return proposal

    def observe(self, scores: Array) -> None:
        """Pass on the `scores` (runs, count) of the latest proposal, with NaN for points that were not evaluated."""
        if self._expects_scores:
            self._expects_scores = False
            self._strategy.observe(scores)


class StrategyGenerator(CandidateGenerator):
    """The started `strategy` of `method` as a generator. Unless it is stepwise, it is asked once per generation."""

    def __init__(self, state: SearchState, method: Method, strategy: Strategy) -> None:
        super().__init__(state)
        self.name = get_strategy_name(strategy)
        self._method = method
        self._driver = StrategyDriver(method, strategy)
        self._is_stepwise = strategy.stepwise
        self._asked_generation = -1
        self._scores: Array | None = None
        self._score_indices: dict[int, int] = {}

    def ask(self, count: int) -> Candidates | None:
        state = self.state
        if not (state.generation_count or self._method.opens):
            return None
        if not self._is_stepwise and self._asked_generation == state.generation_count:
            return None
        self._asked_generation = state.generation_count
        self._report_scores()
        proposal = self._driver.propose(self._create_target(count))
        if proposal is None:
            return None
        used = np.flatnonzero(proposal.used[0])
        is_private = proposal.private is not None and proposal.private[0]
        candidates = self.create_candidates(
            proposal.x[0, used], proposal.source[0, used], Acceptance.IF_BEST if is_private else Acceptance.ALWAYS
        )
        self._scores = np.full(proposal.x.shape[1], np.nan)
        self._score_indices = dict(zip(candidates.ids, used.tolist(), strict=True))
        if proposal.bar is not None:
            candidates.acceptance_threshold = float(proposal.bar[0])
        if proposal.restart is not None:
            candidates.distribution = proposal.restart[0][0], proposal.restart[1][0]
        return candidates if candidates.ids or candidates.distribution else None

    def tell(self, ids: list[int], values: Values) -> None:
        scores = values.compute_scores(values if values.is_scalar else self._get_population().values)
        for evaluation_id, score in zip(ids, scores.tolist(), strict=True):
            if self._scores is not None and evaluation_id in self._score_indices:
                self._scores[self._score_indices.pop(evaluation_id)] = score
        if not self._score_indices:
            self._report_scores()

    def _report_scores(self) -> None:
        if self._scores is not None:
            self._driver.observe(self._scores[None])
            self._scores = None

    def _get_population(self) -> Points:
        """Return the host's latest population or, before the first, the best points so far."""
        state = self.state
        rows = state.population
        if rows is None:
            rows = state.log.select_survivors(_MAX_INITIAL_POPULATION if self._is_stepwise else None)
        x, values = state.log.points
        return Points(np.minimum(np.maximum(state.space.to_unit(x.take(rows, axis=0)), 0), 1), values.select_rows(rows))

    def _create_target(self, count: int) -> Batch:
        state = self.state
        x, values = self._get_population()
        return Batch(
            x[None],
            values.compute_scores(values)[None],
            state.log.evaluation_count,
            max(state.generation_count - 1, 0),
            count,
            [state.rng],
            Archive([state]),
            state.budget,
            state.features,
            places=MAX_POPULATION if state.host.has_distribution else state.host.slot_count,
            in_cma=state.host.has_distribution,
            can_restart=state.host.can_restart,
            can_hide=state.host.can_reject,
            is_relative=not values.is_scalar,
            objectives=values.objectives[None],
            is_first=not state.generation_count,
        )
