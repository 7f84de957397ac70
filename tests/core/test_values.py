import numpy as np
import pytest
from helpers import seeds
from hypothesis import given, strategies as st
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from pymoo_stop import Values
from pymoo_stop.core.indicators import IGD, BestValue, Hypervolume, Violation


@given(seeds, st.integers(2, 3))
def test_order_is_that_of_pymoos_fronts_and_crowding(seed, objectives):
    f = np.random.default_rng(seed).random((25, objectives))
    order = Values.of(f).order()
    for front in NonDominatedSorting().do(f):
        front_rows, order = np.split(order, [len(front)])
        assert set(front_rows) == set(front)
        crowding_distance = calc_crowding_distance(f[front_rows])
        assert (crowding_distance[:-1] >= crowding_distance[1:] - 1e-12).all()


@given(seeds, st.integers(1, 3), st.integers(0, 2))
def test_no_point_comes_after_one_that_it_beats(seed, objectives, constraints):
    rng = np.random.default_rng(seed)
    values = Values(rng.choice([0, 1, 2, np.nan], (12, objectives)), rng.choice([-1, 0, 1.5], (12, constraints)))
    ordered = values.select_rows(values.order())
    feasible = ordered.select_rows(np.flatnonzero(ordered.feasible))
    assert (
        not np.tril(feasible.get_dominance_matrix(feasible)).any()
        and (np.diff(ordered.feasible.astype(int)) <= 0).all()
    )


def test_indicators_count_feasible_points_alone():
    values = Values.of([[1, 3], [2, 1], [0, 0]], g=[0, -1, 2])
    assert Hypervolume(np.array([4, 4]))(values) == -(1 * 1 + 2 * 3)
    assert IGD(np.array([[1, 2], [2, 1]]))(values) == pytest.approx(0.5)
    assert BestValue()(Values.of([1, 0], g=[0, 1])) == 1 and Violation()(Values.of([1, np.nan], g=[2, 0])) == 2
