import numpy as np
import pytest
from scipy import stats

from scanvar_runner.stats.intervals import change, highest_rate, paired_change

OWN_BLOCK = {f"s{n}": f"s{n}" for n in range(200)}


def from_zero(values):
    return [{f"s{n}": scale * value for n, value in enumerate(values)} for scale in (0, 1)]


@pytest.mark.parametrize("patients", [8, 30])
def test_the_interval_covers_the_true_change_when_a_patients_slides_are_alike(patients):
    rng = np.random.default_rng(patients)
    block_of = {f"s{n}": f"p{n // 2}" for n in range(2 * patients)}
    covered = 0
    for _ in range(300):
        moves = rng.normal(-0.05, 0.05, patients).repeat(2) + rng.normal(0, 0.01, 2 * patients)
        low, high = paired_change(*from_zero(moves), block_of).interval
        covered += low <= -0.05 <= high
    assert 0.91 <= covered / 300 <= 0.985


@pytest.mark.parametrize("patients", [9, 27])
def test_outright_failures_widen_the_interval_about_as_counting_them_would(patients):
    moves = np.random.default_rng(0).normal(0, 0.01, patients) - 0.9 * (
        np.arange(patients) % 9 == 0
    )
    low, _ = paired_change(*from_zero(moves), OWN_BLOCK).interval
    bound = stats.binomtest(patients // 9, patients).proportion_ci().high
    assert low == pytest.approx(-0.9 * bound, abs=0.15)


def blocks(sums, sizes):
    return {str(n): pair for n, pair in enumerate(zip(sums, sizes, strict=True))}


def test_on_normal_data_an_unpaired_interval_is_about_welchs():
    before, after = (np.random.default_rng(n).normal(0.7, n / 400, n) for n in (40, 60))
    found = change(*(blocks(side, np.ones_like(side)) for side in (before, after)), is_paired=False)
    assert found.mean == pytest.approx(after.mean() - before.mean())
    welch = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert found.interval == pytest.approx(welch, abs=0.005)


def test_an_unpaired_interval_covers_skewed_scores_of_patients_with_several_slides():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(500):
        sizes = rng.integers(1, 4, (2, 30))
        sides = (
            blocks(rng.beta(9, 1, 30) * sizes[0], sizes[0]),
            blocks(rng.beta(4, 1, 30) * sizes[1], sizes[1]),
        )
        low, high = change(*sides, is_paired=False).interval
        covered += low <= 0.8 - 0.9 <= high
    assert 0.93 <= covered / 500 <= 0.985


@pytest.mark.parametrize("is_paired", [True, False])
@pytest.mark.parametrize("lost", [0.005, 0.1])
def test_an_interval_of_counts_covers_rare_and_common_losses(is_paired, lost):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        objects = rng.integers(1, 6, 30)
        sides = blocks(objects, objects), blocks(rng.binomial(objects, 1 - lost), objects)
        low, high = change(*sides, is_paired=is_paired, are_counts=True).interval
        covered += low <= -lost <= high
    assert covered / 300 >= 0.93


@pytest.mark.parametrize(("events", "trials"), [(0, 14), (0, 59), (3, 80), (5, 5)])
def test_the_highest_rate_is_clopper_and_pearsons(events, trials):
    expected = stats.binomtest(events, trials, alternative="less").proportion_ci().high
    assert highest_rate(events, trials) == pytest.approx(expected)
