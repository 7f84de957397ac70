"""A pymoo algorithm as the host of an injection loop."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual
from pymoo.core.population import Population

from pymoo_stop.adapters.config import warn_unused
from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.budget import get_evaluation_limit, get_generation_limit
from pymoo_stop.adapters.pymoo.repairs import apply_repairs, find_repairs
from pymoo_stop.adapters.pymoo.rounds import Rounds
from pymoo_stop.adapters.pymoo.run import EVALUATION_ID, PymooRun
from pymoo_stop.core.evaluation_log import NO_ID
from pymoo_stop.core.variables import Variables
from pymoo_stop.search.state import HostState
from pymoo_stop.storage.pymoo_objects import list_members
from pymoo_stop.transfer.host import HostAdapter
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import MAX_BUDGET, InputError

type Offspring = Population | Individual | None

_MAX_ROUND_SIZE = 1000


class PymooAdapter(PymooRun, HostAdapter):
    """Puts the candidates of a run's methods among the offspring of its algorithm.

    A stepwise method's points are evaluated before the generation. Those that enter the population replace offspring,
    with their values. For each other one an offspring is skipped: it becomes a copy of a poor member. So a run spends
    no more than without transfer. If evaluations terminate the run, only its last generation is cut.

    With several workers, offspring fill the rounds of those points, and a generation has no more rounds than without
    transfer. The offspring for which no round is left are skipped.
    """

    max_skipped_count = math.inf
    """The largest number of offspring in one generation that may be skipped before the last."""

    def __init__(self, algorithm: Algorithm, sample: Sequence[Individual], variables: Variables | None) -> None:
        super().__init__(algorithm, sample, variables)
        self.offspring: Offspring = None
        self._repairs = find_repairs(algorithm)
        self._state = HostState()
        self._evaluated: dict[int, Individual] = {}
        self._queue: list[Individual] = []
        """The transferred individuals that have not yet replaced offspring."""
        self._accepts_injection: bool | None = None
        self._rounds: Rounds | None = None

    def end_generation(self) -> None:
        self.loop.log.cancel_requests(member.data.get(EVALUATION_ID, NO_ID) for member in self._queue)
        self._queue = []
        super().end_generation()

    # The host interface.

    def get_state(self) -> HostState:
        if self._state.can_evaluate:
            self._state.max_count = self._get_spare_count(self._state.offspring_count)
        return self._state

    def _get_spare_count(self, offspring_count: int) -> int:
        """Return the number of candidates that can be evaluated now, before `offspring_count` offspring."""
        if self._rounds is not None:
            return min(self._rounds.get_max_count(len(self._list_waiting())), self._get_remaining_count())
        return min(self._get_remaining_count() - offspring_count, _MAX_ROUND_SIZE)

    def _get_remaining_count(self) -> int:
        return (self.loop.budget or MAX_BUDGET) - self.loop.log.evaluation_count

    def _list_waiting(self) -> list[Individual]:
        return [member for member in list_members(self.offspring) if not member.evaluated]

    def encode(self, x: Array) -> Array:
        return apply_repairs(self._repairs, self.algorithm, self.codec, x)

    def create_members(self, ids: list[int], x: Array) -> list[Individual]:
        """Return unevaluated individuals for the requests `ids` of the points `x`."""
        return [Individual(X=self.codec.decode(row), **{EVALUATION_ID: key}) for key, row in zip(ids, x, strict=True)]

    def evaluate(self, ids: list[int], x: Array) -> None:
        members = self.create_members(ids, x)
        fillers = []
        if self._rounds is not None:
            count = min(self._rounds.start_round(len(ids)), self._get_remaining_count() - len(ids))
            fillers = self._list_waiting()[: max(count, 0)]
            self._state.can_restart = False  # A new sample would need further rounds.
        self._evaluate_members(members + fillers)
        self._evaluated.update(zip(ids, members, strict=True))

    def _evaluate_members(self, members: list[Individual]) -> None:
        row_count = len(self.loop.log)
        self.algorithm.evaluator.eval(self.algorithm.problem, Population.create(*members), algorithm=self.algorithm)
        if len(self.loop.log) == row_count:  # A user's evaluator is not watched.
            self.tell(members)

    def insert(self, ids: list[int], x: Array) -> None:
        for evaluation_id, row in zip(ids, x, strict=True):
            member = self._evaluated.pop(evaluation_id, None)
            self._queue += self.create_members([evaluation_id], row[None]) if member is None else [member]
        if self.algorithm.is_initialized or self.algorithm.problem.n_obj == 1:  # Otherwise the loop has a backlog.
            self._evaluated = {}

    # Offspring.

    def _run_loop(self, state: HostState, max_skipped_count: float) -> None:
        """Fill the queue. `state.can_evaluate` says whether the algorithm evaluates this step itself."""
        self.update_budget()
        algorithm = self.algorithm
        self._rounds = None
        if self.loop.worker_count > 1 and state.can_evaluate and not self.has_surrogate:
            self._rounds = Rounds(self.loop.worker_count, len(self._list_waiting()), max_skipped_count)
        can_skip = not internals.is_local_search(algorithm) or self._is_terminated_by_evaluations
        can_skip &= algorithm.evaluator.skip_already_evaluated and self._get_spare_count(state.offspring_count) > 0
        can_skip &= bool(self._accepts_injection) or not internals.may_keep_private_copies(algorithm)
        state.can_reject &= algorithm.is_initialized or bool(can_skip)
        state.can_evaluate &= bool(can_skip) and self.loop.is_stepwise
        self._rounds = self._rounds if state.can_evaluate else None
        self._state = state
        self.loop.inject(self)

    @property
    def _is_terminated_by_evaluations(self) -> bool:
        return get_evaluation_limit(self.algorithm) <= (self.loop.budget or 0)

    def process_first_generation(self, first: Population, *, can_evaluate: bool = False) -> Population:
        """Return the `first` population, with transferred points in place of up to half of a random one."""
        algorithm = self.algorithm
        if not self.loop.methods:
            return first
        is_given = isinstance(internals.get_sampling(algorithm), np.ndarray | Population)
        # A local search starts from the best of its first points, so points can be added to the user's.
        is_extended = is_given and internals.is_local_search(algorithm)
        size = internals.LOCAL_SAMPLE_SIZE if is_extended else len(first)
        if is_extended:
            slots = [Individual() for _ in range(int(min(size // 2, get_generation_limit(algorithm) - 1)))]
        else:  # The last members are replaced first, because a sampling puts the user's points first.
            slots = [member for member in reversed(list_members(first)) if not (is_given or member.evaluated)]
            slots = slots[: size // 2]
        self.offspring = first
        if slots:
            self._run_loop(self.create_state(len(slots), size, can_evaluate), len(slots))
        if self._rounds is not None:
            self._finish_first_rounds(slots)
            self._rounds = None
            return first
        slots = slots[: len(self._queue)]
        for member in slots:
            self._replace_member(member, self._queue.pop(0))
        if not is_extended:
            return first
        self.loop.extra_evaluation_count += len(slots)
        return Population.create(*first, *slots)

    def _finish_first_rounds(self, slots: list[Individual]) -> None:
        """Put the queue into `slots`, evaluate the remaining rounds, and copy members into what is left."""
        for member in sorted(slots, key=lambda member: bool(member.evaluated))[: len(self._queue)]:
            self.loop.extra_evaluation_count += bool(member.evaluated)
            self._replace_member(member, self._queue.pop(0))
        waiting = self._list_waiting()
        skipped = waiting[self._rounds.capacity if self._rounds else 0 :]
        if skipped and len(skipped) < len(waiting):
            self._evaluate_members(waiting[: -len(skipped)])
        members = list_members(self.offspring)
        originals = [member for member in members if member.evaluated and member not in slots] or slots
        for member, original in zip(skipped, cycle(originals)):
            self._replace_member(member, original)
        self.loop.extra_evaluation_count -= len(skipped)

    def create_state(self, slot_count: int, offspring_count: int, can_evaluate: bool) -> HostState:
        """Return the state for a generation of `offspring_count`, of which `slot_count` may be replaced."""
        can_reject = self.algorithm.is_initialized or can_evaluate
        return HostState(slot_count, slot_count, offspring_count, can_evaluate, can_reject)

    def process_offspring(self, offspring: Offspring, *, is_first_step: bool, can_evaluate: bool) -> Offspring:
        """Return the `offspring` of one step, with transferred points in place of some."""
        self.offspring = offspring
        if not self.loop.methods:
            return offspring
        if is_first_step and self._check_injection():
            size = len(list_members(offspring))
            size = max(size, len(self.algorithm.pop)) if internals.is_loopwise(self.algorithm) else size
            self._run_loop(self.create_state(size, size, can_evaluate), self.max_skipped_count)
        members = list_members(self.offspring)
        if self._queue:
            for slot in self.select_slots([slot for slot, member in enumerate(members) if not member.evaluated]):
                self.replace_offspring(members, slot, self._queue.pop(0))
        if self._queue and self._rounds is not None:  # Idle workers have evaluated all offspring too.
            worst_slots = self.codec.read_values(members).order()[::-1].tolist()
            for slot in worst_slots[: len(self._queue)]:
                self.loop.extra_evaluation_count += 1
                self.replace_offspring(members, slot, self._queue.pop(0))
        if can_evaluate and self.loop.extra_evaluation_count > 0:
            self._skip_offspring(members)
        self._rounds = None
        return self.offspring

    def _check_injection(self) -> bool:
        """Return whether offspring can be replaced without corrupting the algorithm. Raise if nothing else is asked."""
        if self._accepts_injection is None:
            self._accepts_injection = internals.describe_injection_refusal(self.algorithm) is None
            if self._accepts_injection and (attribute := self.find_private_copy()):
                self._accepts_injection = False
                cause = f"{type(self.algorithm).__name__} keeps a private copy of its offspring in {attribute}"
                if not any(method.method.seeds for method in self.loop.methods):
                    raise InputError(f"{cause}, so it cannot take injected points. {internals.SEEDING_HINT}")
                warn_unused(f"{cause}, so only its first population is seeded.")
        return self._accepts_injection

    def find_private_copy(self) -> str | None:
        """Return the name of an attribute of the algorithm that a replaced offspring would contradict."""
        return internals.find_private_copy(self.algorithm, self.codec.encode(list_members(self.offspring)))

    def select_slots(self, slots: list[int]) -> list[int]:
        """Return those of `slots` that the queue fills. They are random, because DE and PSO pair them with members."""
        return self._rng.permutation(slots)[: len(self._queue)].tolist()

    def replace_offspring(self, members: list[Individual], slot: int, replacement: Individual) -> None:
        """Give the offspring at `slot` of `members` the point of `replacement`, and its values if it has any."""
        self._replace_member(members[slot], replacement)

    def _replace_member(self, member: Individual, replacement: Individual) -> None:
        """Change `member` in place, because a new individual would lack the attributes of DE, PSO and ES."""
        self.loop.log.cancel_requests([member.data.pop(EVALUATION_ID, NO_ID)])
        member.X = replacement.X.copy()
        if EVALUATION_ID in replacement.data:
            member.data[EVALUATION_ID] = replacement.data[EVALUATION_ID]
            return
        for name in {"F", "G", "H", *replacement.evaluated}:
            value = replacement.get(name)
            member.set(name, value.copy() if hasattr(value, "copy") else value)
        member.CV = None
        member.evaluated = {"F", "G", "H", *replacement.evaluated}

    def _skip_offspring(self, members: list[Individual]) -> None:
        slots = [slot for slot, member in enumerate(members) if not member.evaluated][::-1]
        slots.sort(key=lambda slot: EVALUATION_ID in members[slot].data)  # The host's offspring are skipped first.
        count = max(self.loop.log.evaluation_count + len(slots) - get_evaluation_limit(self.algorithm), 0)
        repaid_count = 0 if self._rounds is None else max(len(slots) - self._rounds.capacity, 0)
        if not self._is_terminated_by_evaluations:
            repaid_count = max(
                repaid_count, int(min(self.loop.extra_evaluation_count, len(slots), self.max_skipped_count))
            )
        self.loop.extra_evaluation_count -= repaid_count
        count = max(count, repaid_count)
        self._fill_with_copies(members, slots[: int(count)], self._list_population())

    def _list_population(self) -> list[Individual]:
        """Return the evaluated population. A CMA-ES replaces it by its offspring before they are evaluated."""
        population = list_members(self.algorithm.pop)
        return population if all(np.size(member.F) for member in population) else list_members(self.algorithm.off)

    def replace_rejected(self, offspring: Offspring, ids: list[int]) -> Offspring:
        """Return the evaluated `offspring`, which have these `ids`, with copies in place of the rejected ones."""
        members = list_members(offspring)
        slots = self.loop.find_rejected(ids) if self.loop.methods else []
        if slots and not self._state.can_reject:
            slots = [slot for slot in slots if self.codec.read_values([members[slot]]).failed[0]]
        if not slots:
            return offspring
        population = self._list_population() or [member for slot, member in enumerate(members) if slot not in slots]
        if not population:
            return offspring
        for slot in slots:
            members[slot] = members[slot].copy()
        self._fill_with_copies(members, slots, population)
        return members[0] if isinstance(offspring, Individual) else Population.create(*members)

    def _fill_with_copies(self, members: list[Individual], slots: list[int], population: list[Individual]) -> None:
        """Replace the offspring at `slots` by members of `population` whose copies do not change the search."""
        if not slots:
            return
        values = self.codec.read_values(population)
        order = values.order()
        worst = population[order[max(int((~values.failed).sum()) - 1, 0)]]
        is_swarm = internals.is_pymoo_class(self.algorithm, "PSO", "EPPSO", "MOPSO_CD", "CMOPSO")
        for slot in slots:  # A particle returns to its personal best.
            is_particle = is_swarm and self.algorithm.is_initialized
            self.replace_offspring(members, slot, population[slot % len(population)] if is_particle else worst)
