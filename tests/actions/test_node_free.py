"""No default remedy finds nodes on slides that have none, and none learns from a test slide."""

from functools import cache

import cv2
import numpy as np
import pytest
from commands import BRIEF, TINY, read_csv, write_csv
from frames import synthetic_scan
from PIL import Image

NO_NODES = "0", "1"
scan_of = cache(synthetic_scan)


@pytest.fixture
def cohort(tmp_path):
    """Fold 0 holds a slide with nodes, and two whose nodes are painted over with glass."""
    rows = []
    for slide in range(9):
        for scanner in "CD":
            rgb, mask = map(np.copy, scan_of(slide, scanner))
            if str(slide) in NO_NODES:
                rgb[cv2.dilate(mask.view(np.uint8), np.ones((9, 9))) > 0] = rgb[0, 0]
                mask[:] = False
            files = {"image": f"{scanner}{slide}.png", "annotation": f"{scanner}{slide}_mask.png"}
            for name, pixels in zip(files.values(), (rgb, mask * np.uint8(255)), strict=True):
                Image.fromarray(pixels).save(tmp_path / name)
            where = {"slide": slide, "scanner": scanner, "mpp": 32, "fold": int(slide > 2)}
            rows.append(where | files)
    return write_csv(tmp_path / "cohort.csv", rows)


def test_only_a_fit_to_each_scan_invents_nodes(scanvar, cohort):
    def false_mm2(*remedy):
        known = {row["experiment"] for row in rows}
        common = f"cohort={cohort}", *TINY, "budget.epochs=60", "source=C", "fold=0"
        rows[:] = scanvar(*common, *remedy).table("scores")
        new = {r["slide"]: r for r in rows if r["target"] == "D" and r["experiment"] not in known}
        assert float(new["2"]["mcc"]) > (0.6 if remedy else 0)  # it has not just gone blind
        return np.mean([float(new[slide]["pred_mm2"]) for slide in NO_NODES])

    rows = []
    plain = false_mm2()
    for name in "reinhard", "macenko":
        assert false_mm2(f"normalisation={name}") < plain + 1
    assert false_mm2("regime=robust") < plain + 1
    assert false_mm2("regime=adabn") < plain + 1
    assert false_mm2("normalisation=reinhard", "normalisation.statistics=scan") > plain + 1


def test_a_scanners_map_follows_its_training_scans_and_no_test_scan(scanvar, cohort):
    def fitted(out):
        arguments = "method=hct", "normalisation=reinhard", "source=C", "fold=0"
        run = scanvar(f"cohort={cohort}", *arguments, out=out)
        (key,) = (k for k, e in run.entries("reference").items() if "mapping" in e["title"])
        return run.arrays(key)["own/mean"].tolist()

    def darken(name):
        Image.open(path := cohort.with_name(name)).point(lambda v: v * v // 255).save(path)

    before = fitted("first")
    darken("D2.png")
    assert fitted("second") == before
    darken("D3.png")
    assert fitted("third")[0] < before[0] - 0.5


@pytest.mark.parametrize("regime", ["single", "pooled"])
def test_predicting_finds_each_scanners_map_and_has_none_for_a_stranger(scanvar, cohort, regime):
    source = ["source=C"] * (regime == "single")
    arguments = f"regime={regime}", "normalisation=macenko", "fold=0", "budget.epochs=30"
    scores = scanvar(f"cohort={cohort}", *BRIEF, *arguments, *source).table("scores")
    predict = "action=predict", f"experiment=unet-{regime}-macenko", "fold=0", *source
    (table,) = scanvar(f"cohort={cohort}", *predict).out.glob("predictions/*/*/predictions.csv")
    found = {(row["slide"], row["scanner"]): float(row["area_mm2"]) for row in read_csv(table)}
    scored = {
        (row["slide"], row["target"]): float(row["pred_mm2"])
        for row in scores
        if row["normalisation"] == "macenko"
    }
    assert scored["2", "D"] > 1
    assert {scan: found[scan] for scan in scored} == pytest.approx(scored, abs=0.1)

    other = write_csv(cohort.with_name("other.csv"), [read_csv(cohort)[0] | {"scanner": "E"}])
    assert "has nothing for E" in scanvar(f"cohort={other}", *predict, fails=True).text
