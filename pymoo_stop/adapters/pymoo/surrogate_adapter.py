"""`SurrogateSearch` as a host. Its offspring are the candidates of a generator, which a method may guide."""

from collections.abc import Sequence

from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual
from pymoo.core.population import Population

from pymoo_stop.adapters.pymoo.adapter import PymooAdapter
from pymoo_stop.adapters.pymoo.budget import get_evaluation_limit
from pymoo_stop.adapters.pymoo.problem_properties import is_dynamic
from pymoo_stop.adapters.pymoo.result import Interceptor
from pymoo_stop.core.variables import Variables
from pymoo_stop.engine.assisted import SEARCHES
from pymoo_stop.search.fronts.front_search import FrontSearch
from pymoo_stop.search.generator import CandidateGenerator, Dispatcher, FixedPoints
from pymoo_stop.search.model_search import ModelSearch
from pymoo_stop.search.noisy_search import NoisySearch
from pymoo_stop.search.sequential import SequentialGenerator, SequentialSearch, describe_convergence
from pymoo_stop.search.state import HostState, SearchState
from pymoo_stop.sources.sources import Sources
from pymoo_stop.transfer.active_method import ActiveMethod
from pymoo_stop.transfer.replication import Replication
from pymoo_stop.utils.validation import InputError

MAX_VARIABLES = 500
DEFAULT_BUDGET = 200
_MAX_PLANNED_BUDGET = 10_000


class SurrogateAdapter(PymooAdapter, Interceptor):
    """The adapter of the `SurrogateSearch` `algorithm`. With `is_given`, the points of `sample` are evaluated first."""

    has_surrogate = True

    def __init__(
        self, algorithm: Algorithm, sample: Sequence[Individual], variables: Variables | None, *, is_given: bool
    ) -> None:
        super().__init__(algorithm, sample, variables)
        space = self.codec.space
        if not space.is_bounded or space.dim > MAX_VARIABLES:
            raise InputError(f"SurrogateSearch needs at most {MAX_VARIABLES} variables, each with both bounds")
        self.first_size = self.loop.worker_count = algorithm.n_offsprings
        self.update_budget()
        given = list(sample) if is_given else []
        self.given_members = [member for member in given if member.evaluated]
        self._given_points = self.codec.encode([member for member in given if not member.evaluated])
        self._is_guided = False
        self._search: SequentialSearch | None = None
        self._noisy_search: NoisySearch | None = None
        self._dispatcher = self._create_dispatcher(
            SearchState(self.loop.log, Sources([], space), {}, algorithm.random_state), None
        )

    def _create_dispatcher(self, state: SearchState, method: ActiveMethod | None) -> Dispatcher:
        budget = min(self.loop.budget or DEFAULT_BUDGET, _MAX_PLANNED_BUDGET)
        kind = SEARCHES[self.algorithm.backbone] if self.algorithm.problem.n_obj == 1 else FrontSearch
        search = kind(state.space, budget, self.algorithm.random_state)
        generators: list[CandidateGenerator] = [FixedPoints(state, "host", state.space.to_unit(self._given_points))]
        if method is not None:
            if kind is FrontSearch and method.strategy is not None and method.strategy.needs_surrogate:
                raise InputError(f"The method {method.strategy.name} takes one objective. Use auto or warm.")
            guided = search if method.strategy is None else method.strategy.guided(search, state.features)
            if guided is None:
                return self._dispatcher
            self._is_guided = True
            search = guided
            generators.append(FixedPoints(state, "known", *state.sources.known))
        self._search = search
        state.tolerance = self.algorithm.tolerance
        self._noisy_search = self.loop.replication = None
        if (
            isinstance(search, ModelSearch)
            and self.algorithm.is_noisy is not False
            and not is_dynamic(self.algorithm.problem)
        ):
            self._noisy_search = NoisySearch(state, search.prior, search.settings.noisy_fraction)
            generators.append(self._noisy_search)
            is_declared_noisy = bool(self.algorithm.is_noisy)
            self.loop.replication = Replication(
                state, search.prior, self._noisy_search, is_declared_noisy=is_declared_noisy
            )
        return Dispatcher(state, [*generators, SequentialGenerator(state, search)])

    @property
    def stop_reason(self) -> str:
        """Why the search has stopped at its tolerance, or an empty string."""
        state = self._dispatcher.state
        if self._noisy_search is not None and state.is_noisy and self._noisy_search.is_applicable:
            return describe_convergence(state.tolerance) * self._noisy_search.is_within_tolerance
        return "" if self._search is None else self._search.stop_reason

    def count_workers(self, declared_count: int | None) -> int:
        return self.algorithm.n_offsprings

    def add_method(self, method: ActiveMethod) -> None:
        dispatcher = self._dispatcher
        if not self._is_guided:
            self._dispatcher = self._create_dispatcher(method.dispatcher.state, method)
        if self._dispatcher is dispatcher:
            self.loop.methods.append(method)  # The search has its own replication.

    def request_ids(self, count: int) -> list[int]:
        """Request up to `count` points from the search. There are fewer only if the space has no more."""
        self.update_budget()
        ids: list[int] = []
        while len(ids) < count:
            state = HostState(
                count - len(ids), count, self.loop.worker_count, can_reject=True, worker_count=self.loop.worker_count
            )
            new_ids = self._request_replicates(state)
            if not (new_ids or self.stop_reason):
                new_ids = self.loop.ask_dispatcher(self._dispatcher, state.max_count, self, state, is_host=True)
            new_ids = new_ids or self._request_replicates(state)  # The search may just have stopped.
            if not new_ids:
                break
            ids += new_ids
        return ids

    def _request_replicates(self, state: HostState) -> list[int]:
        replication = self.loop.replication
        if replication is None:
            return []
        replication.update_noise_flag()
        return replication.request_ids(state, self.loop.budget, is_idle=False, is_ending=bool(self.stop_reason))

    def create_offspring(self, max_count: int, *, may_be_empty: bool) -> list[Individual]:
        """Return up to `max_count` points, within the budget. Unless it `may_be_empty`, the budget allows one."""
        log = self.loop.log
        remaining_count = get_evaluation_limit(self.algorithm) - log.evaluation_count - len(log.pending)
        ids = self.request_ids(int(min(max_count, max(remaining_count, not may_be_empty))))
        return self.create_members(ids, self.loop.get_requested_points(ids))

    def process_first_generation(self, first: Population, *, can_evaluate: bool = False) -> Population:
        return first
