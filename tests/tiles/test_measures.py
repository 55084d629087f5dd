"""Measures against independent implementations, on the same outputs."""

import numpy as np
import pytest
from scores import RULES
from sklearn.metrics import accuracy_score, f1_score
from sklearn.neighbors import NearestNeighbors

from scanvar_runner.stats.intervals import Change
from scanvar_runner.stats.tiles import Criterion, concordance, is_collapsed, judge, ratio
from scanvar_runner.tiles.feature_space import balanced
from scanvar_runner.tiles.measures import neighbours_by_cause, overlap, twin_ranks


@pytest.mark.parametrize("seed", range(3))
def test_overlap_is_f1_by_class_and_accuracy_over_all(seed):
    rng = np.random.default_rng(seed)
    first = rng.integers(4, size=500).astype(np.uint8)
    second = np.where(rng.random(500) < 0.3, rng.integers(3, size=500), first)
    expected = [*f1_score(first, second, average=None), accuracy_score(first, second)]
    assert np.divide(*overlap(first, second, 4).T) == pytest.approx(expected)


@pytest.mark.parametrize("k", [1, 10])
def test_top_k_equals_a_search_for_neighbours(k):
    rng = np.random.default_rng(k)
    source = rng.normal(size=(700, 8))
    target = source + rng.normal(0.3, 0.5, source.shape)
    search = NearestNeighbors(n_neighbors=k, metric="cosine").fit(np.vstack([source, target]))
    twins = np.roll(np.arange(1400), 700)
    expected = (search.kneighbors(return_distance=False) == twins[:, None]).any(1)
    assert 0.05 < expected.mean() < 0.95
    assert ((twin_ranks(source, target) < k) == expected).all()


def test_an_encoder_that_gives_one_vector_retrieves_nothing():
    assert twin_ranks(np.ones((20, 4)), np.ones((20, 4))).min() > 10


def test_the_robustness_index_counts_neighbours_from_other_patients():
    rng = np.random.default_rng(0)
    classes, scanners, patients = (rng.integers(n, size=600) for n in (3, 2, 12))
    features = (
        rng.normal(size=(600, 6)) + np.c_[classes, 2 * scanners, patients, np.zeros((600, 3))]
    )
    expected = np.zeros((600, 2))
    for patient in range(12):
        own, others = np.flatnonzero(patients == patient), np.flatnonzero(patients != patient)
        search = NearestNeighbors(n_neighbors=7, metric="cosine").fit(features[others])
        for tile, found in zip(own, others[search.kneighbors(features[own])[1]], strict=True):
            for other in found:
                alike = classes[other] == classes[tile], scanners[other] == scanners[tile]
                expected[tile] += alike == (True, False), alike == (False, True)
    assert (neighbours_by_cause(features, classes, scanners, patients, 7) == expected).all()


def test_case_mix_does_not_move_the_robustness_index():
    """Features know nothing, and one scanner has most of the tumour and most of the tiles."""
    rng = np.random.default_rng(0)
    scanners = (rng.random(4000) < 0.2).astype(int)
    classes = (rng.random(4000) < np.where(scanners, 0.3, 0.8)).astype(int)
    chosen = balanced(classes, scanners, rng)
    features = rng.normal(size=(len(chosen), 5))
    counts = neighbours_by_cause(features, classes[chosen], scanners[chosen], chosen, 10).sum(0)
    assert counts[0] / counts.sum() == pytest.approx(0.5, abs=0.03)


def test_intervals_cover_the_truth_when_patients_differ():
    """Resampling tiles would cover about a third of the time."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        agreed = rng.binomial(200, rng.beta(16, 4, size=20))
        low, high = ratio({f"p{n}": (count, 200) for n, count in enumerate(agreed)}).interval
        covered.append(low < 0.8 < high)
    assert np.mean(covered) > 0.92


def test_concordance_has_a_known_answer():
    pairs = zip([0.1, 0.3, 0.5], [0.3, 0.5, 0.7], strict=True)
    slides = [
        {"sums": {"probability_reference": [[a, 1]], "probability": [[b, 1]]}} for a, b in pairs
    ]
    variance = np.var([0.1, 0.3, 0.5])
    assert concordance(slides, 0) == pytest.approx(2 * variance / (2 * variance + 0.04))


@pytest.mark.parametrize(
    ("ends", "patients", "changed", "verdict", "why"),
    [
        ((0.95, 0.99), 60, {}, "holds", "within"),
        ((0.95, 0.99), 12, {}, "no loss seen", "12 patients cannot rule out failure on 22%"),
        ((0.7, 0.89), 12, {}, "degrades", "agreement"),
        ((0.85, 0.95), 12, {}, "inconclusive", "may be under"),
        ((0.7, 0.8), 7, {}, None, "fewer than 8 patients"),
        ((0.95, 0.99), 60, {"unmatched_tiles": 900}, "inconclusive", "could not be matched"),
        ((0.95, 0.99), 60, {"unmatched_tiles": 101}, "inconclusive", "outright for 1 patients"),
        ((0.95, 0.99), 60, {"outside_tiles": 7000}, "inconclusive", "beyond what this scanner"),
        ((0.95, 0.99), 60, {"sums": {"top1": [[10, 100]]}}, "inconclusive", "outright for 1"),
        ((0.95, 0.99), 60, {"is_paired": False}, "no loss seen", "59 patients cannot"),
    ],
)
def test_verdicts(ends, patients, changed, verdict, why):
    sums = {"agreement_dice": [[97, 100]], "share": [[60, 100], [40, 100], [0, 0]]}
    counts = {"tiles": 100, "unmatched_tiles": 0, "outside_tiles": 0}
    slides = [{"patient": n, "is_paired": True, "sums": sums} | counts for n in range(patients)]
    slides[0] |= changed
    criterion = Criterion("agreement", Change(np.mean(ends), ends, patients), 0.9)
    found = judge([criterion], slides, RULES)
    assert found.verdict == verdict
    assert why in found.verdict_reason


def test_a_model_has_collapsed_only_if_it_had_several_classes_on_the_reference():
    def slide(own, twins):
        sides = {"share": own, "share_reference": twins}
        return [{"sums": {k: [[n, 100], [100 - n, 100], [0, 0]] for k, n in sides.items()}}]

    assert is_collapsed(slide(100, 60))
    assert not is_collapsed(slide(100, 100))
    assert not is_collapsed(slide(70, 60))
