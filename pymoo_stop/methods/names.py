"""Methods by name."""

import re
from collections.abc import Callable
from typing import Any, cast

from pymoo_stop.methods.adaptation import ADAPTATIONS
from pymoo_stop.methods.auto import Auto
from pymoo_stop.methods.expensive.bounding_box import BoundingBox
from pymoo_stop.methods.expensive.competition import SASCKT
from pymoo_stop.methods.expensive.portfolio import Portfolio
from pymoo_stop.methods.expensive.rgpe import RGPE
from pymoo_stop.methods.front_maps import AMTNSGA2, MSSTO, Autoencoding, OptimalTransport
from pymoo_stop.methods.mixtures import AMTEA, STrEvO
from pymoo_stop.methods.pipeline import Transfer
from pymoo_stop.methods.selection import SELECTORS, Selector
from pymoo_stop.methods.timing import TIMINGS
from pymoo_stop.methods.warm import Warm
from pymoo_stop.methods.warm_start import WarmStart
from pymoo_stop.transfer.strategy import Strategy
from pymoo_stop.utils.validation import InputError, create_choice_error, find_choice, normalize_name

type MethodLike = str | Strategy | type[Strategy] | Selector

DEFAULT_METHOD = "auto"
PAPER_METHODS = ("N", *SELECTORS)
STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "auto": Auto,
    "points": Auto.points_only,
    **{kind.name: kind for kind in (Warm, AMTEA, STrEvO, WarmStart, Autoencoding, AMTNSGA2, OptimalTransport)},
    "MSSTO": MSSTO,
    "SAS-CKT": SASCKT,
    **{kind.name: kind for kind in (RGPE, Portfolio, BoundingBox)},
}


def get_strategy(method: MethodLike) -> Strategy | None:
    """Return the strategy for a name such as "OC+F-5+M2-A", a selector or a `Strategy`; None for N."""
    if isinstance(method, Strategy):
        return method
    if isinstance(method, type) and issubclass(method, Strategy):
        return method()
    if callable(method):
        return Transfer(cast(Selector, method))
    if find_choice(method, ["N"]):
        return None
    name = find_choice(method, STRATEGIES)
    if name:
        return STRATEGIES[name]()
    parts: dict[str, Any] = {}
    for part in str(method).split("+"):
        role, value = _parse_component(part)
        if role in parts:
            raise InputError(f"Method {method!r:.200} names both {parts[role]} and {value}; choose one")
        parts[role] = value
    if "what" not in parts:
        raise InputError(f"Method {method!r} needs a selector, as in WD+{method}: {', '.join(SELECTORS)}")
    return Transfer(**parts)


def _parse_component(part: str) -> tuple[str, Any]:
    period = re.fullmatch(r"f([0-9]{1,9})", normalize_name(part))
    if period:
        return "every", int(period[1])
    for role, table in ("what", SELECTORS), ("when", TIMINGS), ("how", ADAPTATIONS):
        name = find_choice(part, table)
        if name:
            return role, name
    name = find_choice(part, ["N", *STRATEGIES])
    if name:
        raise InputError(f"{name} is a whole method. Only selectors combine with +: {', '.join(SELECTORS)}")
    more = (
        f". After a selector and +, a timing rule (F-5 or any F-g, {', '.join(TIMINGS)}) "
        f"and an adaptation ({', '.join(ADAPTATIONS)}) may follow"
    )
    raise create_choice_error("method", part, [*PAPER_METHODS, *STRATEGIES], more)
