"""The repairs that a pymoo algorithm applies to its offspring."""

from collections.abc import Iterator

from pymoo.core.algorithm import Algorithm
from pymoo.core.infill import InfillCriterion
from pymoo.core.operator import Operator
from pymoo.core.population import Population
from pymoo.core.repair import NoRepair, Repair

from pymoo_stop.storage.pymoo_objects import IndividualCodec
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.random_streams import create_rng


def find_repairs(algorithm: Algorithm) -> list[Repair]:
    """Return the distinct repairs of `algorithm` and of its operators, in the order in which pymoo calls them."""
    return list({id(repair): repair for repair in _iterate_repairs(algorithm)}.values())


def apply_repairs(repairs: list[Repair], algorithm: Algorithm, codec: IndividualCodec, x: Array) -> Array:
    """Return the codes `x` after these `repairs` of `algorithm`, whose random stream is left unchanged."""
    if not repairs:
        return x
    members = Population.new(X=list(map(codec.decode, x)))
    rng = create_rng("repair", x.tobytes())
    for repair in repairs:
        members = repair(algorithm.problem, members, algorithm=algorithm, random_state=rng)
    return codec.encode(members)


def _iterate_repairs(owner: object) -> Iterator[Repair]:
    attributes = vars(owner)
    for name, value in attributes.items():
        if isinstance(value, Operator | InfillCriterion) and not isinstance(value, Repair) and name != "sampling":
            yield from _iterate_repairs(value)
    repair = attributes.get("repair")
    if callable(repair) and type(repair) is not NoRepair:
        yield repair
