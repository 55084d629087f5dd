import cv2
import numpy as np
import pytest
from commands import write_csv
from pens import inked
from PIL import Image

from scanvar_runner.cohort.artefact_kinds import Artefact
from scanvar_runner.scans import inks

PIXEL_MM2 = 0.032**2


def drawn(draw, *arguments):
    return draw(np.zeros((400, 500), np.uint8), *arguments).view(bool)


NODE = drawn(cv2.circle, (250, 200), 80, 1, cv2.FILLED)
STROKE = drawn(cv2.line, (130, 60), (380, 330), 1, 12)
HOLE = drawn(cv2.rectangle, (200, 220), (229, 239), 1, cv2.FILLED)
SKIPPED = drawn(cv2.rectangle, (0, 0), (79, 399), 1, cv2.FILLED)
EDGE = drawn(cv2.line, (470, 0), (474, 399), 1, 2)
SPECK = drawn(cv2.circle, (400, 80), 3, 1, cv2.FILLED)


@pytest.fixture
def cohort(tmp_path):
    """One scan with an artefact of each kind, and a prediction that takes the ink for a node."""
    rng = np.random.default_rng(0)
    rgb = np.where(NODE[..., None], (140, 80, 160), (232, 230, 234))
    rgb = (rgb + rng.integers(-3, 4, rgb.shape)).astype(np.uint8)
    rgb = inked(inked(rgb, STROKE, (30, 60, 200), rng), EDGE | SPECK, (70, 70, 70), rng)
    rgb[HOLE], rgb[SKIPPED] = 0, 255
    files = {"image": rgb, "annotation": NODE, "prediction": NODE | STROKE | SKIPPED}
    for name, array in files.items():
        Image.fromarray(array).save(tmp_path / f"{name}.png")
    row = {"slide": "s", "scanner": "A", "mpp": 32} | {name: f"{name}.png" for name in files}
    return f"cohort={write_csv(tmp_path / 'cohort.csv', [row])}"


def test_artefacts_are_counted_and_drawn(scanvar, cohort):
    done = scanvar(cohort, "action=check")
    (entry,) = done.entries("overview").values()
    masks = dict(zip(Artefact, (SKIPPED, HOLE, EDGE, SPECK, STROKE), strict=True))
    for kind, mask in masks.items():
        with_rim = cv2.dilate(mask.view(np.uint8), np.ones((9, 9), np.uint8))
        area_px = entry["facts"]["artefacts"][kind.column] / PIXEL_MM2
        assert mask.sum() <= area_px <= with_rim.sum(), kind
    (scan,) = done.table("scans")
    assert scan["nodes"] == "1"
    annotated_px = float(scan["annotated_mm2"]) / PIXEL_MM2
    assert annotated_px == pytest.approx((NODE & ~HOLE).sum(), rel=0.02)
    sheet = np.array(Image.open(done.out / "contact-sheets/page-001.png"))
    for name, colour in inks.ARTEFACTS.values():
        is_that = (sheet == colour).all(axis=2)
        assert is_that[:44].any(), name
        assert is_that[60:].any(), name


def test_methods_see_ink_only_if_it_is_kept(scanvar, cohort):
    (removed,) = scanvar(cohort, "method=hac").table("scores")
    (kept,) = scanvar(cohort, "method=hac", "artefacts=keep", out="kept").table("scores")
    assert float(removed["dice"]) > 0.97
    assert removed["pred_nodes"] == "1"
    assert float(kept["dice"]) < 0.95


def test_ink_that_was_predicted_elsewhere_is_a_false_positive(scanvar, cohort):
    (scores,) = scanvar(cohort, "method=masks").table("scores")
    truth, predicted = (NODE & ~HOLE).sum(), ((NODE | STROKE) & ~HOLE).sum()
    assert float(scores["dice"]) == pytest.approx(2 * truth / (truth + predicted), abs=0.002)
