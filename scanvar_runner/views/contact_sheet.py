"""A page of small pictures of a cohort as it was read, for the eye to check."""

from pathlib import Path
from typing import Any

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

CAPTION_PX, GAP_PX, HEADING_PX = 18, 8, 44
_PAPER = (205, 205, 205)


def blank_page(
    size_px: tuple[int, int], cohort: Any, key: str
) -> tuple[Image.Image, ImageDraw.ImageDraw, ImageFont.FreeTypeFont]:
    draw = ImageDraw.Draw(page := Image.new("RGB", size_px, _PAPER))
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 12)
    heading = cohort.name + (" (SYNTHETIC data)" if cohort.synthetic else "")
    draw.text((GAP_PX, 1), f"{heading}\n{key}", "black", font, spacing=1)
    return page, draw, font


def png(page: Image.Image) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(np.asarray(page), cv2.COLOR_RGB2BGR))[1].tobytes()
