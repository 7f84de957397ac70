import numpy as np
import pytest
from scipy.optimize import linprog

import pymoo_stop as stop
from pymoo_stop.problems.interval import IntervalCoverage, compute_optimal_radii


def test_similarity_is_one_minus_the_chebyshev_distance():
    assert stop.similarity([[0, 5], [10, 6]], [2, 6], bounds=(0, 10)) == pytest.approx([0.8, 0.2])
    with pytest.raises(stop.InputError, match="bounds="):
        stop.similarity([[0, 5]], [2, 6])


def test_bins_are_closed_on_the_right_and_zero_is_in_the_first():
    histogram = stop.similarity_histogram([0, 0.25, 0.26, 1], bins=4)
    assert histogram.shares.tolist() == [0.5, 0.25, 0, 0.25]
    assert histogram.density.tolist() == [2, 1, 0, 1]


@pytest.mark.parametrize(("side", "coverage"), [(1, 0.343), (1.4, 0.192), (6, 0.013)])
def test_toy_examples_coverages(side, coverage):
    optima = compute_optimal_radii(np.sort(np.random.default_rng(0).random((10_000, 2))))
    assert stop.optimum_coverage(optima, bounds=(0, side)) == pytest.approx(coverage, rel=0.04)


def test_interval_coverage_agrees_with_a_linear_program():
    rng = np.random.default_rng(0)
    for left, right in np.sort(rng.random((20, 2))):
        task = IntervalCoverage(np.array([left, right]), 1.0)
        lowest = linprog([1, 1], [[-1, 0], [0, -1], [-1, -1]], [-left, right - 1, left - right]).fun
        assert task(task.optimum) == pytest.approx(lowest)
        assert task(rng.random((500, 2))).min() >= lowest
