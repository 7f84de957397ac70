"""A pymoo algorithm for problems that allow only tens or hundreds of evaluations."""

from concurrent.futures import Executor
from typing import Any, override

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.core.result import Result
from pymoo.core.sampling import Sampling
from pymoo.termination.max_eval import MaximumFunctionCallTermination

from pymoo_stop.adapters.config import check_noisy
from pymoo_stop.adapters.pymoo.asynchronous import AsynchronousEvaluator
from pymoo_stop.adapters.pymoo.hook import get_hook
from pymoo_stop.adapters.pymoo.hooks import TransferSampling
from pymoo_stop.adapters.pymoo.problem_properties import get_default_sampling
from pymoo_stop.adapters.pymoo.progress import Progress, ProgressOutput
from pymoo_stop.adapters.pymoo.resumption import Resumption
from pymoo_stop.adapters.pymoo.rounds import count_runner_workers
from pymoo_stop.adapters.pymoo.surrogate_adapter import DEFAULT_BUDGET, SurrogateAdapter
from pymoo_stop.core.values import Values
from pymoo_stop.core.variables import Variables, check_variables
from pymoo_stop.engine.assisted import SEARCHES
from pymoo_stop.search.fronts.front_search import MAX_OBJECTIVES
from pymoo_stop.storage.pymoo_objects import list_members
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError, check_choice, check_integer, check_positive

_POPULATION_SIZE = 20
_SAMPLE_SIZE = 20
_MAX_BATCH_SIZE = 1000


class SurrogateSearch(Algorithm):
    """Chooses each point with models of all that is known. It is meant for 20 to 500 evaluations.

    It takes one to four objectives, constraints, mixed variables, and evaluations that fail with NaN. Without a
    termination it spends 200.

    Args:
        batch: The points that it asks for at once. By default it is the number of workers.
        executor: An executor of `concurrent.futures` or a Dask client. Each worker then gets a new point as soon as it
            is free, so the result depends on the timing.
        tolerance: It stops once it expects the objective to be within this of a local minimum, and says so in
            `result.message`. With multiple objectives, it is a fraction of the hypervolume.
        noisy: Whether evaluations of one point differ. By default it checks that with one replicate.
        backbone: "surrogate", or one of the published "saea", "bo-lcb" and "bo-lcb-elitist".
        sampling: Points to try first, as an array or a population; or a pymoo sampling, which permutations need.
        variables: Kinds that the problem does not declare, as in {"rate": "log"}. `pymoo_stop.minimize` passes its own.
        repair: A pymoo repair, which is applied to every point.
        **kwargs: What every pymoo algorithm takes.

    Examples:
        >>> from pymoo.optimize import minimize
        >>> from pymoo.problems import get_problem
        >>> bool(minimize(get_problem("sphere", n_var=3), SurrogateSearch(), ("n_evals", 30), seed=1).F[0] < 1e-4)
        True
    """

    def __init__(
        self,
        *,
        batch: int | None = None,
        executor: Executor | None = None,
        tolerance: float | None = None,
        noisy: bool | None = None,
        backbone: str = "surrogate",
        sampling: Sampling | Population | Array | None = None,
        variables: Variables | None = None,
        repair: Repair | None = None,
        **kwargs: Any,
    ) -> None:
        defaults = {"termination": MaximumFunctionCallTermination(DEFAULT_BUDGET), "output": ProgressOutput()}
        super().__init__(**defaults | kwargs)
        self._batch_size = None if batch is None else check_integer("batch", batch, 1, _MAX_BATCH_SIZE)
        self.n_offsprings = self._batch_size or 1
        self.backbone = check_choice("backbone", backbone, SEARCHES)
        self.tolerance = 0.0 if tolerance is None else check_positive("tolerance", tolerance)
        self.is_noisy = check_noisy(noisy)
        if self.tolerance and self.backbone != "surrogate":
            raise InputError(f'tolerance requires backbone="surrogate"; got backbone={self.backbone!r}')
        self._asynchronous = None if executor is None else AsynchronousEvaluator(executor)
        self.sampling = sampling
        self.variables = check_variables(variables)
        self.repair = repair
        self.progress = Progress()
        self.resumption: Resumption | None = None
        self._adapter: SurrogateAdapter | None = None
        self._sample: Population | None = None
        self._optimum_size = 1
        self._earlier_members: list[Individual] = []
        """The individuals that had their values before the first generation."""

    @override
    def _setup(self, problem: Problem, **kwargs: Any) -> None:
        if problem.n_obj > self.max_objective_count:
            raise InputError(
                f"SurrogateSearch with backbone={self.backbone!r} takes at most {self.max_objective_count} objectives; "
                f"the problem has {problem.n_obj}. Use NSGA2 or NSGA3."
            )
        worker_count = self._asynchronous.worker_count if self._asynchronous else count_runner_workers(problem)
        self.n_offsprings = self._batch_size or min(worker_count or 1, _MAX_BATCH_SIZE)
        get_hook(self)

    @property
    def max_objective_count(self) -> int:
        """The number of objectives that its backbone takes."""
        return MAX_OBJECTIVES if self.backbone == "surrogate" else 1

    @property
    def has_executor(self) -> bool:
        """Whether it evaluates asynchronously."""
        return self._asynchronous is not None

    @override
    def next(self) -> None:
        """Make one step. With an executor, give each free worker a point, and receive those that finish first."""
        evaluator = self._asynchronous
        if evaluator is None:
            super().next()
        elif evaluator.executor is None:  # It was restored from a checkpoint.
            self._asynchronous = None
            if evaluator.running:
                self.advance(
                    infills=self.evaluator.eval(self.problem, Population.create(*evaluator.running), algorithm=self)
                )
        else:
            self._run_asynchronous_step(evaluator)

    def _run_asynchronous_step(self, evaluator: AsynchronousEvaluator) -> None:
        policy = get_hook(self).error_policy
        members = list_members(self.infill())
        finished = [member for member in members if member.evaluated]
        waiting = [member for member in members if not member.evaluated]
        evaluator.submit_members(self.problem, waiting, self.evaluator.evaluate_values_of, policy)
        for is_last in False, True:
            count = len(finished)
            try:
                evaluator.collect_members(self.problem, policy, finished, is_last=is_last)
            finally:
                self.evaluator.n_eval += len(finished) - count
                get_hook(self).tell_members(finished[count:])
            if finished and self.evaluator.callback:
                self.evaluator.callback(Population.create(*finished))
            self.advance(infills=Population.create(*finished) if finished else None)
            if self.has_next() or not evaluator.running:
                break
            finished = []

    def set_worker_count(self, worker_count: int | None) -> None:
        """Ask for `worker_count` points at once, unless that is None."""
        if worker_count is not None:
            if self._batch_size not in (None, worker_count):
                raise InputError(f"workers={worker_count} contradicts batch={self._batch_size}; omit one of them")
            self.n_offsprings = check_integer("workers", worker_count, 1, _MAX_BATCH_SIZE)

    def get_sample(self) -> Population:
        """Return individuals that show the kinds of the variables: those of `sampling`, or random ones."""
        given = self.sampling
        if self._sample is None and isinstance(given, np.ndarray | Population):
            self._sample = given if isinstance(given, Population) else Population.new(X=np.atleast_2d(given))
        elif self._sample is None:
            sampling: Any = getattr(given, "base_sampling", given) or get_default_sampling(
                self.problem, integers_allowed=True
            )
            self._sample = sampling.do(self.problem, _SAMPLE_SIZE, random_state=self.random_state)
        return self._sample

    def create_adapter(self, sample: list[Individual], variables: Variables | None) -> SurrogateAdapter:
        """Return the adapter, which holds the search, for the individuals of `sample` and these `variables`."""
        is_given = isinstance(self.sampling, np.ndarray | Population)
        self._adapter = SurrogateAdapter(self, sample, variables or self.variables, is_given=is_given)
        if self.resumption is not None:
            self._adapter.loop.recorders.append(self.resumption.recorder)
        return self._adapter

    @override
    def _initialize_infill(self) -> Population | None:
        sample = self.get_sample()
        if isinstance(self.sampling, TransferSampling):
            self.sampling.join_run(self, sample)
        get_hook(self).start(sample)
        if self._adapter is not None and not len(self._adapter.loop.log):
            if self.resumption is None:
                self._earlier_members = self._adapter.given_members
                self._adapter.tell(self._earlier_members, 0)
            else:
                self._earlier_members = self.resumption.restore_search(self._adapter)
                self.evaluator.n_eval = self._adapter.loop.log.evaluation_count
                self.progress.mark_start(self.evaluator.n_eval)
        return self._infill()

    @override
    def _infill(self) -> Population | None:
        may_be_empty = self.resumption is not None and not self.is_initialized
        running_count = len(self._asynchronous.running) if self._asynchronous else 0
        adapter = self._adapter
        count = self.n_offsprings - running_count
        members = adapter.create_offspring(count, may_be_empty=may_be_empty or running_count > 0) if adapter else []
        if not members:  # It has converged, a small discrete space is exhausted, or the budget is in use.
            if not running_count:
                self.termination.terminate()
            if adapter is not None and adapter.stop_reason:
                self.data["stop_reason"] = (
                    f"Stopped after {len(adapter.loop.log):,} evaluations: {adapter.stop_reason}."
                )
            return None
        return Population.create(*members)

    @override
    def _initialize_advance(self, infills: Population | None = None, **kwargs: Any) -> None:
        self._select_population(self._earlier_members)
        self._earlier_members = []
        self._advance(infills)

    @override
    def _advance(self, infills: Population | Individual | None = None, **kwargs: Any) -> None:
        if infills is not None:
            self._select_population([*self.pop, *list_members(infills)])
            self.progress.update(self)

    def _select_population(self, members: list[Individual]) -> None:
        """Keep the best of `members`, including their entire Pareto front."""
        values = self._adapter.codec.read_values(members) if self._adapter and members else Values.of(np.empty(0))
        order = values.order()
        is_optimal = values.get_nondominated_mask()[order]
        self._optimum_size = int(is_optimal.sum())
        order = np.append(order[is_optimal], order[~is_optimal])[: max(_POPULATION_SIZE, self._optimum_size)]
        self.pop = Population.create(*(members[index] for index in order.tolist()))

    @override
    def result(self) -> Result:
        """Return pymoo's result. After an early stop, its `message` gives the reason."""
        result = super().result()
        result.message = self.data.get("stop_reason", result.message) if result.success else result.message
        return result

    @override
    def _set_optimum(self) -> None:
        self.opt = self.pop[: self._optimum_size]
