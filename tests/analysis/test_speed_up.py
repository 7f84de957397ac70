import numpy as np
import pytest
from hypothesis import given, strategies as st

import pymoo_stop as stop
from pymoo_stop.analysis.speed_up import compute_speed_up

WARM = np.array([[1, -1.0], [800, -5.0]])


@pytest.mark.parametrize(
    ("curve", "expected"),
    [([[1, 0], [40, -5], [100, -6]], 10), ([[1, 0], [40, -5]], 20), ([[1, -4.9]], 0.8), ([[1, np.inf]], 0.001)],
)
def test_speed_up_is_a_ratio_of_evaluations_to_a_common_target(curve, expected):
    assert compute_speed_up(np.array(curve), WARM, 1000) == expected


curves = st.lists(st.integers(-5, 5), min_size=1, max_size=20).map(
    lambda values: np.column_stack([np.arange(1, len(values) + 1), np.minimum.accumulate(values)])
)


@given(curves, curves, st.integers(-6, 5))
def test_swapping_the_runs_inverts_the_speed_up(first, second, floor):
    assert compute_speed_up(first, second, 20, floor) * compute_speed_up(second, first, 20, floor) == pytest.approx(1)


def test_summarize_with_another_baseline_uses_the_target():
    options = {"methods": "N,R,WD", "k": 5, "runs": 4, "budget": 1000, "target": 15.0, "curves": True}
    runs = stop.compare("stop5", **options)
    assert runs["success"].any()
    expected = stop.summarize(stop.compare("stop5", baseline="R", **options))["speed_up"].tolist()
    assert stop.summarize(runs, baseline="R")["speed_up"].tolist() == expected


def test_study_is_measured_against_warm_and_its_csv_keeps_that(tmp_path):
    runs = stop.compare("drifting-bowl", methods="N,warm,auto", runs=3, budget=1000, out=tmp_path)
    summary = stop.summarize(runs).set_index("method")["speed_up"]
    assert summary["N"] < summary["warm"] == 1 < summary["auto"]
    assert summary["auto"] == pytest.approx(runs["speed_up"][runs["method"] == "auto"].prod() ** (1 / 3))
    listed = stop.summarize(stop.load_results(tmp_path / "runs.csv")).set_index("method")["speed_up"]
    assert listed.to_dict() == pytest.approx(summary.to_dict())
