"""The recurring families by name."""

from functools import partial

from pymoo_stop.catalog.deferred import DeferredTasks
from pymoo_stop.catalog.generator import check_sizes
from pymoo_stop.catalog.instance import Instance
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems import designs, drifting, fitting, trade_offs
from pymoo_stop.problems.recurring import RecurringTask
from pymoo_stop.utils.validation import InputError, check_integer, check_positive

FAMILIES: dict[str, type[RecurringTask]] = {
    kind.family: kind
    for kind in (
        fitting.Photovoltaic,
        fitting.LotkaVolterra,
        designs.PressureVessel,
        designs.Spring,
        designs.ReachingArm,
        drifting.DriftingBowl,
        drifting.DriftingRugged,
        drifting.DriftingKinked,
        drifting.DriftingSteps,
        drifting.DriftingNoisy,
    )
}
TRADE_OFFS: tuple[type[RecurringTask], ...] = (trade_offs.WeldedBeam, trade_offs.CraneMove)
FAMILIES |= {kind.family: kind for kind in TRADE_OFFS}
_MAX_VARIABLES = 2000  # Each task holds a rotation.
_FARTHEST = 4.0  # Beyond it, a load could be negative.


def get_default_solver(family: str) -> dict[str, object]:
    """Return the options with which a family's sources are solved by default."""
    return {"solver": "ea" if FAMILIES[family].n_objectives == 1 else "nsga2", "source_budget": 3000}


def create_recurring(
    family: str, *, solver: SourceSolver, seed: int, k: int = 10, drift: float = 1.0, dim: int | None = None
) -> Instance:
    """Return the target task of a family, with `k` earlier ones as its sources."""
    kind = FAMILIES[family]
    if dim not in (None, kind.default_dim) and not kind.has_variable_dim:
        raise InputError(f"{family} has {kind.default_dim} variables; leave out dim")
    if check_positive("drift", drift) > _FARTHEST:
        raise InputError(f"drift must be at most {_FARTHEST:g}; got {drift}")
    dim, k = check_sizes(check_integer("dim", kind.default_dim if dim is None else dim, 2, _MAX_VARIABLES), k)
    create_task = partial(kind, dim, float(drift), seed)
    return Instance(
        family, create_task(0), DeferredTasks(k, lambda: map(create_task, range(1, k + 1))), solver, seed=seed
    )
