"""Continuing an interrupted `SurrogateSearch`."""

import subprocess
import sys

import numpy as np
import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.problems.functional import FunctionalProblem

import pymoo_stop as stop

SCRIPT = """
import os, sys, pymoo_stop as stop
from pymoo.problems.functional import FunctionalProblem

def simulate(x):
    with open("evaluations", "a") as file:
        print(*x, file=file)
    if len(open("evaluations").readlines()) == int(sys.argv[1]):
        os._exit(9)
    return ((x - 0.3) ** 2).sum()

problem = FunctionalProblem(3, simulate, constr_ieq=[lambda x: x[0] - 0.2], xl=0, xu=1)
stop.minimize(problem, stop.SurrogateSearch(), ("n_evals", 30), seed=1, knowledge_base="runs", name="a", resume=True)
"""


def compute_cost(x):
    return ((x - 8) ** 2).sum()


class Model(FunctionalProblem):
    """Counts its evaluations, and raises KeyboardInterrupt instead of evaluation `max_count + 1`."""

    def __init__(self, objective=compute_cost, max_count=None, xu=10, **options):
        super().__init__(3, objective, xl=0, xu=xu, **options)
        self.max_count, self.points = max_count, []

    def _evaluate(self, x, out, *args, **kwargs):
        if len(self.points) == self.max_count:
            raise KeyboardInterrupt
        self.points.append(x.copy())
        super()._evaluate(x, out, *args, **kwargs)


def solve(problem, directory, budget=30, algorithm=None, **options):
    options = {"seed": 1, "name": "a", "quiet": True, "knowledge_base": directory} | options
    return stop.minimize(problem, algorithm or stop.SurrogateSearch(), ("n_evals", budget), **options)


def interrupt_run(problem, directory, **options):
    def raise_interrupt(algorithm):
        if algorithm.evaluator.n_eval >= 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve(problem, directory, callback=raise_interrupt, **options)
    return stop.KnowledgeBase.load(directory)[-1]


@pytest.mark.slow
def test_resume_after_kill_repeats_only_check_points(tmp_path):
    def run_script(directory, kill_count):
        directory.mkdir(exist_ok=True)
        command = [sys.executable, "-c", SCRIPT, str(kill_count)]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        assert process.returncode == (9 if kill_count else 0), process.stderr
        return process.stderr, (directory / "evaluations").read_text().splitlines()

    _, expected = run_script(tmp_path / "complete", 0)
    run_script(tmp_path / "killed", 18)
    message, actual = run_script(tmp_path / "killed", 0)
    assert "Continuing run 'a' after 17 evaluations; 3 more" in message
    assert set(actual[18:21]) <= set(expected[:17]) and actual[:17] + actual[21:] == expected[:27]
    (run,) = stop.KnowledgeBase.load(tmp_path / "killed" / "runs")
    assert (run.spent, run.about.finished) == (30, True)
    assert np.flatnonzero(run.table.origins == "resume_check").tolist() == [17, 18, 19]


def test_interrupted_run_is_only_source_by_default(tmp_path):
    interrupted = interrupt_run(Model(), tmp_path)
    problem = Model(lambda x: compute_cost(x) + 100)
    result = solve(problem, tmp_path)
    assert len(problem.points) == 30 and result.F[0] == compute_cost(result.X) + 100
    assert "interrupted after 20 evaluations; to continue it, pass name='a', resume" in result.data["transfer_summary"]
    solve(Model(), tmp_path, resume=True)
    assert [(run.id == interrupted.id, run.spent) for run in stop.KnowledgeBase.load(tmp_path)] == [(1, 30), (0, 30)]


@pytest.mark.parametrize("budget", [21, 23, 24, 40])
@pytest.mark.parametrize("batch", [1, 4])
def test_resumed_run_keeps_identity_edits_and_budget(tmp_path, batch, budget):
    interrupt_run(Model(lambda x: compute_cost(x + 1)), tmp_path, name="source", features={"load": 2})
    algorithm = stop.SurrogateSearch(batch=batch)
    interrupted = interrupt_run(Model(), tmp_path, algorithm=algorithm, features={"load": 1})
    interrupted.notes = "edited"
    stop.KnowledgeBase([interrupted]).save(tmp_path)
    problem = Model()
    result = solve(problem, tmp_path, budget, algorithm, resume=True)
    _, run = stop.KnowledgeBase.load(tmp_path)
    assert (run.id, run.notes, run.features, run.about.finished) == (interrupted.id, "edited", {"load": 1}, True)
    assert run.spent == len(run.points.x) == budget == 20 + len(problem.points) == result.algorithm.evaluator.n_eval
    assert run.points.f.tolist() == list(map(compute_cost, run.points.x)) and result.F[0] == run.points.f.min()


def test_equality_is_met_across_two_interruptions(tmp_path):
    options = {"objective": lambda x: -x.sum(), "constr_eq": [lambda x: x @ x - 3], "xu": 2}
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            solve(Model(max_count=15, **options), tmp_path, 80, resume=True)
    assert solve(Model(**options), tmp_path, 80, resume=True).F[0] == pytest.approx(-3, abs=0.05)
    (run,) = stop.KnowledgeBase.load(tmp_path)
    assert run.spent == 80 and run.table.h[:, 0] == pytest.approx((run.points.x**2).sum(axis=1) - 3)


@pytest.mark.parametrize(
    "old_objective",
    [
        lambda x: compute_cost(x + 1e-4),
        lambda x: 1e6 if x[0] > 5 else compute_cost(x),
        lambda x: np.nan if x[0] > 5 else compute_cost(x),
    ],
    ids=["other data", "penalty removed", "failure fixed"],
)
def test_changed_objective_is_refused_and_run_is_kept(tmp_path, old_objective):
    interrupted = interrupt_run(Model(old_objective), tmp_path)
    with pytest.raises(stop.InputError, match=r"the problem has changed: evaluation \d+ gave"):
        solve(Model(), tmp_path, resume=True)
    np.testing.assert_equal(stop.KnowledgeBase.load(tmp_path)[0].table, interrupted.table)
    solve(Model(old_objective), tmp_path, resume=True)
    assert [run.spent for run in stop.KnowledgeBase.load(tmp_path)] == [30]


@pytest.mark.parametrize("seed", range(3))
def test_noisy_objective_resumes_unless_shifted(tmp_path, seed):
    rng = np.random.default_rng(seed)
    interrupt_run(Model(lambda x: compute_cost(x) + rng.normal(0, 0.1)), tmp_path)
    with pytest.raises(stop.InputError, match="has changed"):
        solve(Model(lambda x: compute_cost(x) + rng.normal(10, 0.1)), tmp_path, resume=True)
    solve(Model(lambda x: compute_cost(x) + rng.normal(0, 0.1)), tmp_path, resume=True)
    assert [run.spent for run in stop.KnowledgeBase.load(tmp_path)] == [30]


def test_live_run_is_refused_in_this_and_other_processes(tmp_path):
    def try_to_resume(algorithm):
        if algorithm.evaluator.n_eval == 10:
            with pytest.raises(stop.InputError, match="its process is alive"):
                solve(Model(), tmp_path / "runs", resume=True)
            process = subprocess.run([sys.executable, "-c", SCRIPT, "0"], cwd=tmp_path, capture_output=True, text=True)
            assert "its process is alive" in process.stderr
            assert "interrupted" not in solve(Model(), tmp_path / "runs", 5).data["transfer_summary"]

    solve(Model(), tmp_path / "runs", 12, callback=try_to_resume)
    assert [run.spent for run in stop.KnowledgeBase.load(tmp_path / "runs")] == [12, 5]


@pytest.mark.parametrize(
    ("problem_options", "options", "message"),
    [
        ({"xu": 11}, {}, "other variables or bounds"),
        ({"constr_ieq": [sum]}, {}, r"= \(1, 0, 0\), not \(1, 1, 0\)"),
        ({}, {"features": {"load": 2}}, "has features="),
        ({}, {"budget": 20}, "already spent 20"),
        ({}, {"name": ""}, "requires name="),
        ({}, {"record": False}, "record=True"),
        ({}, {"algorithm": GA(10)}, "requires a new SurrogateSearch"),
    ],
)
def test_incompatible_call_is_refused_before_any_evaluation(tmp_path, problem_options, options, message):
    interrupt_run(Model(), tmp_path, features={"load": 1})
    problem = Model(**problem_options)
    with pytest.raises(stop.InputError, match=message):
        solve(problem, tmp_path, resume=True, **options)
    assert not problem.points
