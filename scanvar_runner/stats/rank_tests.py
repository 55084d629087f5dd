"""Rank tests, whose p is exact or from permutations wherever SciPy's approximation is unsafe."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations

import numpy as np
from scipy import stats

Outcome = tuple[float, float]  # the statistic and p

_PERMUTATIONS = 20_000
_ENOUGH_DIFFERENCES = 50  # of distinct sizes, for Wilcoxon's normal approximation
_MOST_EXACT_DIFFERENCES = 500
_ENOUGH_BLOCKS = 30  # for Friedman's chi-squared; a block with ties counts for less than one
_MOST_EXACT_SUMS = 2_000_000
_ENOUGH_IN_A_GROUP = 10


def wilcoxon(differences: np.ndarray) -> Outcome:
    """The signed-rank test. Zeros carry no evidence, so they are dropped before all else."""
    differences = differences[differences != 0]
    sizes = np.abs(differences)
    if len(set(sizes)) > _ENOUGH_DIFFERENCES or len(sizes) > _MOST_EXACT_DIFFERENCES:
        has_ties = len(set(sizes)) <= _ENOUGH_DIFFERENCES
        statistic, p = stats.wilcoxon(differences, method="asymptotic", correction=has_ties)
        return float(statistic), float(p)
    ranks = _doubled_ranks(sizes)
    smaller = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    probabilities = np.zeros(
        smaller + 1
    )  # of each sum of ranks up to that one, with signs at random
    probabilities[0] = 1
    for rank in ranks:
        probabilities[rank:] += probabilities[:-rank].copy()
        probabilities /= 2
    return float(smaller / 2), float(min(2 * probabilities.sum(), 1))


def friedman(table: np.ndarray) -> Outcome:
    """Of (blocks, scanners) values, of which some block is no complete tie."""
    statistic, p = stats.friedmanchisquare(*table.T)
    ranks, scanners = _doubled_ranks(table), table.shape[1]
    if ranks.var(axis=1).sum() >= _ENOUGH_BLOCKS * (scanners**2 - 1) / 3 - 1e-9:
        return float(statistic), float(p)
    ranks = ranks[np.ptp(ranks, axis=1) > 0]
    observed = np.sum(ranks.sum(axis=0) ** 2)
    if exact := _squared_rank_sums(tuple(sorted(map(tuple, np.sort(ranks).tolist())))):
        return float(statistic), float(min(exact[1][exact[0] >= observed].sum(), 1))
    rng = np.random.default_rng(0)
    sums = sum(rng.permuted(np.tile(block, (_PERMUTATIONS, 1)), axis=1) for block in ranks)
    # Permutations cannot resolve a p far under one in their number, and so overstate it.
    return float(statistic), _share_as_extreme(np.sum(sums**2, axis=1), observed)


def kruskal_wallis(groups: Sequence[np.ndarray]) -> Outcome:
    statistic, p = stats.kruskal(*groups)
    return float(statistic), float(p) if _are_ample(groups) else _shuffled_groups_p(groups)


def mann_whitney(first: np.ndarray, second: np.ndarray) -> Outcome:
    statistic, p = stats.mannwhitneyu(first, second)
    # SciPy is exact for a small group with no ties, and safe in its correction for continuity.
    has_ties = len({*first, *second}) < len(first) + len(second)
    is_sound = not has_ties or _are_ample([first, second])
    return float(statistic), float(p) if is_sound else _shuffled_groups_p([first, second])


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)].tolist()


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Along the last axis. Doubling makes the shared ranks of ties whole numbers."""
    return np.rint(2 * stats.rankdata(values, axis=-1)).astype(np.int64)


@lru_cache(maxsize=256)
def _squared_rank_sums(blocks: tuple[tuple[int, ...], ...]) -> tuple[np.ndarray, np.ndarray] | None:
    """Every sum of squared rank sums with its chance under no effect; None if they are too many."""
    scanners = len(blocks[0])
    if scanners > 5:
        return None
    sums, work = np.zeros((1, scanners), np.int64), 0
    probabilities: np.ndarray = np.ones(1)
    digits = (2 * scanners * len(blocks) + 1) ** np.arange(scanners)
    for block in blocks:
        orders = np.array(sorted(set(permutations(block))))
        if (work := work + len(sums) * len(orders)) > _MOST_EXACT_SUMS:
            return None
        # Which scanner has which sum makes no difference, so sorted sums are merged.
        grown = np.sort((sums[:, None] + orders).reshape(-1, scanners))
        _, firsts, merged = np.unique(grown @ digits, return_index=True, return_inverse=True)
        sums, probabilities = (
            grown[firsts],
            np.bincount(merged, probabilities.repeat(len(orders)) / len(orders)),
        )
    return np.sum(sums**2, axis=1), probabilities


def _are_ample(groups: Sequence[np.ndarray]) -> bool:
    """Whether even the smallest group would have enough values outside the commonest tie."""
    values = np.concatenate(groups)
    commonest = np.unique(values, return_counts=True)[1].max()
    return min(map(len, groups)) * (1 - (commonest - 1) / len(values)) >= _ENOUGH_IN_A_GROUP


def _shuffled_groups_p(groups: Sequence[np.ndarray]) -> float:
    ranks = _doubled_ranks(np.concatenate(groups))
    sizes = np.array([len(group) for group in groups])

    def spread(ranks: np.ndarray) -> np.ndarray:
        return np.sum(np.add.reduceat(ranks, np.cumsum(sizes) - sizes, axis=-1) ** 2 / sizes, -1)

    rng = np.random.default_rng(0)
    batches = (
        rng.permuted(np.tile(ranks, (1000, 1)), axis=1) for _ in range(_PERMUTATIONS // 1000)
    )
    return _share_as_extreme(np.concatenate(list(map(spread, batches))), float(spread(ranks)))


def _share_as_extreme(shuffled: np.ndarray, observed: float) -> float:
    """The data count as one of the permutations, so p is never 0."""
    return float((1 + np.count_nonzero(shuffled >= observed * (1 - 1e-12))) / (1 + len(shuffled)))
