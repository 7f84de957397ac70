"""The points of `auto` do not depend on the units of the objective, or on the order of named variables."""

import numpy as np
import pytest
from helpers import Counted, get_small_instance
from hosts import create_algorithm

import pymoo_stop as stop


class Transformed(Counted):
    def __init__(self, scale, offset):
        super().__init__(get_small_instance().target.optimum)
        self.scale, self.offset = scale, offset

    def _evaluate(self, x, out, *args, **kwargs):
        super()._evaluate(x, out)
        out["F"] = self.scale * out["F"] + self.offset


def create_sources(scale=1.0, offset=0.0, order=range(6), names=None):
    kb = stop.KnowledgeBase()
    for run in get_small_instance().knowledge_base[:4]:
        x = run.space.from_unit(run.points.x[-300:].astype(float))[:, order]
        variables = names and [names[column] for column in order]
        kb.add(x, scale * run.points.f[-300:] + offset, bounds=(-100, 100), variables=variables)
    return kb


def get_points(host, problem, knowledge_base, **options):
    host = stop.SurrogateSearch() if host == "surrogate" else create_algorithm(host)
    budget = 24 if isinstance(host, stop.SurrogateSearch) else 60
    stop.minimize(problem, host, ("n_evals", budget), seed=1, knowledge_base=knowledge_base, quiet=True, **options)
    return np.array(problem.points)


@pytest.mark.parametrize("host", ["ga.GA", "surrogate"])
@pytest.mark.parametrize("changed", ["target", "sources"])
@pytest.mark.parametrize(("scale", "offset"), [(1024, 0), (1 / 1024, 0), (1, 4096), (1, -(2**16))])
def test_points_are_invariant_to_offset_and_scale(host, changed, scale, offset):
    # The surrogate may model the square of a nonnegative target, so there the reference has the same sign.
    reference_offset = offset / 2 if (host, changed) == ("surrogate", "target") and offset < 0 else 0
    expected = get_points(host, Transformed(1, reference_offset), create_sources())
    if changed == "target":
        actual = get_points(host, Transformed(scale, offset), create_sources())
    else:
        actual = get_points(host, Transformed(1, 0), create_sources(scale, offset))
    assert actual[:16] == pytest.approx(expected[:16], abs=0.05)


@pytest.mark.parametrize("host", ["ga.GA", "surrogate"])
def test_points_are_invariant_to_order_of_source_variables(host):
    names = list("abcdef")
    expected, actual = (
        get_points(host, Transformed(1, 0), create_sources(order=order, names=names), variables=names)
        for order in (range(6), [3, 5, 0, 1, 4, 2])
    )
    assert actual == pytest.approx(expected)
