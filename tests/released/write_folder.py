"""Pins a study folder, as the installed scanvar-run writes it: `python write_folder.py OUT.zip`.

Run it once for each new format, at the commit that releases it. All of its data are synthetic.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))
from commands import COMMAND, write_csv
from frames import synthetic_scan

SLIDES = "cohort=slides/cohort.csv overview_mpp=128 folds=2 budget=quick budget.patience=200"
NETWORK = f"{SLIDES} budget.width=4 budget.input_px=64 budget.epochs=200 source=A"
CROPS = "task=mitosis cohort=crops/crops.csv budget=quick budget.width=12 budget.depth=1"
COMMANDS = (
    f"{SLIDES} method=hct",
    f"{SLIDES} action=profile",
    f"{NETWORK} study=remedies.yaml",
    f"{CROPS} method.crop_px=16 method.patch_px=4 positive=yes held_out=d1 repeats=1 cut_px=16 "
    "probe=greyscale",
    "cohort=slides/cohort.csv action=predict experiment=unet-finetune partner=D",
    "cohort=slides/cohort.csv action=predict experiment=unet-single-reinhard",
)
STUDY = """name: remedies
recommend: true
experiments:
  plain: {regime: single}
  tuned: {regime: finetune}
  reinhard: {normalisation: reinhard, normalisation.mosaic.tiles: 16}
  grey: {probe: greyscale}
"""


def write_slides(folder):
    rows = []
    for number in range(8):
        for scanner in "AD":
            rgb, mask = synthetic_scan(number, scanner)
            name, zoom = f"{scanner}-{number}", {"fx": 0.25, "fy": 0.25}
            rgb = cv2.resize(rgb, None, interpolation=cv2.INTER_AREA, **zoom)
            mask = cv2.resize(mask * np.uint8(255), None, interpolation=cv2.INTER_AREA, **zoom)
            Image.fromarray(rgb).save(folder / f"{name}.jpg", quality=90)
            Image.fromarray(mask > 127).save(folder / f"{name}.png")
            files = {"image": f"{name}.jpg", "annotation": f"{name}.png"}
            rows.append(
                {"slide": number, "scanner": scanner, "mpp": 128, "synthetic": "yes"} | files
            )
    write_csv(folder / "cohort.csv", rows)


def write_crops(folder):
    rng, rows = np.random.default_rng(0), []
    for number in range(48):
        is_yes = number % 2 == 1
        rgb = rng.normal((150, 80, 160) if is_yes else (200, 120, 150), 6, (16, 16, 3))
        Image.fromarray(rgb.astype(np.uint8)).save(folder / f"{number}.png")
        labels = {"label": "yes" if is_yes else "no", "case": number // 4, "synthetic": "yes"}
        rows.append({"image": f"{number}.png", "domain": f"d{number // 32}"} | labels)
    write_csv(folder / "crops.csv", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for name, write in ("slides", write_slides), ("crops", write_crops):
            (root / name).mkdir()
            write(root / name)
        (root / "remedies.yaml").write_text(STUDY)
        for command in COMMANDS:
            common = "out=study", "mlflow.enabled=false", "report=false"
            subprocess.run([COMMAND, *command.split(), *common], cwd=root, check=True)
        for overlay in list(root.rglob("*_overlay.jpg")):
            overlay.unlink()
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", root)
