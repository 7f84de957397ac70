from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as hs
from scipy import stats

import pymoo_stop as stop
from pymoo_stop.analysis import significance, statistics as st
from pymoo_stop.analysis.overall import compute_ranking
from pymoo_stop.analysis.tables import create_summary_table

samples = hs.lists(hs.sampled_from([0, 0.5, 1, 2, 3, 7, np.inf]), min_size=1, max_size=15).map(np.array)


def create_frame(**entries):
    rows = [("p", 0, "ea", method, run, best) for method, values in entries.items() for run, best in enumerate(values)]
    return pd.DataFrame(rows, columns=["problem", "instance", "algorithm", "method", "run", "best"])


def compute_permutation_p(blocks):
    """Enumerate all assignments of the ranks within each block."""
    ranks = [stats.rankdata(np.concatenate(block)) for block in blocks]
    observed = sum(values[: len(a)].sum() for values, (a, _) in zip(ranks, blocks, strict=True))
    choices = [list(map(sum, combinations(values, len(a)))) for values, (a, _) in zip(ranks, blocks, strict=True)]
    sums = np.array(list(map(sum, product(*choices))))
    return min(1, 2 * min(np.mean(sums <= observed), np.mean(sums >= observed)))


@given(hs.lists(hs.tuples(samples, samples), min_size=1, max_size=2))
def test_stratified_rank_sum_is_exact_with_ties_and_infinities(blocks):
    blocks = [(a[:4], b[:4]) for a, b in blocks]
    assert significance.compute_rank_sum_p(blocks) == pytest.approx(compute_permutation_p(blocks))


@given(samples, samples)
def test_large_rank_sum_and_effect_size_match_independent_values(a, b):
    expected_effect = np.mean([(x < y) + (x == y) / 2 for x in a for y in b])
    assert st.compute_superiority(a, b, np.arange(len(a)), np.arange(len(b))) == pytest.approx(expected_effect)
    assert significance.compute_effect_size([(a, b)]) == pytest.approx(expected_effect)
    a, b = np.resize(a, 30), np.resize(b, 30)
    expected_p = stats.mannwhitneyu(a.clip(max=99), b.clip(max=99)).pvalue if len({*a, *b}) > 1 else 1
    assert significance.compute_rank_sum_p([(a, b)]) == pytest.approx(expected_p)


def test_holm_adjustment():
    assert significance.adjust_holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_instances_are_blocks():
    values = np.linspace(1, 1.1, 5)
    runs = pd.concat(create_frame(N=values * 10**i, A=values * 10**i / 2).assign(instance=i) for i in range(6))
    row = stop.summarize(runs).iloc[1]
    assert row["p"] == pytest.approx(2 / 252**6) and row["group"] == 1
    assert row[["gain", "gain_low", "gain_high", "effect"]].tolist() == pytest.approx([2, 2, 2, 1])


def test_holm_family_is_the_comparisons_with_one_baseline():
    values = np.arange(1.0, 6)
    runs = pd.concat(create_frame(N=values + 10, A=values, B=values + 10).assign(algorithm=name) for name in "abc")
    assert stop.summarize(runs).query("method == 'A'")["p"].tolist() == pytest.approx([2 * 2 / 252] * 3)
    assert stop.summarize(create_frame(N=[7, 8, 9], A=[1, 2, 3]))["note"].tolist() == [
        "",
        "too few runs for significance",
    ]
    runs = create_frame(**{name: np.arange(6.0) + 10 * index for index, name in enumerate("NABCDEFG")})
    assert set(stop.summarize(runs)["note"]) == {"too few runs for rank groups"}


def test_values_below_the_precision_floor_are_equal():
    values = np.linspace(1, 2, 9)
    runs = create_frame(N=values * 1e-12, A=values * 1e-30).assign(optimal_value=0.0)
    assert stop.summarize(runs).loc[1, ["group", "gain", "p"]].tolist() == [1, 1, 1]
    assert stop.summarize(runs, precision=0)["group"].tolist() == [2, 1]
    assert stop.summarize(runs.assign(optimal_value=1.0))["group"].tolist() == [2, 1]


def test_tables_have_enough_digits_to_distinguish_groups():
    values = 6059.714 + np.linspace(0, 1e-4, 9)
    table = create_summary_table(stop.summarize(create_frame(N=values + 0.002, A=values)))
    assert [row.cells[table.header.index("median")] for row in table.problems["p"]] == ["6059.71", "6059.72"]


@given(samples)
def test_quantiles_are_numpys_with_infinity_kept(a):
    expected = np.quantile(a.clip(max=1e9), [0.25, 0.5])
    assert st.compute_quantiles(a, [0.25, 0.5]) == pytest.approx(np.where(expected > 1e6, np.inf, expected))


def test_friedman_in_worked_cases():
    # With rank sums R over n blocks of k entries, it is 12 Σ R² / (n k (k + 1)) - 3 n (k + 1).
    assert significance.compute_friedman_test(np.array([[1, 2, np.inf]] * 4))[1:] == pytest.approx((8, np.exp(-4)))
    assert significance.compute_friedman_test(np.array([[1, 2]] * 4 + [[2, 1]]))[1] == pytest.approx(
        12 * (36 + 81) / 30 - 45
    )
    assert significance.compute_friedman_test(np.ones((3, 3)))[1:] == (0, 1)


def test_bootstrap_interval_of_a_mean_is_the_normal_one():
    a = np.random.default_rng(0).normal(size=200)
    expected = stats.norm(a.mean(), stats.sem(a)).interval(0.95)
    assert st.compute_bootstrap_interval(lambda i: a[i].mean(axis=-1), [200])[1:] == pytest.approx(expected, abs=0.015)


def test_groups_gain_and_failures_in_a_summary():
    base = np.linspace(1, 2, 21)
    summary = stop.summarize(
        create_frame(N=base, A=base[::-1] / 10, B=base / 10.1, C=base * 4, D=[np.nan] * 3)
    ).set_index("method")
    assert summary["group"].tolist() == [2, 1, 1, 3, pd.NA] and summary["failed"].tolist() == [0, 0, 0, 0, 3]
    assert summary.loc[["A", "C"], ["gain", "effect"]].to_numpy() == pytest.approx(np.array([[10, 1], [0.25, 0]]))
    assert summary.loc["A", "gain_low"] < 10 < summary.loc["A", "gain_high"]
    assert compute_ranking(create_frame(N=base, A=base / 10)).mean_ranks.to_dict() == {("ea", "A"): 1, ("ea", "N"): 2}


def test_ert_is_equation_11():
    runs = create_frame(N=[0, 0, 5, 5], A=[5] * 4).assign(
        evaluations=[100, 300] + [1000] * 6, success=[True] * 2 + [False] * 6
    )
    summary = stop.summarize(runs)
    assert summary["ert"].tolist() == [200 + (1 - 0.5) / 0.5 * 1000, np.inf]
    assert summary["success_rate"].tolist() == [0.5, 0]


def test_overall_gain_uses_problems_that_every_entry_has():
    values = {("a", "N"): 8.0, ("a", "R"): 4.0, ("a", "WD"): 2.0, ("b", "N"): 100.0, ("b", "R"): 1.0}
    rows = [(*key, "ea", 0, run, best) for key, best in values.items() for run in range(3)]
    runs = pd.DataFrame(rows, columns=["problem", "method", "algorithm", "instance", "run", "best"])
    gains = stop.summarize_entries(runs.assign(evaluations=10)).set_index("method")["gain"]
    assert gains[["R", "WD"]].tolist() == pytest.approx([2, 4])
