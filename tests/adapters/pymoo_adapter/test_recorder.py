import numpy as np
import pytest
from helpers import Counted
from hosts import PYMOO, create_algorithm, create_counted_problem
from pymoo.optimize import minimize

import pymoo_stop as stop


@pytest.mark.parametrize("name", PYMOO)
def test_each_generation_is_recorded_with_its_own_values(name):
    kb, problem = stop.KnowledgeBase(), create_counted_problem(name)
    result = minimize(problem, create_algorithm(name), ("n_evals", 150), seed=1, callback=stop.Recorder(kb))
    (run,) = kb
    assert run.evaluations[-1] == len(problem.points) and len(run) == result.algorithm.n_gen - 1
    assert run.points.f == pytest.approx(problem.evaluate(run.points.x).squeeze())
    assert len(run[-1].x) > 1 and not np.array_equal(run[0].x, run[-1].x)


def test_recorder_in_the_constructor_with_history_adds_one_run_each_time():
    kb = stop.KnowledgeBase()
    host = create_algorithm("de.DE", callback=stop.Recorder(kb))
    for _ in range(2):
        minimize(create_counted_problem(), host, ("n_gen", 4), save_history=True)
    assert [len(run) for run in kb] == [4, 4]


def test_feasible_members_come_first():
    kb = stop.KnowledgeBase()
    minimize(
        Counted([0, 0], constrained=True), create_algorithm("ga.GA"), ("n_gen", 1), seed=1, callback=stop.Recorder(kb)
    )
    first = kb[0][0]
    assert (first.violation == np.maximum(1 - first.x[:, 0], 0)).all() and (np.diff(first.violation) >= 0).all()


def test_solve_record_and_solve_the_next_works_from_the_first_task():
    kb, rng, best = stop.KnowledgeBase(), np.random.default_rng(0), []
    both = stop.Callbacks(stop.Recorder(kb), stop.TransferCallback(knowledge_base=kb))
    optima = rng.uniform(-80, 80, (3, 8))
    for optimum in optima:
        minimize(Counted(optimum), create_algorithm("pso.PSO"), ("n_evals", 1200), seed=1, callback=both)
    drifted = Counted(optima[1] + rng.normal(0, 1, 8), -120, 90)
    for callback in stop.Callbacks(), both:
        best.append(minimize(drifted, create_algorithm("ga.GA"), ("n_evals", 200), seed=1, callback=callback).F[0])
    assert len(kb) == 4 and best[1] < best[0] / 10
    assert min(both.callbacks[1].log, key=lambda event: event.f).source == 1


def test_two_continuations_of_one_checkpoint_are_two_runs():
    kb = stop.KnowledgeBase()
    paused = create_algorithm("ga.GA").setup(
        create_counted_problem(), termination=("n_gen", 5), seed=1, callback=stop.Recorder(kb)
    )
    paused.next()
    paused.next()
    for _ in range(2):
        minimize(paused.problem, paused)
    assert [run.evaluations.tolist() for run in kb] == [[12, 24, 36, 48, 60]] * 2
