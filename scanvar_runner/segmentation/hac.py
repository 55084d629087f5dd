"""Haematoxylin-seeded active contour."""

from typing import Literal

import numpy as np
from skimage.color import rgb2gray

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.segmentation.chan_vese import chan_vese
from scanvar_runner.segmentation.hct import blurred, haematoxylin, hct

_BAND_PX = 2**14


def hac(
    frame: Frame, iterations: int, smoothing: int, channel: Literal["grey", "haematoxylin"]
) -> np.ndarray:
    """The frame's bool mask; empty for a blank scan.

    Unscanned pixels join the outside mean as the glass that they show. Vendors skip glass, not
    tissue, so leaving them out would make that mean depend on how much each one skips.
    """
    seed = hct(frame)
    if not seed.any():
        return seed
    image = {"grey": _grey, "haematoxylin": haematoxylin}[channel](blurred(frame.rgb))
    return chan_vese(image, seed, iterations, smoothing)


def _grey(rgb: np.ndarray) -> np.ndarray:
    """In bands, since `rgb2gray` first makes a float copy that is 24 bytes to the pixel."""
    grey, rows = np.empty(rgb.shape[:2]), max(1, _BAND_PX // rgb.shape[1])
    for y in range(0, len(rgb), rows):
        grey[y : y + rows] = rgb2gray(rgb[y : y + rows])
    return grey
