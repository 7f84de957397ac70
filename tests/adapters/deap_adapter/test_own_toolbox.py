import array
import itertools
import random

import numpy as np
import pytest
from deap import algorithms, base, cma, creator
from helpers import get_small_instance
from hosts import DEAP, create_algorithm, create_counted_problem, create_user_toolbox, deap_loop
from pymoo.optimize import minimize

import deap_stop
import pymoo_stop as stop

BOUNDS = (-100, 100)
for label, weights in ("Min", (-1.0,)), ("Max", (2.0,)), ("Two", (-1.0, 1.0)):
    creator.create(f"StopFitness{label}", base.Fitness, weights=weights)
creator.create("StopArray", array.array, typecode="d", fitness=creator.StopFitnessMin)
creator.create("StopNumpy", np.ndarray, fitness=creator.StopFitnessMin)
creator.create("StopMax", list, fitness=creator.StopFitnessMax)
creator.create("StopTwo", list, fitness=creator.StopFitnessTwo)


def create_injecting_toolbox(method="auto", **options):
    toolbox, points = create_user_toolbox(**options)
    deap_stop.inject(toolbox, method, knowledge_base=get_small_instance().knowledge_base, bounds=BOUNDS)
    return toolbox, points


@pytest.mark.parametrize("name", ["eaSimple", "cma", "one-plus-lambda", "pso"])
@pytest.mark.parametrize(("kind", "sign"), [(creator.StopArray, 1), (creator.StopNumpy, 1), (creator.StopMax, -1)])
def test_any_container_and_direction_gives_the_same_run(name, kind, sign):
    (baseline, expected), (toolbox, points) = create_injecting_toolbox(), create_injecting_toolbox(kind=kind, sign=sign)
    deap_loop(name, baseline, 1, generations=8)
    deap_loop(name, toolbox, 1, kind, generations=8)
    assert np.array(points) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("name", DEAP)
def test_each_run_is_recorded_completely(name):
    (toolbox, points), kb = create_user_toolbox(), stop.KnowledgeBase()
    deap_stop.record(toolbox, kb, bounds=BOUNDS)
    for seed in range(2):
        points.clear()
        count = deap_loop(name, toolbox, seed)
        assert len(kb) == seed + 1 and kb[seed].evaluations[-1] == count
        assert kb[seed].points.f == pytest.approx(get_small_instance().target(kb[seed].points.x))
        assert kb[seed][-1].f[0] == pytest.approx(get_small_instance().target(points).min())


def test_runs_recorded_in_one_framework_transfer_in_the_other():
    from_deap, from_pymoo, (toolbox, points) = stop.KnowledgeBase(), stop.KnowledgeBase(), create_user_toolbox()
    deap_stop.record(toolbox, from_deap, bounds=BOUNDS)
    deap_loop("cma", toolbox, 0, generations=80)
    both = stop.Callbacks(stop.TransferCallback(knowledge_base=from_deap), stop.Recorder(from_pymoo))
    assert minimize(create_counted_problem(), create_algorithm("ga.GA"), ("n_gen", 3), seed=1, callback=both).F[0] < 1
    deap_stop.inject(toolbox, knowledge_base=from_pymoo)
    points.clear()
    deap_loop("eaSimple", toolbox, 0, generations=2)
    assert get_small_instance().target(points).min() < 1


def test_several_objectives_are_recorded_as_minimised():
    (toolbox, _), kb = create_user_toolbox(creator.StopTwo), stop.KnowledgeBase()
    toolbox.register("evaluate", lambda individual: (individual[0], individual[1]))
    deap_stop.record(toolbox, kb, bounds=BOUNDS)
    deap_stop.inject(toolbox, knowledge_base=kb)
    for seed in range(2):
        deap_loop("eaSimple", toolbox, seed, generations=3)
    assert (kb[1].points.f == kb[1].points.x[:, :2] * [1, -1]).all() and deap_stop.transfer_log(toolbox)


def test_looking_at_an_individual_after_a_run_leaves_it_alone():
    toolbox, _ = create_injecting_toolbox("R")
    random.seed(0)
    population, _ = algorithms.eaSimple(toolbox.population(n=10), toolbox, 0.9, 0.5, 4, verbose=False)
    genes, events = [list(individual) for individual in population], len(deap_stop.transfer_log(toolbox))
    values = [toolbox.evaluate(individual) for individual in population] + toolbox.map(toolbox.evaluate, population)
    assert values == [individual.fitness.values for individual in population] * 2
    assert genes == population and len(deap_stop.transfer_log(toolbox)) == events


def test_rounded_copy_of_the_result_is_evaluated_as_it_is():
    toolbox, _ = create_injecting_toolbox("R")
    population, _ = algorithms.eaSimple(toolbox.population(n=2), toolbox, 0, 1, 4, verbose=False)
    for individual in population:
        individual[:] = rounded = [float(round(gene)) for gene in individual]
        assert toolbox.evaluate(individual)[0] == pytest.approx(get_small_instance().target(rounded), rel=1e-12)
        assert individual == rounded


def test_operators_that_build_new_individuals_stay_in_one_run():
    toolbox, _ = create_injecting_toolbox("R")
    toolbox.register("mutate", lambda individual: (deap_stop.Individual(0.9 * gene for gene in individual),))
    algorithms.eaSimple(toolbox.population(n=10), toolbox, 0, 1, 5, verbose=False)
    assert len(deap_stop.transfer_log(toolbox)) >= 4


def test_seeding_reports_its_evaluations_and_injection_goes_on_from_it():
    toolbox, points = create_injecting_toolbox("R")
    random.seed(0)
    population, spent = deap_stop.seed_population(toolbox, 20, "E", knowledge_base=get_small_instance().knowledge_base)
    assert spent == len(points) == 20 and len({tuple(individual) for individual in population}) == 20
    _, logbook = algorithms.eaSimple(population, toolbox, 0.9, 0.5, 3, verbose=False)
    assert spent + sum(logbook.select("nevals")) == len(points)
    assert [event.generation for event in deap_stop.transfer_log(toolbox)][:9] == [0] * 8 + [1]


def test_far_point_does_not_inflate_the_step_size():
    toolbox, _ = create_injecting_toolbox("R")
    np.random.seed(0)
    strategy = cma.Strategy(-get_small_instance().target.optimum, 1e-3)
    toolbox.register("generate", strategy.generate, deap_stop.Individual)
    toolbox.register("update", strategy.update)
    algorithms.eaGenerateUpdate(toolbox, 6, verbose=False)
    assert 1e-3 < strategy.sigma < 1


def test_valley_followers_trials_are_in_the_logbook():
    best, task = {False: [], True: []}, stop.get_instance("bent-cigar").target
    for follow, seed in itertools.product(best, range(5)):
        toolbox, values, strategy = base.Toolbox(), [], cma.Strategy([-2.0, 3.0], 0.5)
        toolbox.register("evaluate", lambda x, values=values: (values.append(task(x)) or values[-1],))
        toolbox.register("generate", strategy.generate, deap_stop.Individual)
        toolbox.register("update", strategy.update)
        if follow:
            deap_stop.follow_valley(toolbox)
        np.random.seed(seed)
        _, logbook = algorithms.eaGenerateUpdate(toolbox, 170, verbose=False)
        assert sum(logbook.select("nevals")) == len(values)
        best[follow].append(min(values[:1020]))
    assert np.median(best[True]) < 1e-3 * np.median(best[False])


def test_unsupported_toolbox_is_refused():
    toolbox, _ = create_user_toolbox()
    with pytest.raises(stop.InputError, match="knowledge_base="):
        deap_stop.inject(toolbox, bounds=BOUNDS)
    with pytest.raises(stop.InputError, match="Toolbox"):
        deap_stop.register("stop5", toolbox)

    toolbox, _ = create_injecting_toolbox()
    with pytest.raises(stop.InputError, match="structures"):
        toolbox.evaluate(deap_stop.Individual([[1.0], [2.0]]))
    strategy = cma.Strategy([0.0] * 6, 1)
    toolbox.register("generate", lambda: strategy.generate(deap_stop.Individual))
    with pytest.raises(stop.InputError, match="Register its own methods"):
        toolbox.generate()
    toolbox.register("generate", cma.StrategyMultiObjective(toolbox.population(n=2), 1).generate, deap_stop.Individual)
    with pytest.raises(stop.InputError, match="StrategyOnePlusLambda can"):
        toolbox.generate()
