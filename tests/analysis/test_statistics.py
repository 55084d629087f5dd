import itertools
import math

import numpy as np
import pytest
from scipy import stats

from scanvar_runner.analysis.rules import Rules
from scanvar_runner.analysis.statistics import compare_scanners, paired_change
from scanvar_runner.analysis.summary import summarise

OWN_BLOCK = {f"s{n}": f"s{n}" for n in range(200)}


def columns(table):
    return {
        name: {f"s{n}": value for n, value in enumerate(column)}
        for name, column in zip("ABCDE", np.transpose(table), strict=False)
    }


@pytest.mark.parametrize(("n", "k"), [(12, 4), (4, 4), (3, 5), (30, 3)])
def test_friedman_and_nemenyi_follow_their_formulas(n, k):
    table = np.random.default_rng(n).normal(size=(n, k)) + 0.5 * np.arange(k)
    mean_ranks = (table.argsort(axis=1).argsort(axis=1) + 1).mean(axis=0)
    chi2 = 12 * n / (k * (k + 1)) * ((mean_ranks - (k + 1) / 2) ** 2).sum()
    found = compare_scanners(columns(table), OWN_BLOCK)
    assert (found.test, found.n) == ("friedman", n)
    assert found.statistic == pytest.approx(chi2)
    assert found.p == pytest.approx(stats.chi2.sf(chi2, k - 1))
    for a, b in itertools.combinations(range(k), 2):
        q = abs(mean_ranks[a] - mean_ranks[b]) / math.sqrt(k * (k + 1) / (12 * n))
        expected = stats.studentized_range.sf(q, k, np.inf)
        assert found.pairs["ABCDE"[a], "ABCDE"[b]] == pytest.approx(expected)


def test_perfectly_consistent_ranks_give_the_largest_statistic():
    found = compare_scanners(columns([[1, 2, 3]] * 10), OWN_BLOCK)
    assert found.statistic == pytest.approx(20)
    assert found.p == pytest.approx(math.exp(-10))


def test_wilcoxon_matches_an_enumeration_of_signs():
    table = np.random.default_rng(1).normal(size=(9, 2)) + np.array([0, 0.8])
    differences = table[:, 0] - table[:, 1]
    ranks = np.abs(differences).argsort().argsort() + 1
    observed = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    sums = np.array(list(itertools.product([0, 1], repeat=9))) @ ranks
    found = compare_scanners(columns(table), OWN_BLOCK)
    assert (found.test, found.statistic) == ("wilcoxon", observed)
    assert found.p == found.pairs["A", "B"] == pytest.approx(2 * np.mean(sums <= observed))


def test_slides_are_joined_by_id_and_averaged_within_patients():
    table = np.random.default_rng(2).normal(size=(13, 3))
    values = columns(table)
    del values["B"]["s12"]
    values["C"] = dict(reversed(values["C"].items()))
    found = compare_scanners(values, {f"s{n}": f"p{n // 2}" for n in range(13)})
    expected = stats.friedmanchisquare(*table[:12].reshape(6, 2, 3).mean(axis=1).T)
    assert (found.n, found.left_out) == (6, 1)
    assert found.p == pytest.approx(expected.pvalue)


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
    found = compare_scanners(columns(table), OWN_BLOCK)
    assert (found.p, found.pairs) == (None, {})
    assert reason in found.reason


@pytest.mark.parametrize("patients", [8, 30])
def test_the_interval_covers_the_true_change_when_a_patients_slides_are_alike(patients):
    rng = np.random.default_rng(patients)
    block_of = {f"s{n}": f"p{n // 2}" for n in range(2 * patients)}
    covered = 0
    for _ in range(300):
        change = rng.normal(-0.05, 0.05, patients).repeat(2) + rng.normal(0, 0.01, 2 * patients)
        low, high = paired_change(*columns(np.c_[0 * change, change]).values(), block_of).interval
        covered += low <= -0.05 <= high
    assert 0.91 <= covered / 300 <= 0.985


@pytest.mark.parametrize("patients", [9, 27])
def test_outright_failures_widen_the_interval_about_as_counting_them_would(patients):
    change = np.random.default_rng(0).normal(0, 0.01, patients) - 0.9 * (
        np.arange(patients) % 9 == 0
    )
    low, _ = paired_change(*columns(np.c_[0 * change, change]).values(), OWN_BLOCK).interval
    highest_rate = stats.binomtest(patients // 9, patients).proportion_ci().high
    assert low == pytest.approx(-0.9 * highest_rate, abs=0.15)


def summary_of(in_domain, changes):
    rest = ["dice", "hd_um", "hd95_um", "missed", "unnormalised", "fold", "truth"]
    rest += ["true_nodes", "pred_nodes", "found_nodes", "false_nodes"]
    rows = [
        {"source": "A", "partner": "", "series": "", "home": "A", "target": target}
        | {"slide": f"s{n}", "patient": f"p{n}", "mcc": in_domain + (target == "B") * change}
        | dict.fromkeys(rest, 0)
        for target in "AB"
        for n, change in enumerate(changes)
    ]
    return summarise(rows, Rules("patient", 0.02, 8, 0.5, None))["summary"][1]


@pytest.mark.parametrize(
    ("in_domain", "changes", "verdict", "note"),
    [
        (0.9, [-0.012, -0.008] * 5, "holds", ""),
        (0.9, [-0.1, -0.12] * 5, "degrades", ""),
        (0.9, [-0.1, 0.06] * 5, "inconclusive", ""),
        (0.9, [-0.1, -0.12] * 3, None, "fewer than 8 patients"),
        (0.3, [0.0, 0.001] * 5, None, "in-domain MCC is under 0.5"),
    ],
)
def test_verdicts(in_domain, changes, verdict, note):
    row = summary_of(in_domain, changes)
    assert row.get("verdict") == verdict
    assert note in row.get("note", "")
    assert row["mcc_change"] == pytest.approx(np.mean(changes))
    assert row["mcc_sd"] == pytest.approx(np.std(changes, ddof=1))
