from pathlib import Path

from scanvar_runner.cohort.checks import missing_scans
from scanvar_runner.cohort.scan import Scan


def problems(**slides):
    scans = [Scan(s, name, s, Path(), "") for name, own in slides.items() for s in own]
    return [problem.message for problem in missing_scans(scans)]


def test_gaps_among_shared_slides_are_one_warning():
    (message,) = problems(A="123", B="2", C="12", D="789")
    assert message.startswith("'B' lacks 2 of 3 slides ('1', '3'); 'C' lacks 1 of 3 slides ('3').")


def test_scanners_with_their_own_slides_are_no_fault():
    assert problems(A="123", B="456") == []


def test_a_misspelt_scanner_is_pointed_out():
    assert "spelt another way" in problems(A="123", NanoZoomer="12", NanoZoomerr="3")[-1]
