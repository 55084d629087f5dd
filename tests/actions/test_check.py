import numpy as np
import pytest
from commands import copy_cohort, read_csv, write_csv
from PIL import Image
from slide_files import box, picture, write_asap, write_image, write_svs


def test_every_problem_is_listed_at_once_by_row(scanvar, demo, tmp_path):
    cohort = copy_cohort(demo, tmp_path / "c", lambda r: r if r["scanner"] in "BC" else None)
    folder = cohort.parent
    (folder / "B/synthetic-01.tif").unlink()
    (folder / "C/synthetic-02.tif").write_bytes(b"not a slide")
    (folder / "B/synthetic-03.xml").write_text("<ASAP_Annotations><Annot")
    write_asap(folder / "C/synthetic-06.xml", {"node": [box(9000, 9000, 9500, 9500)]})
    run = scanvar(f"cohort={cohort}", "action=check", fails=True)
    places = [
        line.split(": ")[1] for line in run.text.splitlines() if line.startswith("Error: row")
    ]
    assert places == ["row 2", "row 5", "row 6", "row 13"]
    assert sorted(row["place"] for row in run.table("scans") if row["problem"]) == sorted(places)
    assert len(run.table("scans")) == 20
    assert (run.out / "contact-sheets/page-001.png").exists()

    assert "row 2" in scanvar(f"cohort={cohort}", "method=hct", fails=True, out="run").text
    write_csv(cohort, read_csv(cohort)[1:])
    refused = scanvar(f"cohort={cohort}", "budget=quick", fails=True, out="run")
    assert all(f"row {number}:" in refused.text for number in (4, 5, 12))
    assert not refused.entries("weights")
    assert not list(refused.out.glob("*.csv"))


def test_swapped_slides_and_a_misspelt_scanner_are_noticed(scanvar, demo, tmp_path):
    def slip(row):
        if row["scanner"] in "AB":
            return None
        if row["scanner"] == "C":
            return row | {
                "scanner": "Hammamatsu S360" if "05" in row["slide"] else "Hamamatsu S360"
            }
        swapped = {"synthetic-01": "synthetic-02", "synthetic-02": "synthetic-01"}
        return row | {"slide": swapped.get(row["slide"], row["slide"])}

    run = scanvar(f"cohort={copy_cohort(demo, tmp_path / 'c', slip)}", "action=check")
    doubted = [row["slide"] for row in run.table("scans") if "other tissue than" in row["problem"]]
    assert sorted(doubted) == ["synthetic-01", "synthetic-02"]
    assert "'Hamamatsu S360', spelt another way?" in run.text


def test_the_sheet_draws_the_outline_where_it_lies(scanvar, tmp_path):
    node = box(400, 200, 700, 500)
    (tmp_path / "slides/S").mkdir(parents=True)
    write_svs(tmp_path / "slides/S/one.svs", picture([node], (1024, 768)), 10)
    write_asap(tmp_path / "slides/S/one.xml", {"node": [node]})
    run = scanvar("cohort=slides", "action=check")
    (row,) = run.table("scans")
    assert (row["mpp"], row["mpp_from"], row["width_px"], row["nodes"]) == (
        "10.0",
        "file",
        "1024",
        "1",
    )
    assert float(row["annotated_mm2"]) == pytest.approx(9, rel=0.02)
    sheet = np.array(Image.open(run.out / "contact-sheets/page-001.png"))
    ys, xs = np.nonzero((sheet == (0, 170, 0)).all(axis=2))
    corner = np.array([8, 44 + 18])
    assert (xs.min(), ys.min()) == pytest.approx(corner + np.array([400, 200]) / 3.2, abs=2)
    assert (xs.max(), ys.max()) == pytest.approx(corner + np.array([700, 500]) / 3.2, abs=2)


def test_a_labs_scanner_file_supplies_the_pixel_size(scanvar, tmp_path):
    (tmp_path / "slides/450").mkdir(parents=True)
    write_image(tmp_path / "slides/450/one.png", picture([box(50, 50, 150, 150)], (200, 200)))
    assert "`mpp`" in scanvar("cohort=slides", "action=check", fails=True).text
    (tmp_path / "my lab.yaml").write_text("450: {mpp: 8}")
    (row,) = scanvar("cohort=slides", "action=check", "scanner=my lab.yaml").table("scans")
    assert (row["mpp"], row["mpp_from"]) == ("8.0", "scanner")
    assert "same names" in scanvar("cohort=slides", "scanner=paper", fails=True).text


def test_a_real_slide_is_read_at_its_own_pixel_size(scanvar, real_data, tmp_path):
    row = {"slide": "1", "scanner": "S", "image": real_data / "slides/CMU-1-Small-Region.svs"}
    (found,) = scanvar(f"cohort={write_csv(tmp_path / 'c.csv', [row])}", "action=check").table(
        "scans"
    )
    assert [found[name] for name in ("mpp", "width_px", "overview_width_px")] == [
        "0.499",
        "2220",
        "35",
    ]


def test_scanners_that_differ_only_by_a_space_are_refused(scanvar, demo, tmp_path):
    def slip(row):
        if row["scanner"] != "C":
            return None
        return row | {"scanner": "Hamamatsu S 360" if "05" in row["slide"] else "Hamamatsu S360"}

    run = scanvar(f"cohort={copy_cohort(demo, tmp_path / 'c', slip)}", "action=check", fails=True)
    assert "'Hamamatsu S 360' differs from 'Hamamatsu S360'" in run.text
