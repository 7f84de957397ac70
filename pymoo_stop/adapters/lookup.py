"""`get_problem` and `generate`: the catalog, together with what only pymoo can supply."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

lazy from pymoo.problems import get_problem as from_pymoo

from pymoo_stop.catalog import names, special
from pymoo_stop.catalog.generator import generate_instance
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.problems.families import Family, find_family
from pymoo_stop.problems.tasks import BaseTask
from pymoo_stop.utils.validation import InputError, find_choice
lazy from pymoo_stop.adapters.pymoo.problem import ProblemTask, StopProblem
lazy from pymoo_stop.adapters.pymoo.problem_properties import get_box
lazy from pymoo_stop.adapters.pymoo.solver import PymooSolver


def get_problem(name: Any, *args: Any, **options: Any) -> StopProblem:
    """Return a pymoo problem.

    Args:
        name: A path, F-T-h-d-k, one of our names, an `Instance` or a task. Any other name goes to pymoo's own.
        *args: For one of pymoo's problems.
        **options: Such as `k`, `seed` and `layout`. The page on problems lists them for each name.

    Returns:
        The problem. Ours have `instance`, `features` and `knowledge_base`, which is solved on first use.

    Examples:
        >>> get_problem("mstop2", k=10).n_obj
        3
    """

    instance = find_instance(name, options)
    if instance is None:
        return pymoo_problem(name, *args, **options)
    if args:
        raise InputError(f"The options of {name} are given by keyword, as in k=100; got {args!r:.60}")
    return StopProblem(instance)


def generate(
    family: str | Family,
    scenario: str,
    distribution: Any,
    *,
    dim: int,
    k: int | None = None,
    seed: int = 0,
    layout: str = "exact",
    families: Sequence[str | Family] | None = None,
    constraint_count: int = 0,
    rotated: bool = False,
    source_dims: tuple[int, int] | None = None,
    solver: Any = None,
    source_budget: int | None = None,
) -> Instance:
    """Generate a target with its sources: Algorithm 1 of Xue et al.

    Args:
        family: The target's: a name or a `Family`. "onemax", "leading-ones" and "trap" are binary, and "tsp" is a
            permutation.
        scenario: "intra" for sources of the same family, or "inter" for others.
        distribution: Their similarities: a name from "h1" to "l2", a frozen `scipy.stats` distribution, a density
            function, the k values, or a `Histogram`.
        dim: The number of variables.
        k: The number of sources; by default 100.
        seed: It settles the tasks and the sources' runs.
        layout: "exact", or "reference" for the authors' placing.
        families: Those that "inter" draws from; by default the paper's eight, or the three binary ones.
        constraint_count: The number of inequality constraints on each task, about half of them active at its optimum.
        rotated: Whether each task is rotated around its optimum.
        source_dims: The lowest and the highest dimension of a source. Variables correspond by position.
        solver: What solves a source: a backbone (by default "ea"), a pymoo algorithm, or a function of (objective,
            rng).
        source_budget: The evaluations for each source; by default 5,000, or 200 for a surrogate search.

    Returns:
        The instance. Its sources are solved on first use.

    Examples:
        >>> generate("ackley", "intra", "m1", dim=5, k=10).name
        'Ackley-Ta-m1-5-10'
    """
    options: dict[str, object] = {"dim": dim, "k": k, "seed": seed, "layout": layout, "families": families}
    options |= {"constraint_count": constraint_count, "rotated": rotated, "source_dims": source_dims}
    options |= {"solver": _as_solver(solver), "source_budget": source_budget}
    return names.build_instance("generate", partial(generate_instance, family, scenario, distribution), options, {})


def find_instance(name: Any, options: Mapping[str, Any], defaults: Mapping[str, Any] = {}) -> Instance | None:
    """Look a name up in the catalog, with pymoo's algorithms as solvers and its problems as bases."""
    options = {option: _as_solver(value) if option == "solver" else value for option, value in options.items()}
    if find_choice(name, ["bent"]):
        return names.build_instance(
            "bent", partial(special.create_bent, _as_base(options.pop("base", None))), options, defaults
        )
    return names.find_instance(name, options, defaults)


def pymoo_problem(name: str, *args: Any, **options: Any) -> Any:
    """Return one of pymoo's own problems, or raise our error for an unknown name."""

    try:
        return from_pymoo(name, *args, **options)
    except Exception as error:
        if "not found" in str(error).lower():
            raise names.create_unknown_problem_error(name, "; or one of pymoo's names") from None
        if isinstance(error, TypeError | ValueError | AssertionError):
            raise InputError(f"pymoo cannot build its problem {name!r:.100}: {error}") from None
        raise


def is_pymoo(value: Any, kind: str) -> bool:
    """Return whether `value` is a pymoo "Algorithm" or "Problem", without importing pymoo."""
    module = sys.modules.get(f"pymoo.core.{kind.lower()}")
    return module is not None and isinstance(value, getattr(module, kind))


def _as_solver(solver: Any) -> Any:
    if not is_pymoo(solver, "Algorithm"):
        return solver

    return PymooSolver(solver)


def _as_base(base: Any) -> Family | BaseTask:
    if isinstance(base, str):
        base = find_family(base) or pymoo_problem(base)
    if isinstance(base, Family | BaseTask):
        return base
    if not is_pymoo(base, "Problem"):
        raise InputError(f'"bent" needs base=: a family, a task or a pymoo problem; got {base!r:.60}')
    if base.has_constraints() or base.n_obj > 1:
        raise InputError(f"{base.name()} has constraints or multiple objectives, and cannot be bent")

    get_box(base)  # It raises for discrete variables.
    return base.instance.target if isinstance(base, StopProblem) else ProblemTask(base).with_optimum()
