import numpy as np
import pytest
from helpers import create_batch, create_knowledge_base, create_unit_sources, load_reference, seeds
from hypothesis import example, given, settings, strategies as st
from scipy import linalg, optimize, special, stats
from scipy.sparse import csgraph

import pymoo_stop as stop
from pymoo_stop.methods.adaptation import ADAPTATIONS
from pymoo_stop.methods.gaussians import broad_fit
from pymoo_stop.methods.mixtures import mixture_weights
from pymoo_stop.methods.names import get_strategy
from pymoo_stop.methods.timing import TIMINGS
from pymoo_stop.methods.warm_start import promising_gaussian, split_covariance
from pymoo_stop.transfer.strategy import check_proposal

S, T = np.random.default_rng(0).random((2, 12, 4))
COMBINED = [f"WD+{part}" for part in (*TIMINGS, *ADAPTATIONS)]


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "case", load_reference("selection")["adaptations"], ids=lambda c: f"{c['method']}-{c['generation']}"
)
def test_adaptations_match_the_authors_code(case):
    runs = load_reference("selection")["sources"][case["source"]], load_reference("selection")["target"]
    s, t = (np.array(run["x"][case["generation"]])[np.argsort(run["f"][case["generation"]])] for run in runs)
    adapted = ADAPTATIONS[case["method"]](np.array(case["x"]), s, t, rng())
    assert adapted.clip(0, 1) == pytest.approx(case["result"], rel=1e-9)


def test_random_adaptations_follow_their_definitions():
    x = S[3]
    assert any(np.allclose(ADAPTATIONS["M1-Tr"](x, S, T, rng()), x + t - s) for s in S[:5] for t in T[:5])
    scalings = [x * (T[:n].mean(0) + 1e-6) / (S[:n].mean(0) + 1e-6) for n in (1, 2)]
    assert any(np.allclose(ADAPTATIONS["M1-M"](x, S, T, rng()), scaled) for scaled in scalings)
    for name in "OC-K", "OC-N":  # With more features than members, they interpolate.
        assert ADAPTATIONS[name](x, S[:6], T[:6], rng()) == pytest.approx(T[3], abs=1e-6)
    a, b = (np.linalg.svd(p - p.mean(0))[2][:2].T for p in (S, T))
    assert ADAPTATIONS["SA-L"](x, S, T, rng()) == pytest.approx(x @ a @ a.T @ b @ np.diag(rng().random(2)) @ b.T)


def compute_reference_roc_l(x, s, t):
    """The definition, with dense matrices and no shortcut."""
    n, d = s.shape
    x = (x - s.mean(0)) / s.std(0, ddof=1)
    a, b = (stats.zscore(p, ddof=1) for p in (s, t))
    half = np.tile(np.arange(n) < n // 2, 2)
    is_source = np.arange(2 * n) < n
    graph = ((half[:, None] == half) & (is_source[:, None] != is_source)) / n**2
    z = linalg.block_diag(a.T, b.T)
    g = 0.1 * z @ csgraph.laplacian(graph) @ z.T
    c = linalg.block_diag(a.T @ a, -b.T @ b) / n
    p = np.linalg.eigh(g)[1][:, :3]
    for _ in range(100):
        p = np.linalg.eigh(c @ p @ p.T @ c + g / 2)[1][:, :3]
    return t.mean(0) + t.std(0, ddof=1) * (x @ p[:d] @ np.linalg.pinv(p[d:]))


def test_roc_l_follows_its_definition():
    expected = np.array([compute_reference_roc_l(x, S, T) for x in S])
    assert expected.std(axis=0).min() > 0.02  # So a map that returned the target's mean would fail.
    assert np.array([ADAPTATIONS["ROC-L"](x, S, T, rng()) for x in S]) == pytest.approx(expected, abs=2e-3)


def test_timing_rules_follow_their_definitions():
    overlap = S.std(0, ddof=1) + T.std(0, ddof=1) - abs(S.mean(0) - T.mean(0))
    assert TIMINGS["D-G"](S, T, rng()) == pytest.approx(special.expit(5 * overlap.mean()))

    def compute_error(p, center):
        return abs(stats.rankdata(np.linalg.norm(p - center, axis=1)) - np.arange(1, 13)).sum()

    expected = (compute_error(S, S[0]) / compute_error(S, T[0]) + compute_error(T, T[0]) / compute_error(T, S[0])) / 2
    assert TIMINGS["D-P"](S, T, rng()) == pytest.approx(min(expected, 1))

    draws, t = rng(), T + 0.3
    models = [stats.multivariate_normal(*broad_fit(p, draws)) for p in (S, t)]

    def compute_loss(p):
        pairs = (S, *models), (t, *models[::-1])
        return -sum(
            np.log((1 - p / 4) * component.pdf(x) + p / 4 * other.pdf(x)).sum() for x, component, other in pairs
        )

    best = optimize.minimize_scalar(compute_loss, bounds=(0, 1)).x
    assert TIMINGS["D-M"](S, t, rng()) == pytest.approx(best, abs=0.03)


def test_fixed_rules_transfer_as_often_as_they_say():
    sources = create_unit_sources(create_knowledge_base([S]))
    every = get_strategy("E+F-5").create_started_copy(sources, 1)
    assert [g for g in range(12) if every.propose(create_batch([T], generation=g))] == [4, 9]
    assert get_strategy("E+coin").create_started_copy(sources, 400).propose(
        create_batch([T] * 400)
    ).used.mean() == pytest.approx(0.5, abs=0.07)


def test_em_finds_the_mixture_weights():
    x = np.append(rng().normal(0, 1, 300), rng().normal(9, 1, 100))
    assert mixture_weights(stats.norm([0, 9, 900]).logpdf(x[:, None])) == pytest.approx([0.75, 0.25, 0], abs=1e-3)


def test_amtea_samples_the_source_that_explains_the_parents():
    near, far = 0.2 + 0.01 * S, 0.8 + 0.01 * S
    strategy = get_strategy("AMTEA").create_started_copy(create_unit_sources(create_knowledge_base([far, near])), 1)
    assert strategy.propose(create_batch([near], generation=0)) is None
    assert (strategy.propose(create_batch([near], generation=1, room=200)).source == 0).mean() < 0.05


def test_strevo_moves_to_the_source_whose_samples_did_well():
    strategy = get_strategy("sTrEvO").create_started_copy(create_unit_sources(create_knowledge_base([S, T])), 1)
    first = strategy.propose(create_batch([T], generation=1, room=300)).source
    assert np.bincount(first[0] + 1) == pytest.approx([100] * 3, abs=30)
    strategy.observe(np.where(first == 1, -100.0, 50.0))
    assert (strategy.propose(create_batch([T], generation=3, room=300)).source == 1).mean() == pytest.approx(
        0.93, abs=0.05
    )


def test_warm_start_follows_its_paper():
    x = rng().random((100, 3))
    mean, covariance = promising_gaussian(create_unit_sources(create_knowledge_base([x])), 0)
    assert mean == pytest.approx(x[:10].mean(0)) and covariance == pytest.approx(
        np.cov(x[:10].T, ddof=0) + 0.01 * np.eye(3)
    )
    assert split_covariance(0.01 * np.eye(400))[0] == pytest.approx(0.1)


@pytest.mark.parametrize("method", [*COMBINED, "auto", "AMTEA", "sTrEvO", "WS-CMA-ES"])
@settings(max_examples=settings().max_examples // 3)
@given(seeds, st.integers(1, 9), st.lists(st.integers(1, 7), min_size=2, max_size=4), st.booleans())
@example(seed=7, dim=5, sizes=[7, 4], collapsed=False)
def test_every_method_proposes_points_of_the_box(method, seed, dim, sizes, collapsed):
    draws = np.random.default_rng(seed)
    t, *sources = (
        np.tile(draws.integers(2, size=dim), (n, 1)) * 1.0 if collapsed else draws.random((n, dim)) for n in sizes
    )
    strategy = get_strategy(method).create_started_copy(create_unit_sources(create_knowledge_base(sources)), 1)
    target = create_batch([t], generation=1)
    if method == "auto":  # It is a generator, which tests/search covers.
        strategy = get_strategy("points").create_started_copy(strategy.sources, 1)
    proposal = check_proposal(strategy.propose(target), target, strategy.sources)
    assert 0 <= proposal.x.min() <= proposal.x.max() <= 1 and proposal.used.sum() <= 10


def test_names_are_read_loosely_and_written_one_way():
    assert get_strategy("m2a + oc + f 5").name == "OC+F-5+M2-A" and get_strategy("n") is None


@pytest.mark.parametrize(
    ("name", "message"),
    [("WDD", "Did you mean WD"), ("WD+E", "choose one"), ("M2-A", "needs a selector"), ("auto+F-5", "whole method")],
)
def test_bad_method_names_are_explained(name, message):
    with pytest.raises(stop.InputError, match=message):
        stop.TransferCallback(name)


@given(st.text(max_size=12) | st.lists(st.sampled_from(["WD", "+", "F-", "0", "7", "OC", "-L", "N", " "])).map("".join))
def test_any_text_gives_a_method_or_our_error(name):
    try:
        strategy = get_strategy(name)
        assert strategy is None or get_strategy(strategy.name).name == strategy.name
    except stop.InputError as compute_error:
        assert len(str(compute_error)) > 20


def test_roc_l_with_more_variables_than_members_is_affine_and_moves_off_the_mean():
    s, t = np.random.default_rng(1).random((2, 8, 3000))
    x = np.random.default_rng(2).random(3000)
    center, middle, end = (ADAPTATIONS["ROC-L"](s.mean(0) + step * x, s, t, rng()) for step in (0, 0.5, 1))
    assert center == pytest.approx(t.mean(0)) and middle == pytest.approx((center + end) / 2)
    assert np.abs(end - center).max() > 1e-4
