"""What must hold for the engine, the Advisor, and every supported algorithm of both frameworks."""

import numpy as np
import pytest
from helpers import FOR_ANY_HOST, get_small_instance
from hosts import DEAP, HOSTS, run

import pymoo_stop as stop
from pymoo_stop.engine.backbones import BACKBONES
from pymoo_stop.methods.names import PAPER_METHODS


class Greedy(stop.Strategy):
    """Takes all the room that it is given."""

    def propose(self, target):
        return stop.Proposal(target.random(target.room, 6), np.zeros((len(target.x), target.room), int))


def check_trial(trial):
    assert trial.counted == len(trial.points) and len(trial.log) > 0
    for event in trial.log:
        assert (trial.points[event.evaluations] == event.x).all() and abs(event.x).max() <= 100
        assert np.ravel(event.f)[0] == pytest.approx(get_small_instance().target(event.x))
        assert -1 <= event.source < 8


@pytest.mark.parametrize("method", ["WD", pytest.param("auto", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", HOSTS)
def test_points_are_evaluated_counted_and_repeatable(name, method):
    trial = run(name, 0, method)
    check_trial(trial)
    assert np.array_equal(trial.points, run(name, 0, method).points)
    assert len(trial.log) <= max(trial.counted, 300 * (method == "auto")) / 2  # It may spend half of a known budget.


@pytest.mark.parametrize("name", HOSTS)
def test_empty_knowledge_base_changes_nothing(name):
    trial = run(name, 1, "auto", stop.KnowledgeBase())
    assert not trial.log and np.array_equal(trial.points, run(name, 1, "N").points)


@pytest.mark.parametrize("name", [name for name in HOSTS if name not in BACKBONES])
def test_transfer_takes_at_most_half_at_any_time(name):
    trial = run(name, 1, Greedy())
    ends = {event.generation: count for count, event in enumerate(trial.log, 1)}
    firsts = {event.generation: event.evaluations for event in reversed(trial.log)}
    assert trial.counted / 4 < len(trial.log) <= (trial.counted + 1) / 2
    assert all(count <= (firsts[generation] + 28) / 2 for generation, count in ends.items())


@pytest.mark.parametrize(
    "method",
    [*PAPER_METHODS[1:], *FOR_ANY_HOST, "OC+D-G+M2-A", "R+F-2", "R+F-5"],
)
@pytest.mark.parametrize("name", ["callback", "cmaes.CMAES", "g3pcx.G3PCX", "eaSimple", "cma", "Advisor"])
@pytest.mark.slow
def test_every_method_works_in_every_kind_of_host(name, method):
    check_trial(run(name, 1, method))


@pytest.mark.parametrize("name", ["ea", "Advisor", "ga.GA", "de.DE", "pso.PSO", "cmaes.CMAES", *DEAP])
def test_solved_copy_of_the_problem_helps(name):
    target = get_small_instance().target
    kb = stop.KnowledgeBase()
    kb.add(
        target.box.clip_points(target.optimum + np.random.default_rng(0).normal(0, 0.01, (10, 6))),
        range(10),
        bounds=(-100, 100),
    )
    assert target(run(name, 1, "auto", kb).points).min() < 0.01 < target(run(name, 1, "N").points).min()


@pytest.mark.parametrize("name", ["ea", "Advisor", "callback", "ga.GA", "cmaes.CMAES", "eaSimple", "cma"])
def test_known_points_are_all_tried(name):
    known = np.linspace(-90, 90, 14 * 6).reshape(14, 6)
    kb = stop.KnowledgeBase()
    kb.add(known, bounds=(-100, 100))
    points = run(name, 1, "auto", kb).points
    assert all(np.isclose(points, x).all(axis=1).any() for x in known)
