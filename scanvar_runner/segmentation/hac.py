"""Haematoxylin-seeded active contour."""

from typing import Literal

import numpy as np
from skimage.color import rgb2gray

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.segmentation.chan_vese import chan_vese
from scanvar_runner.segmentation.hct import blurred, haematoxylin, hct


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
    image = {"grey": rgb2gray, "haematoxylin": haematoxylin}[channel](blurred(frame.rgb))
    return chan_vese(image, seed, iterations, smoothing)
