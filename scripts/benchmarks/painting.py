"""Real slides that have no node, made by painting the annotated nodes over with glass."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

_RIM_PX = 4  # an outline leaves a little of its node outside


def paint_out(manifest: Path, folder: Path) -> pd.DataFrame:
    """Write the painted overviews to `folder`, and give their manifest's rows."""
    scans = pd.read_csv(manifest, dtype=str)
    folder.mkdir(parents=True, exist_ok=True)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _RIM_PX + 1,) * 2)
    for scan in scans.itertuples():
        image = cv2.imread(str(manifest.parent / scan.image))
        nodes = cv2.imread(str(manifest.parent / scan.annotation), cv2.IMREAD_GRAYSCALE)
        colours = image[::4, ::4].reshape(-1, 3)
        # Pure white is unscanned. Of what else is light, most is glass.
        glass = np.median(colours[(colours.min(1) > 180) & (colours.min(1) < 253)], axis=0)
        image[cv2.dilate(nodes, disc) > 0] = glass
        cv2.imwrite(str(folder / f"{scan.slide}.png"), image)
    return scans.assign(image=scans.slide + ".png").drop(columns="annotation")
