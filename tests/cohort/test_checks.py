"""Faults that show only across files."""

from pathlib import Path

import pytest

from scanvar_runner.cohort.checks import ScanFacts, cohort_problems
from scanvar_runner.cohort.scan import Reading, Scan


def facts(slide, scanner="A", tissue_mm=(10, 6)):
    readings = (Reading("", Path("a.xml")),)
    scan = Scan(slide, scanner, slide, Path("a.svs"), f"{scanner}/{slide}", readings=readings)
    return ScanFacts(scan, tissue_mm)


@pytest.mark.parametrize("tissue_mm", [(6.2, 10.1), (5, 6), (18, 6), None])
def test_more_glass_a_turn_or_a_cut_edge_is_no_fault(tissue_mm):
    scans = [facts("1"), facts("1", "B", tissue_mm)]
    assert cohort_problems(scans) == []


@pytest.mark.parametrize("tissue_mm", [(20, 12), (3, 5)])
def test_the_scan_with_the_wrong_pixel_size_is_named(tissue_mm):
    scans = [facts("1"), facts("1", "B", tissue_mm), facts("1", "C")]
    (problem,) = cohort_problems(scans)
    assert (problem.place, problem.is_error) == ("B/1", False)
    assert "`mpp`" in problem.message


def test_missing_scans_are_counted():
    scans = [facts("1"), facts("2"), facts("3"), facts("2", "B")]
    (problem,) = cohort_problems(scans)
    assert "'B' lacks 2 of 3 slides ('1', '3')" in problem.message
    assert not problem.is_error
