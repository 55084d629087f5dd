"""Answers for scans that nobody has outlined."""

import numpy as np
import pytest
from commands import BRIEF, copy_cohort, read_csv, write_csv
from frames import synthetic_scan
from PIL import Image
from slide_files import write_tiff


def annotated_on(scanners):
    def change(row):
        if "reading" in row["annotation"]:
            return None
        return row if row["scanner"] in scanners else row | {"annotation": "", "annotator": ""}

    return change


def spoil(cohort):
    """Another slide's tissue under the name of the first."""
    write_tiff(cohort.parent / "D/synthetic-01.tif", synthetic_scan(99, "D")[0], (20, 20))


@pytest.mark.parametrize("normalisation", ["none", "reinhard"])
def test_a_cohort_with_no_annotations_is_judged_by_consistency(
    scanvar, demo, tmp_path, normalisation
):
    cohort = copy_cohort(demo, tmp_path / "c", annotated_on(""))
    spoil(cohort)
    settings = f"normalisation={normalisation}", "source=A", "check_scans=false"
    run = scanvar(f"cohort={cohort}", "method=hct", *settings)
    rows = (
        row for row in run.table("consistency_summary") if row["normalisation"] == normalisation
    )
    summary = {row["target"]: row for row in rows}
    assert [(row["n"], row["failed_registrations"]) for row in summary.values()] == [
        ("10", "0"),
        ("10", "0"),
        ("9", "1"),
    ]
    assert all(float(row["dice_mean"]) > 0.9 for row in summary.values())
    if normalisation == "none":  # B's cut edge must not pass for a loss
        assert float(summary["B"]["area_ratio"]) == pytest.approx(1, abs=0.03)
    assert "not accuracy" in run.text
    assert "nothing to learn from" in scanvar(f"cohort={cohort}", fails=True).text


def test_consistency_has_known_answers(scanvar, tmp_path):
    rgb, _ = synthetic_scan(4)
    mask = np.zeros(rgb.shape[:2], bool)
    mask[100:140, 100:200] = True
    halved = mask.copy()
    halved[:, 125:175] = False
    rows = []
    for scanner, turns, predicted in ("first", 0, mask), ("turned", 1, halved):
        for name, image in ("image", rgb), ("prediction", predicted):
            Image.fromarray(np.rot90(image, turns)).save(tmp_path / f"{scanner}-{name}.png")
        files = {name: f"{scanner}-{name}.png" for name in ("image", "prediction")}
        rows.append({"slide": "1", "scanner": scanner, "mpp": 32} | files)
    run = scanvar(f"cohort={write_csv(tmp_path / 'c.csv', rows)}", "method=masks")
    (row,) = run.table("consistency")
    assert float(row["dice"]) == pytest.approx(2 / 3, abs=0.005)
    assert (row["in_domain_nodes"], row["target_nodes"]) == ("1", "2")
    assert float(row["target_mm2"]) == pytest.approx(2000 * 0.032**2, rel=0.01)


def test_a_network_is_scored_at_home_and_compared_abroad(scanvar, demo, tmp_path):
    cohort = copy_cohort(demo, tmp_path / "c", annotated_on("C"))
    run = scanvar(f"cohort={cohort}", *BRIEF, "fold=0")
    assert {row["target"] for row in run.table("scores")} == {"C"}
    assert {row["target"] for row in run.table("consistency")} == {"A", "B", "D"}
    refused = scanvar(f"cohort={cohort}", *BRIEF, "regime=finetune", fails=True)
    assert "transfer=true" in refused.text


@pytest.mark.parametrize("drawn_on", ["A", "B"])
def test_transferred_outlines_score_like_drawn_ones(scanvar, demo, tmp_path, drawn_on):
    """Each scan's true outline is its prediction. B has cut off a part of some nodes."""

    def change(row):
        return (kept := annotated_on(drawn_on)(row)) and kept | {"prediction": row["annotation"]}

    cohort = copy_cohort(demo, tmp_path / "c", change)
    spoil(cohort)
    run = scanvar(
        f"cohort={cohort}",
        "method=masks",
        "transfer=true",
        "check_scans=false",
        "labels.misfit=warn",
    )
    scores = [row for row in run.table("scores") if row["target"] != drawn_on]
    assert len(scores) == 29
    assert {row["truth"] for row in scores} == {"transferred"}
    assert min(float(row["dice"]) for row in scores) > 0.96
    assert max(float(row["hd_um"]) for row in scores) < 200
    (failed,) = (row for row in run.table("scans") if not row["truth"])
    assert "not transferred" in failed["problem"]
    assert len(read_csv(run.out / "consistency.csv")) == 1


def test_fine_tuning_learns_from_transferred_outlines(scanvar, demo, tmp_path):
    cohort = copy_cohort(demo, tmp_path / "c", annotated_on("A"))
    run = scanvar(
        f"cohort={cohort}", *BRIEF, "regime=finetune", "transfer=true", "source=A", "fold=0"
    )
    assert "trained 4 of 4" in run.text
    assert [row["transferred_slides"] for row in run.table("summary")] == ["0", "2", "2", "2"] * 2
