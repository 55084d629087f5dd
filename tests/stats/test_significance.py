import itertools
import math

import numpy as np
import pytest
import scikit_posthocs
from scipy import stats

from scanvar_runner.stats.significance import compare_scanners

OWN_BLOCK = {f"s{n}": f"s{n}" for n in range(200)}


def columns(table):
    return {
        name: {f"s{n}": value for n, value in enumerate(column)}
        for name, column in zip("ABCDE", np.transpose(table), strict=False)
    }


@pytest.mark.parametrize(("n", "k"), [(40, 4), (30, 5), (30, 3)])
def test_friedman_and_nemenyi_follow_their_formulas(n, k):
    table = np.random.default_rng(n).normal(size=(n, k)) + 0.5 * np.arange(k)
    mean_ranks = (table.argsort(axis=1).argsort(axis=1) + 1).mean(axis=0)
    chi2 = 12 * n / (k * (k + 1)) * ((mean_ranks - (k + 1) / 2) ** 2).sum()
    found = compare_scanners(columns(table), OWN_BLOCK, 8)
    assert (found.test, found.n) == ("friedman", n)
    assert found.statistic == pytest.approx(chi2)
    assert found.p == pytest.approx(stats.chi2.sf(chi2, k - 1))
    for a, b in itertools.combinations(range(k), 2):
        q = abs(mean_ranks[a] - mean_ranks[b]) / math.sqrt(k * (k + 1) / (12 * n))
        expected = stats.studentized_range.sf(q, k, np.inf)
        assert found.pairs["ABCDE"[a], "ABCDE"[b]].p == pytest.approx(expected)


def test_perfectly_consistent_ranks_give_the_largest_statistic():
    found = compare_scanners(columns([[1, 2, 3]] * 10), OWN_BLOCK, 8)
    assert found.statistic == pytest.approx(20)
    assert found.p == pytest.approx(6 / 6**10)


def test_wilcoxon_matches_an_enumeration_of_signs():
    table = np.random.default_rng(1).normal(size=(9, 2)) + np.array([0, 0.8])
    differences = table[:, 0] - table[:, 1]
    ranks = np.abs(differences).argsort().argsort() + 1
    observed = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    sums = np.array(list(itertools.product([0, 1], repeat=9))) @ ranks
    found = compare_scanners(columns(table), OWN_BLOCK, 8)
    assert (found.test, found.statistic) == ("wilcoxon", observed)
    assert found.p == found.pairs["A", "B"].p == pytest.approx(2 * np.mean(sums <= observed))


def test_slides_are_joined_by_id_and_averaged_within_patients():
    table = np.random.default_rng(2).normal(size=(13, 3))
    values = columns(table)
    del values["B"]["s12"]
    values["C"] = dict(reversed(values["C"].items()))
    found = compare_scanners(values, {f"s{n}": f"p{n // 2}" for n in range(13)}, 8)
    expected = stats.friedmanchisquare(*table[:12].reshape(6, 2, 3).mean(axis=1).T)
    assert (found.n, found.left_out) == (6, 1)
    assert found.statistic == pytest.approx(expected.statistic)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ([[1, 1]] * 8, "tie"),
        ([[n, n, n] for n in range(8)], "tie"),
        ([[1, 2, 3], [2, 1, 3]], "fewer than 3"),
        ([[1], [2], [3]], "one scanner"),
    ],
)
def test_an_impossible_test_gives_its_reason(table, reason):
    found = compare_scanners(columns(table), OWN_BLOCK, 8)
    assert (found.p, found.pairs) == (None, {})
    assert reason in found.reason


def test_ties_between_scanners_do_not_make_four_differences_significant():
    for ties in (0, 9, 10, 60):
        table = [[0.9, 0.9]] * ties + [[0.9, 0.8 - n / 100] for n in range(4)]
        assert compare_scanners(columns(table), OWN_BLOCK, 8).p == 0.125


def test_equal_differences_give_the_sign_test_and_many_distinct_ones_scipys_p():
    table = [[0.3, 0.2]] * 38 + [[0.7, 0.8]] * 22
    found = compare_scanners(columns(table), OWN_BLOCK, 8)
    assert found.p == pytest.approx(stats.binomtest(38, 60).pvalue)
    table = np.random.default_rng(0).normal(size=(70, 2))
    found = compare_scanners(columns(table), OWN_BLOCK, 8)
    assert found.p == pytest.approx(stats.wilcoxon(*table.T).pvalue)


@pytest.mark.parametrize(("n", "k", "levels"), [(3, 3, 99), (5, 3, 2), (5, 3, 3), (3, 4, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_friedmans_p_is_that_of_every_reordering_of_the_blocks(n, k, levels, seed):
    table = np.random.default_rng(seed).integers(levels, size=(n, k)) + (np.arange(k) == 0)
    ranks = stats.rankdata(table, axis=1)
    every = np.array(list(itertools.product(*map(itertools.permutations, ranks))))
    spreads = every.sum(axis=1).var(axis=1)
    expected = np.mean(spreads >= ranks.sum(axis=0).var() - 1e-9)
    with_ties = [*table, *[[1] * k] * 40]
    assert compare_scanners(columns(with_ties), OWN_BLOCK, 8).p == pytest.approx(expected)


def test_friedmans_p_for_many_scanners_is_that_of_scipys_permutations():
    table = np.random.default_rng(0).normal(size=(12, 5)) + np.arange(5) / 4

    def spread(*scanners, axis):
        return stats.rankdata(scanners, axis=0).sum(axis=axis).var(axis=0)

    expected = stats.permutation_test(
        table.T, spread, permutation_type="samples", alternative="greater", rng=0, axis=-1
    )
    found = compare_scanners(columns(table), OWN_BLOCK, 8)
    assert found.p == pytest.approx(expected.pvalue, abs=0.01)


def apart(*groups):
    """Scanners that share no slide."""
    slides = iter(OWN_BLOCK)
    return {name: {next(slides): v for v in own} for name, own in zip("ABC", groups, strict=False)}


def test_scanners_with_their_own_slides_get_kruskal_wallis_and_dunn():
    groups = [np.random.default_rng(n).normal(n / 10, 1, n).round(1) for n in (30, 33, 38)]
    found = compare_scanners(apart(*groups), OWN_BLOCK, 8)
    assert (found.test, found.n) == ("kruskal-wallis", 101)
    assert (found.statistic, found.p) == pytest.approx(stats.kruskal(*groups))
    dunn = scikit_posthocs.posthoc_dunn(groups, p_adjust="holm").to_numpy()
    assert [pair.p for pair in found.pairs.values()] == pytest.approx(dunn[np.triu_indices(3, 1)])
    found = compare_scanners(apart(*groups[:2]), OWN_BLOCK, 8)
    assert (found.test, found.pairs["A", "B"].p) == ("mann-whitney", found.p)
    assert (found.statistic, found.p) == pytest.approx(stats.mannwhitneyu(*groups[:2]))


def test_few_untied_values_on_unpaired_scanners_give_fishers_p():
    found = compare_scanners(apart([1] * 20, [1] * 16 + [0] * 4), OWN_BLOCK, 8)
    assert found.p == pytest.approx(stats.fisher_exact([[20, 0], [16, 4]]).pvalue, abs=0.005)
    found = compare_scanners(apart([1, 2, 3], [4, 5, 6], [7, 8, 9]), OWN_BLOCK, 8)
    assert found.p == pytest.approx(6 / 1680, abs=0.002)


def test_two_scanners_that_share_slides_keep_their_paired_test_beside_a_third():
    a, c = np.random.default_rng(0).normal(size=(2, 20))
    values = apart(a, [], c)
    values["B"] = {slide: value - 0.01 for slide, value in values["A"].items()}
    found = compare_scanners(values, OWN_BLOCK, 8)
    assert [pair.test for pair in found.pairs.values()] == ["wilcoxon", "dunn", "dunn"]
    assert found.pairs["A", "B"].p == pytest.approx(3 * 2 / 2**20)


@pytest.mark.parametrize("third", [range(100, 102), range(2), range(4)])
def test_a_small_third_scanner_does_not_spoil_the_test_of_two_others(third):
    a = np.random.default_rng(0).normal(size=40)
    values = columns(np.c_[a, a - 0.01]) | {"C": {f"s{n}": n for n in third}}
    pair = compare_scanners(values, OWN_BLOCK, 8).pairs["A", "B"]
    assert (pair.test, pair.n) == ("wilcoxon", 40)
    assert pair.p < 1e-10
