"""The methods, the record and the optimum of one run of a pymoo algorithm."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual
from pymoo.core.population import Population

from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.budget import get_budget
from pymoo_stop.adapters.pymoo.optimum import OptimumTracker
from pymoo_stop.adapters.pymoo.problem import StopProblem
from pymoo_stop.adapters.pymoo.problem_properties import get_knowledge_base, is_dynamic
from pymoo_stop.adapters.pymoo.rounds import count_runner_workers
from pymoo_stop.adapters.pymoo.subscription import Subscription
from pymoo_stop.core.evaluation_log import NO_ID, NO_ROW, EvaluationLog
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.core.variables import Variables
from pymoo_stop.storage.metadata import RunMetadata
from pymoo_stop.storage.pymoo_objects import IndividualCodec, list_members
from pymoo_stop.storage.recorder import RunRecorder
from pymoo_stop.transfer.active_method import ActiveMethod
from pymoo_stop.transfer.log import TransferLog
from pymoo_stop.transfer.loop import InjectionLoop
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import InputError

EVALUATION_ID = "stop_evaluation_id"
"""The key in `Individual.data` of the ID of a pending evaluation."""


class Service(NamedTuple):
    """The `method` and the `recorder` that serve one subscription."""

    method: ActiveMethod | None
    recorder: RunRecorder | None


class PymooRun:
    """One run of `algorithm`. The individuals of `sample`, and `variables`, give the kinds of its variables."""

    has_surrogate = False

    def __init__(self, algorithm: Algorithm, sample: Sequence[Individual], variables: Variables | None) -> None:
        self.algorithm = algorithm
        self.codec = IndividualCodec(algorithm.problem, sample, variables)
        self.first_size = len(sample)
        events = algorithm.data.setdefault("transfer", TransferLog())
        self.loop = InjectionLoop(EvaluationLog(self.codec.space.dim), events=events)
        self.services: dict[str, Service] = {}
        self._sample = sample
        self._rng = create_rng("pymoo", copy.deepcopy(algorithm.random_state).bytes(16))
        self._optimum = OptimumTracker()

    def get_generation_size(self) -> int:
        """Return the number of evaluations in each generation after the first."""
        size = getattr(self.algorithm, "n_offsprings", None)
        return size if isinstance(size, int) else max(self.first_size, 2)

    def update_budget(self) -> None:
        """Read the termination, which a user may replace, as after a checkpoint."""
        self.loop.budget = get_budget(self.algorithm, self.first_size, self.get_generation_size())

    def add_subscription(self, subscription: Subscription) -> None:
        """Start the method and the recording of `subscription`."""
        problem = self.algorithm.problem
        config = subscription.config
        space = self._get_space(config.variables)
        if not config.features and isinstance(problem, StopProblem):
            config = replace(config, features=problem.features)
        if is_dynamic(problem):
            config = replace(config, is_noisy=False)
        if self.algorithm.is_initialized and not len(self.loop.log):
            self._record_earlier_generations()
        sources = config.load_sources(space, lambda: get_knowledge_base(problem), self.get_run_ids())
        method = config.start_method(sources, self.loop.log, self._rng, has_surrogate=self.has_surrogate)
        self.update_budget()
        self.loop.worker_count = max(self.loop.worker_count, self.count_workers(config.worker_count))
        if method is not None:
            self.add_method(method)
        recorder = None
        if subscription.storage is not None:
            features = dict(subscription.features or config.features)
            about = RunMetadata(space, name=subscription.name, features=features, equality_encoding=self.codec.encoding)
            recorder = RunRecorder(about, self.loop.log, subscription.storage)
            self.loop.recorders.append(recorder)
            recorder.update()
        self.services[subscription.token] = Service(method, recorder)

    def count_workers(self, declared_count: int | None) -> int:
        """Return the number of points that are evaluated at once: `declared_count`, or else the runner's."""
        algorithm = self.algorithm
        if internals.is_loopwise(algorithm) or (
            internals.is_local_search(algorithm) and not internals.is_cma(algorithm)
        ):
            return 1  # These evaluate one point after another.
        return declared_count or count_runner_workers(self.algorithm.problem) or self.get_generation_size()

    def get_run_ids(self) -> list[str]:
        """Return the IDs under which this run is stored. It is not its own source."""
        return [recorder.recording.about.id for recorder in self.loop.recorders]

    def add_method(self, method: ActiveMethod) -> None:
        """Use `method` from now on."""
        self.loop.add_method(method)

    def _get_space(self, variables: Variables | None) -> Space:
        """Return the space as one hook describes it. Hooks may differ in names and scales, but not in codes."""
        if not variables:
            return self.codec.space
        space = IndividualCodec(self.algorithm.problem, self._sample, variables).space
        if not np.array_equal(space.kinds >= Kind.BINARY, self.codec.space.kinds >= Kind.BINARY):
            raise InputError("The hooks of one run describe its variables differently. Give each the same variables=.")
        return space

    def _record_earlier_generations(self) -> None:
        algorithm = self.algorithm
        members = list_members(algorithm.off if algorithm.n_iter == 1 else algorithm.pop)
        may_have_values = isinstance(internals.get_sampling(algorithm), Population)
        evaluation_count = internals.get_innermost_evaluator(algorithm).n_eval
        self.tell(members, evaluation_count if evaluation_count or may_have_values else len(members))
        self.end_generation()

    def tell(self, members: Sequence[Individual], evaluation_count: int | None = None) -> list[int]:
        """Record the evaluated `members`, which cost `evaluation_count` or one evaluation each. Return their IDs."""
        if not members:
            return []
        points = self.codec.read_points(members)
        ids = [member.data.pop(EVALUATION_ID, NO_ID) for member in members]
        has_ids = max(ids) != NO_ID
        event_count = len(self.loop.events)
        # Without any ID, the user may have built new individuals from the proposed points.
        row_ids = self.loop.tell(points, ids if has_ids or not self.loop.log.pending else None, evaluation_count)
        if self.algorithm.problem.n_obj == 1 or self.has_surrogate:
            self._optimum.update(members, points.values)
        elif count := len(self.loop.events) - event_count:
            rows = np.array(self.loop.transferred_rows[-count:]) - (len(self.loop.log) - len(members))
            self._optimum.update([members[row] for row in rows], points.values.select_rows(rows))
        return row_ids

    def end_generation(self) -> None:
        """Record the population of the algorithm."""
        self.record_population()
        if self.loop.methods and self.algorithm.problem.n_obj == 1:
            self.update_optimum()

    def record_population(self) -> None:
        """End the generation in the loop."""
        algorithm = self.algorithm
        members = list_members(algorithm.pop)
        if algorithm.problem.n_obj > 1 and algorithm.opt is not None:  # The front may be in a separate archive.
            members = list({id(member): member for member in (*members, *algorithm.opt)}.values())
        x = self.codec.encode(members)
        rows = self.loop.log.find_rows(x)
        unseen = [
            member for member, row in zip(members, rows.tolist(), strict=True) if row == NO_ROW and member.evaluated
        ]
        if unseen:  # They came with their values.
            self.tell(unseen, 0)
            rows = self.loop.log.find_rows(x)
        self.loop.end_generation(rows if (rows != NO_ROW).all() else None, len(members))

    def update_optimum(self) -> None:
        """Add the best evaluated points to the algorithm's optimum, unless the problem changes with time."""
        if not is_dynamic(self.algorithm.problem):
            self.algorithm.opt = self._optimum.improve_optimum(self.algorithm.opt)

    def finish_optimum(self) -> None:
        """Set the algorithm's optimum to the result: on a noisy problem, the best point by estimated mean."""
        self.update_optimum()
        is_noisy = None if self.loop.replication is None else self.loop.replication.update_noise_flag()
        data = self.algorithm.data
        if is_noisy and (estimate := self.loop.estimate_best()) is not None:
            x, values = estimate.point
            member = Individual(X=self.codec.decode(x[0]))
            member.F, member.G = values.objectives[0], self.codec.encoding.get_inequalities(values)[0]
            member.H = np.empty(0) if values.equalities is None else values.equalities[0]
            member.evaluated.update("FGH")
            self.algorithm.opt = Population.create(member)
            data.update(standard_error=estimate.standard_error, confidence_interval=estimate.confidence_interval)
        elif is_noisy is not None:
            data["standard_error"] = 0.0
