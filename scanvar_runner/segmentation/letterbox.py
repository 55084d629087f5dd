"""Between a frame and a network's square input. The frame keeps its aspect, padded with glass."""

import cv2
import numpy as np

from scanvar_runner.cohort.frame import Frame


def square_image(frame: Frame, side_px: int) -> np.ndarray:
    """(side, side, 3) uint8."""
    return _boxed(frame.rgb, side_px, frame.glass)


def square_mask(mask: np.ndarray, side_px: int) -> np.ndarray:
    """(side, side) uint8: how much of each pixel the mask covers, from 0 to 255."""
    return _boxed(mask.view(np.uint8) * np.uint8(255), side_px, 0)


def square_targets(truth: np.ndarray, side_px: int) -> np.ndarray:
    """(side, side, 2) uint8: the foreground's share, and the ignored share of a masked array."""
    planes = np.ma.filled(truth, False), np.ma.getmaskarray(truth)
    return np.dstack([square_mask(plane, side_px) for plane in planes])


def unboxed(square: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A network's float output, back on a frame of this shape."""
    return resized(square[_place(shape, len(square))], shape)


def _boxed(image: np.ndarray, side_px: int, padding: np.ndarray | int) -> np.ndarray:
    square = np.full((side_px, side_px, *image.shape[2:]), padding, np.uint8)
    place = _place(image.shape, side_px)
    square[place] = resized(image, square[place].shape)
    return square


def _place(shape: tuple[int, ...], side_px: int) -> tuple[slice, ...]:
    sides = [max(1, round(side * side_px / max(shape[:2]))) for side in shape[:2]]
    return tuple(slice((side_px - side) // 2, (side_px + side) // 2) for side in sides)


def resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    shrinking = max(shape[:2]) < max(image.shape[:2])
    interpolation = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation)
