"""Verdicts through the command, on masks whose right answer is plain."""

import numpy as np
import pytest
from painted import MASKS, NODE, NOTHING, painted_cohort, square


def summary(scanvar, tmp_path, scans, **options):
    run = scanvar(painted_cohort(tmp_path / "c", scans), *MASKS, **options)
    return run, *run.table("summary")


def test_predicting_nothing_earns_nothing_on_node_free_slides(scanvar, tmp_path):
    scans = [(n, s, NODE if n < 9 else NOTHING, NOTHING) for s in "AB" for n in range(20)]
    run, home, away = summary(scanvar, tmp_path, scans, report=True, mlflow=True)
    assert [row["mcc"] for row in run.table("scores")].count("") == 22
    assert (home["mcc_mean"], home["dice_mean"], home["node_free_slides"]) == ("0.0", "0.0", "11")
    assert (away["verdict"], away["mcc_slides"]) == ("inconclusive", "9")
    assert "Warning" not in run.text


def test_a_stray_pixel_on_node_free_slides_costs_nothing(scanvar, tmp_path):
    stray = {"A": NOTHING, "B": square(5, side=1)}
    scans = [(n, s, NODE, NODE) for s in "AB" for n in range(16)]
    scans += [(n, s, NOTHING, stray[s]) for s in "AB" for n in range(16, 20)]
    _, _, away = summary(scanvar, tmp_path, scans)
    assert (away["verdict"], away["mcc_mean"], away["hd_um_mean"]) == ("no loss seen", "1.0", "0.0")
    assert away["false_nodes"] == "4"


def test_false_nodes_on_node_free_slides_degrade(scanvar, tmp_path):
    scans = [(n, s, NODE, NODE) for s in "AB" for n in range(10)]
    scans += [(n, s, NOTHING, NODE if s == "B" else NOTHING) for s in "AB" for n in range(10, 20)]
    _, _, away = summary(scanvar, tmp_path, scans)
    assert (away["verdict"], away["mcc_change"]) == ("degrades", "0.0")
    assert "false objects and false area" in away["verdict_reason"]


def test_small_objects_that_vanish_degrade(scanvar, tmp_path):
    small = [square(5 + 6 * n, 8, 3) for n in range(19)]
    truth = np.any([NODE, *small], axis=0)
    kept = [np.any([NODE, *small[2 if n < 2 else 3 :]], axis=0) for n in range(20)]
    scans = [(n, s, truth, truth if s == "A" else kept[n]) for s in "AB" for n in range(20)]
    _, _, away = summary(scanvar, tmp_path, scans)
    assert float(away["mcc_change_low"]) > -0.02
    assert (away["verdict"], float(away["found_change"])) == ("degrades", pytest.approx(-58 / 400))


def test_a_field_that_is_all_foreground_has_no_mcc(scanvar, tmp_path):
    scans = [(0, "A", ~NOTHING, NODE), (1, "A", NODE, NODE)]
    _, row = summary(scanvar, tmp_path, scans, report=True)
    assert (row["mcc_mean"], float(row["dice_mean"])) == ("1.0", pytest.approx((0.4 + 1) / 2))


def test_a_cohort_with_no_node_at_all_is_still_reported(scanvar, tmp_path):
    scans = [(n, s, NOTHING, NOTHING) for s in "AB" for n in range(9)]
    run, _, away = summary(scanvar, tmp_path, scans, report=True, mlflow=True)
    assert (away["verdict"], away["mcc_mean"]) == ("", "")
    assert "whose slides have an MCC" in away["note"]
    assert "Warning" not in run.text


def test_a_headline_never_compares_unlike_slides(scanvar, tmp_path):
    scans = [(n, "A", NODE, NODE if n < 10 else square(55)) for n in range(15)]
    scans += [(n, "B", NODE, square(23)) for n in range(10)]
    run, home, away = summary(scanvar, tmp_path, scans)
    assert float(home["mcc_mean"]) < float(away["mcc_mean"])
    assert (away["comparison"], away["verdict"]) == ("same slides", "degrades")
    assert "in-domain 1.000, cross-scanner 0.933" in run.text
    (rank,) = run.table("ranking")
    gap = float(rank["mcc_cross_scanner"]) - float(rank["mcc_in_domain"])
    assert gap == pytest.approx(float(away["mcc_change"]))


def test_the_one_source_is_in_domain_in_a_sweep_too(scanvar, tmp_path):
    scans = [(n, s, NODE, NODE if s == "B" else square(40)) for s in "AB" for n in range(8)]
    common = painted_cohort(tmp_path / "c", scans), *MASKS, "source=B"
    alone = scanvar(*common).table("summary")
    assert [row["verdict"] for row in alone] == ["degrades", "in-domain"]
    assert scanvar("-m", *common, "fold=0,1,2,3,4", out="swept").table("summary") == alone
