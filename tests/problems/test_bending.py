import warnings

import numpy as np
import pytest
from helpers import seeds
from hypothesis import given, strategies as st
from pymoo.problems.single import Rosenbrock

import pymoo_stop as stop
from pymoo_stop.problems.families import PAPER_FAMILIES

factors, dims = st.floats(1, 8), st.integers(2, 12)
parameters = st.fixed_dictionaries(dict.fromkeys(("xi", "psi", "upsilon", "varpi"), factors))


@given(parameters, seeds)
def test_matches_the_complex_inversion_of_the_paper(p, seed):
    x = np.random.default_rng(seed).uniform(-5, 5, (10, 2))
    w = 1 / (p["xi"] * x[:, 0] / 5 + 1j * p["psi"] * x[:, 1] / 5)
    expected = (5 * (w.real / p["upsilon"] - 1)) ** 2 + 1e6 * (5 * (1 + w.imag / p["varpi"])) ** 2
    assert stop.get_problem("bent-cigar", **p).evaluate(x)[:, 0] == pytest.approx(expected, rel=1e-9)


@given(parameters, dims, seeds)
def test_map_inverts(p, dim, seed):
    bending, x = stop.Bending(**p), np.random.default_rng(seed).uniform(-5, 5, (10, dim))
    assert bending.inverse(bending.forward(x)) == pytest.approx(x, abs=1e-9)


@given(parameters, dims, st.sampled_from(["cigar", *(family.name for family in PAPER_FAMILIES)]))
def test_zero_at_the_optimum_and_large_at_the_pole(p, dim, base):
    task = stop.get_instance(f"bent-{base}", dim=dim, k=1, **p).target
    with warnings.catch_warnings(action="error"):
        assert task.noise_free(task.optimum) == pytest.approx(0, abs=1e-9)
        pole = task.noise_free([np.zeros(dim), np.full(dim, 1e-200)])
    assert np.isfinite(pole).all() and (pole > (15 if base == "ackley" else 1e20)).all()


@given(factors, factors, dims, seeds)
def test_angles_are_kept_when_the_pairs_are_equal(a, b, dim, seed):
    bending, x = stop.Bending(xi=a, psi=a, upsilon=b, varpi=b), np.random.default_rng(seed).uniform(1, 5, dim)
    jacobian = bending.forward(x + 1e-5 * np.eye(dim)) - bending.forward(x - 1e-5 * np.eye(dim))
    gram = jacobian @ jacobian.T
    assert gram / gram[0, 0] == pytest.approx(np.eye(dim), abs=1e-5)


def test_known_optima_and_the_rotation():
    assert stop.get_problem("bent-cigar").pareto_set() == pytest.approx(np.array([[2.5, 2.5]]))
    assert stop.get_problem("bent-cigar@upsilon=2").pareto_set() == pytest.approx(np.array([[2, 1]]))
    assert stop.get_instance("rotated-cigar", centered=True).target([np.sqrt(3), 1]) == pytest.approx(4)
    assert stop.get_instance("cigar@centered=1").target([2, 1]) == 1_000_004


def test_pymoo_problem_and_a_users_family_can_be_bent():
    user_family = stop.Family("own", lambda z: np.where(abs(z).max(axis=1) > 2, np.nan, abs(z).sum(axis=1)), -2, 2)
    for base in Rosenbrock(n_var=3), user_family:
        problem = stop.get_problem("bent", base=base, xi=2, psi=2, k=2)
        x = np.random.default_rng(0).uniform(problem.xl, problem.xu, (200, problem.n_var))
        assert problem.evaluate(problem.pareto_set()) == pytest.approx(0, abs=1e-12)
        assert (problem.evaluate(x) > 0).all()


def test_bent_families_work_in_the_generator():
    instance = stop.get_instance("bent-ackley-Ta-m1-3-4", source_budget=100)
    assert [task(task.optimum) for task in instance.sources] == pytest.approx([0] * 4, abs=1e-9)
    assert len(instance.knowledge_base) == 4


def test_sources_vary_each_parameter_by_at_most_two():
    sources = stop.get_instance("bent-cigar", xi=4).sources
    assert len(sources) == 20 and all(2 <= task.bending.xi <= 8 and 0.5 <= task.bending.psi <= 2 for task in sources)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"xi": 0}, "positive"),
        ({"varpi": np.nan}, "positive"),
        ({"xi": 0.1}, "outside the bounds"),
        ({"dim": 1}, "dim"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(stop.InputError, match=message):
        stop.get_problem("bent-cigar", **options)


def test_constrained_base_is_refused():
    with pytest.raises(stop.InputError, match="constraints"):
        stop.get_problem("bent", base="g1")
