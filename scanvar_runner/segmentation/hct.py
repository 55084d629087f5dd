"""Haematoxylin-channel thresholding."""

import cv2
import numpy as np
from skimage.filters import threshold_otsu

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.colour.density import HED_FROM_RGB
from scanvar_runner.colour.regions import filled
from scanvar_runner.jit import compiler

# What each level of each channel adds to haematoxylin, in the units of scikit-image's `rgb2hed`.
_LEVEL_DENSITY = np.log(np.maximum(np.arange(256) / 255, 1e-6)) / np.log(1e-6)
_HAEMATOXYLIN = HED_FROM_RGB[:, :1] * _LEVEL_DENSITY
_DISK = (np.hypot(*np.ogrid[-2:3, -2:3]) <= 2).astype(np.uint8)
_BINS = 256
_ROUNDING = 1e-6  # a stain this near to an edge or a centre is compared with it
# With no NaN to allow for, `min` and `max` are single instructions. No sum is reordered.
_compiled = compiler(error_model="numpy", fastmath={"nnan", "nsz"})


def hct(frame: Frame) -> np.ndarray:
    """The frame's bool mask; empty for a blank scan, where Otsu would only split the noise."""
    if frame.is_blank:
        return np.zeros_like(frame.scanned)
    # Unscanned pixels show as glass and count as glass, so that it cannot matter whether a
    # scanner recorded the glass around the tissue or skipped it.
    dense = frame.scanned & _above_otsu(blurred(frame.rgb))
    neighbours = cv2.filter2D(dense.view(np.uint8), -1, _DISK, borderType=cv2.BORDER_CONSTANT)
    mask = filled(neighbours > _DISK.sum() // 2).view(np.uint8)
    mask = cv2.dilate(mask, np.ones((6, 6), np.uint8), anchor=(2, 2))
    square = np.ones((3, 3), np.uint8)
    return cv2.erode(mask, square, borderType=cv2.BORDER_CONSTANT, borderValue=0).view(bool)


def blurred(rgb: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (3, 3), 0)


def haematoxylin(rgb: np.ndarray) -> np.ndarray:
    return _stains(rgb.ravel()).reshape(rgb.shape[:2])


def _above_otsu(rgb: np.ndarray) -> np.ndarray:
    """By scikit-image's threshold, which by itself spends nearly all its time on the histogram."""
    low, high = _span(rgb.ravel())
    if low == high:
        return np.zeros(rgb.shape[:2], bool)
    edges = np.linspace(low, high, _BINS + 1)
    centres = (edges[:-1] + edges[1:]) / 2
    halves, counts = _half_bins(rgb.ravel(), edges, centres)
    chosen = int(np.searchsorted(centres, threshold_otsu(hist=(counts, centres))))
    return halves.reshape(rgb.shape[:2]) > 2 * chosen


@compiler(inline="always")
def _stain(rgb: np.ndarray, i: int) -> float:
    """Of pixel `i` in flat RGB. Looking it up anew in each pass is quicker than storing it."""
    red, green, blue = rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]
    return max(_HAEMATOXYLIN[0, red] + _HAEMATOXYLIN[1, green] + _HAEMATOXYLIN[2, blue], 0.0)


@_compiled
def _stains(rgb: np.ndarray) -> np.ndarray:
    return np.array([_stain(rgb, i) for i in range(len(rgb) // 3)])


@_compiled
def _span(rgb: np.ndarray) -> tuple[float, float]:
    low, high = np.inf, 0.0
    for i in range(len(rgb) // 3):
        stain = _stain(rgb, i)
        low, high = min(low, stain), max(high, stain)
    return low, high


@_compiled
def _half_bins(
    rgb: np.ndarray, edges: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Twice each stain's bin, plus 1 if it is above the centre; and `np.histogram`'s counts."""
    halves, counts = np.empty(len(rgb) // 3, np.uint16), np.zeros(_BINS, np.int64)
    low, scale = edges[0], 2 * _BINS / (edges[-1] - edges[0])
    for i in range(len(halves)):
        stain = _stain(rgb, i)
        half = np.int64((stain - low) * (scale * (1 - _ROUNDING)))
        if half != np.int64((stain - low) * (scale * (1 + _ROUNDING))):
            place = half // 2
            if place < _BINS - 1 and stain >= edges[place + 1]:
                place += 1
            half = 2 * place + (stain > centres[place])
        halves[i] = half
    for each in halves:
        counts[each >> 1] += 1
    return halves, counts
