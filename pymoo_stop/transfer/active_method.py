"""A method that takes part in one run."""

from pymoo_stop.core.values import Values
from pymoo_stop.models.prior import Prior
from pymoo_stop.search.generator import Acceptance, CandidateGenerator, Candidates, Dispatcher, FixedPoints
from pymoo_stop.search.noisy_search import NoisySearch
from pymoo_stop.search.state import SearchState
from pymoo_stop.transfer.method import Method, StrategyGenerator
from pymoo_stop.transfer.replication import Replication
from pymoo_stop.transfer.strategy import Strategy


class ActiveMethod:
    """The generators of `method`, whose strategy is `strategy`, in the run of `state`. Known points come first.

    Attributes:
        strategy: The started copy, or None if the knowledge base has known points only.
        replication: The replicates of a strategy that handles noise, unless `is_noisy` is False.
        fills_rounds: Whether it may be asked again before its points have values.
    """

    def __init__(self, method: Method, strategy: Strategy, state: SearchState, is_noisy: bool | None = None) -> None:
        self.method = method
        self.sources = sources = state.sources
        self.is_stepwise = strategy.stepwise
        self.strategy = strategy.create_started_copy(sources, 1) if len(sources) else None
        generators: list[CandidateGenerator] = [FixedPoints(state, "known", *sources.known)]
        self.fills_rounds = False
        self.replication: Replication | None = None
        settings = strategy.noise_settings
        if settings is not None and method.injects and (is_noisy or (is_noisy is None and len(sources))):
            prior = Prior(sources, state.features, settings)
            search = NoisySearch(state, prior)
            generators.append(search)
            self.replication = Replication(state, prior, search, is_declared_noisy=bool(is_noisy))
        if self.strategy is not None:
            generator = self.strategy.create_generator(state)
            self.fills_rounds = generator is not None
            generators.append(
                StrategyGenerator(state, method, self.strategy) if generator is None else _Schedule(method, generator)
            )
        self.dispatcher = Dispatcher(state, generators)


class _Schedule(CandidateGenerator):
    """Restricts `generator` to the generations in which `method` is active."""

    def __init__(self, method: Method, generator: CandidateGenerator) -> None:
        super().__init__(generator.state)
        self._method = method
        self._generator = generator

    def ask(self, count: int) -> Candidates | None:
        if not self._method.is_active(self.state.generation_count):
            return None
        candidates = self._generator.ask(count)
        if candidates is not None and not self._method.injects:  # Seeding ends before a deferred point is released.
            candidates.acceptance_threshold = float("inf")
            if candidates.acceptance is Acceptance.NEVER:
                candidates.acceptance = Acceptance.IF_BEST
        return candidates

    def tell(self, ids: list[int], values: Values) -> None:
        self._generator.tell(ids, values)

    def cancel_ids(self, ids: list[int]) -> None:
        self._generator.cancel_ids(ids)
