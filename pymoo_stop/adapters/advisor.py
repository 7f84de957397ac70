"""Transfer by ask and tell, for any optimizer."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.adapters.config import TransferConfig
from pymoo_stop.core.box import Bounds
from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.core.evaluation_table import ConstraintEncoding
from pymoo_stop.core.points import Points
from pymoo_stop.core.replicates import Estimate
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.core.variables import Variables, create_space
from pymoo_stop.methods.names import DEFAULT_METHOD, MethodLike
from pymoo_stop.search.state import HostState
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.metadata import Features, RunMetadata
from pymoo_stop.storage.recorder import RunRecorder
from pymoo_stop.storage.run_storage import RunStorage
from pymoo_stop.transfer.host import HostAdapter
from pymoo_stop.transfer.log import TransferLog
from pymoo_stop.transfer.loop import InjectionLoop
from pymoo_stop.transfer.summary import summarize_transfer
from pymoo_stop.utils.arrays import Array, as_float_array
from pymoo_stop.utils.files import PathLike
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import MAX_BUDGET, MAX_POPULATION, InputError, check_integer

_POPULATION_SIZE = 20  # The population is the best points so far, and a generation has this many evaluations.
_ENCODING = ConstraintEncoding(1e-4)  # pymoo's tolerance for equalities.


class CallerAdapter(HostAdapter):
    """A caller that evaluates up to `count` points among its next `offspring_count`. `x` has the inserted points."""

    def __init__(self, count: int, offspring_count: int) -> None:
        self.x = np.empty((0, 0))
        self._state = HostState(count, count, offspring_count, can_reject=True)

    def get_state(self) -> HostState:
        return self._state

    def insert(self, ids: list[int], x: Array) -> None:
        self.x = x


class Advisor:
    """Suggests points from earlier runs to any optimizer, and records the new run.

    Suggested points may be rounded, dropped, repeated, and told late or out of order.

    Args:
        knowledge_base: A `KnowledgeBase`, or a directory, in which every evaluation is then saved at once.
        bounds: (lower, upper), each a number or one per variable. Binary, categorical and permutation variables need
            none.
        budget: The total number of evaluations. Suggestions take at most half of them.
        method: A name such as "auto" or "WD", a selector, or a `Strategy`.
        dim: The number of variables, if neither `bounds`, `variables` nor an earlier run gives it.
        record: Whether to add this run to the knowledge base.
        name: The name of this run in logs.
        features: A description of the task, such as {"load": 3.1}.
        align: If bounds differ, "native" keeps a point's values and "box" its position relative to the bounds.
        seed: The same seed and the same values give the same suggestions.
        workers: The number of points that you evaluate at once. `ask(workers)` then returns as many as are useful.
        noisy: As in `minimize`.
        variables: Names, by which runs are matched, or a dict of names and kinds or options, as in
            {"rate": "log", "n": "integer", "metal": ["tin", "lead"]}; or one kind, such as "permutation".

    Examples:
        >>> kb = KnowledgeBase()
        >>> _ = kb.add([[1.0, 2.0]], [0.5], bounds=(0, 5))
        >>> with Advisor(kb, bounds=(0, 5), budget=20) as advisor:
        ...     x = advisor.ask(1)
        ...     advisor.tell(x, (x**2).sum(axis=1))
        >>> x.tolist(), len(kb)
        ([[1.0, 2.0]], 2)
    """

    def __init__(
        self,
        knowledge_base: KnowledgeBase | PathLike,
        *,
        bounds: Bounds | None = None,
        budget: int | None = None,
        method: MethodLike = DEFAULT_METHOD,
        dim: int | None = None,
        record: bool = True,
        name: str = "",
        features: Features | None = None,
        variables: Variables | None = None,
        align: str | None = None,
        seed: int = 0,
        workers: int = 1,
        noisy: bool | None = None,
    ) -> None:
        storage = RunStorage(knowledge_base)
        runs = storage.load()
        self._storage = storage if record else None
        self._config = TransferConfig.from_options(
            method, runs, align=align, features=features, variables=variables, seeds=True, workers=workers, noisy=noisy
        )
        self._bounds = bounds
        self._evaluations_at_ask = 0
        self._max_gap = 1
        """The largest number of evaluations between two calls of `ask`."""
        self._budget = None if budget is None else check_integer("budget", budget, 1, MAX_BUDGET)
        self._name = str(name)
        self._seed = check_integer("seed", seed, 0)
        self._space: Space | None = None
        self._loop = InjectionLoop(EvaluationLog(0))
        sizes = [np.size(side) for side in bounds if np.ndim(side)] if isinstance(bounds, tuple | list) else []
        sizes += [len(variables)] if variables and not isinstance(variables, str) else []
        if dim is None and not sizes and len(dims := {run.space.dim for run in runs}) > 1:
            raise InputError(f"The runs in knowledge_base have {sorted(dims)} variables; pass dim=")
        dim = check_integer("dim", dim) if dim is not None else max(sizes, default=runs.dim)
        if dim is not None:
            self._start_run(dim)

    @property
    def log(self) -> TransferLog:
        """The suggested points that have been evaluated."""
        return self._loop.events

    @property
    def evaluations(self) -> int:
        """The number of points that have been told."""
        return self._loop.log.evaluation_count

    @property
    def best(self) -> Points | None:
        """The best point so far, as one row with `x`, `f` and `g`; None before the first. An option is its index.

        On a noisy problem, it is that of `estimate`.
        """
        if (estimate := self.estimate) is not None:
            return estimate.point
        return self._loop.log.points.best(1) if self.evaluations else None

    @property
    def estimate(self) -> Estimate | None:
        """The best point by estimated mean, with its standard error; None unless replicates have shown noise."""
        return None if self._config.is_noisy is False else self._loop.estimate_best()

    @property
    def best_x(self) -> Array | None:
        """The variables of `best`, in the form that `ask` returns."""
        return None if self.best is None else self._decode_points(self.best.x)[0]

    def ask(self, count: int = 1) -> Array:
        """Suggest points.

        Args:
            count: The largest number of points.

        Returns:
            An array (n, dim) of up to `count` points that are not pending. With categorical variables it is an array
            of objects. It is empty if nothing is worth evaluating until more points have been told.
        """
        count = check_integer("count", count, 0, MAX_POPULATION)
        if self._space is None:
            return np.empty((0, 0))
        if not self._loop.is_stepwise and self._loop.methods:
            self._loop.end_generation(size=_POPULATION_SIZE)
        self._max_gap = max(self._max_gap, self.evaluations - self._evaluations_at_ask)
        self._evaluations_at_ask = self.evaluations
        offspring_count = self._budget or 2 * count
        if self._budget and self._loop.is_stepwise:  # The final replicates must start a few calls before the end.
            offspring_count = min(self._max_gap, self._budget // 4)
        caller = CallerAdapter(count, offspring_count)
        self._loop.inject(caller)
        return self._decode_points(caller.x)

    def tell(
        self,
        x: ArrayLike | Mapping[str, object] | Sequence[Mapping[str, object]],
        f: ArrayLike,
        *,
        g: ArrayLike | None = None,
        h: ArrayLike | None = None,
        residuals: ArrayLike | None = None,
    ) -> None:
        """Report evaluated points: the suggested ones, and all others.

        Args:
            x: One point, or points (n, dim). With named variables, a point may be a dict.
            f: Their values, minimized, with a last axis for multiple objectives. NaN is a failed evaluation.
            g: Their inequality constraints, feasible at or below 0, with a last axis if there are several.
            h: Their equality constraints, feasible within 1e-4 of 0, likewise.
            residuals: Their residuals, if `f` is an increasing function of the sum of their squares.
        """
        codes, is_single = self._encode_points(x)
        if not codes.size:
            return
        if is_single:
            f = as_float_array("f", f).reshape(1, -1)
            g, h, residuals = (None if array is None else np.reshape(array, (1, -1)) for array in (g, h, residuals))
        points = Points.of(codes, f, g)
        optional = (_parse_columns(name, array, len(codes)) for name, array in (("h", h), ("residuals", residuals)))
        values = _ENCODING.create_values(points.values.objectives, points.g, *optional)
        space = self._space or self._start_run(codes.shape[1])
        if codes.shape[1] != space.dim:
            raise InputError(f"x must have {space.dim} variables; got {codes.shape[1]}")
        order = np.sort(codes[:, space.get_columns(Kind.PERMUTATION)])
        if (order != np.arange(order.shape[1])).any():
            raise InputError(f"The permutation in x must contain each of 0 to {order.shape[1] - 1} once")
        self._loop.tell(Points(codes, values))
        if len(self._loop.log) - self._loop.log.generation_start >= _POPULATION_SIZE:
            self._loop.end_generation(size=_POPULATION_SIZE)

    def summary(self) -> str:
        """Return one line on which runs were used, the cost, and the gain."""
        if not self.evaluations:
            return "Transfer: none; nothing has been told."
        return summarize_transfer(self._loop, next(iter(self._loop.methods), None))

    def close(self) -> None:
        """Mark the run as finished. An unfinished run is stored too."""
        self._loop.end_generation(size=_POPULATION_SIZE)
        for recorder in self._loop.recorders:
            recorder.finish_run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
            return
        for recorder in self._loop.recorders:
            recorder.interrupt_run()

    def _start_run(self, dim: int) -> Space:
        config = self._config
        space = create_space(dim, self._bounds, config.variables)
        if self._bounds is None and not space.is_bounded:
            raise InputError("Real variables need bounds=(lower, upper), or (-inf, inf) if they have none")
        loop = InjectionLoop(EvaluationLog(dim), self._budget, self._loop.events)
        loop.worker_count = config.worker_count or 1
        method = config.start_method(config.load_sources(space), loop.log, create_rng("advisor", self._seed))
        loop.add_method(method)
        if self._storage is not None:
            about = RunMetadata(space, name=self._name, features=dict(config.features), equality_encoding=_ENCODING)
            loop.recorders.append(RunRecorder(about, loop.log, self._storage))
        self._loop = loop
        self._space = space
        return space

    def _decode_points(self, codes: Array) -> Array:
        if self._space is None or not self._space.options:
            return codes
        points = np.empty(codes.shape, object)
        for point, row in zip(points, codes, strict=True):
            for column, value in enumerate(self._space.decode(row)):  # An option may itself be a sequence.
                point[column] = value
        return points

    def _encode_points(self, x: Any) -> tuple[Array, bool]:
        """Return the codes (n, dim) of the argument `x` of `tell`, and whether it is a single point."""
        space = self._space
        if isinstance(x, Mapping):
            return self._encode_points([x])[0], True
        if isinstance(x, list | tuple) and x and isinstance(x[0], Mapping):
            if space is None or space.names is None or any(point.keys() != set(space.names) for point in x):
                raise InputError(f"A dict in x must have exactly the names in variables=; got {list(x[0])!r:.200}")
            return space.encode([[point[name] for name in space.names] for point in x]), False
        if space is None or not space.options:
            codes = as_float_array("x", x)
            return (codes[None], True) if codes.ndim == 1 else (codes, False)
        is_single = len(x) == space.dim and _is_single_value(x[0], space.options.get(0, ()))
        return space.encode([x] if is_single else x), is_single


def _is_single_value(value: object, options: Sequence[object]) -> bool:
    """Return whether `value` is the first variable of a point, which has these `options`, and not a point."""
    return not isinstance(value, list | tuple | np.ndarray) or (not isinstance(value, np.ndarray) and value in options)


def _parse_columns(name: str, values: ArrayLike | None, row_count: int) -> Array | None:
    if values is None:
        return None
    array = as_float_array(name, values)
    if array.ndim not in (1, 2) or len(array) != row_count:
        raise InputError(f"{name} must have shape ({row_count},) or ({row_count}, columns); got {array.shape}")
    return array.reshape(row_count, -1)
