"""Cohorts for `method=masks` whose every score can be worked out by hand."""

import numpy as np
from commands import write_csv
from PIL import Image

SIDE_PX = 120
MASKS = "method=masks", "overview_mpp=32"


def square(left, top=30, side=60):
    mask = np.zeros((SIDE_PX, SIDE_PX), bool)
    mask[top : top + side, left : left + side] = True
    return mask


NOTHING, NODE = square(0, side=0), square(20)


def painted_cohort(folder, scans):
    """`scans` has (slide, scanner, truth, prediction) and any further columns."""
    folder.mkdir(exist_ok=True)
    rows = []
    for number, (slide, scanner, truth, prediction, *more) in enumerate(scans):
        rgb = np.where(square(4, 4, SIDE_PX - 8)[..., None], (215, 160, 200), 240)
        rgb = np.where(truth[..., None], (140, 80, 160), rgb)
        rgb += np.random.default_rng(number).integers(-4, 5, rgb.shape)
        files = {"image": rgb.astype(np.uint8), "annotation": truth, "prediction": prediction}
        for name, array in files.items():
            Image.fromarray(array).save(folder / f"{number}-{name}.png", compress_level=1)
        names = {name: f"{number}-{name}.png" for name in files}
        rows.append({"slide": slide, "scanner": scanner, "mpp": 32} | names | dict(*more))
    return f"cohort={write_csv(folder / 'cohort.csv', rows)}"
