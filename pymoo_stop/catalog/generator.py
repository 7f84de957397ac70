"""Algorithm 1 of Xue et al., and its extensions: constraints, rotations, other dimensions and discrete families."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pymoo_stop.catalog.deferred import DeferredTasks
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems.binary import BINARY_FAMILIES, BinaryTask, flip_bits
from pymoo_stop.problems.distributions import create_quantile_function, get_distribution_name, is_sample
from pymoo_stop.problems.families import PAPER_FAMILIES, Family, get_family
from pymoo_stop.problems.placement import LAYOUTS, create_even_grid, draw_source_optima, draw_target_optimum
from pymoo_stop.problems.tasks import BaseTask, Task
from pymoo_stop.problems.tours import MIN_CITY_COUNT, TOUR_FAMILY, TourTask, change_edges, draw_angles
from pymoo_stop.problems.transforms import Constraints, draw_constraints, draw_rotation, scale_multipliers
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.memory import check_memory
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import (
    MAX_DIM,
    MAX_SOURCES,
    InputError,
    check_boolean,
    check_choice,
    check_integer,
    find_choice,
    look_up_choice,
)

DEFAULT_K = 100
SCENARIOS = {"intra": "Ta", "inter": "Te", "Ta": "Ta", "Te": "Te"}
DISCRETE_FAMILIES = (*BINARY_FAMILIES, TOUR_FAMILY)
MAX_CONSTRAINTS = 10_000
MAX_ROTATED_DIM = 2000

type Tasks = tuple[BaseTask, Callable[[], Iterator[BaseTask]]]
"""The target, and a function that creates the sources."""


def check_sizes(dim: Any, k: Any, *, min_dim: int = 1) -> tuple[int, int]:
    """Check the dimension and the number of sources, and that the tasks fit in memory."""
    dim = check_integer("dim", dim, min_dim, MAX_DIM)
    k = check_integer("k", k, 1, MAX_SOURCES)
    check_memory((k + 1) * (80 * dim + 1500), f"{k:,} tasks of {dim:,} variables")
    return dim, k


@dataclass(frozen=True)
class _Specification:
    """The validated arguments of `generate_instance`. `candidates` are the families of the sources."""

    family: Any
    candidates: list[Any]
    get_quantiles: Callable[[Array], Array]
    dim: int
    k: int
    seed: int
    layout: str
    constraint_count: int
    is_rotated: bool
    source_dims: tuple[int, int] | None

    @property
    def dim_range(self) -> tuple[int, int]:
        """The lowest and the highest dimension of any task."""
        dims = self.dim, *(self.source_dims or ())
        return min(dims), max(dims)

    def create_rng(self, *labels: str | int) -> np.random.Generator:
        """Return the random stream for `labels`. It does not depend on k, so the first sources stay when k grows."""
        return create_rng(*labels, getattr(self.family, "name", self.family), self.dim, self.seed)

    def draw_dim(self, index: int) -> int:
        """Return the dimension of the source `index`."""
        if self.source_dims is None:
            return self.dim
        return int(self.create_rng("dimension", index).integers(*self.source_dims, endpoint=True))


def generate_instance(
    family: str | Family,
    scenario: str,
    distribution: Any,
    *,
    dim: int,
    solver: SourceSolver,
    k: int | None = None,
    seed: int = 0,
    layout: str = "exact",
    families: Sequence[str | Family] | None = None,
    constraint_count: int = 0,
    rotated: bool = False,
    source_dims: Sequence[int] | str | None = None,
) -> Instance:
    """Place the optima and choose the families. The public `generate` describes the arguments."""
    target_family = _resolve_family(family)
    scenario = look_up_choice("scenario", scenario, SCENARIOS)
    if k is None:
        k = len(distribution) if is_sample(distribution) else DEFAULT_K
    dim, k = check_sizes(dim, k)
    specification = _Specification(
        target_family,
        _list_candidates(target_family, scenario, families),
        create_quantile_function(distribution, k),
        dim,
        k,
        check_integer("seed", seed, 0),
        check_choice("layout", layout, LAYOUTS),
        check_integer("constraint_count", constraint_count, 0, MAX_CONSTRAINTS),
        check_boolean("rotated", rotated),
        _check_source_dims(source_dims),
    )
    name = _get_name(target_family)
    _check_options(specification, name)
    target, create_sources = (_create_continuous if isinstance(target_family, Family) else _create_discrete)(
        specification
    )
    prefix = f"{name[:1].upper()}{name[1:]}-{scenario}-{get_distribution_name(distribution)}-{dim}"
    suffix = _format_options(specification)
    sources = DeferredTasks(k, create_sources)
    return Instance(f"{prefix}-{k}{suffix}", target, sources, solver, seed=specification.seed, series=prefix + suffix)


def _resolve_family(family: str | Family) -> Family | str:
    return find_choice(family, DISCRETE_FAMILIES) or get_family(family)


def _get_name(family: Family | str) -> str:
    return family if isinstance(family, str) else family.name


def _list_candidates(family: Family | str, scenario: str, families: Sequence[str | Family] | None) -> list[Any]:
    """Return the families from which those of the sources are drawn."""
    if scenario == "Ta":
        if families is not None:
            raise InputError('families= lists the sources\' families, and needs the scenario "inter"')
        return [family]
    if family == TOUR_FAMILY:
        raise InputError('tsp is the only permutation family, so it needs the scenario "intra"')
    defaults = PAPER_FAMILIES if isinstance(family, Family) else tuple(BINARY_FAMILIES)
    candidates = [
        other for other in map(_resolve_family, defaults if families is None else families) if other != family
    ]
    if not candidates:
        raise InputError(f'The scenario "inter" needs at least one family other than {_get_name(family)} in families=')
    for other in candidates:
        if other == TOUR_FAMILY or isinstance(other, Family) != isinstance(family, Family):
            raise InputError(f"{_get_name(other)} in families= has another kind of variable than {_get_name(family)}")
    return candidates


def _check_source_dims(source_dims: Any) -> tuple[int, int] | None:
    """Return the argument as (low, high). In a name or on the command line it is a string such as "10-50"."""
    if source_dims is None:
        return None
    match = (
        re.fullmatch(r"\s*([0-9]{1,9})\s*[-:,]\s*([0-9]{1,9})\s*", source_dims)
        if isinstance(source_dims, str)
        else None
    )
    limits = list(map(int, match.groups())) if match else source_dims
    if not isinstance(limits, list | tuple | np.ndarray) or len(limits) != 2:
        raise InputError(f"source_dims must be (low, high), or low-high in a name; got {source_dims!r:.60}")
    low = check_integer("source_dims[0]", limits[0], 1, MAX_DIM)
    return low, check_integer("source_dims[1]", limits[1], low, MAX_DIM)


def _check_options(specification: _Specification, name: str) -> None:
    """Raise if an option does not apply to the family `name`, or if the tasks would not fit in memory."""
    min_dim, max_dim = specification.dim_range
    if name in DISCRETE_FAMILIES and isinstance(specification.family, str):
        if specification.constraint_count or specification.is_rotated:
            raise InputError(f"constraint_count and rotated apply to continuous families; {name} is discrete")
        if name == TOUR_FAMILY and (specification.source_dims or min_dim < MIN_CITY_COUNT):
            raise InputError(f"tsp needs dim of at least {MIN_CITY_COUNT}, and takes no source_dims")
    if specification.constraint_count and min_dim < 2:
        raise InputError(f"constraint_count needs at least 2 variables in every task; got {min_dim}")
    if specification.is_rotated and max_dim > MAX_ROTATED_DIM:
        raise InputError(f"rotated=True takes at most {MAX_ROTATED_DIM:,} variables; got {max_dim:,}")
    is_shared = specification.candidates == [specification.family] and specification.source_dims is None
    matrix_bytes = 8 * max_dim * (specification.constraint_count + max_dim * specification.is_rotated)
    task_count = specification.k + 1
    check_memory(task_count * 80 * max_dim + matrix_bytes * (1 if is_shared else task_count), f"{task_count:,} tasks")


def _format_options(specification: _Specification) -> str:
    """Return the options that differ from the paper's generator, as they follow a name."""
    options = {
        "constraint_count": specification.constraint_count,
        "rotated": "true" * specification.is_rotated,
        "source_dims": "-".join(map(str, specification.source_dims or ())),
    }
    return "".join(f"@{option}={value}" for option, value in options.items() if value)


def _create_continuous(specification: _Specification) -> Tasks:
    family: Family = specification.family
    rng = specification.create_rng("optima")
    target_optimum = draw_target_optimum(specification.dim, rng, specification.dim_range[0])
    bound_column = int(target_optimum.argmin())
    shared = _TaskFactory(specification, bound_column)
    target = shared.create_task(family, target_optimum)

    def create_sources() -> Iterator[Task]:
        dims = list(map(specification.draw_dim, range(specification.k)))
        optima, draws = draw_source_optima(
            target_optimum, specification.get_quantiles, dims, specification.layout, deepcopy(rng)
        )
        for index, (optimum, draw) in enumerate(zip(optima, draws, strict=True)):
            if dims[index] > specification.dim:
                optimum = np.append(
                    optimum, specification.create_rng("extra", index).random(dims[index] - len(optimum))
                )
            source_family = specification.candidates[int(draw * len(specification.candidates))]
            factory = shared if source_family is family else _TaskFactory(specification, bound_column, index)
            yield factory.create_task(source_family, optimum[: dims[index]])

    if family.precise:
        target.values(target.optimum[None])  # A bent family checks its parameters against the dimension.
    return target, create_sources


class _TaskFactory:
    """Creates tasks that share one rotation and one set of constraints, from the random streams of `labels`.

    The target's optimum is 0 in `bound_column`.
    """

    def __init__(self, specification: _Specification, bound_column: int, *labels: int) -> None:
        self._specification = specification
        self._bound_column = bound_column
        self._labels = labels
        self._rotations: dict[int, Array] = {}
        self._constraints: Constraints | None = None
        self._constraints_by_dim: dict[int, Constraints] = {}

    def create_task(self, family: Family, unit_optimum: Array) -> Task:
        """Return the task of `family` at `unit_optimum`. The first task sets the multipliers."""
        specification = self._specification
        dim = len(unit_optimum)
        if specification.is_rotated and dim not in self._rotations:
            self._rotations[dim] = draw_rotation(dim, specification.create_rng("rotation", dim, *self._labels))
        create_task = partial(Task.from_unit, family, unit_optimum, rotation=self._rotations.get(dim))
        if not specification.constraint_count:
            return create_task()
        if self._constraints is None:
            rng = specification.create_rng("constraints", *self._labels)
            drawn = draw_constraints(specification.constraint_count, specification.dim_range, self._bound_column, rng)
            self._constraints = scale_multipliers(drawn, create_task().compute_rise, dim, self._bound_column)
        if dim not in self._constraints_by_dim:
            self._constraints_by_dim[dim] = self._constraints.select_variables(dim)
        return create_task(constraints=self._constraints_by_dim[dim])


def _create_discrete(specification: _Specification) -> Tasks:
    dim = specification.dim
    rng = specification.create_rng("optima")
    is_tour = specification.family == TOUR_FAMILY
    optimum = rng.permutation(dim) if is_tour else rng.integers(2, size=dim)
    target = TourTask(optimum, draw_angles(dim, rng)) if is_tour else BinaryTask(specification.family, optimum)

    def create_sources() -> Iterator[BaseTask]:
        draws = deepcopy(rng).random((specification.k, 2))
        quantiles = draws[:, 0] if specification.layout == "exact" else create_even_grid(specification.k)
        for index, similarity in enumerate(specification.get_quantiles(quantiles).tolist()):
            source_rng = specification.create_rng("source optimum", index)
            if is_tour:
                yield TourTask(change_edges(optimum, similarity, source_rng), draw_angles(dim, source_rng))
                continue
            source_dim = specification.draw_dim(index)
            bits = np.append(optimum, source_rng.integers(2, size=max(source_dim - dim, 0)))[:source_dim]
            family = specification.candidates[int(draws[index, 1] * len(specification.candidates))]
            yield BinaryTask(family, flip_bits(bits, similarity, min(dim, source_dim), source_rng))

    return target, create_sources
