"""Sources whose variables, options or constraints differ from the target's."""

import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Choice, Real
from pymoo.problems import get_problem
from pymoo.problems.functional import FunctionalProblem

import pymoo_stop as stop


def solve(problem, knowledge_base, budget=20, algorithm=None, **options):
    options = {"seed": 1, "quiet": True} | options
    return stop.minimize(problem, algorithm or GA(10), ("n_evals", budget), knowledge_base=knowledge_base, **options)


def create_space(options):
    return stop.Space((0, len(options) - 1), 1, kinds=stop.Kind.CHOICE, options={0: options})


@pytest.mark.parametrize("in_memory", [False, True])
def test_run_of_other_dimension_is_skipped_and_named(tmp_path, in_memory):
    knowledge_base = stop.KnowledgeBase() if in_memory else tmp_path
    solve(get_problem("sphere", n_var=5), knowledge_base, name="five")
    with pytest.raises(stop.InputError, match=r"No run .* fits .* 6 variables .* has 5"):
        solve(get_problem("sphere", n_var=6), knowledge_base)
    solve(get_problem("sphere", n_var=6), knowledge_base, name="\x1b[2Jsix", method="N")
    summary = solve(get_problem("sphere", n_var=5), knowledge_base).data["transfer_summary"]
    assert "(five)" in summary and r"Skipped 1 that did not fit this problem (\x1b[2Jsix)" in summary
    distances = stop.source_distances("E", knowledge_base, np.zeros((2, 5)), [0, 1])
    assert np.isinf(distances).tolist() == [False, True, False]
    with pytest.raises(stop.InputError, match=r"\[5, 6\] variables; pass dim="):
        stop.Advisor(knowledge_base, bounds=(0, 1))


class Activation:
    def __init__(self, slope):
        self.slope = slope


def create_distinct_options():
    lambdas = [lambda value: value, lambda value: value + 10, *(lambda value, n=n: value * n for n in (2, 3))]
    callables = [*lambdas, *map(partial, lambdas[:2]), partial(max, 1), partial(max, 2)]
    return [*callables, Activation(1), Activation(2), 1, 1.0, True, "1", None, "None", "Co", "CO"]


@given(st.permutations(range(len(create_distinct_options()))))
def test_options_with_equal_names_or_values_transfer_as_themselves(permutation):
    source_options, target_options = create_distinct_options(), create_distinct_options()
    source = create_space(source_options)
    codes = source.encode([[option] for option in source_options])
    assert codes[:, 0].tolist() == list(range(len(source_options)))
    target = create_space([target_options[index] for index in permutation])
    stored = stop.Space.from_json(source.as_json())
    assert target.align_codes(codes, stored)[:, 0].tolist() == np.argsort(permutation).tolist()


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (["Cast Iron", "tin"], ["TIN", "cast_iron"], [1, 0]),
        (["Co", "CO"], ["CO", "Ni"], [np.nan, 0]),
        (["co", "Ni"], ["Co", "CO", "Ni"], [np.nan, 2]),
        (["<lambda>", "<lambda>", "relu"], ["relu", "<lambda>", "<lambda>"], [np.nan, np.nan, 0]),
    ],
)
def test_inexact_labels_match_only_if_unambiguous(source, target, expected):
    codes = np.arange(len(source), dtype=float)[:, None]
    np.testing.assert_equal(create_space(target).align_codes(codes, create_space(source))[:, 0], expected)


class Coating(ElementwiseProblem):
    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = x["cure"]


def test_unmatched_option_is_reported():
    knowledge_base = stop.KnowledgeBase()
    knowledge_base.add([["alkyd (3)", 0.5]], [1], variables={"binder": ["latex", "alkyd (3)"], "cure": None})
    problem = Coating(vars={"binder": Choice(options=["latex", "alkyd"]), "cure": Real(bounds=(0, 1))})
    with pytest.warns(UserWarning, match=r"binder = \['alkyd \(3\)'\]"):
        result = solve(problem, knowledge_base, 3, stop.SurrogateSearch())
    assert "binder = ['alkyd (3)']" in result.data["transfer_summary"]


def test_cached_source_models_do_not_change_result():
    rng, knowledge_base = np.random.default_rng(0), stop.KnowledgeBase()
    problem = FunctionalProblem(3, lambda x: ((x - [0.3, 0.4, 0.9]) ** 2).sum(), xl=0, xu=1)
    run = partial(solve, problem, budget=12, algorithm=stop.SurrogateSearch(), record=False, variables=list("abc"))
    for optimum in [0.3, 0.4], [0.35, 0.45, 0.9]:
        x = rng.random((60, len(optimum)))
        knowledge_base.add(x, ((x - optimum) ** 2).sum(axis=1), variables=list("abc")[: len(optimum)])
        assert run(knowledge_base).F == run(pickle.loads(pickle.dumps(knowledge_base))).F


@pytest.mark.parametrize("constraint", ["constr_ieq", "constr_eq"])
def test_result_is_best_feasible_point_after_constraint_is_added(constraint):
    sources = stop.KnowledgeBase()
    for center in 3.0, 3.1, 2.9:
        solve(FunctionalProblem(5, lambda x, c=center: ((x - c) ** 2).sum(), xl=0, xu=10), sources, 900, GA(30))
    options = {constraint: [lambda x: max(5 - x[0], 0)], "xl": 0, "xu": 10}
    problem = FunctionalProblem(5, lambda x: ((x - 3.05) ** 2).sum() + 1, **options)
    for seed in range(3):
        knowledge_base = stop.KnowledgeBase(sources)
        result = solve(problem, knowledge_base, 600, GA(30), seed=seed)
        points = knowledge_base[-1].points
        assert result.F[0] == points.f[points.values.feasible].min()
