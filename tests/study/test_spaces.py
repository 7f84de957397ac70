"""Studies of binary, permutation, integer and mixed problems, and of factories."""

import random

import numpy as np
import pytest
from deap import algorithms, base
from helpers import seeds
from hypothesis import given
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.mixed import MixedVariableGA
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.problems.functional import FunctionalProblem

import deap_stop
import pymoo_stop as stop
from pymoo_stop.core.distances import encode_neighbors, sum_distances
from pymoo_stop.engine.discrete_kernels import vary_bits, vary_permutations

BITS = "Onemax-Ta-h1-40-3@source_budget=1500"
TOURS = "Tsp-Ta-h1-12-3@source_budget=1500"


class Mixed(ElementwiseProblem):
    def __init__(self, shift=0.0):
        variables = {"rate": Real(bounds=(0, 9)), "count": Integer(bounds=(1, 30)), "flag": Binary()}
        super().__init__(vars=variables | {"metal": Choice(options=["tin", "lead", "zinc", "iron"])})
        self.shift = shift

    def _evaluate(self, x, out, *args, **kwargs):
        assert isinstance(x["count"], int) and isinstance(x["flag"], bool)
        out["F"] = abs(x["rate"] - 3 - self.shift) + abs(x["count"] - 7) + x["flag"] + (x["metal"] != "zinc")


def compare(problems, algorithms, methods, budget=100, **options):
    runs = stop.compare(
        problems, algorithms=algorithms, methods=methods, budget=budget, jobs=1, **{"runs": 1} | options
    )
    assert (runs["error"] == "").all(), runs["error"].max()
    return runs


@pytest.mark.parametrize("problem", [BITS, TOURS])
@pytest.mark.parametrize("algorithm", ["ea", "pymoo-ga", "deap-ga", "surrogate"])
def test_copies_of_a_discrete_task_help(problem, algorithm):
    methods = "N,auto" if algorithm == "surrogate" else "N,auto,OC"
    runs = compare(problem, algorithm, methods, 15 if algorithm == "surrogate" else 150, curves=True)
    task = stop.get_instance(problem).target
    assert runs["best"].tolist() == [task(x) for x in runs["x"]]
    assert (runs["best"][1:] < runs["best"][0]).all() and runs["best"][1] < 1


@pytest.mark.parametrize("algorithm", [None, "deap-ga", "surrogate", MixedVariableGA(20)])
def test_mixed_problem_is_studied_with_its_recorded_runs(algorithm):
    knowledge_base = stop.KnowledgeBase()
    variables = {"metal": ["zinc", "tin"], "flag": "binary", "count": "integer", "rate": "real"}
    knowledge_base.add([["zinc", False, 7, 3.1], ["tin", True, 7, 3.0]], [0, 2.1], bounds=(0, 30), variables=variables)
    budget = 12 if algorithm == "surrogate" else 150
    runs = compare(Mixed(), algorithm, "N,warm,H", budget, knowledge_base=knowledge_base)
    assert runs["best"][1] <= 0.1 + 1e-12 < runs["best"][0]
    assert (
        runs["best"].tolist()
        == compare(Mixed(), algorithm, "N,warm,H", budget, knowledge_base=knowledge_base)["best"].tolist()
    )


@pytest.mark.parametrize("algorithm", [None, "pymoo-ga", "deap-ga"])
@pytest.mark.parametrize(
    ("variables", "vtype", "upper"), [("permutation", int, 4), ("integer", int, 4), (None, bool, 1)]
)
def test_array_problem_is_solved(variables, vtype, upper, algorithm):
    goal = np.array([3, 0, 4, 1, 2]) % (upper + 1)

    def evaluate(x):
        assert x.dtype == vtype and (variables != "permutation" or sorted(x) == [0, 1, 2, 3, 4])
        return np.abs(x - goal).sum()

    problem = FunctionalProblem(5, evaluate, xl=0, xu=upper, vtype=vtype)
    assert compare(problem, algorithm, "N", 500, variables=variables)["best"][0] == 0


@pytest.mark.parametrize(
    ("problem", "algorithm", "method", "message"),
    [
        (TOURS, "ea", "WD", "Use auto, warm, or the selectors R, H and OC"),
        (BITS, "pymoo-cmaes", "N", "no operators for Space.40 binary"),
        (BITS, GA(), "N", "no operators"),
        (Mixed(), "ea", "N", "no operators"),
        (FunctionalProblem(5, sum, xl=0, xu=4, vtype=int), None, "N", 'variables="permutation"'),
        (lambda: BITS, None, "N", "must take a seed"),
    ],
)
def test_incompatible_entries_are_refused(problem, algorithm, method, message):
    with pytest.raises(stop.InputError, match=message):
        compare(problem, algorithm, method)


def test_inapplicable_method_is_skipped_in_a_suite(tmp_path):
    with pytest.warns(UserWarning, match="WD cannot run on Tsp"):
        runs = compare([BITS, TOURS, "xstop8@k=2@source_budget=100"], None, "N,H,WD", runs=3)
    assert runs["method"].value_counts().to_dict() == {"N": 9, "H": 9, "WD": 6}
    assert len(stop.summarize(runs)) == 8 and len(stop.summarize_entries(runs)) == 3


@pytest.mark.parametrize("method", ["AMTEA", "sTrEvO"])
def test_mixtures_sample_bits(method):
    best = compare(BITS, "ea", ["N", method], 400, runs=3).groupby("method")["best"].max()
    assert best[method] <= 1 < best["N"]


def test_factory_takes_instances_and_sweeps():
    def create_instance(seed, dim=2, k=2):
        family = stop.Family("cone", lambda z: np.abs(z).sum(axis=1), -1, 1)
        return stop.generate(family, "intra", "h2", dim=dim, k=k, seed=seed, source_budget=100)

    runs = compare({"mine": create_instance}, None, "WD", instances=2, dim=[3, 4], k=3, seed=5, curves=True)
    assert runs[["problem", "instance", "dim"]].to_numpy().tolist() == [
        [f"mine@dim={d}", i, d] for d in (3, 4) for i in (0, 1)
    ]
    expected = [create_instance(5 + run.instance, run.dim).target(run.x) for run in runs.itertuples()]
    assert runs["best"].tolist() == pytest.approx(expected)
    with pytest.raises(stop.InputError, match="function of a seed and those keywords"):
        compare(create_instance, None, "N", distribution=["h1"])


@pytest.mark.parametrize("name", [BITS, TOURS, "Sphere-Ta-h1-4-3@constraint_count=2@rotated=1@source_dims=4-6"])
def test_drop_in_for_both_frameworks(name):
    problem = stop.get_problem(name)
    baseline, helped = (
        stop.minimize(problem, GA(20, **problem.operators), ("n_gen", 4), seed=1, method=method, quiet=True)
        for method in ("N", "auto")
    )
    assert problem.evaluate(problem.pareto_set(), return_values_of=["F"]).item() == 0 <= helped.F[0] < baseline.F[0] / 2
    toolbox = base.Toolbox()
    task = deap_stop.register(toolbox, name, transfer="auto").target
    random.seed(1)
    population, _ = algorithms.eaMuPlusLambda(toolbox.population(n=20), toolbox, 20, 20, 0.6, 0.4, 3, verbose=False)
    best = max(population, key=lambda individual: individual.fitness)
    assert best.fitness.values[0] == task(best) < baseline.F[0] / 2


@given(seeds)
def test_distance_counts_differences_and_missing_edges(seed):
    kinds = [stop.Kind.REAL, stop.Kind.CHOICE, *[stop.Kind.PERMUTATION] * 6]
    space = stop.Space((0, [2, 3, *[5] * 6]), 8, kinds=kinds, options={1: "abcd"})
    first, second = x = space.from_unit(np.random.default_rng(seed).random((2, 8)))
    edges, other_edges = ({frozenset(edge) for edge in zip(row[2:], np.roll(row[2:], 1), strict=True)} for row in x)
    encoded = encode_neighbors(space, space.to_unit(x))
    expected = abs(first[0] - second[0]) / 2 + (first[1] != second[1]) + len(edges - other_edges)
    assert sum_distances(space, encoded[:1], encoded[1:, None]).item() == pytest.approx(expected, abs=1e-6)


def test_bit_variation_has_its_rates():
    state = np.arange(1, 41, dtype=np.uint64) * np.uint64(0x1234567)
    assert vary_bits(np.zeros((40, 50, 130)), state).sum(axis=2).mean() == pytest.approx(1, abs=0.07)
    children = vary_bits(np.tile([[0.0], [1.0]], (40, 1, 1300)), state)
    assert children.mean(axis=2) == pytest.approx(0.5, abs=0.06) and (children.sum(axis=1) == 1).mean() > 0.99


@given(seeds)
def test_permutation_variation_inverts_one_segment_of_equal_parents(seed):
    tour = np.random.default_rng(seed).permutation(9)
    children = vary_permutations(np.tile(tour.argsort() / 8, (1, 5, 1)), np.array([seed], np.uint64))[0]
    assert (np.sort(children) == np.arange(9) / 8).all()
    for child in children.argsort(axis=1):
        start, end = np.flatnonzero(child != tour)[[0, -1]]
        assert child[start : end + 1].tolist() == tour[start : end + 1].tolist()[::-1]
