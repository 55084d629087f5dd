import numpy as np
import pytest
from commands import copy_cohort, write_csv
from frames import synthetic_scan
from slide_files import box, picture, write_asap, write_image, write_tiff


def test_agreement_has_known_answers(scanvar, tmp_path):
    write_image(tmp_path / "a.png", picture([box(100, 100, 300, 300)], (600, 400)))
    rows = []
    for name, shift_px in ("first", 0), ("first", 10), ("second", 50):
        outline = {"node": [box(100 + shift_px, 100, 300 + shift_px, 300)]}
        annotation = write_asap(tmp_path / f"{shift_px}.xml", outline).name
        scan = {"slide": "1", "scanner": "S", "image": "a.png", "mpp": 10}
        rows.append(scan | {"annotation": annotation, "annotator": name})
    cohort = write_csv(tmp_path / "c.csv", rows)
    run = scanvar(f"cohort={cohort}", "action=agreement", "overview_mpp=20")
    found = [(row["kind"][:5], float(row["hd_um"])) for row in run.table("agreement")]
    assert found == [("intra", 100), ("inter", 500), ("inter", 400)]
    inter, intra = run.table("agreement_summary")
    assert (inter["n"], float(inter["hd_um_mean"])) == ("1", 450)
    assert float(intra["mcc_mean"]) == pytest.approx((3.8 * 19.8 - 0.2**2) / (4 * 20))

    write_csv(cohort, rows[:1])
    assert "`annotator`" in scanvar(f"cohort={cohort}", "action=agreement", fails=True).text


def test_profiles_show_the_pale_scanner_and_count_a_failed_registration(scanvar, demo, tmp_path):
    cohort = copy_cohort(demo, tmp_path / "c", lambda r: r if r["slide"] < "synthetic-04" else None)
    write_tiff(cohort.parent / "B/synthetic-01.tif", synthetic_scan(77, "B")[0], (20, 20))
    write_asap(cohort.parent / "B/synthetic-01.xml", {})
    run = scanvar(f"cohort={cohort}", "action=profile", "check_scans=false")
    pairs = {row["scanner_a"] + row["scanner_b"]: row for row in run.table("similarity_summary")}
    assert {pair for pair, row in pairs.items() if row["failed"] == "1"} == {"AB", "BC", "BD"}
    assert float(pairs["AD"]["ms_ssim_mean"]) < float(pairs["AC"]["ms_ssim_mean"]) < 1
    stains = {row["scanner"]: row for row in run.table("stains_summary")}
    drawn = np.array([0.52, 0.81, 0.25])
    found = [float(stains["C"][f"h_{channel}_mean"]) for channel in "rgb"]
    assert found == pytest.approx(drawn / np.linalg.norm(drawn), abs=0.03)
