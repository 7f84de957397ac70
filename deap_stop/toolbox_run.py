"""One DEAP run: its injection loop, its record, and the conversion of its individuals."""

import atexit
import copy
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from deap_stop.individuals import (
    TOKEN_ATTRIBUTE,
    AnyIndividual,
    IndividualCodec,
    get_violation,
    has_constraints,
    read_objectives,
)
from deap_stop.offspring import Offspring
from deap_stop.options import Options
from deap_stop.repairs import Function, find_bounds, needs_repair, repair_individual
from deap_stop.strategies import is_cma, round_to_steps
from deap_stop.tokens import Checkpoint, RunToken, get_token
from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.adapters.gaussian_hosts import end_sampled_generation
from pymoo_stop.core.evaluation_log import NO_ID, EvaluationLog, Position
from pymoo_stop.core.evaluation_table import Origin, get_point_keys
from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import RunMetadata, create_id
from pymoo_stop.storage.recorder import RunRecorder
from pymoo_stop.storage.recording import restore_log
from pymoo_stop.transfer.loop import InjectionLoop
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import InputError

MIN_POPULATION_SIZE = 4


class _Unchecked(NamedTuple):
    """An evaluated `individual` whose constraints the loop may not have set yet."""

    individual: AnyIndividual
    point: Points
    evaluation_id: int


class ToolboxRun:
    """A run of a toolbox with these `options` and `functions`, perhaps with a method for `seeding`.

    DEAP's loops do not show their survivors, so the population is the best points so far. The run is stored once it
    is confirmed, because a stray call of `evaluate` is no run.

    Attributes:
        size: The size of the first generation, once that has ended.
        open_count: The evaluations of the current generation.
        is_from_population: Whether `toolbox.population` has started it.
        strategy: The object that samples the generations, if there is one.
        replaced_ids: The `id` of each individual of this generation that has been overwritten.
        distribution: The mean and the covariance that the strategy gets before its next sample.
    """

    def __init__(
        self, options: Options, functions: Mapping[str, Function], seeding: TransferConfig | None = None
    ) -> None:
        self.options = options
        self.functions = functions
        self.token = RunToken(self)
        self.offspring = Offspring()
        self.loop = InjectionLoop(EvaluationLog(0), options.budget)
        self.rng = create_rng("deap")
        self.size = 0
        self.open_count = 0
        self.generation_count = 0
        self.is_confirmed = False
        self.is_from_population = False
        self.strategy: Any = None
        self.replaced_ids: set[int] = set()
        self.distribution: tuple[Array, Array] | None = None
        self._id = create_id()
        self._about: RunMetadata | None = None
        self._seeding = seeding
        self._codec: IndividualCodec | None = None
        self._repaired: dict[bytes, AnyIndividual] = {}
        self._requests: dict[int, tuple[AnyIndividual, int]] = {}
        """By `id`, each overwritten individual that has not been evaluated, with the ID of its evaluation."""
        self._unchecked: list[_Unchecked] = []
        self._is_interrupted = False
        self._last_exception = getattr(sys, "last_exc", None)

    @property
    def evaluation_count(self) -> int:
        """The evaluations so far."""
        return self.loop.log.evaluation_count + len(self._unchecked)

    @property
    def is_started(self) -> bool:
        """Whether it has seen its first individuals."""
        return self._codec is not None

    def get_codec(self, individuals: Sequence[AnyIndividual]) -> IndividualCodec:
        """Return the codec. The first call creates it from `individuals`, and starts the methods."""
        if self._codec is None:
            options = self.options
            bounds = options.bounds if options.bounds is not None else find_bounds(self.functions)
            codec = IndividualCodec(individuals, bounds, options.variables)
            configs = [config for config in (self._seeding, options.transfer) if config is not None]
            if bounds is None and configs and not codec.space.is_bounded and "generate" not in self.functions:
                raise InputError(
                    "DEAP does not know the bounds. Pass bounds=(lower, upper), or (-inf, inf) if it has none."
                )
            if not len(self.loop.log):
                self.loop.log = EvaluationLog(codec.space.dim)
            # The first genes follow the script's seed, and the script's own random stream stays unchanged.
            self.rng = create_rng("deap", codec.encode(individuals).tobytes())
            for config in (replace(config, features=options.features) for config in configs):
                sources = config.load_sources(codec.space, options.get_knowledge_base, [self._id])
                self.loop.add_method(config.start_method(sources, self.loop.log, self.rng))
            self._codec = codec
        return self._codec

    # Storage.

    def confirm_run(self) -> None:
        """Store the run from now on."""
        if self.is_confirmed or self._codec is None:
            return
        self.is_confirmed = True
        options = self.options
        if options.storage is not None:
            about = self._about or RunMetadata(
                self._codec.space, id=self._id, name=options.name, features=dict(options.features)
            )
            self.loop.recorders.append(RunRecorder(about, self.loop.log, options.storage))
            self.loop.update_recorders()
            if options.storage.directory is not None:
                atexit.register(self._finish_at_exit, os.getpid())

    def finish_run(self) -> None:
        """Mark the stored run as finished, unless its latest evaluation raised."""
        if self.is_confirmed and not self._is_interrupted:
            self.end_generation()
            for recorder in self.loop.recorders:
                recorder.finish_run()

    def interrupt_run(self) -> None:
        """Store the finished evaluations, after one has raised."""
        self.report_checked(includes_unset=True)
        self.confirm_run()
        self._is_interrupted = True
        for recorder in self.loop.recorders:
            recorder.interrupt_run()

    def _finish_at_exit(self, pid: int) -> None:
        recorder = self.loop.recorders[0]
        is_stored = recorder.journal is not None and recorder.journal.directory.exists()
        if os.getpid() != pid or not is_stored or recorder.recording.about.finished:
            return
        if getattr(sys, "last_exc", None) is self._last_exception:
            self.finish_run()
        else:  # An exception is ending the script.
            self.interrupt_run()

    def get_checkpoint(self) -> Checkpoint:
        """Return what identifies the run in its current state."""
        run_id = self.loop.recorders[0].recording.about.id if self.loop.recorders else self._id
        return Checkpoint(run_id, *self.loop.log.position, self.size)

    def restore_checkpoint(self, checkpoint: Checkpoint, individuals: Sequence[AnyIndividual]) -> None:
        """Continue the run of `checkpoint`, to which `individuals` belong, if the recorded runs include it."""
        runs = KnowledgeBase() if self.options.storage is None else self.options.storage.load()
        stored = next((run for run in runs if run.id == checkpoint.run_id), None)
        if stored is None or not 0 < checkpoint.point_count <= len(stored.points.x):
            return
        if stored.space.dim != len(individuals[0]):
            return
        log = self.loop.log = restore_log(stored, Position(*checkpoint[1:4]))
        self.loop.transferred_rows = [row for row, origin in enumerate(log.origins) if origin != Origin.HOST]
        self._id = stored.id
        self._about = stored.about.copy()
        self.size = checkpoint.size
        self.generation_count = len(log.generations)
        self.offspring.consecutive_count = self.open_count = len(log) - log.generation_start
        self.get_codec(individuals)
        self.confirm_run()

    def absorb_run(self, other: ToolboxRun) -> None:
        """Take over the evaluations and the individuals of `other`, which were immigrants."""
        other.report_checked(includes_unset=True)
        if len(other.loop.log):
            self.loop.tell(other.loop.log.points, [NO_ID] * len(other.loop.log))
            self.open_count += len(other.loop.log)
        other.token.run = self

    # Evaluations and generations.

    def claim_individuals(self, individuals: Sequence[AnyIndividual]) -> None:
        """Mark `individuals` as members of this run."""
        for individual in individuals:
            setattr(individual, TOKEN_ATTRIBUTE, self.token)

    def has_claimed(self, individual: AnyIndividual) -> bool:
        """Return whether `individual` is a member of this run."""
        return get_token(individual) is self.token

    def take_ids(self, individuals: Sequence[AnyIndividual], x: Array) -> list[int]:
        """Return the pending evaluation that each of `individuals`, with the codes `x`, still holds, or `NO_ID`."""
        ids = [NO_ID] * len(individuals)
        for index, individual in enumerate(individuals if self._requests else ()):
            _, evaluation_id = self._requests.pop(id(individual), (None, NO_ID))
            request = self.loop.log.pending.get(evaluation_id) or self.loop.log.cancelled.get(evaluation_id)
            if request is not None and np.array_equal(request.x, x[index]):
                ids[index] = evaluation_id
        return ids

    def tell(self, individuals: Sequence[AnyIndividual], x: Array, ids: list[int], values: Sequence[object]) -> None:
        """Record the `values` of `individuals`, which had the codes `x` and these `ids` before their evaluation."""
        points = Points(x, read_objectives(values, individuals[0]))
        self._is_interrupted = False
        self._last_exception = getattr(sys, "last_exc", None)
        self.open_count += len(individuals)
        if not has_constraints(individuals[0]):
            self.loop.tell(points, ids)
            return
        for index, individual in enumerate(individuals):
            self._unchecked.append(_Unchecked(individual, points.select_rows([index]), ids[index]))
        self.report_checked(includes_unset=False)

    def report_checked(self, *, includes_unset: bool) -> None:
        """Record the evaluations whose constraints the loop has set; with `includes_unset`, the others as feasible."""
        while self._unchecked:
            individual, point, evaluation_id = self._unchecked[0]
            violation = get_violation(individual)
            if not includes_unset and (violation is None or not individual.fitness.valid):
                return
            del self._unchecked[0]
            self.loop.tell(Points(point.x, Values.of(point.values.objectives, [violation or 0.0])), [evaluation_id])

    def _report_infeasible_requests(self) -> None:
        """Record the transferred points that the loop has found infeasible without evaluating them."""
        for individual, _ in list(self._requests.values()):
            if has_constraints(individual) and (violation := get_violation(individual)):
                x = self.get_codec([individual]).encode([individual])
                if (ids := self.take_ids([individual], x)) != [NO_ID]:
                    f = np.full((1, len(individual.fitness.weights)), np.nan)
                    self.loop.tell(Points(x, Values.of(f, [violation])), ids, 0)

    def end_generation(self, survivors: Sequence[AnyIndividual] = ()) -> None:
        """End the current generation if it has evaluations, with these `survivors` or with the best points so far."""
        if not self.open_count and (self.strategy is None or not self._requests):
            return
        self.report_checked(includes_unset=True)
        self._report_infeasible_requests()
        self.size = self.size or self.open_count
        self.open_count = 0
        self.generation_count += 1
        self.offspring.start_generation()
        self.replaced_ids = set()
        self._repaired.clear()
        self._requests.clear()
        log = self.loop.log
        log.cancel_requests(list(log.pending))
        size = max(self.size, MIN_POPULATION_SIZE)
        if is_cma(self.strategy):
            end_sampled_generation(self.loop, size)
        else:
            members = log.find_rows(self.get_codec(survivors).encode(survivors)) if survivors else None
            self.loop.end_generation(members, size)
        if self.generation_count > 1:
            self.confirm_run()

    # Transferred points.

    def write_point(self, individual: AnyIndividual, x: Array) -> None:
        """Overwrite the genes of `individual` with the codes `x`."""
        self.get_codec([individual]).write(individual, x)
        self.replaced_ids.add(id(individual))
        repaired = self._repaired.get(x.tobytes())
        if hasattr(repaired, "history_index"):  # `tools.History` saw the point under that index.
            individual.history_index = repaired.history_index  # type: ignore[union-attr]

    def write_request(self, individual: AnyIndividual, evaluation_id: int) -> None:
        """Overwrite `individual` with the point of `evaluation_id`, if that is pending."""
        if (request := self.loop.log.pending.get(evaluation_id)) is not None:
            self.write_point(individual, request.x)
            self._requests[id(individual)] = individual, evaluation_id

    def repair_points(self, template: AnyIndividual, x: Array) -> Array:
        """Return the codes `x` after the repairs that apply to individuals like `template`."""
        codec = self.get_codec([template])
        x = round_to_steps(self.strategy, x)
        if not needs_repair(self.options.repair, self.functions) and codec.is_exact:
            return x
        individuals = []
        for point in x:
            individual = copy.deepcopy(template)
            codec.write(individual, point)
            individuals.append(repair_individual(individual, self.options.repair, self.functions))
        x = codec.encode(individuals)
        self._repaired.update(zip(get_point_keys(x), individuals, strict=True))
        return x
