"""Rank tests with instances as blocks. Lower values are better, and +inf is a valid value."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import stats

from pymoo_stop.utils.arrays import Array

type Sample = Mapping[int, Array]
"""The values of one entry, by instance."""

ALPHA = 0.05
_MAX_EXACT_BLOCK_SIZE = 24
_MAX_EXACT_TOTAL_SIZE = 240


def pair_blocks(first: Sample, second: Sample) -> list[tuple[Array, Array]]:
    """Return the values of both samples on each instance that they share. If they share none, pool each sample."""
    blocks = [(values, second[instance]) for instance, values in first.items() if instance in second]
    return blocks or [(np.concatenate(list(first.values())), np.concatenate(list(second.values())))]


def compute_rank_sum_p(blocks: Sequence[tuple[Array, Array]]) -> float:
    """Return the two-sided p-value of the stratified Wilcoxon rank-sum test, which ranks within each block.

    Small samples get the exact permutation distribution, also with ties; others get its normal approximation.
    """
    ranks = [(stats.rankdata(np.concatenate(block)), len(block[0])) for block in blocks]
    ranks = [(block_ranks, count) for block_ranks, count in ranks if np.ptp(block_ranks)]
    if not ranks:
        return 1.0
    rank_sum = sum(block_ranks[:count].sum() for block_ranks, count in ranks)
    deviation = abs(rank_sum - sum(count * block_ranks.mean() for block_ranks, count in ranks))
    sizes = [len(block_ranks) for block_ranks, _ in ranks]
    if max(sizes) > _MAX_EXACT_BLOCK_SIZE or sum(sizes) > _MAX_EXACT_TOTAL_SIZE:
        variance = sum(count * (len(values) - count) * values.var() / (len(values) - 1) for values, count in ranks)
        return float(min(1.0, 2 * stats.norm.sf((deviation - 0.5) / math.sqrt(variance))))
    distribution = np.ones(1)
    for block_ranks, count in ranks:
        doubled_ranks = tuple(np.sort(2 * block_ranks).astype(int).tolist())
        distribution = np.convolve(distribution, _compute_sum_distribution(doubled_ranks, count))
    index = round(2 * rank_sum)
    return float(min(1.0, 2 * min(distribution[: index + 1].sum(), distribution[index:].sum())))


@lru_cache(maxsize=256)
def _compute_sum_distribution(integers: tuple[int, ...], count: int) -> Array:
    """Return the probability of each sum of `count` of the positive `integers`, drawn without replacement."""
    subset_counts = np.zeros((count + 1, sum(integers[-count:]) + 1))
    subset_counts[0, 0] = 1
    for integer in integers:
        subset_counts[1:, integer:] += subset_counts[:-1, :-integer].copy()
    return subset_counts[count] / math.comb(len(integers), count)


def compute_min_p(blocks: Sequence[tuple[Array, Array]]) -> float:
    """Return the lowest p-value that samples of the sizes in `blocks` can have."""
    return compute_rank_sum_p([(np.arange(len(a)), len(a) + np.arange(len(b))) for a, b in blocks])


def adjust_holm(p_values: Array) -> Array:
    """Return `p_values` adjusted by Holm's step-down method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1)), 1)
    return adjusted


def compute_rank_groups(samples: Sequence[Sample]) -> Array:
    """Number the groups from 1, in order of mean rank. A sample that differs from its group's best starts the next.

    All pairs are tested, with Holm's correction over all of them.
    """
    pairs = list(combinations(range(len(samples)), 2))
    p_values = adjust_holm(np.array([compute_rank_sum_p(pair_blocks(samples[i], samples[j])) for i, j in pairs]))
    different = {frozenset(pair) for pair, p in zip(pairs, p_values, strict=True) if p < ALPHA}
    # The sum of the effect sizes against all others orders the samples as their mean ranks within instances do.
    win_rates = np.zeros(len(samples))
    for i, j in pairs:
        effect = compute_effect_size(pair_blocks(samples[i], samples[j]))
        win_rates[[i, j]] += effect, 1 - effect
    order = np.argsort(-win_rates.round(9), kind="stable").tolist()
    groups = np.empty(len(samples), dtype=int)
    leader = order[0]
    group = 1
    for index in order:
        if frozenset((leader, index)) in different:
            leader = index
            group += 1
        groups[index] = group
    return groups


def can_separate_groups(samples: Sequence[Sample]) -> bool:
    """Return whether `samples` are large enough for any pair to differ in `compute_rank_groups`, or have no pair."""
    pairs = list(combinations(samples, 2))
    return not pairs or any(compute_min_p(pair_blocks(*pair)) * len(pairs) < ALPHA for pair in pairs)


def compute_effect_size(blocks: Sequence[tuple[Array, Array]]) -> float:
    """Return Vargha and Delaney's A within blocks: the probability that the first value is lower. Ties count half."""
    wins = sum(stats.rankdata(np.concatenate([a, b]))[len(a) :].sum() - len(b) * (len(b) + 1) / 2 for a, b in blocks)
    return float(wins / sum(len(a) * len(b) for a, b in blocks))


def compute_friedman_test(table: Array) -> tuple[Array, float, float]:
    """Return the mean ranks, Friedman's statistic and its p-value, for values (blocks, entries)."""
    ranks = stats.rankdata(table, axis=1)
    if len(ranks) < 2:
        test = np.nan, np.nan
    elif not np.ptp(ranks, axis=1).any():
        test = 0.0, 1.0
    elif ranks.shape[1] == 2:  # SciPy requires three entries. For two, the test compares their win counts.
        test = stats.chisquare((ranks == 1).sum(axis=0))
    else:
        test = stats.friedmanchisquare(*ranks.T)
    return ranks.mean(axis=0), float(test[0]), float(test[1])


def compute_critical_difference(entry_count: int, block_count: int) -> float:
    """Return the difference of two mean ranks at which Nemenyi's test has the p-value `ALPHA`."""
    quantile = stats.studentized_range.isf(ALPHA, entry_count, np.inf)
    return float(quantile * _compute_rank_error(entry_count, block_count))


def compute_nemenyi_p(difference: float, entry_count: int, block_count: int) -> float:
    """Return the p-value of a `difference` of two mean ranks, adjusted for all pairs."""
    statistic = difference / _compute_rank_error(entry_count, block_count)
    return float(stats.studentized_range.sf(statistic, entry_count, np.inf))


def _compute_rank_error(entry_count: int, block_count: int) -> float:
    return math.sqrt(entry_count * (entry_count + 1) / (12 * block_count))
