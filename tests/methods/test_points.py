import numpy as np
from helpers import create_batch, create_knowledge_base, create_unit_sources

import pymoo_stop as stop
from pymoo_stop.methods.names import get_strategy


def compute_medians(problem, methods, **options):
    return stop.compare([problem], methods=methods, runs=60, jobs=1, **options).groupby("method")["best"].median()


def test_points_beats_the_papers_selectors_where_sources_are_similar():
    best = compute_medians("stop2", ["points", "WD", "E"])
    assert 2 * best["points"] < min(best["WD"], best["E"])


def test_random_sources_give_it_nothing():
    junk = stop.KnowledgeBase()
    for x in np.random.default_rng(0).uniform(-32, 32, (100, 1, 5, 25)):
        junk.add(x, np.zeros((1, 5)), bounds=(-32, 32))
    best = compute_medians("stop5", ["points", "N"], knowledge_base=junk)
    assert 0.7 < best["N"] / best["points"] < 1.4


def test_many_runs_on_one_wrong_task_do_no_more_harm_than_with_a_selector():
    ackley, rng = stop.get_family("ackley"), np.random.default_rng(0)
    wrong = stop.generate(ackley, "intra", "h1", dim=25, k=50)
    wrong.sources = (stop.Task(ackley, np.zeros(25)),) * 50
    target = stop.Task(ackley, rng.uniform(-25, 25, 25))
    best = compute_medians(target, ["points", "E"], knowledge_base=wrong.knowledge_base)
    assert best["points"] < 1.5 * best["E"]


def test_near_duplicates_are_probed_one_a_generation_and_blended_as_little():
    rng = np.random.default_rng(0)
    strategy = get_strategy("points").create_started_copy(
        create_unit_sources(create_knowledge_base(0.5 + 0.001 * rng.random((50, 1, 5)))), 1
    )
    population = 0.5 + 0.2 * (rng.random((1, 50, 5)) - 0.5)
    assert strategy.propose(create_batch(population, room=50)).used.sum() == 2


def test_points_stops_without_improvement():
    rng = np.random.default_rng(0)
    strategy, spent = (
        get_strategy("points").create_started_copy(
            create_unit_sources(create_knowledge_base(rng.random((500, 2, 2)))), 1
        ),
        [],
    )
    for generation in range(100):
        proposal = strategy.propose(create_batch(rng.random((1, 50, 2)), generation=generation, room=50))
        spent.append(0 if proposal is None else proposal.used.sum())
        if proposal is not None:
            strategy.observe(np.where(proposal.used, 1e9, np.nan))
    assert spent[0] == 36 and sum(spent) < 60 and sum(spent[20:]) <= 6


def test_points_probes_the_nearest_source_first_and_repeats_a_point_that_the_host_lost():
    strategy = get_strategy("points").create_started_copy(
        create_unit_sources(create_knowledge_base([[[0.9]], [[0.4]]])), 1
    )
    proposal = strategy.propose(create_batch([[[0.1]]], room=1))
    assert proposal.x[proposal.used].tolist() == [[0.4]]
    strategy.observe(np.where(proposal.used, -1.0, np.nan))
    proposal = strategy.propose(create_batch([[[0.1]]], room=2))
    assert proposal.x[proposal.used].tolist() == [[0.4], [0.9]]
