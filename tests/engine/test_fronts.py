import moocore
import numpy as np
import pytest
from helpers import seeds
from hypothesis import given, strategies as st

import pymoo_stop as stop
from pymoo_stop.core.indicators import IGD
from pymoo_stop.engine.orders import compute_dominance_scores, compute_front_order


@given(seeds, st.integers(2, 5), st.integers(1, 70), st.sampled_from([3, 10, 10**9]))
def test_compiled_order_has_the_fronts_and_crowding_of_values(seed, objectives, count, levels):
    f = np.random.default_rng(seed).integers(levels, size=(2, count, objectives)).astype(float)
    for run_values, order, numbers in zip(
        f, compute_front_order(f), compute_dominance_scores(f, f[:, :5].copy()), strict=True
    ):
        values = stop.Values.of(run_values)
        assert sorted(order) == list(range(count)) and (np.diff(moocore.pareto_rank(run_values)[order]) >= 0).all()
        assert levels < 100 or np.array_equal(order, values.order())
        assert np.array_equal(numbers, values.compute_scores(values.select_rows(slice(5))))


def test_nsga2_keeps_the_best_of_parents_and_children_feasible_first():
    run = stop.get_instance("welded-beam", k=1, source_budget=500).knowledge_base[0]
    assert not run[0].values.feasible.all() and run[-1].values.feasible.all()
    for generation in range(1, 10):
        pool = np.append(run.get_members(generation - 1), np.arange(50) + 50 * generation)
        assert set(run.get_members(generation)) == set(pool[run.points.values.select_rows(pool).order()[:50]])


def test_nsga2_solves_zdt1():
    runs = stop.compare("zdt1", methods="N", runs=2, budget=10_000, jobs=1)
    assert (runs["algorithm"] == "nsga2").all() and (runs["igd"] <= runs["final_igd"]).all()
    assert runs["final_igd"].max() < 0.2


@given(seeds, st.sampled_from([1, 1e3, 1e200]))
def test_igd_in_pieces_is_the_mean_distance_to_the_nearest_point(seed, scale):
    rng = np.random.default_rng(seed)
    known, points = rng.random((30, 3)), scale * rng.random((40, 3))
    found = IGD(known).create_tracker()
    for piece in np.split(points, [3, 3, 20]):
        found.add(piece)
    assert found.compute_score() == pytest.approx(scale * moocore.igd(points / scale, ref=known / scale))
