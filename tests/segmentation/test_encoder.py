"""`method=encoder`, with a tiny encoder whose weights are random."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from commands import copy_cohort, read_csv
from tiny_encoders import save_vit

from scanvar_runner.colour.picture import Picture
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.segmentation.encoder import training
from scanvar_runner.segmentation.encoder.features import FrameFeatures, extract
from scanvar_runner.segmentation.encoder.head import Head, probabilities
from scanvar_runner.segmentation.encoder.settings import EncoderSegmenter, Extraction
from scanvar_runner.segmentation.encoder.statistics import adapt, measure
from scanvar_runner.training.backbones import Features

EXACT = Hardware("cpu", "fp32")


@pytest.fixture
def encoder(demo, tmp_path):
    """The start of a command on two of the demo's scanners."""
    save_vit(tmp_path / "vit")
    cohort = copy_cohort(demo, tmp_path / "two", lambda row: row["scanner"] in "AD" and row)
    brief = "budget.epochs=15 budget.finetune_epochs=2 budget.input_px=128 budget.width=16"
    model = "method=encoder", "method.model=vit", "method.views=1", "overview_mpp=96"
    return f"cohort={cohort}", *model, *brief.split(), "source=A"


def test_features_are_computed_once_and_every_remedy_applies(scanvar, encoder):
    plain = scanvar(*encoder, "fold=[0,1]")
    assert float(plain.table("summary")[0]["mcc_mean"]) > 0.8
    scanvar(*encoder, "fold=0", "regime=finetune")
    adapted = scanvar(*encoder, "fold=0", "regime=adabn")
    scanvar(*encoder[:-1], "fold=0", "regime=pooled")
    titles = [record["title"] for record in adapted.entries("features").values()]
    assert len(titles) == len(set(titles)) == len(adapted.entries("overview"))

    # Only the statistics differ from the source's head, whose own are of its stained cells.
    ((key, record),) = (
        pair for pair in adapted.entries("weights").items() if pair[1]["settings"]["unlabelled"]
    )
    after, before = adapted.arrays(key), adapted.arrays(record["settings"]["start"])
    assert {name for name in after if (after[name] != before[name]).any()} == {"mean", "sd", "gain"}
    cells = []
    base = adapted.entries("weights")[record["settings"]["start"]]["settings"]
    for stored in map(adapted.arrays, base["features"][: len(base["train"])]):
        rows, columns, _ = stored["grid"].shape
        density = stored["density"].astype(float).reshape(rows, 4, columns, 4, 3).mean((1, 3))
        cells.append(stored["grid"][density.max(2) > 0.05].astype(float))
    np.testing.assert_allclose(before["mean"], np.concatenate(cells).mean(0), atol=1e-3)

    for change in "probe=greyscale", "normalisation=reinhard":
        changed = scanvar(*encoder, "fold=0", change, report=change.startswith("probe"))
    scores = {}
    for row in changed.table("scores"):
        if (row["regime"], row["target"], row["fold"]) == ("single", "D", "0"):
            scores.setdefault((row["probe"], row["normalisation"]), []).append(row["mcc"])
    assert len(set(map(tuple, scores.values()))) == 3
    page = (changed.out / "report.html").read_text()
    assert "frozen encoder" in page
    assert "stain_scale" not in page


def test_predicting_gives_the_masks_that_were_scored(scanvar, encoder, tmp_path):
    done = scanvar(*encoder, "fold=0")
    scanvar("action=predict", encoder[0], "experiment=encoder")
    (table,) = done.out.glob("predictions/*/*/predictions.csv")
    areas = {(row["slide"], row["scanner"]): float(row["area_mm2"]) for row in read_csv(table)}
    scored = {(row["slide"], row["target"]): float(row["pred_mm2"]) for row in done.table("scores")}
    assert max(scored.values()) > 0
    assert scored == pytest.approx({scan: areas[scan] for scan in scored}, rel=1e-3)
    assert "action=predict" in scanvar("action=export", "experiment=encoder", fails=True).text
    shutil.rmtree(tmp_path / "vit")
    save_vit(tmp_path / "vit", seed=1)
    refused = scanvar("action=predict", encoder[0], "experiment=encoder", fails=True)
    assert "not those that the experiment used" in refused.text


def test_a_cohort_beyond_the_memory_limit_trains_on_windows(scanvar, encoder, monkeypatch):
    monkeypatch.setattr(training, "_MOST_VALUES", 8 * 4 * 8**2 * 64)
    done = scanvar(*encoder, "fold=0", "target=A", "budget.input_px=64", "budget.epochs=40")
    assert float(done.table("summary")[0]["mcc_mean"]) > 0.7


@pytest.mark.parametrize("regime", ["robust", "adversarial", "mixup"])
def test_regimes_that_train_on_images_are_refused(scanvar, encoder, regime):
    assert "trains on images" in scanvar(*encoder, f"regime={regime}", fails=True).text


@pytest.mark.parametrize("share", [0.0, 0.2, 0.7])
def test_adapting_undoes_a_scanner_s_shift_and_invents_nothing(share):
    rng = np.random.default_rng(0)

    def scan(share, gain=1.0, shift=0.0):
        truth = np.indices((60, 60))[0] < 60 * share
        grid = gain * (rng.normal(size=(60, 60, 2)) + np.dstack([8 * truth, 0 * truth])) + shift
        return FrameFeatures(grid.astype("f2"), np.full((240, 240, 3), gain, "f2"), np.array(4))

    # A head that calls a cell foreground if its first feature is over 4 on the source.
    head, source = Head(2, 1, seed=0).requires_grad_(False), [scan(0.5)]
    measure(head, source)
    for parameter in head.parameters():
        parameter.zero_()
    head.narrow.weight[0, 0], head.narrow.bias[0] = 40, 100
    head.rules[0].weight[:4], head.rules[0].bias[:4] = 1, -100

    target = scan(share, gain=0.8, shift=2.5)
    assert (probabilities(head, target, (240, 240)) > 0.5).mean() > share + 0.005
    adapt(head, source, [target], passes=4)
    assert (probabilities(head, target, (240, 240)) > 0.5).mean() == pytest.approx(share, abs=0.004)
    np.testing.assert_allclose(head.gain, 1 / 0.8, rtol=1e-3)


class CellMeans:
    """An encoder whose features are known: each cell's mean colour."""

    stride_px, largest_px = 14, 0

    def __init__(self, fixed_px):
        self.fixed_px = fixed_px

    def load(self, hardware):
        return self

    def __call__(self, images, depths):
        assert self.fixed_px is None or images.shape[1:3] == (self.fixed_px,) * 2
        self.largest_px = max(self.largest_px, *images.shape[1:3])
        batch = torch.from_numpy(images.copy()).permute(0, 3, 1, 2).float()
        return Features(torch.nn.functional.avg_pool2d(batch, 14).permute(0, 2, 3, 1).numpy(), None)


def picture(rgb, glass):
    return Picture(rgb, np.ones(rgb.shape[:2], bool), np.array(glass, float))


@pytest.mark.parametrize("fixed_px", [None, 224])
@pytest.mark.parametrize("cells", [(3, 5), (33, 32), (150, 61)])
def test_tiles_and_views_put_every_cell_where_it_belongs(cells, fixed_px):
    levels = np.random.default_rng(0).integers(40, 240, cells).astype(np.uint8)
    rgb = np.dstack([levels.repeat(14, 0).repeat(14, 1)] * 3)
    encoder = CellMeans(fixed_px)
    found = extract(picture(rgb, [245] * 3), Extraction(encoder, (1.0,), 4), EXACT)
    # Grey stays grey in every view, and two of them scale its density.
    expected = np.mean([245 * (levels / 245) ** power for power in (1, 1, 1.3, 0.75)], axis=0)
    np.testing.assert_allclose(found.grid[: cells[0], : cells[1], 0], expected, atol=0.5)
    assert encoder.largest_px <= 448


def test_a_scanner_s_white_point_changes_no_feature(tmp_path):
    save_vit(tmp_path)
    settings = EncoderSegmenter(str(tmp_path), depths=(1.0,), views=4).extraction
    rgb = cv2.resize(np.random.default_rng(0).integers(60, 240, (9, 9, 3), np.uint8), (72, 72))
    cast = np.array([0.6, 0.8, 1.0])
    blue = picture(np.rint(rgb * cast).astype(np.uint8), 245 * cast)
    plain, corrected, uncorrected = (
        extract(own, settings, EXACT).grid
        for own in (picture(rgb, [245] * 3), blue, replace(blue, glass=np.full(3, 245.0)))
    )
    assert np.abs(corrected - plain).mean() < 0.05 * np.abs(uncorrected - plain).mean()
