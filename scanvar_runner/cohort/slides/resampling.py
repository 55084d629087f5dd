"""A square of pixels under an affine map: area means where it shrinks, and Lanczos in between."""

import math
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from scanvar_runner.cohort.slides.raster import LEVEL_TOLERANCE, Box

Rows = list[list[float]]  # a 2 × 3 matrix; NumPy is slower at so few numbers
Window = Callable[[Box], np.ndarray]  # the pixels in a box, which may reach off the image

_WHOLE_PX = 1e-3  # a smaller shift changes no pixel by half a level
_LANCZOS_PX = 4  # how far the interpolation reaches


def resampled(window: Window, matrix: Rows, side_px: int) -> np.ndarray:
    """From uint8 RGB, or RGBA that is multiplied by alpha. The latter may come back as floats."""
    if box := _whole_box(matrix, side_px):
        return window(box)
    kernels = [_area_kernel(round(math.hypot(*row[:2]), 3)) for row in matrix]
    within = np.array(matrix)
    box = _reach(within, side_px, _LANCZOS_PX + max(map(len, kernels)) // 2)
    pixels = window(box)
    if pixels.shape[2] == 4:
        # Colour and alpha overshoot alike at an edge, so their ratio holds if neither is clipped.
        pixels = pixels.astype(np.float32)
    if max(map(len, kernels)) > 1:
        pixels = cv2.sepFilter2D(pixels, -1, kernels[0], kernels[1])
    within[:, 2] -= box[:2]
    # OpenCV's cubic is quicker, but adds up to 2% of contrast, which could pass for the scanner's.
    flags = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, within, (side_px, side_px), flags=flags)


def nearest(window: Window, matrix: Rows, side_px: int) -> np.ndarray:
    """Samples of any type. Of two that are equally near, the later one counts."""
    steps = np.arange(side_px)
    columns, rows = (
        np.floor(across * steps + (down * steps + shift + 0.5 + 1e-6)[:, None]).astype(np.intp)
        for across, down, shift in matrix
    )
    left, top = int(columns.min()), int(rows.min())
    samples = window((left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top))
    return samples[rows - top, columns - left]


def _whole_box(matrix: Rows, side_px: int) -> Box | None:
    """The box that the matrix cuts out, if it only shifts by whole pixels."""
    (xx, xy, x), (yx, yy, y) = matrix
    drift = side_px * max(abs(xx - 1), abs(xy), abs(yx), abs(yy - 1))
    is_whole = max(drift, abs(x - round(x)), abs(y - round(y))) < _WHOLE_PX
    return (round(x), round(y), side_px, side_px) if is_whole else None


def _reach(matrix: np.ndarray, side_px: int, margin_px: int) -> Box:
    spans = matrix[:, :2] * (side_px - 1)
    left, top = np.floor(matrix[:, 2] + np.minimum(spans, 0).sum(axis=1)) - margin_px
    right, bottom = np.ceil(matrix[:, 2] + np.maximum(spans, 0).sum(axis=1)) + margin_px
    return int(left), int(top), int(right - left) + 1, int(bottom - top) + 1


@lru_cache(maxsize=64)
def _area_kernel(width_px: float) -> np.ndarray:
    """Weights that turn each pixel into the mean over this width around its centre.

    A pixel is already a mean over its own width, so they are fitted to blur by the rest alone.
    Taking each pixel for flat would blur a scan of 0.46 µm, read at 0.5, five times too much.
    """
    if width_px <= LEVEL_TOLERANCE:
        return np.ones(1)
    reach = math.ceil(width_px / 2) + 2
    cycles = np.linspace(0, 0.5, 8 * reach)[:, None]  # per pixel
    waves = np.cos(2 * np.pi * cycles * np.arange(-reach, reach + 1))
    passed, importance = np.sinc(width_px * cycles) / np.sinc(cycles), (0.7 - cycles) ** 2
    weights = np.linalg.lstsq(waves * importance, passed * importance, rcond=None)[0].ravel()
    return weights / weights.sum()
