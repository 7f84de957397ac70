"""`auto` as a user meets it, and its parts against values that are known independently."""

import random

import numpy as np
import pytest
from deap import algorithms, base, tools
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.problems.functional import FunctionalProblem

import deap_stop
import pymoo_stop as stop
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.models.prior import Prior
from pymoo_stop.models.settings import SearchSettings


def solve(name, algorithm, method="auto", budget=400):
    problem = stop.get_problem(name)
    kb = stop.KnowledgeBase(problem.knowledge_base)
    result = stop.minimize(
        problem, algorithm, ("n_evals", budget), seed=1, knowledge_base=kb, method=method, quiet=True
    )
    return result, kb[-1]


@pytest.mark.parametrize("algorithm", [GA(50), DE(50), CMAES()], ids=["GA", "DE", "CMA-ES"])
@pytest.mark.parametrize("name", ["drifting-bowl", "lotka-volterra", "pressure-vessel"])
@pytest.mark.slow
def test_auto_passes_warms_final_value_in_a_third_of_the_budget(name, algorithm):
    warm, _ = solve(name, algorithm, "warm")
    result, run = solve(name, algorithm)
    assert run.points.select_rows(slice(133)).best(1).f[0] <= warm.F[0]
    assert result.F[0] == run.points.best(1).f[0]


def test_auto_finds_the_springs_published_optimum():
    instance = stop.get_instance("spring")
    instance.target.features = {"load": 1.0, "deflection": 1.0}
    assert solve(instance, GA(50))[0].F[0] == pytest.approx(0.012665, rel=2e-3)


def test_local_search_preserves_population_diversity():
    result, _ = solve("drifting-bowl", GA(50), budget=200)
    assert result.F[0] / 2 < 1 < result.pop.get("X").std(axis=0).mean()


def create_deceptive_instance():
    levy, target = stop.get_family("levy"), np.random.default_rng(0).uniform(0.3, 0.7, 25)
    wrong = stop.Task.from_unit(levy, target + np.random.default_rng(1).uniform(-0.2, 0.2, 25))
    return stop.Instance("trap", stop.Task.from_unit(levy, target), [wrong] * 10, SourceSolver.from_options("ea", 5000))


def test_deceptive_point_is_deferred():
    methods = {"auto": stop.Auto(descent=False), "undeferred": stop.Auto(descent=False, caution=False)}
    best = stop.compare(create_deceptive_instance(), methods=methods, runs=4, jobs=1).groupby("method")["best"].median()
    assert 2 * best["auto"] < best["undeferred"]


def test_deferred_point_is_still_result():
    problem = stop.get_problem(create_deceptive_instance())
    algorithm = GA(50).setup(problem, termination=("n_evals", 5000), seed=1, callback=stop.TransferCallback())
    algorithm.next()
    algorithm.next()
    assert (
        algorithm.result().F[0] == min(event.f for event in algorithm.data["transfer"]) < algorithm.pop.get("F").min()
    )


@pytest.mark.parametrize("is_direct", [False, True])
def test_in_deap_every_individual_keeps_a_true_fitness(is_direct):
    random.seed(0)
    toolbox, hall = base.Toolbox(), tools.HallOfFame(1)
    instance = deap_stop.register(toolbox, "drifting-bowl", transfer="auto")
    if is_direct:
        toolbox.register("map", lambda function, members: [function(member) for member in members])
    population = toolbox.population(n=40)
    for _ in range(10):
        algorithms.eaSimple(population, toolbox, 0.9, 1.0, 1, halloffame=hall, verbose=False)
        assert [one.fitness.values[0] for one in population] == pytest.approx(instance.target(np.array(population)))
    assert hall[0].fitness.values[0] < 0.2  # Without transfer it is above 100.


def test_parts_have_names_and_must_be_switches():
    assert (stop.Auto().name, stop.Auto.points_only().name) == ("auto", "points")
    with pytest.raises(stop.InputError, match="descent must be True or False"):
        stop.Auto(descent="no")


def test_prediction_recovers_linear_optima():
    rng, kb = np.random.default_rng(0), stop.KnowledgeBase()
    features, slopes = rng.normal(size=(8, 2)), 0.05 * rng.normal(size=(2, 5))
    for row in features:
        kb.add([0.4 + row @ slopes], [0], features={"a": row[0], "b": row[1]})
    prior = Prior(stop.Sources.of(kb, kb[0].space), {"a": 0, "b": 0}, SearchSettings())
    assert prior.prediction.point == pytest.approx([0.4] * 5, abs=1e-4)


def get_first_values(method, algorithm, count):
    knowledge_base = stop.KnowledgeBase()
    for center in np.random.default_rng(0).uniform(0.4, 0.6, (40, 8)):
        knowledge_base.add([center], [0], bounds=(0, 1))
    problem = FunctionalProblem(8, lambda x: ((x - 0.5) ** 2).sum(), xl=0, xu=1)
    stop.minimize(
        problem, algorithm, ("n_evals", 300), seed=1, knowledge_base=knowledge_base, method=method, quiet=True
    )
    return knowledge_base[-1].points.f[:count]


@pytest.mark.parametrize(("switch", "others"), [("probes", {"blends": False}), ("blends", {})])
def test_each_source_of_points_helps(switch, others):
    options = {"descent": False, "steps": False} | others
    with_part, without_part = (
        get_first_values(stop.Auto(**options | {switch: is_enabled}), GA(50), 100).min() for is_enabled in (True, False)
    )
    assert 2 * with_part < without_part


def test_opening_transfers_in_the_first_generation():
    methods = {"auto": "auto", "late": stop.Auto(opening=False)}
    runs = stop.compare("drifting-bowl", algorithms="pymoo-ga", methods=methods, runs=1, budget=50, jobs=1)
    assert 10 * runs["best"][0] < runs["best"][1]


def test_cma_es_continues_from_the_best_transferred_point():
    with_part, without_part = (
        np.median(get_first_values(stop.Auto(descent=False, steps=False, gaussian=flag), CMAES(), 170)[-30:])
        for flag in (True, False)
    )
    assert 2 * with_part < without_part
