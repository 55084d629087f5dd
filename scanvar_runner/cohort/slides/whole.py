"""An image's own pixels, all at once."""

from pathlib import Path

import cv2
import numpy as np

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.slides.averaging import pieces
from scanvar_runner.cohort.slides.raster_open import open_raster
from scanvar_runner.errors import UserError


def read_whole(path: Path) -> np.ndarray:
    """(height, width, 3) uint8, upright, and white where it is transparent."""
    with open_raster(path) as raster:
        level = raster.levels[0]
        width, height = level.size_px
        if width * height > limits.FIELD_PX:
            raise UserError(
                f"At {width} × {height} px it is over the limit of {limits.FIELD_PX:,} px. Cut out "
                "the annotated region."
            )
        rgb = np.full((height, width, 3), 255, np.uint8)
        for x, y, rgba in pieces(raster, level, (0, 0, width, height)):
            part, clear = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), ~cv2.extractChannel(rgba, 3)
            rgb[y : y + len(part), x : x + part.shape[1]] = (
                part + clear[..., None] if clear.any() else part
            )
        return raster.upright(rgb)
