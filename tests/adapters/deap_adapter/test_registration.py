import array
import multiprocessing
import pickle
import random

import numpy as np
import pytest
from deap import algorithms, base, tools
from helpers import get_small_instance, run_python

import deap_stop
import pymoo_stop as stop


def create_toolbox(problem=None, **options):
    toolbox = base.Toolbox()
    deap_stop.register(toolbox, problem or get_small_instance(), **options)
    return toolbox


def solve(toolbox, seed=0):
    random.seed(seed)
    population, _ = algorithms.eaMuPlusLambda(toolbox.population(n=10), toolbox, 10, 10, 0.8, 0.2, 8, verbose=False)
    return tools.selBest(population, 1)[0].fitness.values[0]


@pytest.mark.parametrize("name", ["stop1", "stop6", "bent-cigar", "arm", "interval-coverage"])
def test_fitness_is_the_tasks_value_for_any_container(name):
    task, fitness = stop.get_instance(name).target, pickle.loads(pickle.dumps(deap_stop.Fitness(name)))
    x = task.box.from_unit(np.random.default_rng(0).random(task.dim))
    for genes in x.tolist(), array.array("d", x), x, np.repeat(x, 2)[::2]:
        assert fitness(genes) == (task(x),)
    for wrong in [1.0], np.zeros(task.dim + 1), "text", None:
        with pytest.raises(stop.InputError, match=f"{task.dim} numbers"):
            fitness(wrong)


def test_users_operators_stay_and_ours_are_replaced():
    toolbox = base.Toolbox()
    toolbox.register("select", tools.selBest)
    for name, dim in ("stop1", 50), ("stop5", 25):
        deap_stop.register(toolbox, name)
        assert toolbox.select.func is tools.selBest and len(toolbox.population(n=1)[0]) == dim
    toolbox.register("evaluate", lambda individual: (7,))
    with pytest.warns(UserWarning, match="keeps the evaluate"):
        deap_stop.register(toolbox, "stop5")
    assert toolbox.evaluate([]) == (7,)


def test_maximising_gives_the_negated_run():
    lowest = solve(create_toolbox(transfer="WD"))
    assert solve(create_toolbox(transfer="WD", maximize=True)) == -lowest
    assert solve(create_toolbox(transfer="WD", individual=deap_stop.MaxIndividual)) == -lowest
    assert lowest < solve(create_toolbox()) / 3


def test_toolbox_can_be_used_again_decorated_and_pickled():
    toolbox = create_toolbox(transfer="points")
    first = solve(toolbox)
    assert {solve(toolbox, seed) for seed in range(1, 5)} != {first}
    assert first == solve(toolbox) == solve(pickle.loads(pickle.dumps(toolbox)))
    toolbox.decorate("evaluate", tools.DeltaPenalty(lambda individual: True, 1e9))
    assert solve(toolbox) == first and deap_stop.transfer_log(toolbox)


@pytest.mark.slow
def test_spawned_pool_gives_the_same_noisy_run_whenever_it_is_registered():
    instance = stop.get_instance("Quartic-Ta-h2-4-3", source_budget=500)
    before, after = base.Toolbox(), create_toolbox(instance, transfer="E")
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        before.register("map", pool.map)
        deap_stop.register(before, instance, transfer="E")
        after.register("map", pool.map)
        assert solve(before) == solve(after) == solve(create_toolbox(instance, transfer="E"))


def test_evaluating_in_a_pool_behind_the_toolbox_is_refused():
    toolbox = create_toolbox(transfer=True)
    population = toolbox.population(n=4)
    with pytest.raises(stop.InputError, match=r"toolbox\.map"):
        for _ in range(5):
            population = [toolbox.clone(individual) for individual in population]
            pickle.dumps(toolbox.evaluate)  # What a pool does with it.


def test_deap_user_does_not_import_pymoo_pandas_or_matplotlib():
    code = """
import sys, deap_stop
from deap import algorithms, base
deap_stop.register(toolbox := base.Toolbox(), "stop5", k=2, transfer="auto")
algorithms.eaSimple(toolbox.population(n=6), toolbox, 0.5, 0.5, 2, verbose=False)
print({"pymoo", "pandas", "matplotlib"} & set(sys.modules))"""
    assert run_python(code).strip() == "set()"
