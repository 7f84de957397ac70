import os
import random
import threading

import numpy as np
import pandas as pd
import pytest
from helpers import FOR_ANY_HOST, SMALL, Counted, get_small_instance
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from scipy.optimize import differential_evolution

import pymoo_stop as stop
from pymoo_stop.adapters.algorithms.names import ALGORITHMS, PEERS, get_host
from pymoo_stop.engine.assisted import SEARCHES
from pymoo_stop.methods.names import PAPER_METHODS
from pymoo_stop.utils import parallel

METHODS = [*PAPER_METHODS, *FOR_ANY_HOST, "E+D-M+OC-N", "WD+seed", "auto+seed-only"]
NOISY = "Quartic-Te-m2-5-6"


def compare(problems=SMALL, **options):
    return stop.compare(problems, **{"methods": "N", "runs": 2, "budget": 330, "jobs": 1, **options})


def test_run_depends_on_nothing_but_its_seed_problem_method_and_number(monkeypatch):
    complete = compare([NOISY, SMALL], methods=METHODS, runs=2)
    assert complete.query("method == 'N'")["best"].is_unique and complete["best"].nunique() > len(complete) / 2
    monkeypatch.setattr(parallel, "MIN_PARALLEL_SECONDS", -1)
    for part in compare(NOISY, methods=METHODS[::-1], runs=1), compare(NOISY, methods=METHODS, runs=2, jobs=2):
        assert len(part.merge(complete)) == len(part)
    assert not set(compare(seed=1)["best"]) & set(complete["best"])


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in ALGORITHMS
        if name not in (*SEARCHES, *PEERS, "local-search")
        and not get_host(name)[1].describe_incompatibility(get_small_instance().target)
    ],
)
@pytest.mark.slow
def test_every_algorithm_spends_exactly_its_budget_and_repeats(name):
    problem, states = (
        Counted(get_small_instance().target.optimum),
        (random.getstate(), np.random.get_state()[1].tolist()),
    )
    options = {
        "algorithms": name,
        "methods": "N,WD,warm+seed",
        "runs": 1,
        "knowledge_base": get_small_instance().knowledge_base,
        "own_runs": True,  # The check for runs of the target problem evaluates points outside any run.
    }
    runs = compare([problem], **options)
    finals = np.concatenate([200 * run[-1].x - 100 for run in options["knowledge_base"]])
    points = np.reshape(problem.points, (3, 330, 6))
    assert (runs["evaluations"] == 330).all() and abs(points).max() <= 100
    assert runs["best"].tolist() == pytest.approx(get_small_instance().target(points).min(axis=1))
    assert abs(points[1:, :, None] - finals).max(axis=3).min(axis=(1, 2)).max() < 1e-3
    assert runs.equals(compare([problem], **options))
    assert states == (random.getstate(), np.random.get_state()[1].tolist())


def test_noisy_runs_report_the_noise_free_value_of_their_best_point():
    runs = compare(NOISY, algorithms="ea,deap-ga", curves=True)
    assert runs["noise_free"].tolist() == [stop.get_instance(NOISY).target.noise_free(x) for x in runs["x"]]
    assert (runs["best"] - runs["noise_free"]).between(0, 1, "neither").all()


def test_instances_have_successive_seeds():
    runs = compare(instances=2, seed=5, curves=True)
    assert runs["instance"].tolist() == [0, 0, 1, 1]
    assert stop.get_instance(SMALL, seed=6).target(runs["x"][3]) == pytest.approx(runs["best"][3])


def scipy_de(objective, rng):
    differential_evolution(objective, list(zip(objective.lower, objective.upper, strict=True)), seed=rng)


def run_climber(objective, rng, transfer):
    x = rng.uniform(objective.lower, objective.upper, (1, objective.dim))
    f = objective(x)
    while True:
        near = np.clip(x + rng.normal(size=(4, objective.dim)), objective.lower, objective.upper)
        given, values = transfer(x, f, 4)
        x, f = np.vstack([x, near, given]), np.concatenate([f, objective(near), values])
        x, f = x[[f.argmin()]], f[[f.argmin()]]


class FirstSource(stop.Strategy):
    def propose(self, target):
        x = np.tile(self.sources.population(0, -1)[0], (len(target.x), 1, 1))
        return stop.Proposal(x, np.zeros((len(x), 1), int))


def test_user_defined_algorithms_and_methods():
    def select_farthest(sources, target):
        return -np.linalg.norm(target.mean[:, None] - sources.mean, axis=2)

    runs = compare(algorithms=[GA(10), scipy_de, run_climber], methods=["N", "auto", select_farthest, FirstSource])
    best = runs.groupby(["algorithm", "method"])["best"].max()
    assert list(best["scipy_de"].index) == ["N"] and list(best["GA"].index) == [
        "FirstSource",
        "N",
        "auto",
        "select_farthest",
    ]
    assert best["run_climber", "auto"] < best["run_climber", "N"] / 5 and (runs["evaluations"] == 330).all()


def test_infeasible_point_never_counts_as_the_best():
    problems = {"open": Counted([0, 0], constrained=True), "closed": Counted([100, 0], constrained=True)}
    with pytest.warns(UserWarning, match="2 of 4 runs found no finite, feasible value"):
        runs = compare(problems, budget=2000)
    best = runs.groupby("problem")["best"].min()
    assert 1 <= best["open"] < 1.5 and best["closed"] == np.inf
    summary = stop.summarize(runs)
    assert summary["group"].tolist() == [1, pd.NA]
    assert summary["note"].tolist() == ["", "no finite, feasible value in 2 of 2"]


def test_point_outside_the_bounds_is_counted_and_earns_nothing():
    def leave_bounds(objective, rng):
        assert objective([[5, 5], [0.5, 1], [np.nan, 0]]).tolist() == [np.inf, 36.25, np.inf]

    runs = compare([problem := Counted([5, 5], 0, 1)], algorithms=leave_bounds, runs=1, curves=True)
    assert runs.loc[0, ["best", "evaluations"]].tolist() == [36.25, 3] and np.array_equal(problem.points, [[0.5, 1]])


def test_instances_apply_also_with_a_knowledge_base():
    runs = compare(instances=3, runs=1, knowledge_base=get_small_instance().knowledge_base, curves=True)
    assert [stop.get_instance(SMALL, seed=i).target(x) for i, x in enumerate(runs["x"])] == pytest.approx(runs["best"])
    assert len(runs) == 3


def test_runs_of_the_very_problem_are_left_out_of_its_comparison():
    kb = stop.KnowledgeBase()
    for optimum in -50, 70:
        target = Counted([optimum] * 4)
        minimize(target, GA(20), ("n_evals", 600), seed=1, callback=stop.Recorder(kb))
    with pytest.warns(UserWarning, match="1 of the 2 runs .* solved Counted itself"):
        honest = compare([target], methods="WD", knowledge_base=kb)
    assert honest.equals(compare([target], methods="WD", knowledge_base=stop.KnowledgeBase([kb[0]])))
    assert compare([target], methods="R", knowledge_base=kb, own_runs=True)["best"].max() < honest["best"].min()


def test_run_that_raises_is_recorded_and_the_rest_go_on():
    def raise_sometimes(sources, target):
        if (target.x[:, 0, 0] > 0.5).any() and not target.generation:
            raise ZeroDivisionError("fragile")
        return target.random(len(sources))

    with pytest.warns(UserWarning, match="of 24 runs failed"):
        runs = compare("Ackley-Ta-m1-20-2", methods=["N", raise_sometimes], runs=12)
    failed = runs[runs["error"] != ""]
    assert (
        0 < len(failed) < 12
        and failed["best"].isna().all()
        and failed["error"].str.contains("in raise_sometimes").all()
    )
    assert stop.summarize(runs)["failed"].tolist() == [0, len(failed)]


def test_bend_stops_at_the_target():
    runs = stop.bend(algorithms="deap-cma,deap-cma-valley", runs=4, jobs=1)
    ert = stop.summarize(runs).set_index(["problem", "algorithm"])["ert"]
    assert runs["success"].all() and 500 < ert["rotated-cigar", "deap-cma"] < 850
    assert 3 * ert["bent-cigar", "deap-cma-valley"] < ert["bent-cigar", "deap-cma"] < 13_000


def test_capped_protocol_restarts_after_4000_evaluations():
    class Valley(Counted):
        def _evaluate(self, x, out, *args, **kwargs):
            self.points.extend(x)
            out["F"] = task(x)

    task, spreads = stop.get_instance("bent-cigar@upsilon=8").target, []
    for name in "deap-cma", "deap-cma-capped":
        compare([problem := Valley([0, 0], -5, 5)], algorithms=name, budget=4008, runs=1)
        spreads.append([np.std(problem.points[start : start + 6], axis=0).max() for start in (3996, 4002)])
    assert np.max(spreads[0]) < 0.2 and spreads[1][0] < 0.2 < spreads[1][1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithms": "pymoo-gaa"}, "Did you mean pymoo-ga"),
        ({"algorithms": [5]}, r"function of \(objective, rng\)"),
        ({"algorithms": [GA(), GA(10)]}, "dict of names"),
        ({"algorithms": [scipy_de], "methods": "WD"}, "only with the method N"),
        ({"methods": []}, "at least one method"),
        ({"methods": "N+seed"}, "must follow"),
        ({"methods": "nowhere:method"}, "No module named"),
        ({"problems": "zdt1", "algorithms": "ea"}, "takes one objective"),
        ({"problems": "welded-beam", "algorithms": "pymoo-moead"}, "no constraints"),
        ({"problems": "zdt1", "reference_point": [1, 2, 3]}, "3 numbers"),
        ({"problems": "ackley", "methods": "WD"}, "no sources"),
        ({"problems": "stop5", "k": 10**6, "methods": "WD"}, "GB of memory"),
        ({"runs": 0}, "runs must be"),
        ({"runs": 10**5, "instances": 10**5}, "GB of memory"),
        ({"problems": [get_small_instance()], "instances": 3}, "instances would change nothing"),
        ({"problems": "stop5@seed=2", "instances": 3}, "instances would change nothing"),
        ({"problems": "stop5", "k": 5, "knowledge_base": stop.KnowledgeBase()}, "k would change nothing"),
        ({"problems": "arm", "layout": "reference"}, "layout would change nothing"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "jobs and scheduler are mutually exclusive"),
        ({"jobs": 0}, "jobs must be"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(stop.InputError, match=message):
        compare(out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_frame_has_the_promised_columns():
    expected = pd.DataFrame({"problem": "stop5", "instance": 0, "algorithm": "ea", "method": "WD", "run": [0, 1]})
    assert compare("STOP_5", methods="wd", k=2).iloc[:, :5].equals(expected)


@pytest.mark.slow
def test_pymoos_cmaes_is_not_restarted_while_it_creeps_along_a_valley():
    runs = stop.compare(
        "bent-cigar@upsilon=4", algorithms="pymoo-cmaes", methods="N", runs=1, budget=30_000, target=1e-8
    )
    assert runs["success"].all() and runs["evaluations"][0] > 9720  # pycma's own limit at d = 2.


def test_algorithm_that_cannot_be_pickled_runs_here(monkeypatch):
    lock = threading.Lock()

    def run_with_lock(objective, rng):
        with lock:
            objective(rng.uniform(objective.lower, objective.upper))

    monkeypatch.setattr(parallel, "MIN_PARALLEL_SECONDS", -1)
    with pytest.warns(UserWarning, match="cannot pickle.*one core"):
        runs = compare(algorithms=run_with_lock, runs=4, jobs=2)
    assert runs.equals(compare(algorithms=run_with_lock, runs=4))


def test_worker_that_dies_gives_a_readable_error(monkeypatch):
    monkeypatch.setattr(parallel, "MIN_PARALLEL_SECONDS", -1)
    with pytest.raises(OSError, match="crashed or was killed"):
        list(parallel.parallel_map(os._exit, [1, 1], 2))
