"""The engine's optimizers. Each holds settings, and creates a `Search` over a batch of runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pymoo_stop.core.space import Kind, Space
from pymoo_stop.engine import kernels, orders
from pymoo_stop.engine.discrete_kernels import vary_bits, vary_permutations
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import MAX_POPULATION, check_integer, check_positive

_MAX_COUNTED_SIZE = 128
_DISCRETE_OPERATORS = {Kind.BINARY: vary_bits, Kind.PERMUTATION: vary_permutations}


def _compute_order(f: Array, sorted_count: int = 0) -> Array:
    """Return each run's order of `f`, best first. If its first `sorted_count` values are sorted, only that many."""
    if f.ndim == 3:
        return orders.compute_front_order(f)
    if f.shape[1] > _MAX_COUNTED_SIZE:
        return f.argsort(axis=1, kind="stable")
    return orders.compute_value_order(f, sorted_count)


class Search(ABC):
    """A batch of runs, with populations `x` (runs, size, dim) and values `f` (runs, size) or (runs, size, m).

    `numbers` (runs, size) has each member's index among all the points that its run has evaluated.
    """

    def __init__(self, x: Array, f: Array, state: Array) -> None:
        self.x = x
        self.f = f
        self.numbers = np.tile(np.arange(f.shape[1]), (len(f), 1))
        self.state = state
        self.evaluation_count = f.shape[1]
        self._runs = np.arange(len(f))[:, None]
        self.x, self.f, self.numbers = self._sort_members()

    @abstractmethod
    def ask(self) -> Array:
        """Return the offspring. The caller may overwrite some of them."""

    def tell(self, x: Array, f: Array) -> None:
        """Receive the offspring `x` with their values `f`."""
        self._select_survivors(x, f)
        self.evaluation_count += f.shape[1]

    @abstractmethod
    def _select_survivors(self, x: Array, f: Array) -> None:
        """Choose the next populations."""

    def get_population(self) -> tuple[Array, Array]:
        """Return the populations and their values, best first."""
        return self.x, self.f

    def get_member_numbers(self) -> Array:
        """Return the members' numbers, best first."""
        return self.numbers

    def _sort_members(self) -> tuple[Array, Array, Array]:
        index = self._runs, _compute_order(self.f)
        return self.x[index], self.f[index], self.numbers[index]


@dataclass(frozen=True, kw_only=True)
class Backbone(ABC):
    """The settings of an optimizer with a population of `size`."""

    size: int = 50
    is_multi_objective: ClassVar[bool] = False
    """Whether it can minimize multiple objectives."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", check_integer("size", self.size, 4, MAX_POPULATION))
        for name, value in vars(self).items():
            if name not in ("size", "from_best"):
                object.__setattr__(self, name, check_positive(name, value))

    def takes_space(self, space: Space) -> bool:
        """Return whether it has operators for the variables of `space`."""
        return not space.is_discrete

    def sample(self, state: Array, space: Space) -> Array:
        """Return the first populations."""
        return space.round_unit(kernels.sample_latin_hypercube(state, self.size, space.dim))

    @abstractmethod
    def create_search(self, x: Array, f: Array, state: Array, space: Space) -> Search:
        """Start from evaluated populations."""


@dataclass(frozen=True, kw_only=True)
class EA(Backbone):
    """The generator paper's backbone: SBX, polynomial mutation, and the best of parents and children.

    On binary variables it uses uniform crossover and bit flips at the rate 1 / dim, and on a permutation order
    crossover and inversion.

    Args:
        size: The population.
        crossover_index: SBX's index; larger keeps children nearer to their parents.
        mutation_index: The same for mutation.

    Examples:
        >>> import pymoo_stop as stop
        >>> len(stop.get_instance("stop5", k=1, solver=EA(size=20), source_budget=100).knowledge_base[0])
        5
    """

    crossover_index: float = 15.0
    mutation_index: float = 15.0

    def takes_space(self, space: Space) -> bool:
        return not space.is_discrete or (space.common_kind in _DISCRETE_OPERATORS and space.upper.max() > 0)

    def create_search(self, x: Array, f: Array, state: Array, space: Space) -> Search:
        if space.common_kind is not None and space.is_discrete:
            return _Evolution(_DISCRETE_OPERATORS[space.common_kind], x, f, state)
        indices = self.crossover_index, self.mutation_index
        return _Evolution(lambda x, state: kernels.vary_reals(x, state, *indices), x, f, state)


@dataclass(frozen=True, kw_only=True)
class NSGA2(EA):
    """MSTOP's backbone: `EA` from a uniform sample, whose survivors go by feasibility, front and crowding.

    Args:
        size: The population.
        crossover_index: As in `EA`.
        mutation_index: As in `EA`.

    Examples:
        >>> import pymoo_stop as stop
        >>> stop.compare("zdt1", algorithms=NSGA2(size=20), methods="N", runs=1, budget=100)["algorithm"][0]
        'nsga2-custom'
    """

    is_multi_objective: ClassVar[bool] = True

    def sample(self, state: Array, space: Space) -> Array:
        return space.round_unit(kernels.sample_uniform(state, self.size, space.dim))


class _Evolution(Search):
    """Its `f` and `numbers` are best first, and `_rows` has the row of each member in `x`."""

    def __init__(self, vary: Callable[[Array, Array], Array], x: Array, f: Array, state: Array) -> None:
        super().__init__(x, f, state)
        self._vary = vary
        self._rows = np.tile(np.arange(f.shape[1]), (len(f), 1))

    def ask(self) -> Array:
        return self._vary(self.x, self.state)

    def _select_survivors(self, x: Array, f: Array) -> None:
        f = np.concatenate([self.f, f], axis=1)
        order = _compute_order(f, self.x.shape[1])
        self._rows, self.numbers, values = kernels.replace_eliminated_members(
            self.x, self._rows, self.numbers, x, self.evaluation_count, f.reshape(*order.shape, -1), order
        )
        self.f = values[..., 0] if f.ndim == 2 else values

    def get_population(self) -> tuple[Array, Array]:
        return self.x[self._runs, self._rows], self.f


@dataclass(frozen=True, kw_only=True)
class DE(Backbone):
    """DE/rand/1/bin, or DE/best/1/bin with `from_best`. A trial point replaces its parent if it is better.

    Args:
        size: The population.
        from_best: Whether every trial point starts from the best member.
        weight: The factor of the difference.
        crossover_rate: The chance that a variable is taken from the donor.

    Examples:
        >>> import pymoo_stop as stop
        >>> len(stop.get_instance("stop5", k=1, solver=DE(size=25), source_budget=100).knowledge_base[0])
        4
    """

    from_best: bool = False
    weight: float = 0.5
    crossover_rate: float = 0.8

    def create_search(self, x: Array, f: Array, state: Array, space: Space) -> Search:
        return _Differential(self, x, f, state)


class _Differential(Search):
    def __init__(self, settings: DE, x: Array, f: Array, state: Array) -> None:
        super().__init__(x, f, state)
        self.settings = settings.from_best, settings.weight, settings.crossover_rate

    def ask(self) -> Array:
        return kernels.create_trial_points(self.x, self.state, *self.settings)

    def _select_survivors(self, x: Array, f: Array) -> None:
        kernels.replace_worse_members(self.x, self.f, self.numbers, x, f, self.evaluation_count)
        self.x, self.f, self.numbers = self._sort_members()


@dataclass(frozen=True, kw_only=True)
class BBOBPSO(Backbone):
    """The global-best PSO of El-Abd and Kamel. Its population is the particles' own best points.

    Args:
        size: The particles.
        inertia: The fraction of its velocity that a particle keeps.
        pull: The weight of its own best point, and of the swarm's.

    Examples:
        >>> import pymoo_stop as stop
        >>> len(stop.get_instance("stop5", k=1, solver=BBOBPSO(size=10), source_budget=100).knowledge_base[0])
        10
    """

    size: int = 40
    inertia: float = 0.792
    pull: float = 1.4944

    def sample(self, state: Array, space: Space) -> Array:
        return kernels.sample_uniform(state, self.size, space.dim)

    def create_search(self, x: Array, f: Array, state: Array, space: Space) -> Search:
        return _Swarm(self, x, f, state)


class _Swarm(Search):
    def __init__(self, settings: BBOBPSO, x: Array, f: Array, state: Array) -> None:
        super().__init__(x, f, state)
        self.settings = settings.inertia, settings.pull
        self.position = self.x.copy()
        self.velocity = kernels.sample_uniform(state, *x.shape[1:]) - 0.5

    def ask(self) -> Array:
        global_best = self.x[self._runs[:, 0], self.f.argmin(axis=1)]
        kernels.update_particles(self.position, self.velocity, self.x, global_best, self.state, *self.settings)
        return self.position

    def _select_survivors(self, x: Array, f: Array) -> None:
        kernels.replace_worse_members(self.x, self.f, self.numbers, x, f, self.evaluation_count)

    def get_population(self) -> tuple[Array, Array]:
        return self._sort_members()[:2]

    def get_member_numbers(self) -> Array:
        return self.numbers[self._runs, _compute_order(self.f)]


BACKBONES: dict[str, Backbone] = {
    "ea": EA(),
    "de-rand": DE(),
    "de-best": DE(from_best=True),
    "bbob-pso": BBOBPSO(),
    "nsga2": NSGA2(),
}
