"""Networks on patches at the working resolution."""

import shlex

import numpy as np
import pytest
from commands import BRIEF, TINY, write_csv
from PIL import Image

from scanvar_runner.cohort.frame import Frame, Labelled
from scanvar_runner.segmentation.patches import in_patches


@pytest.fixture
def stripes(tmp_path):
    """Fields whose two classes have one mean colour, and differ only in stripes of one pixel."""
    rng, rows = np.random.default_rng(0), []
    for number in range(8):
        mask = np.zeros((256, 256), bool)
        top, left = rng.integers(0, 100, 2)
        mask[top : top + 150, left : left + 150] = True
        down, across = np.indices(mask.shape) % 2
        light = np.where(mask, down, across)[..., None]
        rgb = (130, 50, 140) + 80 * light + rng.integers(-9, 10, (256, 256, 1))
        Image.fromarray(rgb.astype(np.uint8)).save(tmp_path / f"{number}.png")
        Image.fromarray(mask).save(tmp_path / f"{number}-mask.png")
        files = {"image": f"{number}.png", "annotation": f"{number}-mask.png"}
        rows.append({"slide": f"s{number}", "scanner": "A", "mpp": 32} | files)
    manifest = write_csv(tmp_path / "cohort.csv", rows)
    return f"cohort={manifest}", "check_scans=false", "artefacts=keep", "frame=scan"


def test_patches_keep_a_texture_that_shrinking_loses_also_when_exported(scanvar, stripes):
    training = *stripes, *TINY, "budget.epochs=12", "fold=0"
    shrunk = scanvar(*training, out="shrunk").table("summary")[0]
    done = scanvar(*training, "budget.patches=6")
    mcc = float(done.table("summary")[0]["mcc_mean"])
    assert mcc > 0.9 > 0.6 > float(shrunk["mcc_mean"])
    text = scanvar("action=export", "experiment=unet", "export_format=pt2").text
    command = shlex.split(text.partition("  scanvar-run ")[2].partition("cohort=")[0])
    audited = scanvar(*command, stripes[0], out="audit").table("summary")[0]
    assert float(audited["mcc_mean"]) == pytest.approx(mcc, abs=1e-4)


def test_unlabelled_scans_are_cut_into_patches_too(scanvar, demo):
    pair = "source=A", "partner=D", "fold=0", "regime=adabn"
    done = scanvar(f"cohort={demo}", *BRIEF, "budget.epochs=1", "budget.patches=2", *pair)
    assert {own["settings"]["patches"] for own in done.entries("weights").values()} == {2}


@pytest.mark.parametrize("shape", [(200, 300), (40, 100)])
def test_a_patch_and_its_labels_come_from_one_place_and_patches_cover_the_frame(shape):
    down, across = np.indices(shape)
    rgb = np.dstack([down, across % 256, across // 256]).astype(np.uint8)
    frame = Frame(rgb, np.ones(shape, bool), np.full(3, 250.0), (0, 0, *shape[::-1]), shape, False)
    truth = np.ma.masked_array(down % 3 == 0, across % 5 == 0)
    seen = np.zeros(shape, bool)
    for patch, labels in in_patches([Labelled(frame, truth)], 64, 60):
        assert patch.rgb.shape == (64, 64, 3)
        assert (patch.rgb[~patch.scanned] == 250).all()
        y, low, high = patch.rgb[patch.scanned].astype(int).T
        assert (labels.data[patch.scanned] == (y % 3 == 0)).all()
        assert (labels.mask[patch.scanned] == ((low + 256 * high) % 5 == 0)).all()
        seen[y, low + 256 * high] = True
    assert seen.mean() > 0.97
