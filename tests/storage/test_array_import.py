import copy

import numpy as np
import pytest

import pymoo_stop as stop
from pymoo_stop.sources.sources import Sources

X = np.array([[0.1], [0.2], [0.3], [0.4]])


def get_order(f, **options):
    return (10 * stop.KnowledgeBase().add([X], [f], **options)[0].x[:, 0]).round().tolist()


def test_members_are_ordered_by_violation_then_by_front_with_nan_last():
    assert get_order([3, np.nan, -np.inf, 1]) == [3, 4, 1, 2]
    assert get_order([1, 2, 3, 4], violation=[[2, 1, 0, 0]]) == [3, 4, 2, 1]
    assert get_order([5, 1, 9, 0], violation=[[-1, -0.5, -4, 0.1]]) == [2, 1, 3, 4]
    assert get_order([[3, 3], [0, 5], [np.nan, 0], [2, 2]]) == [2, 4, 1, 3]


def test_generations_may_differ_in_size_and_are_copied():
    x = X.copy()
    run = stop.KnowledgeBase().add([x, x[:2]], [[1, 2, 3, 4], [1, 2]])
    x[:] = 0
    assert run.evaluations.tolist() == [4, 6] and (run[1].x == X[:2]).all()


def test_deep_copy_returns_same_knowledge_base():
    kb = stop.KnowledgeBase()
    assert copy.deepcopy({"kb": kb})["kb"] is kb


@pytest.mark.parametrize(("align", "expected"), [(None, [5, 8]), ("native", [5, 8]), ("box", [4, 7.2])])
def test_recorded_points_keep_their_value_unless_aligned_by_box(align, expected):
    kb, box = stop.KnowledgeBase(), stop.Space((0, 8), 2)
    kb.add([[[5, 9]]], [[0]], bounds=(0, 10))
    assert box.from_unit(Sources.of(kb, box, align).population(0, -1))[0] == pytest.approx(expected)


def test_generated_sources_keep_normalized_position_unless_aligned_natively():
    kb, box = stop.get_instance("Sphere-Ta-m1-2-1", source_budget=50).knowledge_base, stop.Space((-200, 200), 2)
    assert Sources.of(kb, box).population(0, 0) == pytest.approx(kb[0][0].x)
    assert Sources.of(kb, box, "native").population(0, 0) == pytest.approx(0.25 + kb[0][0].x / 2)


def test_sources_are_compared_by_evaluations_spent():
    kb = stop.KnowledgeBase()
    kb.add(X[:, None], np.zeros((4, 1)), evaluations=[10, 20, 30, 40])
    kb.add(X[:2, None], np.zeros((2, 1)), evaluations=[25, 50])
    sources = Sources.of(kb, stop.Space((0, 1), 1))
    assert [sources.at(n).mean[:, 0].tolist() for n in (5, 30, 99)] == [[0.1, 0.1], [0.3, 0.1], [0.4, 0.2]]


def test_recorded_similarities():
    kb = stop.KnowledgeBase()
    for best in 2, 9, 5:
        kb.add([[[best], [0]]], [[0, 1]], bounds=(0, 10))
    assert stop.recorded_similarities(kb) == pytest.approx([0.7, 0.6])


@pytest.mark.parametrize(
    ("x", "f", "options", "message"),
    [
        (X[:, 0], X[:, 0], {}, r"\(generations, size, dim\)"),
        ([X], [[1, 2]], {}, "f must have shape"),
        ([X * 100], [X[:, 0]], {}, "bounds="),
        ([X * np.nan], [X[:, 0]], {}, "NaN"),
        ([X], [X[:, 0]], {"bounds": (1, 0)}, "lower <= upper"),
    ],
)
def test_invalid_run_is_refused_without_side_effect(x, f, options, message):
    kb = stop.KnowledgeBase()
    kb.add([X], [X[:, 0]])
    with pytest.raises(stop.InputError, match=message):
        kb.add(x, f, **options)
    assert len(kb) == 1
