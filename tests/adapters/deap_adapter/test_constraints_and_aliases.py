"""`ConstrainedFitness`, constrained strategies, aliases of `evaluate`, and loops that cannot be recorded."""

import functools
import random

import numpy as np
import pytest
from deap import algorithms, base, cma, creator
from hosts import create_user_toolbox

import deap_stop

creator.create("CheckedFitness", base.ConstrainedFitness, weights=(-1.0,))
creator.create("CheckedIndividual", list, fitness=creator.CheckedFitness)
LIMIT = 10.0


def create_constrained_toolbox(method):
    """The optimum is at the origin, and the constraint is x[0] >= LIMIT. The sources allowed x[0] >= 0."""
    random.seed(1)
    np.random.seed(1)
    toolbox, points = create_user_toolbox(creator.CheckedIndividual, optimum=np.zeros(3))
    sources, recorded = deap_stop.KnowledgeBase(), deap_stop.KnowledgeBase()
    for first in 0.0, LIMIT + 0.5:
        sources.add([[first, 0, 0], [50, 50, 50]], [0, 1], bounds=(-100, 100))
    deap_stop.inject(toolbox, method, knowledge_base=sources)
    deap_stop.record(toolbox, recorded)
    return toolbox, points, recorded


def evaluate_checked(toolbox, population, *, evaluates_infeasible=False):
    for individual in [individual for individual in population if not individual.fitness.valid]:
        violations = (individual[0] < LIMIT,)
        if evaluates_infeasible or not any(violations):
            individual.fitness.values = toolbox.evaluate(individual)
        individual.fitness.constraint_violation = violations


@pytest.mark.parametrize("evaluates_infeasible", [False, True])
@pytest.mark.parametrize("method", ["auto", "R"])
def test_loop_checks_constraints_of_transferred_points(method, evaluates_infeasible):
    toolbox, points, recorded = create_constrained_toolbox(method)
    population = toolbox.population(n=20)
    for _ in range(10):
        evaluate_checked(toolbox, population, evaluates_infeasible=evaluates_infeasible)
        assert all(one.fitness.constraint_violation == (one[0] < LIMIT,) for one in population)
        population = algorithms.varAnd(toolbox.select(population, 20), toolbox, 0.9, 1.0)
    log = deap_stop.transfer_log(toolbox)
    assert {event.violation for event in log} == {0, 1} and recorded[0].spent == len(points)
    assert all(event.violation == (event.x[0] < LIMIT) for event in log)
    assert recorded[0].best.x[0, 0] >= LIMIT and recorded[0].best.f[0] <= (LIMIT + 0.5) ** 2


@pytest.mark.parametrize("method", ["N", "auto"])
def test_active_one_plus_lambda_strategy_keeps_feasible_parent(method):
    toolbox, points, recorded = create_constrained_toolbox(method)
    parent = creator.CheckedIndividual([12.0, 60.0, 60.0])
    parent.fitness.values = (7344.0,)
    strategy = cma.StrategyActiveOnePlusLambda(parent, 4.0, [0, 2, 0], lambda_=2)
    toolbox.register("generate", strategy.generate, ind_init=creator.CheckedIndividual)
    toolbox.register("update", strategy.update)
    for _ in range(12):
        population = toolbox.generate()
        evaluate_checked(toolbox, population)
        toolbox.update(population)
    assert strategy.parent[0] >= LIMIT and all(point[1] % 2 == 0 for point in points)
    assert recorded[0].spent == len(points) < 24
    assert (strategy.parent.fitness.values[0] <= (LIMIT + 0.5) ** 2) == (method == "auto")


def test_aliases_of_evaluate_compute_their_own_function():
    toolbox, _ = create_user_toolbox()
    toolbox.register("evaluate", lambda individual, offset=0: (sum(individual) + offset,))
    deap_stop.record(toolbox, kb := deap_stop.KnowledgeBase())
    toolbox.register("validate", toolbox.evaluate, offset=100)
    toolbox.register("score", toolbox.evaluate)
    negated = functools.wraps(toolbox.evaluate)(lambda individual: (-toolbox.evaluate(individual)[0],))
    population = toolbox.population(n=4)
    sums = np.sum(population, axis=1, keepdims=True)
    for function, expected in (toolbox.validate, sums + 100), (toolbox.score, sums), (negated, -sums):
        assert np.array(list(toolbox.map(function, population))) == pytest.approx(expected)
    assert kb[0].points.f == pytest.approx(np.tile(sums[:, 0], 2))


@pytest.mark.parametrize("way", ["team", "other function"])
def test_loop_that_cannot_be_recorded_warns(way):
    toolbox, _ = create_user_toolbox()
    toolbox.register("evaluate", lambda team: (float(np.sum(team)),))
    deap_stop.record(toolbox, deap_stop.KnowledgeBase())
    population = toolbox.population(n=10)
    with pytest.warns(UserWarning, match="neither recorded nor injected") as caught:
        for _ in range(3):
            for individual in population:
                individual.fitness.values = toolbox.evaluate([individual]) if way == "team" else (sum(individual),)
            population = algorithms.varAnd(toolbox.select(population, 10), toolbox, 0.5, 0.5)
    assert len(caught) == 1
