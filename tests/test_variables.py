"""Integers, bits, choices, permutations and names, through both frameworks."""

import random

import numpy as np
import pytest
from deap import algorithms, base, cma, gp, tools
from hypothesis import given, strategies as st
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.mixed import MixedVariableGA
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.mutation.pm import PM
from pymoo.operators.repair.rounding import RoundingRepair
from pymoo.operators.sampling.rnd import IntegerRandomSampling, PermutationRandomSampling

import deap_stop
import pymoo_stop as stop
from pymoo_stop.core.embedding import decode_one_hot, encode_one_hot
from pymoo_stop.core.variables import VariableCodec
from pymoo_stop.models.settings import SearchSettings
from pymoo_stop.search.neighborhood import Neighborhood


class Watched(ElementwiseProblem):
    def __init__(self, cost, **description):
        super().__init__(**description)
        self.cost, self.seen = cost, []

    def _evaluate(self, x, out, *args, **kwargs):
        self.seen.append(x.copy())
        out["F"] = self.cost(x)


def run(problem, algorithm, kb, **options):
    return stop.minimize(problem, algorithm, ("n_evals", 200), seed=1, knowledge_base=kb, quiet=True, **options)


def create_mixed_problem(variables):
    def compute_cost(x):
        return abs(np.log10(x["rate"]) + 3) + abs(x.get("layers", 7) - 7) + (x["metal"] != "tin") + x.get("on", 0)

    return Watched(compute_cost, vars=variables)


def test_model_keeps_its_history_when_its_variables_change():
    kb, rate = stop.KnowledgeBase(), Real(bounds=(1e-6, 1))
    before = {"metal": Choice(options=["tin", "lead"]), "on": Binary(), "rate": rate}
    first = run(create_mixed_problem(before), MixedVariableGA(20), kb, variables={"rate": "log"})
    target = create_mixed_problem(
        {"rate": rate, "layers": Integer(bounds=(1, 20)), "metal": Choice(options=["gold", "lead", "tin"])}
    )
    result = run(target, MixedVariableGA(20), kb, variables={"rate": "log"})
    assert target.seen[0]["metal"] == first.X["metal"] and target.seen[0]["rate"] == pytest.approx(first.X["rate"])
    assert result.F[0] == min(map(target.cost, target.seen)) < target.cost(target.seen[0])
    assert all(isinstance(x["layers"], np.integer) and 1 <= x["layers"] <= 20 for x in target.seen)


@pytest.mark.parametrize("is_permutation", [False, True])
def test_integers_stay_valid_and_are_not_repeated(is_permutation):
    rounded = {"vtype": float, "repair": RoundingRepair()}
    algorithm = GA(20, IntegerRandomSampling(), crossover=SBX(**rounded), mutation=PM(**rounded))
    if is_permutation:
        algorithm = GA(20, PermutationRandomSampling(), crossover=OrderCrossover(), mutation=InversionMutation())
    kb = stop.KnowledgeBase()
    for _ in range(3):
        problem = Watched(lambda x: abs(x - np.arange(12)).sum(), n_var=12, xl=0, xu=11, vtype=int)
        result = run(problem, algorithm, kb, method=stop.Auto(caution=False))  # A deferred point is repeated.
    x = np.array(problem.seen)
    moved = [tuple(event.x) for event in result.data["transfer"] if event.generator != "noise_check"]
    assert x.dtype.kind == "i" and x.min() >= 0 and x.max() <= 11 and len(set(moved)) == len(moved) > 10
    assert (np.sort(x) == np.arange(12)).all() == is_permutation
    assert result.F[0] < kb[0].best.f[0]


def test_method_that_cannot_serve_a_kind_names_one_that_can():
    kb, variables = stop.KnowledgeBase(), {"rate": Real(bounds=(1e-6, 1)), "metal": Choice(options=["tin", "lead"])}
    run(create_mixed_problem(variables), MixedVariableGA(20), kb)
    with pytest.raises(stop.InputError, match=r"WD does not apply .* choice\. Use auto"):
        run(create_mixed_problem(variables), MixedVariableGA(20), kb, method="WD")


def test_cma_es_needs_no_bounds():
    kb = stop.KnowledgeBase()
    for shift in 50, 50.1:
        problem = Watched(lambda x, shift=shift: ((x - shift) ** 2).sum(), n_var=3, xl=-np.inf, xu=np.inf)
        result = run(problem, CMAES(x0=np.zeros(3), sigma=20, normalize=False), kb)
    assert result.F[0] < 1e-8 < kb[0].best.f[0]

    toolbox, strategy = base.Toolbox(), cma.Strategy([0, 0, 0], 20)
    toolbox.register("evaluate", lambda x: (((np.array(x) - 50.2) ** 2).sum(),))
    toolbox.register("generate", strategy.generate, deap_stop.Individual)
    toolbox.register("update", strategy.update)
    deap_stop.inject(toolbox, knowledge_base=kb, budget=140)
    algorithms.eaGenerateUpdate(toolbox, 20, verbose=False)
    assert min(event.f for event in deap_stop.transfer_log(toolbox)) < 1e-6


def run_evolution(make, mutate, kb, **about):
    toolbox, seen = base.Toolbox(), []
    toolbox.register("population", lambda: [deap_stop.Individual(make()) for _ in range(20)])
    toolbox.register("evaluate", lambda one: seen.append(list(one)) or (len(repr(one)) + hash(one[0]) % 7,))
    toolbox.register("mate", lambda first, second: (first, second))
    toolbox.register("mutate", mutate)
    toolbox.register("select", tools.selTournament, tournsize=2)
    deap_stop.inject(toolbox, knowledge_base=kb, **about)
    deap_stop.record(toolbox, kb)
    algorithms.eaSimple(toolbox.population(), toolbox, 0, 1, 6, verbose=False)
    return seen, deap_stop.transfer_log(toolbox)


@pytest.mark.parametrize(
    ("make", "about", "is_valid"),
    [
        (lambda: [random.randint(0, 1) for _ in range(9)], {}, lambda x: set(x) <= {0, 1}),
        (lambda: [random.random() < 0.5 for _ in range(9)], {}, lambda x: True),
        (lambda: random.sample(range(1, 10), 9), {}, lambda x: sorted(x) == list(range(1, 10))),
        (lambda: [random.randint(0, 9), random.random()], {"bounds": (0, [9, 1])}, lambda x: x[0] <= 9 and x[1] <= 1),
        (
            lambda: [random.random(), random.choice("ab")],
            {"bounds": (0, 1), "variables": {"x": None, "letter": ["a", "b"]}},
            lambda x: x[1] in "ab",
        ),
    ],
)
def test_deap_genes_keep_their_types(make, about, is_valid):
    random.seed(0)
    kb = stop.KnowledgeBase()
    for _ in range(3):
        seen, log = run_evolution(make, lambda one: (one,), kb, **about)
    assert len(kb) == 3 and log
    assert all(is_valid(x) and list(map(type, x)) == list(map(type, make())) for x in seen)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [gp.Terminal(1, False, object)], "Trees"),
        (lambda: [random.random()], "bounds="),
        (lambda: [random.randint(5, 99)], "needs bounds"),
        (lambda: ["steel"], "List its options"),
    ],
)
def test_undeclared_deap_variables_are_refused(make, message):
    with pytest.raises(stop.InputError, match=message):
        run_evolution(make, lambda one: (one,), stop.KnowledgeBase())


def test_mean_of_choices_is_a_vote():
    space = VariableCodec([["a"]], None, {"letter": ["a", "b", "c"]}).space
    assert decode_one_hot(
        space, encode_one_hot(space, np.array([[0.0], [1.0], [1.0]])).mean(axis=0)[None]
    ).tolist() == [[1.0]]


@given(st.integers(0, 10**6), st.integers(2, 8))
def test_moves_are_new_and_valid(seed, size):
    rng, kb = np.random.default_rng(seed), stop.KnowledgeBase()
    variables = {f"stop {index}": "permutation" for index in range(size)} | {"n": "integer", "c": [3, 5, 7]}
    for _ in range(3):
        kb.add([[*rng.permutation(size), rng.integers(9), 5]], [0], bounds=(0, 8), variables=variables)
    sources = stop.Sources.of(kb, kb[0].space)
    unit = Neighborhood(sources.space, sources.best, SearchSettings(), rng).ask(sources.best[0], 1)
    x = sources.space.from_unit(unit)
    assert unit.min() >= 0 and unit.max() <= 1 and (np.sort(x[:, :size]) == np.arange(size)).all()
    assert len(np.unique(np.vstack([x, kb[0].best.x]), axis=0)) == len(x) + 1


def test_local_search_precedes_the_random_population_if_no_recombination_exists():
    kb = stop.KnowledgeBase()
    for _ in range(2):
        problem = Watched(lambda x: abs(x - np.arange(12)).sum(), n_var=12, xl=0, xu=11, vtype=int)
        algorithm = GA(20, PermutationRandomSampling(), crossover=OrderCrossover(), mutation=InversionMutation())
        result = run(problem, algorithm, kb)
    events = [(event.generator, event.evaluations) for event in result.data["transfer"]]
    assert events[:2] == [("start", 0), ("local_search", 1)]
