"""The hooks that a user puts into a pymoo script: injection, seeding and recording."""

import weakref
from typing import Any

from pymoo.core.algorithm import Algorithm
from pymoo.core.callback import Callback
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.sampling import Sampling

from pymoo_stop.adapters.config import TransferConfig, warn_unused
from pymoo_stop.adapters.pymoo import internals
from pymoo_stop.adapters.pymoo.hook import get_hook
from pymoo_stop.adapters.pymoo.problem_properties import get_default_sampling
from pymoo_stop.adapters.pymoo.subscription import Subscription
from pymoo_stop.core.variables import Variables
from pymoo_stop.methods.names import DEFAULT_METHOD, MethodLike
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features, check_features
from pymoo_stop.storage.run_storage import RunStorage
from pymoo_stop.transfer.log import TransferLog
from pymoo_stop.transfer.seeding import PILOT_GENERATIONS
from pymoo_stop.utils.files import PathLike
from pymoo_stop.utils.validation import InputError, check_integer


class _Usage:
    """Holds a hook's latest log, and warns if pymoo never calls the hook. Copies share it: `minimize` makes them."""

    def __init__(self, name: str) -> None:
        self._log = TransferLog()
        self._warning: weakref.finalize[Any, Any] | None = weakref.finalize(
            self,
            warn_unused,
            f"This {name} was never called, so it did nothing. pymoo drops arguments that an algorithm does not take, "
            "such as x0= of GA or sampling= of DIRECT, and a callback for an algorithm that is already set up. "
            "pymoo_stop.minimize needs neither.",
        )

    def mark_called(self, algorithm: Algorithm | None = None) -> None:
        if self._warning is not None:
            self._warning.detach()
        if algorithm is not None:
            self._log = algorithm.data.setdefault("transfer", TransferLog())

    @property
    def log(self) -> TransferLog:
        if self._warning is not None:
            self._warning()
        return self._log

    def __deepcopy__(self, memo: dict[int, object]) -> _Usage:
        return self

    def __getstate__(self) -> dict[str, object]:
        self.mark_called()  # Its copy may be called, in another process.
        return {"_log": self._log, "_warning": None}


class TransferCallback(Callback):
    """Puts points from earlier runs in place of some offspring, from the second generation on.

    Args:
        method: A name such as "auto", "WD" or "OC+F-5+M2-A", a selector, or a `Strategy`.
        knowledge_base: A `KnowledgeBase` or a directory; by default the problem's own.
        features: A description of the task, such as {"load": 3.1}.
        variables: Names, by which runs are matched, or a dict of names and kinds, as in {"rate": "log", "n": None}.
        align: Where bounds differ, "native" keeps a point's values and "box" its normalized position.

    Examples:
        >>> from pymoo.algorithms.soo.nonconvex.ga import GA
        >>> from pymoo.optimize import minimize
        >>> from pymoo_stop import get_problem
        >>> callback = TransferCallback("WD")
        >>> _ = minimize(get_problem("stop5", k=2), GA(10), ("n_gen", 2), seed=1, callback=callback)
        >>> len(callback.log)
        1
    """

    def __init__(
        self,
        method: MethodLike = DEFAULT_METHOD,
        *,
        knowledge_base: KnowledgeBase | PathLike | None = None,
        features: Features | None = None,
        variables: Variables | None = None,
        align: str | None = None,
    ) -> None:
        super().__init__()
        self._subscription = Subscription(
            TransferConfig.from_options(method, knowledge_base, align=align, features=features, variables=variables)
        )
        self._usage = _Usage(type(self).__name__)

    @property
    def log(self) -> TransferLog:
        """The transferred points of the latest run. It is also `result.data["transfer"]`."""
        return self._usage.log

    def update(self, algorithm: Algorithm) -> None:
        """Join a run. This is the one method that pymoo's `CallbackCollection` calls."""
        self._usage.mark_called(algorithm)
        if self._subscription.config.method.strategy is not None:
            refusal = internals.describe_injection_refusal(algorithm)
            if refusal is not None:
                raise InputError(refusal)
            get_hook(algorithm).add_subscription(self._subscription)


class TransferSampling(Sampling):
    """A first population, of which up to half are the earlier runs' best points. CMAES takes it as `x0=`.

    The method also works in the next few generations, and then leaves the run alone. It adds no evaluations.

    Args:
        method: As in `TransferCallback`, like `knowledge_base`, `features`, `variables` and `align`.
        sampling: Draws the other points, as your algorithm would without transfer. Integers and permutations need it.
        pilot: The generations after which a selector ranks the sources, and brings in the nearest ones' elites.

    Examples:
        >>> from pymoo.algorithms.soo.nonconvex.ga import GA
        >>> from pymoo.optimize import minimize
        >>> from pymoo_stop import get_problem
        >>> result = minimize(get_problem("stop5", k=2), GA(10, TransferSampling("WD")), ("n_gen", 1), seed=1)
        >>> len(result.data["transfer"])
        2
    """

    def __init__(
        self,
        method: MethodLike = DEFAULT_METHOD,
        *,
        knowledge_base: KnowledgeBase | PathLike | None = None,
        features: Features | None = None,
        variables: Variables | None = None,
        align: str | None = None,
        sampling: Sampling | None = None,
        pilot: int = PILOT_GENERATIONS,
    ) -> None:
        super().__init__()
        self.base_sampling = sampling
        self.pilot = check_integer("pilot", pilot)
        config = TransferConfig.from_options(
            method,
            knowledge_base,
            align=align,
            features=features,
            variables=variables,
            seeds=True,
            injects=False,
            pilot=self.pilot,
        )
        self._subscription = Subscription(config)
        self._usage = _Usage(type(self).__name__)

    @property
    def log(self) -> TransferLog:
        """The transferred points of the latest run. It is also `result.data["transfer"]`."""
        return self._usage.log

    def join_run(self, algorithm: Algorithm, sample: Population) -> Population:
        """Join a run that has drawn this first sample, and return the sample with transferred points in it."""
        self._usage.mark_called(algorithm)
        if algorithm.is_initialized or self._subscription.config.method.strategy is None:
            return sample
        return get_hook(algorithm).subscribe_from_sampling(self._subscription, sample)

    def do(self, problem: Problem, n_samples: int, *args: Any, **kwargs: Any) -> Population:
        """Return `n_samples` individuals, not yet evaluated."""
        algorithm = kwargs.get("algorithm")
        self._usage.mark_called(algorithm)
        sample = (self.base_sampling or get_default_sampling(problem)).do(
            problem, n_samples, random_state=kwargs.get("random_state")
        )
        if algorithm is None:
            if self._usage.log:  # The run has been seeded, and wants more random points.
                return sample
            raise InputError(
                "TransferSampling needs an algorithm that tells its sampling about itself. Pass it as sampling= to GA, "
                "DE, PSO and the like, or as x0= to CMAES. With RandomSearch, use TransferCallback."
            )
        return self.join_run(algorithm, sample)


class Recorder(Callback):
    """Adds each run that it sees to a knowledge base, with every evaluated point.

    Args:
        knowledge_base: A `KnowledgeBase`, or a directory, in which every generation is then saved at once.
        name: The name of the runs in logs.
        features: A description of their task, such as {"load": 3.1}.
        variables: As in `TransferCallback`.

    Examples:
        >>> from pymoo.algorithms.soo.nonconvex.ga import GA
        >>> from pymoo.optimize import minimize
        >>> from pymoo.problems import get_problem
        >>> kb = KnowledgeBase()
        >>> _ = minimize(get_problem("sphere"), GA(10), ("n_gen", 3), seed=1, callback=Recorder(kb))
        >>> kb[0].evaluations.tolist()
        [10, 20, 30]
    """

    def __init__(
        self,
        knowledge_base: KnowledgeBase | PathLike,
        *,
        name: str = "",
        features: Features | None = None,
        variables: Variables | None = None,
    ) -> None:
        super().__init__()
        self._subscription = Subscription(
            TransferConfig.from_options("N", None, variables=variables),
            RunStorage(knowledge_base),
            str(name),
            check_features(features),
        )
        self._usage = _Usage(type(self).__name__)

    @property
    def knowledge_base(self) -> KnowledgeBase:
        """The runs so far."""
        storage = self._subscription.storage
        return KnowledgeBase() if storage is None else storage.load()

    def update(self, algorithm: Algorithm) -> None:
        """Join a run, and close the record when it has ended."""
        self._usage.mark_called()
        hook = get_hook(algorithm)
        hook.add_subscription(self._subscription)
        service = hook.get_service(self._subscription)
        if not algorithm.has_next() and service is not None and service.recorder is not None:
            service.recorder.finish_run()
