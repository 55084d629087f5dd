"""Haematoxylin-channel thresholding."""

import cv2
import numpy as np
from skimage.filters import threshold_otsu

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.colour.density import HED_FROM_RGB

# What each level of each channel adds to haematoxylin, in the units of scikit-image's `rgb2hed`.
_LEVEL_DENSITY = np.log(np.maximum(np.arange(256) / 255, 1e-6)) / np.log(1e-6)
_HAEMATOXYLIN = HED_FROM_RGB[:, :1] * _LEVEL_DENSITY
_DISK = (np.hypot(*np.ogrid[-2:3, -2:3]) <= 2).astype(np.uint8)


def hct(frame: Frame) -> np.ndarray:
    """The frame's bool mask; empty for a blank scan, where Otsu would only split the noise."""
    if frame.is_blank:
        return np.zeros_like(frame.scanned)
    stain = haematoxylin(blurred(frame.rgb))
    # Unscanned pixels show as glass and count as glass, so that it cannot matter whether a
    # scanner recorded the glass around the tissue or skipped it.
    dense = frame.scanned & (stain > threshold_otsu(stain))
    neighbours = cv2.filter2D(dense.view(np.uint8), -1, _DISK, borderType=cv2.BORDER_CONSTANT)
    mask = _fill_holes(neighbours > _DISK.sum() // 2)
    mask = cv2.dilate(mask, np.ones((6, 6), np.uint8), anchor=(2, 2))
    square = np.ones((3, 3), np.uint8)
    return cv2.erode(mask, square, borderType=cv2.BORDER_CONSTANT, borderValue=0).view(bool)


def blurred(rgb: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (3, 3), 0)


def haematoxylin(rgb: np.ndarray) -> np.ndarray:
    stain, green, blue = map(cv2.LUT, cv2.split(rgb), _HAEMATOXYLIN)
    stain += green
    stain += blue
    return np.maximum(stain, 0, out=stain)


def _fill_holes(mask: np.ndarray) -> np.ndarray:
    outside = np.pad(mask.view(np.uint8), 1)
    cv2.floodFill(outside, None, (0, 0), 2)
    return (outside[1:-1, 1:-1] != 2).view(np.uint8)
