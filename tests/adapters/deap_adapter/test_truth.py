"""Counts and records are true, and only offspring are overwritten, however DEAP is driven."""

import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deap import algorithms, base, benchmarks, creator, tools
from helpers import get_small_instance
from hosts import DEAP, create_user_toolbox, deap_loop

import deap_stop
import pymoo_stop as stop

creator.create("TruthFitness", base.Fitness, weights=(-1.0, -1.0))
creator.create("TruthIndividual", list, fitness=creator.TruthFitness)


def create_hooked_toolbox(method="auto", prepare=None, **options):
    toolbox, points = create_user_toolbox()
    if prepare:
        prepare(toolbox)
    kb = stop.KnowledgeBase()
    deap_stop.inject(toolbox, method, knowledge_base=get_small_instance().knowledge_base, bounds=(-100, 100), **options)
    deap_stop.record(toolbox, kb)
    random.seed(1)
    return toolbox, points, kb


def evaluate_population(toolbox, population, mapper=None):
    changed = [individual for individual in population if not individual.fitness.valid]
    for individual, values in zip(changed, (mapper or toolbox.map)(toolbox.evaluate, changed), strict=True):
        individual.fitness.values = values
    return population


def run_generation(toolbox, population, mapper=None):
    return evaluate_population(
        toolbox, algorithms.varAnd(toolbox.select(population, len(population)), toolbox, 0.6, 0.3), mapper
    )


@pytest.mark.parametrize("name", DEAP)
def test_sensitivity_analysis_is_evaluated_as_it_is(name):
    toolbox, points, _ = create_hooked_toolbox("R")
    seen = []
    toolbox.decorate("evaluate", lambda evaluate: lambda one: seen.append(one) or evaluate(one))
    deap_loop(name, toolbox, 1, generations=6)
    for mapper in map, toolbox.map:
        probes = [toolbox.clone(seen[-1]) for _ in range(40)]
        for step, probe in enumerate(probes):
            probe[0] = float(step)
            del probe.fitness.values
        expected = [list(probe) for probe in probes]
        evaluate_population(toolbox, probes, mapper)
        assert points[-40:] == expected


@pytest.mark.parametrize("mapper", [None, map])
def test_islands_are_separate_runs(mapper):
    toolbox, points, kb = create_hooked_toolbox()
    demes = [evaluate_population(toolbox, deme, mapper) for deme in [toolbox.population(n=20) for _ in range(3)]]
    spent = [20] * 3
    for _ in range(8):
        for number, deme in enumerate(demes):
            before = len(points)
            deme[:] = run_generation(toolbox, deme, mapper)
            spent[number] += len(points) - before
        tools.migRing(demes, 3, tools.selBest)
    assert [run.evaluations[-1] for run in kb] == spent and [len(run) for run in kb] == [9] * 3


def test_threads_lose_nothing():
    with ThreadPoolExecutor(4) as pool:
        toolbox, points, kb = create_hooked_toolbox("R")
        population = evaluate_population(toolbox, toolbox.population(n=20), pool.map)
        for _ in range(6):
            population = run_generation(toolbox, population, pool.map)
    assert sorted(kb[0].points.x.tolist()) == sorted(points) and len(kb[0]) == 7
    assert len(deap_stop.transfer_log(toolbox)) >= 4


def test_children_built_anew_and_immigrants_stay_in_one_run():
    toolbox, points, kb = create_hooked_toolbox("R")
    population = evaluate_population(toolbox, toolbox.population(n=20))
    for _ in range(5):
        children = [deap_stop.Individual(0.9 * gene for gene in parent) for parent in toolbox.select(population, 20)]
        population = evaluate_population(toolbox, children)
    assert [run.evaluations[-1] for run in kb] == [120] and len(deap_stop.transfer_log(toolbox)) >= 4
    for _ in range(3):
        population = run_generation(toolbox, population)[2:] + evaluate_population(
            toolbox, [toolbox.individual() for _ in "ab"]
        )
    run_generation(toolbox, population)
    assert [run.evaluations[-1] for run in kb] == [len(points)]


@pytest.mark.parametrize("method", ["auto", "WD"])
def test_checkpoint_continues_recorded_run(method, tmp_path):
    def create_toolbox(directory):
        toolbox, points, _ = create_hooked_toolbox(method)
        deap_stop.record(toolbox, directory)
        return toolbox, points

    toolbox, points = create_toolbox(tmp_path / "runs")
    population = evaluate_population(toolbox, toolbox.population(n=12), map)
    for _ in range(2):
        population = run_generation(toolbox, population, map)
    checkpoint = pickle.dumps((population, random.getstate()))
    shutil.copytree(tmp_path / "runs", tmp_path / "copy")
    continuations = []
    for directory in tmp_path / "runs", tmp_path / "copy":
        toolbox, later = create_toolbox(directory)
        population, state = pickle.loads(checkpoint)
        random.setstate(state)
        for _ in range(6):
            population = run_generation(toolbox, population, map)
        continuations.append(later)
        (run,) = stop.KnowledgeBase.load(directory)
        assert run.points.x.tolist() == points + later and len(run) == 9 and deap_stop.transfer_log(toolbox)
    assert continuations[0] == continuations[1]


def test_history_has_the_genes_that_were_evaluated():
    history = tools.History()
    toolbox, _, _ = create_hooked_toolbox(
        "R", lambda reported: [reported.decorate(name, history.decorator) for name in ("mate", "mutate")]
    )
    population = toolbox.population(n=12)
    history.update(population)
    for _ in range(5):
        population = run_generation(toolbox, evaluate_population(toolbox, population))
        assert all(history.genealogy_history[one.history_index] == one for one in population)
    assert deap_stop.transfer_log(toolbox)


def cap_genes(individual):
    individual[:] = [min(gene, 0.0) for gene in individual]
    return individual


@pytest.mark.parametrize("how", ["mate", "mutate", "repair"])
def test_transferred_point_obeys_a_decorator_or_a_repair(how):
    def decorate_operator(toolbox):
        toolbox.decorate(how, lambda operator: lambda *args, **kwargs: tuple(map(cap_genes, operator(*args, **kwargs))))

    toolbox, _, _ = (
        create_hooked_toolbox(repair=cap_genes) if how == "repair" else create_hooked_toolbox(prepare=decorate_operator)
    )
    deap_loop("eaSimple", toolbox, 1, generations=5)
    assert max(event.x.max() for event in deap_stop.transfer_log(toolbox)) == 0


def test_loop_that_changes_every_offspring_is_told_why_nothing_is_transferred():
    toolbox, _, _ = create_hooked_toolbox("R")
    population = evaluate_population(toolbox, toolbox.population(n=10))
    with pytest.warns(UserWarning, match="Nothing is being transferred"):
        for _ in range(9):
            population = algorithms.varAnd(population, toolbox, 0, 1)
            for individual in population:
                individual[0] /= 2
            evaluate_population(toolbox, population)


def test_record_of_several_objectives_ends_with_the_real_population():
    toolbox, _ = create_user_toolbox(creator.TruthIndividual)
    toolbox.register("evaluate", benchmarks.kursawe)
    toolbox.register("select", tools.selNSGA2)
    deap_stop.record(toolbox, kb := stop.KnowledgeBase(), bounds=(-100, 100))
    random.seed(1)
    population, _ = algorithms.eaMuPlusLambda(toolbox.population(n=12), toolbox, 12, 12, 0.7, 0.3, 15, verbose=False)
    assert sorted(kb[0][-1].x.tolist()) == sorted(population) and len(kb[0]) == 16


def test_fixed_variable_stays_fixed_in_cma():
    toolbox, _ = create_user_toolbox()
    bounds = [3] + [-100] * 5, [3] + [100] * 5
    deap_stop.inject(toolbox, "WS-CMA-ES", knowledge_base=get_small_instance().knowledge_base, bounds=bounds)
    deap_loop("cma", toolbox, 1, generations=30)
    assert np.unique([event.x[0] for event in deap_stop.transfer_log(toolbox)]).tolist() == [3]
