import math

import numpy as np
import pytest
from helpers import create_batch, create_knowledge_base, create_unit_sources, load_reference, seeds
from hypothesis import given, strategies as st

import pymoo_stop as stop
from pymoo_stop.methods.eigenvectors import leading_eigenvectors
from pymoo_stop.methods.selection import SELECTORS
from pymoo_stop.sources.cache import Cache


def compute_wd(s, t):
    return np.hypot(np.linalg.norm(s.mean(0) - t.mean(0)), np.linalg.norm(s.std(0, ddof=1) - t.std(0, ddof=1)))


def compute_kld(s, t):
    d = s.shape[1]
    cs, ct = (0.9 * c + (0.1 * np.trace(c) / d + 1e-12) * np.eye(d) for c in (np.cov(s.T), np.cov(t.T)))
    shift, inverse = s.mean(0) - t.mean(0), np.linalg.inv(cs)
    logs = np.linalg.slogdet(cs)[1] - np.linalg.slogdet(ct)[1]
    return (np.trace(inverse @ ct) + shift @ inverse @ shift - d + logs) / 2


def compute_sa(s, t):
    count = min(math.ceil(s.shape[1] / 2), len(t) - 1)
    a, b = (np.linalg.svd(x - x.mean(0))[2][:count].T for x in (s, t))
    return np.linalg.norm(a @ a.T @ b - b)


def compute_roc(s, t):
    c = len(t) // 3
    classes = np.minimum(np.arange(len(t)) // c, 2)
    return sum(abs(s[i] - t[classes == classes[i]]).sum(0).max() for i in range(len(s))) / (c * len(t))


@pytest.mark.parametrize(
    "case", load_reference("selection")["distances"], ids=lambda c: f"{c['method']}-{c['generation']}"
)
def test_matches_the_authors_code(case):
    kb, target, g = stop.KnowledgeBase(), load_reference("selection")["target"], case["generation"]
    for source in load_reference("selection")["sources"]:
        kb.add(source["x"], source["f"])
    distances = stop.source_distances(case["method"], kb, target["x"][g], target["f"][g], generation=g)
    assert distances == pytest.approx(case["values"], rel=1e-9)


@pytest.mark.parametrize(
    ("method", "formula"), [("WD", compute_wd), ("KLD", compute_kld), ("SA", compute_sa), ("ROC", compute_roc)]
)
@pytest.mark.parametrize(("size", "dim"), [(20, 5), (8, 30), (50, 50), (11, 140), (150, 130)])
def test_matches_a_reference_formula(method, formula, size, dim):
    t, *sources = np.random.default_rng(dim).random((4, size, dim)) ** np.arange(1, 5)[:, None, None]
    distances = stop.source_distances(method, create_knowledge_base(sources), t, np.arange(size))
    assert distances == pytest.approx([formula(s, t) for s in sources], rel=1e-8)


def test_other_sizes_are_paired_by_rank_quantile():
    kb = create_knowledge_base([np.arange(6)[:, None] / 10])
    assert stop.source_distances("OC", kb, [[0.1], [0.4]], [0, 1]) == pytest.approx([0])


@pytest.mark.parametrize("method", SELECTORS)
@given(seeds, st.sampled_from([1, 2, 7, 130]), st.lists(st.integers(1, 7), min_size=2, max_size=4), st.booleans())
def test_odd_populations_give_finite_distances(method, seed, dim, sizes, collapsed):
    rng = np.random.default_rng(seed)
    t, *sources = (np.tile(rng.random(dim), (n, 1)) if collapsed else rng.random((n, dim)) for n in sizes)
    distances = stop.source_distances(
        method, create_knowledge_base(sources), t, rng.choice([0, np.inf, np.nan], len(t))
    )
    assert len(distances) == len(sources) and np.isfinite(distances).all() and (distances >= 0).all()


def test_nearest_sources_final_members_are_transferred():
    kb = stop.KnowledgeBase()
    kb.add([[[0.1], [0.2]], [[0.8], [0.9]]], [[0, 1], [0, 1]])
    kb.add([[[0.6], [0.7]], [[0.0], [0.3]]], [[0, 1], [0, 1]])
    target = create_batch([[[0.12], [0.25]]] * 20, evaluations=2)
    by_mean, by_best = (
        stop.Transfer(name).create_started_copy(create_unit_sources(kb), 20).propose(target) for name in ("E", "H")
    )
    assert set(by_mean.x.ravel()) == {0.8, 0.9} and not by_mean.source.any()
    assert set(by_best.x.ravel()) == {0.1}


def test_source_statistics_are_computed_once():
    calls = []

    def count_calls(stage):
        calls.append(1)
        return stage.mean

    def compute_distances(stage, target):
        return abs(stage.statistic(count_calls)[:, 0] - target.mean)

    kb = create_knowledge_base([[[0.1]], [[0.9]]])
    for _ in range(3):
        assert stop.source_distances(compute_distances, kb, [[0.2]], [0]) == pytest.approx([0.1, 0.7])
    assert len(calls) == 1


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), max_size=60))
def test_cache_is_bounded_and_right(requests):
    cache = Cache(5000)
    for kind, key in requests:
        assert cache.get_or_compute(kind, key, lambda value=10 * kind + key: np.full(100, value))[0] == 10 * kind + key
        assert cache.size <= 5000


@given(seeds, st.integers(1, 40), st.sampled_from([0, 1, 3, 12]), st.booleans())
def test_leading_eigenvectors_are_lapacks(seed, size, decades, repeats):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((3, size + 2, size)) * np.logspace(0, -decades / 2, size)
    rows[:, :, -1] = rows[:, :, 0] if repeats else rows[:, :, -1]
    matrices, count = rows.mT @ rows, (size + 1) // 2
    found, expected = leading_eigenvectors(matrices, count), np.linalg.eigh(matrices)[1].mT[:, ::-1][:, :count]
    assert found.mT @ found == pytest.approx(expected.mT @ expected, abs=1e-6)


@given(seeds, st.integers(2, 13), st.sampled_from([1, 1e-2, 1e-8]))
def test_rocs_shortcut_finds_the_same_nearest_source(seed, size, spread):
    rng = np.random.default_rng(seed)
    x = np.clip(
        0.5 + min(10 * spread, 0.3) * rng.uniform(-1, 1, (22, 1, 5)) + spread * rng.uniform(-0.2, 0.2, (22, size, 5)),
        0,
        1,
    )
    stage, target = create_unit_sources(create_knowledge_base([*x[2:], *x[2:]])).final, create_batch(x[:2])
    exact, quick = (SELECTORS["ROC"](stage, target, only_nearest=flag) for flag in (False, True))
    assert np.array_equal(quick.argmin(axis=1), exact.argmin(axis=1)) and (quick <= exact).all()
