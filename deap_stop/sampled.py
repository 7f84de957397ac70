"""The generations that a strategy samples, from `toolbox.generate` to `toolbox.update`."""

import copy
from collections.abc import Callable

from deap_stop import strategies
from deap_stop.individuals import AnyIndividual, copy_genes, has_constraints, overwrite_genes, read_objectives
from deap_stop.injection import overwrite_offspring
from deap_stop.toolbox_run import ToolboxRun
from pymoo_stop.engine.valley import ValleyTracker
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

type Individuals = list[AnyIndividual]


class SampledRun:
    """The `run` of one `strategy`.

    Attributes:
        sample: The individuals of the current generation, or None between `update` and `generate`.
        evaluated_ids: The `id` of those that the toolbox has evaluated.
    """

    def __init__(self, run: ToolboxRun, strategy: object) -> None:
        if run.options.transfer is not None:
            strategies.check_injectable(strategy)
        if run.options.valley and not strategies.is_cma(strategy):
            raise InputError(f"follow_valley works with cma.Strategy, not {type(strategy).__name__}")
        run.end_generation()
        run.strategy = strategy
        self.run = run
        self.sample: Individuals | None = None
        self.evaluated_ids: set[int] = set()
        self._uses_toolbox = "evaluate" in run.functions
        self._follower = ValleyTracker()

    def generate(self, sample: Individuals, resample: Callable[[], Individuals]) -> Individuals:
        """Return the `sample` of the strategy, with transferred points in it unless they can wait for `evaluate`.

        If a method moves the distribution, `resample` draws another sample.
        """
        run = self.run
        if self.sample and all(individual.fitness.valid for individual in self.sample):
            raise InputError("The strategy was updated past the toolbox. Call toolbox.update(population).")
        if self.is_tracked:
            run.get_codec(sample)
        sample = resample() if self._apply_distribution() else sample
        run.claim_individuals(sample)
        if run.loop.is_stepwise and self._uses_toolbox and not has_constraints(sample[0]):
            run.offspring.add(sample)
        elif run.loop.methods:
            overwrite_offspring(run, sample, len(sample))
            if self._apply_distribution():
                pairs = zip(sample, resample(), strict=True)
                sample = [old if id(old) in run.replaced_ids else new for old, new in pairs]
                run.claim_individuals(sample)
        self.sample = list(sample)
        self.evaluated_ids = set()
        return sample

    @property
    def is_tracked(self) -> bool:
        """Whether the evaluations are needed for transfer or recording."""
        return self.run.is_started or self.run.options.transfer is not None or self.run.options.storage is not None

    def _apply_distribution(self) -> bool:
        distribution, self.run.distribution = self.run.distribution, None
        if distribution is not None:
            strategies.set_gaussian(self.run.strategy, *distribution)
        return distribution is not None

    def update(
        self,
        population: Individuals,
        update: Callable[[Individuals], object],
        evaluate: Callable[[Individuals], list[object]],
    ) -> object:
        """Pass `population` to the strategy's `update`. The valley follower appends the trials that it `evaluate`s."""
        run = self.run
        sample = [individual for individual in self.sample or () if individual.fitness.valid]
        sample = sample or [individual for individual in population if individual.fitness.valid]
        self._uses_toolbox = bool(self.evaluated_ids)
        unseen = [individual for individual in sample if id(individual) not in self.evaluated_ids]
        if not self.evaluated_ids or len(unseen) < len(sample):  # Otherwise the toolbox has evaluated clones.
            self._tell_individuals(unseen)
        self.sample = None
        replaced = [individual for individual in population if id(individual) in run.replaced_ids]
        # A CMA-ES learns from the better half of its sample, so it skips a generation that is mostly not its own.
        is_skipped = strategies.is_cma(run.strategy) and 2 * len(replaced) > len(population)
        result = None if is_skipped else strategies.update(run.strategy, population, replaced, update)

        def evaluate_trial(x: Array) -> float:
            trial = copy.deepcopy(population[0])
            overwrite_genes(trial, x.tolist())
            (trial.fitness.values,) = evaluate([trial])
            population.append(trial)  # So the logbook counts it.
            self._tell_individuals([trial])
            return float(read_objectives([trial.fitness.values], trial).f[0])

        if run.options.valley and sample:
            f = read_objectives([individual.fitness.values for individual in sample], sample[0]).f
            if (jump := self._follower.add_generation(copy_genes(sample), f, evaluate_trial)) is not None:
                strategies.apply_jump(run.strategy, jump)
        run.end_generation()
        run.confirm_run()
        return result

    def _tell_individuals(self, individuals: Individuals) -> None:
        if individuals and self.is_tracked:
            x = self.run.get_codec(individuals).encode(individuals)
            values = [individual.fitness.values for individual in individuals]
            self.run.tell(individuals, x, self.run.take_ids(individuals, x), values)
