import random
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from scanvar_runner.cohort.folds import assign_folds, validation_patients
from scanvar_runner.cohort.scan import Scan


def scans_of(slide_counts, scanners="AB"):
    return [
        Scan(f"{patient}-{slide}", scanner, str(patient), Path(), "")
        for patient, count in enumerate(slide_counts)
        for slide in range(count)
        for scanner in scanners
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 4), min_size=5, max_size=40), st.integers(0, 99))
def test_folds_are_balanced_and_depend_on_ids_alone(slide_counts, seed):
    folds = assign_folds(scans_of(slide_counts), 5, seed)
    sizes = Counter(folds[scan.patient] for scan in scans_of(slide_counts, "A"))
    assert len(sizes) == 5
    assert max(sizes.values()) - min(sizes.values()) <= max(slide_counts)
    others = scans_of(slide_counts, "XYZ")
    random.Random(seed).shuffle(others)
    assert assign_folds(others, 5, seed) == folds


def test_the_seed_changes_the_folds():
    assert assign_folds(scans_of([1] * 20), 5, 0) != assign_folds(scans_of([1] * 20), 5, 1)


def test_validation_takes_its_share_but_never_all():
    assert len(validation_patients(map(str, range(50)), 0.2, 0, 0)) == 10
    assert len(validation_patients("ab", 0.01, 0, 0)) == 1
    assert len(validation_patients("ab", 0.99, 0, 0)) == 1


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["A", "B", "C"]), min_size=5, max_size=60), st.integers(0, 99))
def test_scanners_with_their_own_slides_are_each_spread_evenly(scanners, seed):
    scans = [Scan(str(n), scanner, str(n), Path(), "") for n, scanner in enumerate(scanners)]
    folds = assign_folds(scans, 5, seed)
    for name in [*"ABC", "ABC"]:
        sizes = Counter(folds[scan.patient] for scan in scans if scan.scanner in name)
        assert max(sizes[fold] for fold in range(5)) - min(sizes[fold] for fold in range(5)) <= 1


def test_a_paired_cohort_keeps_the_folds_of_the_first_release():
    folds = assign_folds(scans_of([1, 2, 1, 3, 1, 1, 2, 1, 1, 2, 1, 1]), 5, 0)
    assert [folds[str(patient)] for patient in range(12)] == [2, 2, 3, 0, 0, 4, 1, 4, 4, 3, 1, 1]
