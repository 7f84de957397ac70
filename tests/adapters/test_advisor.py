import numpy as np
import pytest

import pymoo_stop as stop


def create_sources(*optima):
    kb = stop.KnowledgeBase()
    for number, optimum in enumerate(optima):
        kb.add([[optimum] * 2], [0], bounds=(0, 10), name=f"day {number}")
    return kb


def test_first_day_has_nothing_to_ask_and_the_second_starts_from_it(tmp_path):
    with stop.Advisor(tmp_path, bounds=(0, 10), name="monday", features={"load": 2}) as advisor:
        assert len(advisor.ask(5)) == 0
        advisor.tell([[1, 2], [3, 4], [5, 6]], [3, 2, 1], g=[0, -1, 1])
        advisor.tell([7, 8], 9, g=0)
    assert advisor.best.x.tolist() == [[3, 4]] and advisor.evaluations == 4
    advisor = stop.Advisor(tmp_path, bounds=(0, 10), budget=50, method="warm")
    assert advisor.ask(5).tolist() == [[3, 4]] and len(advisor.ask(5)) == 0
    advisor.tell([[9, 9], [3, 4]], [5, 1], g=[0, 0])
    (event,) = advisor.log
    assert (event.name, event.evaluations, event.f) == ("monday", 1, 1) and "monday" in advisor.summary()
    assert [run.features for run in stop.KnowledgeBase.load(tmp_path)] == [{"load": 2}, {}]


def test_failed_probe_is_tried_again_but_not_indefinitely():
    advisor = stop.Advisor(create_sources(3), bounds=(0, 10), method="warm", budget=1000)
    for step in range(400):
        x = advisor.ask(2)
        advisor.tell(np.vstack([x, [step / 40, 0]]), [np.nan] * len(x) + [1])
    assert [event.x.tolist() for event in advisor.log] == [[3, 3]] * 4


def test_source_is_known_by_its_index_in_the_knowledge_base():
    kb = stop.KnowledgeBase()
    kb.add([[9, 9]], bounds=(0, 10), name="guess")
    kb = stop.KnowledgeBase([*kb, *create_sources(3)])
    advisor = stop.Advisor(kb, bounds=(0, 10), method="warm", budget=20)
    for _ in range(2):
        x = advisor.ask(1)
        advisor.tell(x, [1])
    assert [(event.source, event.name) for event in advisor.log] == [(0, "guess"), (1, "day 0")]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda advisor: advisor.tell([1, 2, 3], 0), "must have 2 variables"),
        (lambda advisor: advisor.tell([[1, 2]], [0, 1]), r"f must have shape \(1,\)"),
        (lambda advisor: advisor.tell([1, 2], 0, g=1), r"constraints, .* = \(2, 1, 0,"),
        (lambda advisor: advisor.ask(-1), "count must be"),
        (lambda advisor: stop.Advisor(create_sources(), bounds=(0, 1), features={"load": np.nan}), "feature 'load'"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(call, message):
    advisor = stop.Advisor(create_sources(3), bounds=(0, 10))
    advisor.tell([1, 1], 0)
    with pytest.raises(stop.InputError, match=message):
        call(advisor)
    assert advisor.evaluations == 1
