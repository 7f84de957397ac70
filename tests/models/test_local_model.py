"""The local model and its prior, against known functions."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from pymoo_stop.core.points import Points
from pymoo_stop.core.values import Values
from pymoo_stop.models.forecast import create_forecast
from pymoo_stop.models.quadratic import Metric
from pymoo_stop.models.samples import Group, Samples, estimate_resolutions, has_valid_residuals
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.models.source_posterior import SourcePosterior
from pymoo_stop.models.task_model import TaskModel, is_square_smoother

SETTINGS = SearchSettings()
seeds = st.integers(0, 10**6)


def fit_points(points):
    dim = points.x.shape[1]
    model = TaskModel(points.x[0], {}, Metric.create_identity(dim), SETTINGS)
    model.fit(Samples.from_points(points, np.arange(dim)), 0, 100, 12)
    return model


@given(seeds)
def test_fit_recovers_a_quadratic_objective_and_linear_constraints(seed):
    rng = np.random.default_rng(seed)
    gradient, root, jacobian = rng.normal(size=3), rng.normal(size=(3, 3)), rng.normal(size=(5, 3))
    x = np.vstack([np.zeros(3), 0.1 * rng.normal(size=(40, 3))])
    expansions = fit_points(Points.of(x, 7 + x @ gradient + ((x @ root) ** 2).sum(axis=1), x @ jacobian.T)).expansions
    assert expansions[Group.OBJECTIVE].gradients[0] == pytest.approx(gradient, abs=1e-3)
    assert expansions[Group.OBJECTIVE].hessians[0] == pytest.approx(2 * root @ root.T, abs=0.02)
    assert expansions[Group.CONSTRAINTS].gradients == pytest.approx(jacobian, abs=1e-3)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_fit_estimates_the_noise(noise):
    rng = np.random.default_rng(0)
    x = np.geomspace(1e-4, 0.2, 90)[:, None] * rng.normal(size=(90, 2))
    local = fit_points(Points.of(x, x[:, 0] + 5 * (x**2).sum(axis=1) + noise * rng.normal(size=90))).models[
        Group.OBJECTIVE
    ]
    assert local.deviations[0] * local.noise == pytest.approx(noise, rel=0.3, abs=1e-6)


@pytest.mark.parametrize(("power", "expected"), [(0.5, True), (1, False)])
def test_square_is_chosen_for_a_distance(power, expected):
    x = np.random.default_rng(0).normal(size=(50, 3))
    samples = Samples.from_points(Points.of(x, (x**2 @ [1, 5, 20]) ** power), np.arange(3))
    assert is_square_smoother(samples, Metric.create_identity(3), SETTINGS) is expected


def test_sources_pool_a_hessian_that_none_determines():
    rng = np.random.default_rng(0)
    root = np.eye(6) + 0.3 * rng.normal(size=(6, 6))
    expected = root @ root.T / np.linalg.norm(root @ root.T)
    posterior, errors = SourcePosterior({Group.OBJECTIVE: 1}, np.arange(6), SETTINGS), []
    for index in range(12):  # A quadratic in 6 variables has 28 terms, and each source has other units.
        center = 0.5 + 0.02 * rng.normal(size=6)
        x = center + 0.05 * rng.normal(size=(20, 6))
        posterior.add_source(index, Points.of(x, 10.0**index * (((x - center) @ root) ** 2).sum(axis=1) - index))
        hessian = posterior.create_model(center, None).beliefs[Group.OBJECTIVE].mean.hessians[0]
        errors.append(np.linalg.norm(hessian / np.linalg.norm(hessian) - expected))
    assert errors[-1] < 0.1 < errors[0] / 2


@given(seeds, st.booleans())
def test_forecast_is_invariant_to_translation(seed, has_features):
    rng = np.random.default_rng(seed)
    forecast = create_forecast(
        rng.normal(size=(6, 3)), rng.permutation(6), rng.normal(size=(6, 2)) if has_features else None, SETTINGS
    )
    assert forecast.weights.sum() == pytest.approx(1) and forecast.contrasts.sum(axis=1) == pytest.approx(0, abs=1e-6)


def test_forecast_follows_a_walk_and_averages_independent_optima():
    steps = np.random.default_rng(0).normal(size=(12, 10))
    times = np.random.default_rng(0).permutation(12)
    assert create_forecast(steps.cumsum(axis=0)[times], times, None, SETTINGS).weights[times.argmax()] == 1
    assert create_forecast(steps, times, None, SETTINGS).weights == pytest.approx(1 / 12)


@pytest.mark.parametrize(
    ("f", "expected"), [([1, 4, 9], True), ([1, 2, 3], True), ([1, np.nan, 9], True), ([1, 10, 9], False)]
)
def test_residuals_are_valid_if_the_objective_increases_with_them(f, expected):
    values = Values(np.c_[f].astype(float), np.empty((3, 0)), None, np.c_[[1.0, -2.0, 3.0]])
    assert has_valid_residuals(values) is expected


@given(seeds, st.integers(4, 10), st.integers(-8, 8))
def test_resolution_is_the_last_printed_digit(seed, digit_count, exponent):
    exact = np.random.default_rng(seed).uniform(-9, -1, 12) * 10.0**exponent
    printed = [float(f"{value:.{digit_count}g}") for value in exact]
    resolutions = estimate_resolutions(np.column_stack([printed, exact, np.zeros(12), np.arange(12)]))
    assert resolutions == pytest.approx([10.0 ** (exponent + 1 - digit_count), 0, 0, 0], rel=1e-9, abs=0)
