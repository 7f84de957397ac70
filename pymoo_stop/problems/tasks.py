"""Tasks: one function to minimize on one box."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from pymoo_stop.core.box import Box
from pymoo_stop.core.space import Space
from pymoo_stop.core.values import Values
from pymoo_stop.problems import kernels
from pymoo_stop.problems.families import Compiled, Family, get_family
from pymoo_stop.problems.transforms import Constraints, multiply_rows
from pymoo_stop.utils.arrays import Array, as_float_array, copy_read_only
from pymoo_stop.utils.validation import InputError

_get_shared_box = lru_cache(maxsize=64)(Box)


class _DerivedAttribute[T]:
    """An attribute that `derive` computes from the object, unless that sets it. The value is not stored."""

    def __init__(self, derive: Callable[[Any], T]) -> None:
        self._derive = derive

    def __get__(self, task: object, owner: type) -> Any:
        return self if task is None else self._derive(task)


def _derive_box(task: BaseTask) -> Box:
    if isinstance(inspect.getattr_static(task, "space"), _DerivedAttribute):
        raise InputError(f"{type(task).__name__} must set the attribute space, such as Space((0, 1), 5)")
    return task.space.box


class BaseTask(ABC):
    """A function to minimize. A subclass sets `name`, and `space` or for real variables `box`, and defines `values`.

    With constraints, it also sets `n_constraints` and defines `evaluate`. Points are the codes of `space`: a category
    is the index of its option.

    Examples:
        >>> from pymoo_stop import Space
        >>> class Plane(BaseTask):
        ...     name = "plane"
        ...     space = Space((0, 1), 2)
        ...     def values(self, x):
        ...         return x.sum(axis=1)
        >>> Plane()([0.25, 0.5])
        0.75
    """

    name: str
    box: Box = cast(Box, _DerivedAttribute(_derive_box))
    space: Space = cast(Space, _DerivedAttribute(lambda task: Space.from_box(task.box)))
    optimum: Array | None = None
    """The best point, in the task's coordinates, where it is known. With multiple objectives, one of the best."""
    noise = 0.0
    """The width of the uniform noise that is added to each evaluation."""
    precise = False
    """Whether recorded positions need double precision."""
    rowwise = True
    """Whether a point's value is the same to the last bit in any batch."""
    open_box = False
    """Whether the bounds only say where a search starts, so that CMA-ES may leave them."""
    n_objectives = 1
    """With several, `values` has a column for each."""
    n_constraints = 0
    """The number of constraints that `evaluate` gives."""
    equality_count = 0
    """How many of the last of those are equalities."""
    features: Mapping[str, float] = frozendict()
    """What a user would know of the task beforehand."""
    revision = ""
    """It changes with the definition behind a built-in name, so that a study never mixes two definitions."""

    @abstractmethod
    def values(self, x: Array) -> Array:
        """Return the noise-free values of points (n, dim) in the task's own coordinates, unchecked."""

    def evaluate(self, x: Array) -> Values:
        """Return the noise-free objectives and constraints of points (n, dim), unchecked."""
        return Values(self.values(x).reshape(len(x), self.n_objectives), np.empty((len(x), 0)))

    def add_noise(self, x: Array, f: Array, draws: Array) -> Array:
        """Return the values `f` of the points `x` with their noise, given one uniform number for each point."""
        return (f.T + self.noise * draws).T

    def pareto_set(self) -> Array | None:
        """Return best points (n, dim) in the task's coordinates, where they are known."""
        return None if self.optimum is None else np.array([self.optimum])

    def pareto_front(self) -> Array | None:
        """Return the noise-free objectives (n, objectives) of the best points, where they are known."""
        x = self.pareto_set()
        return None if x is None else self.evaluate(x).objectives

    def unit_values(self, u: Array) -> Array:
        """Return the noise-free values of points (n, dim) in the normalized space, unchecked."""
        return self.values(self.space.from_unit(u))

    @property
    def dim(self) -> int:
        """The number of variables."""
        return self.box.dim

    @property
    def unit_optimum(self) -> Array | None:
        """The optimum in the normalized space."""
        return None if self.optimum is None else self.space.to_unit(np.asarray(self.optimum, float))

    def noise_free(self, x: ArrayLike) -> Any:
        """Evaluate without noise.

        Args:
            x: One point (dim,), or a batch (n, dim), in the task's coordinates.

        Returns:
            A float or one point's objectives; for a batch, an array with a row for each point.
        """
        return self._evaluate_checked(x, None)

    def __call__(self, x: ArrayLike, *, rng: np.random.Generator | int | None = None) -> Any:
        """Evaluate one point or a batch. A noisy task draws its noise from `rng`, a generator or a seed."""
        return self._evaluate_checked(x, np.random.default_rng(rng) if self.noise else None)

    def _evaluate_checked(self, x: ArrayLike, rng: np.random.Generator | None) -> Array | float:
        points = as_float_array("x", x)
        if points.shape[-1:] != (self.dim,):
            raise InputError(f"x must have shape ({self.dim},) or (n, {self.dim}); got {points.shape}")
        rows = np.ascontiguousarray(points.reshape(-1, self.dim))
        f = self.values(rows)
        if rng is not None:
            f = self.add_noise(rows, f, rng.random(len(rows)))
        f = f.reshape(points.shape[:-1] + f.shape[1:])
        return f if f.ndim else float(f)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name}, dim={self.dim})"


class Task(BaseTask):
    """A family, shifted to an optimum.

    Args:
        family: A name such as "ackley", or a `Family`.
        optimum: The best point, in the family's coordinates.
        rotation: An orthogonal matrix R. The family is then evaluated at R (x - optimum).
        constraints: Those that `generate` draws for `constraint_count`. They follow the family's own.

    Examples:
        >>> Task("sphere", [1.0, 2.0])([1.0, 5.0])
        9.0
    """

    optimum: Array

    def __init__(
        self,
        family: str | Family,
        optimum: ArrayLike,
        *,
        rotation: ArrayLike | None = None,
        constraints: Constraints | None = None,
    ) -> None:
        self.family = family = get_family(family)
        self.optimum = copy_read_only(as_float_array("optimum", optimum))
        if self.optimum.ndim != 1 or not self.optimum.size:
            raise InputError(f"optimum must be one point, of shape (dim,); got shape {self.optimum.shape}")
        self.box = _get_shared_box((family.lower, family.upper), self.optimum.size)
        if not self.box.get_overshoot(self.optimum) <= 1e-12:
            raise InputError(
                f"optimum must lie within the bounds of {family.name}, [{family.lower:g}, {family.upper:g}]; "
                f"got values from {self.optimum.min():g} to {self.optimum.max():g}"
            )
        self.name = family.name
        self.noise = family.noise
        self.precise = family.precise
        self.rowwise = family.compiled and family.constraints is None
        self.rotation = None if rotation is None else as_float_array("rotation", rotation)
        self.constraints = constraints
        if self.rotation is not None and self.rotation.shape != (self.dim, self.dim):
            raise InputError(f"rotation must have shape ({self.dim}, {self.dim}); got {self.rotation.shape}")
        if constraints is not None and len(constraints.normals) != self.dim:
            raise InputError(f"constraints must have {self.dim} variables; got {len(constraints.normals)}")
        self._unit_optimum = copy_read_only(self.box.to_unit(self.optimum))
        if not self.is_shifted_only:
            g = self.evaluate(self.optimum[None]).constraints
            self.n_constraints = g.shape[1]
            if not (g <= 0).all():
                raise InputError(f"The constraints of family {self.name} must be at most 0 at z = 0; got {g[0]!r:.100}")

    @classmethod
    def from_unit(cls, family: Family, unit_optimum: Array, **options: Any) -> Task:
        """Return the task with these `options` whose optimum is at `unit_optimum` in the normalized space."""
        return cls(family, family.lower + family.width * unit_optimum, **options)

    @property
    def is_shifted_only(self) -> bool:
        """Whether it has neither a rotation nor constraints."""
        return self.rotation is None and self.constraints is None and self.family.constraints is None

    def _rotate_offsets(self, z: Array) -> Array:
        return z if self.rotation is None else multiply_rows(z, np.ascontiguousarray(self.rotation.T))

    def compute_rise(self, z: Array) -> Array:
        """Return the family's value at the normalized offsets `z` from the optimum, minus that at the optimum."""
        origin = np.zeros(self.dim)
        f = self.family.values(self._rotate_offsets(np.vstack([origin, z])), origin, self.family.width)
        return f[1:] - f[0]

    def evaluate(self, x: Array) -> Values:
        if self.is_shifted_only:
            return super().evaluate(x)
        offsets = x - self.optimum
        z = self._rotate_offsets(offsets)
        g = self.family.compute_constraints(z)
        f = self.family.values(z, np.zeros(self.dim))
        if self.constraints is not None:
            generated = self.constraints.evaluate(offsets / self.family.width)
            f = f - (generated * self.constraints.multipliers).sum(axis=1)
            g = np.hstack([g, generated])
        return Values(f[:, None], g)

    def values(self, x: Array) -> Array:
        return self.family.values(x, self.optimum) if self.is_shifted_only else self.evaluate(x).f

    def unit_values(self, u: Array) -> Array:
        if self.is_shifted_only:
            return self.family.values(u, self._unit_optimum, self.family.width)
        return super().unit_values(u)


def create_batch_function(tasks: Sequence[BaseTask], *, unit: bool) -> Callable[[Array], Array]:
    """Return what evaluates points (tasks, n, dim), normalized if `unit`, in as few calls as possible."""
    functions = [task.unit_values if unit else task.values for task in tasks]
    if len(tasks) == 1 or (tasks[0].rowwise and all(task is tasks[0] for task in tasks)):
        return lambda x: np.array(functions[0](x.reshape(-1, x.shape[2])))
    shifted = [task for task in tasks if type(task) is Task and task.is_shifted_only]
    codes = [task.family.function.code for task in shifted if isinstance(task.family.function, Compiled)]
    if unit and len(codes) == len(tasks):
        # Read-only like a task's optimum, so that both share one compiled signature.
        optima = copy_read_only(np.array([task.unit_optimum for task in shifted]))
        scales = np.array([task.family.width for task in shifted])
        return partial(kernels.evaluate_tasks, np.array(codes), optima, scales)
    return lambda x: np.array([function(points) for function, points in zip(functions, x, strict=True)])
