"""Counts and records are true, and transferred points obey the host, however pymoo is driven."""

import gc

import cloudpickle
import numpy as np
import pytest
from helpers import Counted, get_small_instance
from hosts import create_algorithm, create_counted_problem
from pymoo.algorithms.moo.dnsga2 import DNSGA2
from pymoo.algorithms.moo.mopso_cd import MOPSO_CD
from pymoo.algorithms.soo.nonconvex.de import Variant
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.constraints.as_penalty import ConstraintsAsPenalty
from pymoo.constraints.eps import AdaptiveEpsilonConstraintHandling
from pymoo.core.evaluator import Evaluator
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.operators.mutation.pm import PM
from pymoo.optimize import minimize
from pymoo.problems.static import StaticProblem
from pymoo.termination import get_termination
from pymoo.termination.collection import TerminationCollection
from pymoo.termination.default import DefaultSingleObjectiveTermination

import pymoo_stop as stop


def create_sources():
    return get_small_instance().knowledge_base


def create_hooks(kb, method="auto"):
    return stop.Callbacks(stop.TransferCallback(method, knowledge_base=create_sources()), stop.Recorder(kb))


@pytest.mark.parametrize("by_hand", [False, True])
def test_outside_evaluator_is_counted(by_hand):
    kb = stop.KnowledgeBase()
    real = create_counted_problem()
    bare = Problem(n_var=6, xl=-100, xu=100)
    host = create_algorithm("ga.GA", sampling=stop.TransferSampling("E", knowledge_base=create_sources()))
    host.setup(bare, seed=1, callback=create_hooks(kb, "WD"))
    for _ in range(6):
        members = host.ask()
        f = real.evaluate(members.get("X"))
        members.set("F", f) if by_hand else Evaluator().eval(StaticProblem(bare, F=f), members)
        host.tell(infills=members)
    assert np.array_equal(kb[0].points.x, real.points) and kb[0].evaluations.tolist() == list(range(12, 73, 12))
    assert all(event.f == kb[0].points.f[event.evaluations] for event in host.data["transfer"])
    assert {event.generation for event in host.data["transfer"]} >= {0, 4}


@pytest.mark.parametrize("wrapper", ["penalty", "epsilon", "inside advance"])
def test_wrappers_and_inner_evaluations_are_counted(wrapper):
    kb = stop.KnowledgeBase()
    real = Counted(get_small_instance().target.optimum, constrained=wrapper != "inside advance")
    problem = ConstraintsAsPenalty(real, 10.0) if wrapper == "penalty" else real
    hosts = {
        "epsilon": AdaptiveEpsilonConstraintHandling(create_algorithm("de.DE")),
        "inside advance": DNSGA2(pop_size=12),
    }
    result = minimize(
        problem, hosts.get(wrapper, create_algorithm("ga.GA")), ("n_gen", 8), seed=1, callback=create_hooks(kb)
    )
    assert np.array_equal(kb[0].points.x, real.points) and kb[0].evaluations[-1] == len(real.points)
    assert result.data["transfer"]


def test_record_of_several_objectives_ends_with_the_results_front():
    kb = stop.KnowledgeBase()
    result = minimize(Counted([0, 0], objectives=2), MOPSO_CD(10), ("n_gen", 15), seed=1, callback=stop.Recorder(kb))
    assert set(map(tuple, result.F)) <= set(map(tuple, kb[0][-1].f))


class Capped(Repair):
    def _do(self, problem, x, **kwargs):
        assert kwargs.get("algorithm", problem) is not None
        return np.minimum(x, 0)


class NeedsAlgorithm(Repair):
    def _do(self, problem, x, algorithm, **kwargs):
        return np.minimum(x, 0)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ga.GA", {"repair": NeedsAlgorithm()}),
        ("ga.GA", {"mutation": PM(repair=Capped())}),
        ("de.DE", {"variant": Variant(repair=Capped())}),
    ],
)
def test_repair_is_obeyed_wherever_it_sits(name, options):
    result = stop.minimize(
        create_counted_problem(),
        create_algorithm(name, **options),
        ("n_gen", 6),
        seed=1,
        knowledge_base=create_sources(),
        record=False,
    )
    assert max(event.x.max() for event in result.data["transfer"]) == 0


@pytest.mark.parametrize("method", ["WD", "auto"])
@pytest.mark.parametrize(
    "budget",
    [
        ("n_evals", 12),
        ("n_evals", 100),
        ("n_gen", 1),
        ("n_gen", 7),
        DefaultSingleObjectiveTermination(n_max_evals=48),
        TerminationCollection(get_termination("n_evals", 48), get_termination("time", "00:01:00")),
    ],
)
def test_seeding_transfers_within_any_budget(budget, method):
    seeded = create_counted_problem()
    original = create_counted_problem()
    sampling = stop.TransferSampling(method, knowledge_base=create_sources())
    minimize(seeded, create_algorithm("ga.GA", sampling=sampling), budget, seed=1)
    minimize(original, create_algorithm("ga.GA"), budget, seed=1)
    assert len(original.points) - 12 < len(seeded.points) <= len(original.points) and len(sampling.log) >= 6


def test_after_its_pilot_seeding_with_e_picks_more_similar_sources_than_r():
    problem = stop.get_problem("stop5", k=40)
    similarity = {}
    for method in "ER":
        host = GA(50, stop.TransferSampling(method))
        logs = [minimize(problem, host, ("n_gen", 5), seed=seed).data["transfer"] for seed in range(10)]
        chosen = [event.source for log in logs for event in log if event.generation == 4]
        similarity[method] = problem.instance.similarities[chosen].mean()
    assert similarity["E"] > similarity["R"] + 0.15


def test_hook_that_pymoo_drops_says_so():
    with pytest.warns(UserWarning, match="TransferSampling was never called"):
        minimize(
            create_counted_problem(), create_algorithm("direct.DIRECT", sampling=stop.TransferSampling()), ("n_gen", 2)
        )
        gc.collect()
    paused = create_algorithm("ga.GA").setup(create_counted_problem(), termination=("n_gen", 2))
    callback = stop.TransferCallback(knowledge_base=create_sources())
    minimize(paused.problem, paused, callback=callback)
    with pytest.warns(UserWarning, match="TransferCallback was never called"):
        assert not callback.log


@pytest.mark.parametrize("method", ["WS-CMA-ES", "auto"])
@pytest.mark.parametrize("options", [{}, {"fixed_variables": {0: 0.75}}])
def test_fixed_variable_stays_fixed_in_cmaes(options, method):
    problem = create_counted_problem()
    if not options:
        problem.xl[0] = problem.xu[0] = 50
    host = create_algorithm("cmaes.CMAES", **options)
    callback = stop.TransferCallback(method, knowledge_base=create_sources())
    minimize(problem, host, ("n_evals", 400), seed=1, callback=callback)
    assert {event.x[0] for event in callback.log} == {50} and len(problem.points) >= 400


def test_restored_cmaes_ends_as_the_original_does():
    host = create_algorithm("cmaes.CMAES").setup(
        create_counted_problem(), termination=("n_gen", 14), seed=1, callback=create_hooks(stop.KnowledgeBase())
    )
    for _ in range(3):
        host.next()
    assert host.opt[0].f >= cloudpickle.loads(cloudpickle.dumps(host)).run().F
