"""Points that are rounded, dropped, repeated, or told late and out of order."""

from collections import deque

import numpy as np
import pytest
from helpers import get_small_instance
from hosts import create_algorithm, create_counted_problem
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import pymoo_stop as stop

BUDGET = 120


class AskAndTell(RuleBasedStateMachine):
    """An `Advisor`, against a list of all that it has been told."""

    @initialize(method=st.sampled_from(["auto", "warm", "WD", "points"]), seed=st.integers(0, 9))
    def create_advisor(self, method, seed):
        self.knowledge_base = stop.KnowledgeBase(get_small_instance().knowledge_base)
        self.advisor = stop.Advisor(self.knowledge_base, bounds=(-100, 100), budget=BUDGET, method=method, seed=seed)
        self.rng = np.random.default_rng(seed)
        self.pending = []
        self.points = []
        self.values = []
        self.asked_count = 0

    def tell_point(self, x, fails=False):
        self.points.append(x)
        self.values.append(np.nan if fails else get_small_instance().target(x))
        self.advisor.tell(x, self.values[-1])

    @rule(count=st.integers(0, 8))
    def ask_points(self, count):
        points = self.advisor.ask(count)
        assert len(points) <= count and (np.abs(points) <= 100).all()
        assert len(np.unique(points, axis=0)) == len(points)
        recent = [x for x, asked_at in self.pending if len(self.points) - asked_at < 20]
        assert not any((x == other).all() for x in points for other in recent)
        self.pending += [(x, len(self.points)) for x in points]
        self.asked_count += len(points)

    @precondition(lambda self: self.pending)
    @rule(index=st.integers(0, 99), fails=st.booleans())
    def tell_pending_point(self, index, fails):
        event_count = len(self.advisor.log)
        self.tell_point(self.pending.pop(index % len(self.pending))[0], fails)
        assert len(self.advisor.log) <= event_count + 1

    @precondition(lambda self: self.pending)
    @rule(digits=st.integers(0, 10))
    def tell_all_rounded_and_reversed(self, digits):
        is_replicate = [any((x == point).all() for point in self.points) for x, _ in self.pending]
        event_count = len(self.advisor.log) + len(self.pending)
        while self.pending:
            self.tell_point(self.pending.pop()[0].round(digits))
        assert event_count - sum(is_replicate) <= len(self.advisor.log) <= event_count

    @precondition(lambda self: self.pending)
    @rule()
    def drop_point(self):
        self.pending.pop(0)

    @precondition(lambda self: self.points and not self.pending)
    @rule()
    def repeat_point(self):
        self.tell_point(self.points[-1])

    @rule(count=st.integers(1, 12))
    def tell_host_points(self, count):
        event_count = len(self.advisor.log)
        for x in self.rng.uniform(-100, 100, (count, 6)):
            self.tell_point(x)
        assert len(self.advisor.log) == event_count

    @invariant()
    def check_record(self):
        assert self.advisor.evaluations == len(self.points) and len(self.advisor.log) <= self.asked_count
        if self.points:
            run = self.knowledge_base[-1]
            np.testing.assert_equal((run.points.x, run.points.f), (np.array(self.points), np.array(self.values)))
            assert len(set(run.table.ids.tolist())) == len(run.table.ids)
            np.testing.assert_equal(self.advisor.best.f[0], np.fmin.reduce(self.values))
        for event in self.advisor.log:
            np.testing.assert_equal(
                (event.x, event.f), (self.points[event.evaluations], self.values[event.evaluations])
            )


TestAskAndTell = AskAndTell.TestCase
TestAskAndTell.settings = settings(max_examples=settings().max_examples // 2, stateful_step_count=30)


@pytest.mark.parametrize("change", ["none", "rounded", "single precision", "dropped"])
def test_advisor_converges_with_changed_points(change):
    task = get_small_instance().target
    rng = np.random.default_rng(0)
    advisor = stop.Advisor(get_small_instance().knowledge_base, bounds=(-100, 100), budget=400, record=False)
    for step in range(100):
        x = advisor.ask(4)
        x = {"rounded": x.round(6), "single precision": x.astype(np.float32), "dropped": x[step in (0, 30) :]}.get(
            change, x
        )
        x = np.vstack([x, rng.uniform(-100, 100, (1, 6))])
        advisor.tell(x, task(x))
    assert advisor.best.f[0] < 1e-2


def test_pending_asks_of_pymoo_give_distinct_points():
    problem = create_counted_problem()
    callback = stop.TransferCallback(knowledge_base=get_small_instance().knowledge_base)
    host = create_algorithm("ga.GA", n_offsprings=1).setup(
        problem, termination=("n_evals", 112), seed=1, callback=callback
    )
    host.tell(host.evaluator.eval(problem, host.ask()))
    pending = deque(host.ask() for _ in range(4))
    while host.has_next():
        host.tell(host.evaluator.eval(problem, pending.popleft()))
        pending.append(host.ask())
    assert len(np.unique(problem.points, axis=0)) >= 108 and len(callback.log) >= 20


def test_advisor_takes_every_kind_of_variable():
    variables = {"metal": ["tin", "lead", ("an", "alloy")], "n": "integer", "rate": "log", "on": "binary"}
    options = {"bounds": ([0, 1, 1e-4, 0], [0, 9, 1, 1]), "variables": variables}
    kb = stop.KnowledgeBase()
    with stop.Advisor(kb, **options) as advisor:
        advisor.tell(["tin", 2, 0.1, False], 5)
        advisor.tell({"n": 7, "metal": ("an", "alloy"), "on": True, "rate": 0.01}, 1)
        advisor.tell([["lead", 3, 0.5, True], ["tin", 4, 0.5, True]], [2, 3])
    assert advisor.best_x.tolist() == [("an", "alloy"), 7, 0.01, True]
    advisor = stop.Advisor(kb, budget=20, **options)
    x = advisor.ask(1)
    assert x.tolist() == [[("an", "alloy"), 7, pytest.approx(0.01), True]]
    advisor.tell(x, [1])
    assert len(advisor.log) == 1
    with pytest.raises(stop.InputError, match="each a number or an option"):
        advisor.tell(["gold", 2, 0.1, False], 5)


def test_advisor_takes_permutations():
    kb = stop.KnowledgeBase()
    with stop.Advisor(kb, variables="permutation", dim=4) as advisor:
        advisor.tell([[2, 0, 3, 1], [0, 1, 2, 3]], [1, 2])
        with pytest.raises(stop.InputError, match="each of 0 to 3 once"):
            advisor.tell([0, 0, 1, 2], 1)
    assert stop.Advisor(kb, variables="permutation", budget=10).ask(1).tolist() == [[2, 0, 3, 1]]
