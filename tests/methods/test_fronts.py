import random
from functools import cache, partial

import moocore
import numpy as np
import pytest
from deap import algorithms, base, tools
from helpers import create_batch, create_knowledge_base, create_unit_sources
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from pymoo.util.ref_dirs import get_reference_directions
from scipy.optimize import linear_sum_assignment

import deap_stop
import pymoo_stop as stop
from pymoo_stop.methods.front_maps import transport_plan
from pymoo_stop.methods.names import get_strategy

DIRECTIONS = get_reference_directions("das-dennis", 2, n_partitions=19)
SIZED = "nsga2.NSGA2 spea2.SPEA2 sms.SMSEMOA age.AGEMOEA age2.AGEMOEA2 gde3.GDE3 nsde.NSDE dnsga2.DNSGA2 cmopso.CMOPSO "
PYMOO = {name: {"pop_size": 20} for name in (SIZED + "mopso_cd.MOPSO_CD omni.OmniOptimizer kgb.KGB").split()}
PYMOO |= {
    name: {"ref_dirs": DIRECTIONS}
    for name in ["nsga3.NSGA3", "unsga3.UNSGA3", "moead.MOEAD", "rvea.RVEA", "ctaea.CTAEA", "nsder.NSDER"]
}
PYMOO["rnsga2.RNSGA2"] = {"ref_points": np.array([[0.02, 3]]), "pop_size": 20}
PYMOO["rnsga3.RNSGA3"] = {"ref_points": np.array([[0.02, 3]]), "pop_per_ref_point": 18}


@cache
def get_crane():
    return stop.get_instance("crane-move", k=4)


def compute_hypervolume(f):
    return moocore.hypervolume(f, ref=[0.1, 10])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PYMOO)
@pytest.mark.slow
def test_front_reaches_the_result_of_each_pymoo_algorithm(name):
    module, kind = name.split(".")
    make = partial(getattr(pytest.importorskip(f"pymoo.algorithms.moo.{module}"), kind), **PYMOO[name])
    run = partial(stop.minimize, stop.get_problem(get_crane()), termination=("n_evals", 300), quiet=True)
    volumes = []
    for seed in 1, 2:
        baseline, transferred = (run(make(), method=method, seed=seed).algorithm for method in ("N", "auto"))
        assert transferred.evaluator.n_eval <= baseline.evaluator.n_eval + 20
        volumes.append([compute_hypervolume(algorithm.pop.get("F")) for algorithm in (baseline, transferred)])
    baseline_volume, transferred_volume = np.median(volumes, axis=0)
    assert transferred_volume > 1.1 * baseline_volume


@pytest.mark.parametrize("select", [tools.selNSGA2, tools.selSPEA2, tools.selNSGA3WithMemory(DIRECTIONS)])
def test_front_reaches_the_population_of_each_deap_selection(select):
    found = []
    for method in "N", "auto":
        random.seed(1)
        np.random.seed(1)
        toolbox = base.Toolbox()
        toolbox.register("select", select)
        deap_stop.register(toolbox, get_crane(), transfer=method)
        population, _ = algorithms.eaMuPlusLambda(
            toolbox.population(n=20), toolbox, 20, 20, 0.7, 0.3, 14, verbose=False
        )
        f = np.array([member.fitness.values for member in population])
        assert f == pytest.approx(get_crane().target(population))
        found.append(compute_hypervolume(f))
    assert found[1] > 1.2 * found[0]


def test_deap_draws_one_noise_for_all_objectives():
    fitness = deap_stop.Fitness("mstop12", k=1)
    noise = np.subtract(fitness([0.0] * 50), fitness.evaluate_without_noise([0.0] * 50))
    assert 0 < noise[0] < 1 and noise == pytest.approx([noise[0]] * 3)


@pytest.mark.parametrize("method", ["warm", "auto", "WD"])
def test_run_goes_on_from_an_earlier_front(method):
    problem, kb = stop.get_problem("zdt1"), stop.KnowledgeBase()
    first = minimize(problem, NSGA2(30), ("n_gen", 150), seed=1, callback=stop.Recorder(kb))
    samplings = first.X, stop.TransferSampling(method, knowledge_base=kb)
    by_hand, ours = (
        minimize(problem, NSGA2(30, sampling=run_points), ("n_evals", 600), seed=2).F for run_points in samplings
    )
    assert moocore.igd(ours, ref=problem.pareto_front()) < 2 * moocore.igd(by_hand, ref=problem.pareto_front())


def test_auto_takes_each_stretch_from_the_source_that_serves_it():
    problem, kb = stop.get_problem("zdt1", n_var=40), stop.KnowledgeBase()
    position = np.linspace(0, 1, 21)
    for is_good in position <= 0.5, position >= 0.5:
        x = np.column_stack([position, np.tile(np.where(is_good, 0, 0.02), (39, 1)).T])
        kb.add(x, np.column_stack([position, 1 - np.sqrt(position)]))
    method = stop.Auto(blends=False, descent=False, steps=False)
    log = stop.minimize(problem, NSGA2(30), ("n_gen", 5), seed=1, knowledge_base=kb, method=method, quiet=True).data[
        "transfer"
    ]
    good = {event.x[0] for event in log if not event.x[1]}
    assert len(good) >= 19 and len(log) - len(good) <= 12


def test_useless_fronts_cost_few_evaluations():
    result = stop.minimize(
        stop.get_problem("mstop6", k=20, dim=10, source_budget=1000), NSGA2(50), ("n_evals", 5000), seed=1, quiet=True
    )
    assert 0 < len(result.data["transfer"]) < 400


@pytest.mark.parametrize("name", ["AE", "MSSTO"])
def test_map_recovers_a_linear_relation(name):
    rng = np.random.default_rng(0)
    s, matrix = rng.random((30, 3)), rng.random((3, 3)) / 3
    strategy = get_strategy(name).create_started_copy(create_unit_sources(create_knowledge_base([s])), 1)
    assert strategy.propose(create_batch([s @ matrix], generation=8)) is None
    assert strategy.propose(create_batch([s @ matrix], generation=9)).x[0] == pytest.approx((s @ matrix)[:10], abs=1e-4)


def test_transport_plan_sums_to_one_and_nears_the_best_pairing():
    cost = np.random.default_rng(0).random((8, 8))
    plan = transport_plan(cost)
    assert plan.sum(axis=0) == pytest.approx(1, abs=1e-5) and plan.sum(axis=1) == pytest.approx(1)
    scaling = np.log(plan) + cost / 0.1
    assert scaling - scaling[0] - scaling[:, :1] + scaling[0, 0] == pytest.approx(0, abs=1e-9)
    assert transport_plan(30 * cost + 500).argmax(axis=1).tolist() == linear_sum_assignment(cost)[1].tolist()
