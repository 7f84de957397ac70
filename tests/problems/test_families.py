import numpy as np
import pytest
from helpers import load_reference, seeds
from hypothesis import given, strategies as st

import pymoo_stop as stop
from pymoo_stop.problems import kernels
from pymoo_stop.problems.arm import Arm
from pymoo_stop.problems.families import FAMILIES, Compiled


def evaluate_weierstrass(z):
    k = np.arange(21)[:, None]
    return (0.5**k * (np.cos(2 * np.pi * 3.0**k * (z + 0.5)) + 1)).sum()


def evaluate_schwefel_226(z):
    x = z + 420.9687463599821
    return (418.9828872724338 - x * np.sin(np.sqrt(abs(x)))).sum()


@pytest.mark.parametrize("case", load_reference("families"), ids=lambda case: f"{case['family']}-{len(case['x'])}")
def test_matches_the_authors_code(case):
    task = stop.Task.from_unit(stop.get_family(case["family"]), np.array(case["optimum"]))
    assert task.noise_free(case["x"]) == pytest.approx(case["f"], rel=1e-9)
    assert task.unit_optimum == pytest.approx(case["optimum"])


@pytest.mark.parametrize(
    ("family", "formula", "low", "high"),
    [
        ("rosenbrock", lambda z: (100 * ((z[:-1] + 1) ** 2 - z[1:] - 1) ** 2 + z[:-1] ** 2).sum(), -3, 3),
        ("weierstrass", evaluate_weierstrass, -0.5, 0.5),
        ("schwefel-2.26", evaluate_schwefel_226, -900, 70),
        ("cigar", lambda z: z[0] ** 2 + 1e6 * (z[1:] ** 2).sum(), -5, 5),
    ],
)
def test_extra_families_match_their_formulas(family, formula, low, high):
    z = np.random.default_rng(0).uniform(low, high, (20, 7))
    assert stop.Task(family, np.zeros(7))(z) == pytest.approx([formula(row) for row in z], rel=1e-8)


@given(st.sampled_from(list(FAMILIES.values())), st.integers(1, 70), seeds)
def test_optimum_is_lowest_and_a_batch_equals_its_rows(family, dim, seed):
    rng = np.random.default_rng(seed)
    task = stop.Task.from_unit(family, rng.random(dim))
    x = task.box.from_unit(rng.random((9, dim)))
    assert task.noise_free(task.optimum) == pytest.approx(0, abs=1e-9)
    assert (task.noise_free(x) > 0).all()
    assert task.noise_free(x).tolist() == [task.noise_free(row) for row in x]


def test_schwefel_stays_finite_and_ordered_in_high_dimensions():
    task = stop.Task("schwefel", np.zeros(1000))
    f = task(np.outer([0, 0.5, 2, 20, 30], np.ones(1000)))
    assert np.isfinite(f).all() and (np.diff(f) > 0).all()
    assert task(np.append(np.full(999, 30.0), 0)) == 30 * 999


def test_quartic_noise_is_uniform_and_follows_its_seed():
    task, x = stop.Task("quartic", [0, 0]), np.zeros((4000, 2))
    noise = task(x, rng=1)
    assert noise.mean() == pytest.approx(0.5, abs=0.02) and 0 <= noise.min() < noise.max() < 1
    assert (noise == task(x, rng=1)).all() and (noise != task(x, rng=2)).all()


def test_arm_matches_its_formula():
    x = np.random.default_rng(0).random((5, 20))
    tip = 0.7 / 20 * np.exp(1j * np.cumsum(2 * np.pi * 0.4 * (x - 0.5) / 20, axis=1)).sum(axis=1)
    assert Arm(0.4, 0.7, 20)(x) == pytest.approx(abs(tip - (0.5 + 0.5j)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stop.Task("akley", [0]), "Did you mean ackley"),
        (lambda: stop.Task("ackley", [40]), r"\[-32, 32\]"),
        (lambda: stop.Task("ackley", [0, 0])([1, 2, 3]), r"shape \(2,\) or \(n, 2\)"),
        (lambda: stop.Task(stop.Family("own", np.sum, -1, 1), [0])([[0], [1]]), "axis=-1"),
        (lambda: stop.Family("own", np.sum, 1, -1), "lower < upper"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(stop.InputError, match=message):
        call()


def test_unknown_code_is_no_family():
    with pytest.raises(stop.InputError, match="code 12"):
        Compiled(12)
    assert np.isnan(kernels.evaluate_points(12, np.ones((1, 2)), np.zeros(2), 1.0)).all()
