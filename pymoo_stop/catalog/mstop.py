"""The generator of multi-objective problems, and the MSTOP suite."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import count
from typing import NamedTuple

import numpy as np

from pymoo_stop.catalog.deferred import DeferredTasks
from pymoo_stop.catalog.generator import DEFAULT_K, SCENARIOS, check_sizes
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems.distributions import Distribution, create_quantile_function, get_distribution_name, is_sample
from pymoo_stop.problems.embeddings import IDENTITY, Embedding
from pymoo_stop.problems.families import PAPER_FAMILIES
from pymoo_stop.problems.front_placement import draw_source_center, draw_target_center
from pymoo_stop.problems.mstop import FORMS, SHAPES, FrontTask, Recipe
from pymoo_stop.problems.placement import LAYOUTS, create_even_grid
from pymoo_stop.utils.memory import check_memory
from pymoo_stop.utils.random_streams import create_rng
from pymoo_stop.utils.validation import check_choice, check_integer, look_up_choice

SOLVER = {"solver": "nsga2", "source_budget": 10_000}
LANDSCAPES = tuple(family.name for family in PAPER_FAMILIES)
EMBEDDINGS = ("E1", "E2", "E3")
SOURCE_EMBEDDINGS = ("E", "I", "H")
_MAX_VARIABLES = 2000  # A task may hold a matrix of that many rows.


class Design(NamedTuple):
    """One row of the suite: the arguments of `generate_fronts`."""

    form: str
    shape: str
    landscape: str
    embedding: str
    dim: int
    objectives: int
    scenario: str
    distribution: str
    source_embedding: str


SUITE = {
    "mstop1": Design("C1", "H1", "sphere", "E1", 50, 2, "Ta", "h2", "E"),
    "mstop2": Design("C2", "H2", "levy", "E3", 30, 3, "Ta", "m1", "I"),
    "mstop3": Design("C1", "H3", "griewank", "E2", 25, 3, "Ta", "m3", "H"),
    "mstop4": Design("C2", "H4", "ellipsoid", "E2", 30, 2, "Ta", "l1", "E"),
    "mstop5": Design("C1", "H5", "schwefel", "E3", 50, 3, "Ta", "l2", "I"),
    "mstop6": Design("C2", "H4", "rastrigin", "E2", 50, 2, "Ta", "l1", "H"),
    "mstop7": Design("C1", "H2", "quartic", "E3", 30, 3, "Te", "h1", "E"),
    "mstop8": Design("C2", "H3", "ackley", "E2", 25, 2, "Te", "m2", "I"),
    "mstop9": Design("C1", "H1", "sphere", "E3", 30, 3, "Te", "m4", "H"),
    "mstop10": Design("C2", "H5", "ackley", "E3", 50, 2, "Te", "l2", "E"),
    "mstop11": Design("C1", "H3", "ellipsoid", "E2", 25, 2, "Te", "l1", "I"),
    "mstop12": Design("C2", "H4", "quartic", "E2", 50, 3, "Te", "l2", "H"),
}


def generate_fronts(
    *,
    form: str,
    shape: str,
    landscape: str,
    embedding: str,
    dim: int,
    objectives: int,
    scenario: str,
    distribution: Distribution,
    source_embedding: str,
    solver: SourceSolver,
    k: int | None = None,
    seed: int = 0,
    layout: str = "exact",
) -> Instance:
    """Draw a target and its sources. docs/fronts.md describes the arguments."""
    recipe = Recipe(
        _find_index("form", form, FORMS),
        _find_index("shape", shape, SHAPES),
        _find_index("landscape", landscape, LANDSCAPES),
    )
    kind = _find_index("embedding", embedding, EMBEDDINGS)
    source_kind = _find_index("source_embedding", source_embedding, SOURCE_EMBEDDINGS)
    scenario = look_up_choice("scenario", scenario, SCENARIOS)
    layout = check_choice("layout", layout, LAYOUTS)
    objectives = check_integer("objectives", objectives, 2, 3)
    if k is None:
        k = np.size(distribution) if is_sample(distribution) else DEFAULT_K
    dim, k = check_sizes(check_integer("dim", dim, objectives, _MAX_VARIABLES), k)
    check_memory(8 * dim**2 * k * (2 * (source_kind != IDENTITY) + (kind != IDENTITY)), f"{k:,} embedded sources")

    rng = create_rng("fronts", recipe.form, recipe.shape, recipe.landscape, kind, dim, objectives, seed)
    shared = Embedding.from_kind(kind, dim, rng)
    intervals, center = draw_target_center(shared, dim, objectives, layout, rng)
    counts_all = layout == "reference"
    target = FrontTask(recipe, center, intervals, [shared], counts_all=counts_all)

    get_quantiles = create_quantile_function(distribution, k)

    def create_sources() -> Iterator[FrontTask]:
        rngs = deepcopy(rng).spawn(k)  # One generator per source keeps the first sources the same when k grows.
        probabilities = (
            np.array([source_rng.random() for source_rng in rngs]) if layout == "exact" else create_even_grid(k)
        )
        for source_rng, similarity in zip(rngs, get_quantiles(probabilities), strict=True):
            source_center = draw_source_center(center, similarity, layout, (source_rng.random(dim) for _ in count()))
            source_recipe = recipe if scenario == "Ta" else _draw_other_recipe(recipe, source_rng)
            embeddings = [shared, Embedding.from_kind(source_kind, dim, source_rng)]
            yield FrontTask(source_recipe, source_center, intervals, embeddings, counts_all=counts_all)

    parts = [target.name, EMBEDDINGS[kind], f"m{objectives}", scenario, get_distribution_name(distribution)]
    series = "-".join([*parts, SOURCE_EMBEDDINGS[source_kind], str(dim)])
    return Instance(f"{series}-{k}", target, DeferredTasks(k, create_sources), solver, seed=seed, series=series)


def _find_index(kind: str, name: str, names: tuple[str, ...]) -> int:
    return names.index(check_choice(kind, name, names))


def _draw_other_recipe(recipe: Recipe, rng: np.random.Generator) -> Recipe:
    """Draw either form, another shape and another landscape."""
    shape = (recipe.shape + rng.integers(1, len(SHAPES))) % len(SHAPES)
    landscape = (recipe.landscape + rng.integers(1, len(LANDSCAPES))) % len(LANDSCAPES)
    return Recipe(int(rng.integers(len(FORMS))), int(shape), int(landscape))
