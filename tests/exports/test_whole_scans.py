"""Under the default settings, a file is given whole scans and has to find their frames itself."""

import cv2
import numpy as np
import torch
from commands import read_csv
from exporting import read, run_alone
from PIL import Image

_TINY = "budget=quick", "budget.epochs=25", "hardware.precision=fp32", "fold=0"


def exported(scanvar, cohort, source, partner, *settings, formats=("onnx",)):
    """The export's folder, and each of the partner's scans with the mask that we give for it."""
    chosen = f"source={source}", f"target=[{source},{partner}]"
    out = scanvar(f"cohort={cohort}", *_TINY, *chosen, *settings).out
    for kind in formats:
        scanvar("action=export", "experiment=unet", f"partner={partner}", f"export_format={kind}")
    (folder,) = out.glob("exports/*")
    predict = "action=predict", f"cohort={cohort}", "experiment=unet"
    run = scanvar(*predict, f"colour_map={folder}")
    masks = out.parent / run.text.strip().rpartition(" scans: ")[2]
    images = {row["slide"]: row["image"] for row in read_csv(cohort) if row["scanner"] == partner}
    pairs = []
    for row in (own for own in read_csv(masks / "predictions.csv") if own["scanner"] == partner):
        mask = np.array(Image.open(masks / f"{row['files']}_mask.png")) > 0
        scan = read(cohort.parent / images[row["slide"]])
        overview = cv2.resize(scan, mask.shape[::-1], interpolation=cv2.INTER_AREA)
        pairs.append((overview.transpose(2, 0, 1)[None] / np.float32(255), mask))
    return folder, pairs


def overlaps(folder, pairs):
    found = ((run_alone(folder / "fold-0.onnx", [raw])[0, 0] > 0, own) for raw, own in pairs)
    return [2 * (one & other).sum() / (one.sum() + other.sum()) for one, other in found]


def test_tissue_is_found_amid_glass_unscanned_areas_and_ink(scanvar, scans, tmp_path):
    rows = scans.read_text()
    for path in scans.parent.glob("*.png"):
        own, number = read(path), int(path.stem[-1])
        is_mask = path.stem.startswith("nodes")
        whole = np.full((300, 420, 3), 0 if is_mask else np.quantile(own, 0.8, (0, 1)), np.uint8)
        top, left = 20 + 9 * number, 30 + 20 * number
        whole[top : top + own.shape[0], left : left + own.shape[1]] = own
        if not is_mask:
            whole[250:, :128] = 0
            whole[220:228, 200:400] = 20, 130, 90
        Image.fromarray(whole).save(tmp_path / path.name)
    (cohort := tmp_path / "cohort.csv").write_text(rows.replace("<b>", ""))
    settings = "normalisation=reinhard", "folds=2"
    folder, pairs = exported(scanvar, cohort, "old", "new", *settings, formats=("onnx", "pt2"))
    assert min(overlaps(folder, pairs)) > 0.99
    network = torch.export.load(folder / "fold-0.pt2").module().requires_grad_(False)
    raw, mask = pairs[0]
    assert ((network(torch.from_numpy(raw))[0, 0] > 0).numpy() != mask).mean() < 1e-4
    assert "On 8 raw scans" in (folder / "card.html").read_text()


def test_real_overviews_give_our_masks(scanvar, real_data):
    cohort = real_data / "node-overviews" / "cohort.csv"
    found = overlaps(*exported(scanvar, cohort, "radboud", "utrecht", "normalisation=reinhard"))
    assert np.median(found) > 0.995
    assert np.mean(found) > 0.98
