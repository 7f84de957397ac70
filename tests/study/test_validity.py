"""Properties that make the runs of a study comparable."""

import time
import warnings

import moocore
import numba
import numpy as np
import pandas as pd
import pytest
from helpers import SMALL
from pymoo.problems.functional import FunctionalProblem

import pymoo_stop as stop
from pymoo_stop.catalog.names import SPECIAL, SUITE
from pymoo_stop.core.indicators import Hypervolume, IGDPlus
from pymoo_stop.core.values import Values
from pymoo_stop.engine.backbones import BACKBONES
from pymoo_stop.study.leakage import OwnRuns
from pymoo_stop.utils.jit import CpuTimer


@pytest.mark.parametrize("algorithm", ["ea", "de-rand", "pymoo-ga", "deap-ga"])
def test_methods_share_the_first_population_of_each_run(algorithm):
    runs = stop.compare(SMALL, algorithms=algorithm, methods="N,R,WD", runs=3, budget=50, jobs=1)
    best = runs.pivot_table("best", "run", "method")
    assert (best.nunique(axis=1) == 1).all() and best["N"].is_unique


@pytest.mark.parametrize("algorithm", ["ea", "pymoo-ga"])
def test_diagnostics_describe_the_transferred_points(algorithm):
    instance = stop.generate("sphere", "intra", "h1", dim=6, k=1)
    row = stop.compare(instance, algorithms=algorithm, methods="R", runs=1, budget=100).iloc[0]
    assert row[["transferred", "survival_rate"]].tolist() == [1, 1]
    assert row["source_similarity"] == pytest.approx(instance.similarities[0])


@pytest.mark.parametrize("algorithm", BACKBONES)
def test_results_do_not_depend_on_a_small_translation_of_the_cigar(algorithm):
    task = stop.get_instance("rotated-cigar").target

    class TranslatedCigar(stop.BaseTask):
        name = task.name
        box = task.box

        def values(self, x):
            return task.values(x - 0.001)

    problems = {"original": task, "translated": TranslatedCigar()}
    runs = stop.compare(problems, algorithms=algorithm, methods="N", runs=12, budget=3000, jobs=1)
    relabeled = runs.assign(algorithm=runs["problem"], problem="cigar", optimal_value=0.0)
    assert stop.summarize(relabeled, baseline="original")["p"][1] > 0.001
    assert algorithm != "bbob-pso" or (runs["best"] > 0).all()


def test_only_the_unshifted_benchmarks_have_a_centered_optimum():
    tasks = {name: stop.get_instance(name, k=1).target for name in (*SUITE, *SPECIAL)}
    centered = {name for name, task in tasks.items() if task.optimum is not None and (task.unit_optimum == 0.5).any()}
    assert centered == {"existing-sphere", "existing-ackley", "existing-rastrigin"}
    with pytest.warns(UserWarning, match="center of the bounds"):
        stop.compare("cigar@centered=true", algorithms="bbob-pso", methods="N", runs=1, budget=50)


def test_saved_cigar_preserves_optimum(tmp_path):
    instance = stop.get_instance("rotated-cigar", k=1, seed=3, source_budget=100)
    stop.save_instance(instance, tmp_path / "cigar")
    assert stop.get_instance(tmp_path / "cigar").target(instance.target.optimum) == 0


@pytest.mark.parametrize(("shift", "is_excluded"), [(0, True), (0.2, False)])
@pytest.mark.parametrize("variant", ["exact", "rounded", "noisy"])
def test_runs_of_the_target_problem_are_excluded(variant, shift, is_excluded):
    rng = np.random.default_rng(0)

    def compute_cost(x):
        return ((x - 3.2) ** 2).sum(axis=-1) + rng.normal(0, 0.01 * (variant == "noisy"), x.shape[:-1])

    x = 3.2 + rng.uniform(-3, 7.5, (200, 4)) * np.geomspace(1, 1e-6, 200)[:, None]
    table = pd.DataFrame(x + shift, columns=list("abcd")).assign(f=compute_cost(x))
    knowledge_base = stop.KnowledgeBase()
    table = table.map(lambda value: float(f"{value:.6g}")) if variant == "rounded" else table
    knowledge_base.add_table(table, minimize="f", quiet=True)
    knowledge_base.add(x[:9] + 1, np.arange(9.0), bounds=(0, 12))
    problem = FunctionalProblem(4, compute_cost, xl=0, xu=10)
    with warnings.catch_warnings(record=True, action="always") as caught:
        stop.compare(problem, methods="warm", knowledge_base=knowledge_base, runs=1, budget=60, jobs=1)
    assert [str(item.message)[:10] for item in caught if item.category is OwnRuns] == ["1 of the 2"] * is_excluded


def test_invalid_output_of_a_method_fails_its_runs():
    def compute_distances(sources, target):
        return np.full((len(target.x), len(sources)), np.nan)

    methods = {"nan": compute_distances, "outside": stop.Transfer("WD", how=lambda x, s, t, rng: x + 17)}
    with pytest.warns(UserWarning, match="2 of 2 runs failed"):
        errors = stop.compare(SMALL, methods=methods, runs=1, budget=200, jobs=1)["error"]
    assert "returned NaN distances" in errors[0] and "must be in the normalized space" in errors[1]


def test_local_search_is_measured_against_the_only_baseline():
    options = {"algorithms": "ea,local-search", "methods": "N,warm", "baseline": "warm", "runs": 2, "budget": 300}
    runs = stop.compare([SMALL, "pressure-vessel"], jobs=1, **options)
    rows = stop.summarize(runs).query("algorithm == 'local-search'")
    assert (runs["evaluations"] == 300).all()
    assert rows["median"].iloc[0] < 1e-8 and rows["feasible_rate"].iloc[1] == 1 and rows["speed_up"].notna().all()


def test_cpu_timer_excludes_compilation():
    start_time = time.thread_time()
    with CpuTimer() as timer:
        numba.njit(lambda x: x + 1)(1)
    assert 0 <= timer.seconds < (time.thread_time() - start_time) / 2


def test_indicators_match_moocore():
    rng = np.random.default_rng(0)
    known, front = np.abs(rng.normal(size=(2, 40, 5)))
    assert IGDPlus(known)(Values.of(front)) == pytest.approx(moocore.igd_plus(front, ref=known))
    scale = np.array([1000.0, 1, 1, 1, 0.01])
    expected = moocore.hypervolume(front * scale, ref=3 * scale)
    assert -Hypervolume(3 * scale)(Values.of(front * scale)) == pytest.approx(expected, rel=0.1)


def test_indicator_option_and_mismatch_error(tmp_path):
    options = {"problems": "zdt1", "methods": "N", "runs": 1, "budget": 200, "curves": True, "jobs": 1}
    run = stop.compare(indicator=lambda front: front.sum(axis=1).min(), **options).iloc[0]
    assert run["best"] == run["indicator"] == run["front"].sum(axis=1).min()
    assert stop.compare(indicator="IGD+", out=tmp_path, **options)["igd_plus"][0] < stop.compare(**options)["igd"][0]
    with pytest.raises(stop.InputError, match="another indicator"):
        stop.compare(out=tmp_path, **options)
