"""Paired tests and intervals. Slides of one patient are not independent, so patients count."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy import stats

FEWEST_BLOCKS = 3
_RESAMPLES = 4000

BySlide = Mapping[str, float]


@dataclass(frozen=True)
class Omnibus:
    test: str
    n: int  # blocks
    left_out: int  # slides that some scanner lacks
    statistic: float | None = None
    p: float | None = None
    reason: str = ""  # why there is no p
    pairs: Mapping[tuple[str, str], float] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    mean: float
    interval: tuple[float, float] | None  # 95%; None with too few blocks
    n: int  # blocks

    def columns(self, name: str) -> dict[str, float | None]:
        low, high = self.interval or (None, None)
        return {name: self.mean, f"{name}_low": low, f"{name}_high": high}


def compare_scanners(values: Mapping[str, BySlide], block_of: Mapping[str, str]) -> Omnibus:
    """Friedman's test with Nemenyi's pairs, or Wilcoxon's for two scanners.

    Only slides that every scanner has take part. Each block enters as the mean of its slides.
    """
    scanners = list(values)
    blocks = _complete_blocks(list(values.values()), block_of)
    table = np.array([block.mean(axis=0) for block in blocks])
    left_out = len(set().union(*values.values())) - sum(map(len, blocks))
    heading = ("wilcoxon" if len(scanners) == 2 else "friedman", len(blocks), left_out)
    if len(scanners) < 2:
        return Omnibus("none", len(blocks), left_out, reason="only one scanner")
    if len(blocks) < FEWEST_BLOCKS:
        return Omnibus(*heading, reason=f"fewer than {FEWEST_BLOCKS} complete blocks")
    if (table == table[:, :1]).all():
        return Omnibus(*heading, reason="all scanners tie in every block")
    if len(scanners) == 2:
        statistic, p = stats.wilcoxon(*table.T)
        pairwise = np.full((2, 2), p)
    else:
        import scikit_posthocs  # a second to import

        statistic, p = stats.friedmanchisquare(*table.T)
        pairwise = scikit_posthocs.posthoc_nemenyi_friedman(table).to_numpy()
    pairs = {
        (scanners[a], scanners[b]): float(pairwise[a, b])
        for a, b in combinations(range(len(scanners)), 2)
    }
    return Omnibus(*heading, float(statistic), float(p), pairs=pairs)


def paired_change(before: BySlide, after: BySlide, block_of: Mapping[str, str]) -> Change | None:
    """The mean change over the slides that both have, with an interval from resampling blocks.

    Plain percentiles are too narrow for small cohorts, and too hopeful where a few slides lose
    much. Each end is the outer of two: percentiles widened to where Student's t would put them,
    and the studentised bootstrap.
    """
    blocks = _complete_blocks([before, after], block_of)
    if not blocks:
        return None
    n = len(blocks)
    sums = np.array([np.sum(block[:, 1] - block[:, 0]) for block in blocks])
    sizes = np.array([len(block) for block in blocks])
    mean = float(sums.sum() / sizes.sum())
    if n < FEWEST_BLOCKS:
        return Change(mean, None, n)
    draws = np.random.default_rng(0).integers(n, size=(_RESAMPLES, n), dtype=np.int32)
    means, errors = _mean_and_error(sums[draws], sizes[draws])
    tail = widened_tail(n)
    error = _mean_and_error(sums, sizes)[1]
    # A resample that misses the one failed slide has next to no spread, and its pivot no bound.
    pivots = np.quantile((means - mean) / np.maximum(errors, error / 2), [0.025, 0.975])
    studentised = mean - pivots * error
    ends = np.r_[np.quantile(means, [tail, 1 - tail]), studentised]
    return Change(mean, (float(ends.min()), float(ends.max())), n)


def widened_tail(blocks: int) -> float:
    """The percentile of a bootstrap that lies where Student's t puts 2.5%."""
    return stats.norm.cdf(-np.sqrt(blocks / (blocks - 1)) * stats.t.ppf(0.975, blocks - 1))


def _mean_and_error(sums: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over slides, with the standard error that blocks along the last axis give it."""
    slides = sizes.sum(axis=-1)
    mean = sums.sum(axis=-1) / slides
    spread = np.linalg.norm(sums - mean[..., None] * sizes, axis=-1)
    return mean, np.maximum(spread / slides, 1e-12)


def more_patients(change: float, interval: tuple[float, float], limit: float, n: int) -> float:
    """About how many more it takes for an interval that spans `limit` to clear it.

    Assumes that the mean stays, and that the width falls with the root of the number.
    """
    reach = change - interval[0] if change > limit else interval[1] - change
    return math.inf if change == limit else max(1, n * (reach / (change - limit)) ** 2 - n)


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)].tolist()


def _complete_blocks(columns: list[BySlide], block_of: Mapping[str, str]) -> list[np.ndarray]:
    """For each block a (slides, columns) array, joined by slide id and ordered by block id."""
    rows = defaultdict(list)
    for slide in sorted(set(columns[0]).intersection(*columns[1:])):
        rows[block_of[slide]].append([column[slide] for column in columns])
    return [np.array(rows[block]) for block in sorted(rows)]
