"""Square patches of a frame at the working resolution, to train on and to predict with."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import TypeVar

import numpy as np

from scanvar_runner.cohort.frame import Frame, Labelled
from scanvar_runner.lazy import Loaded

S = TypeVar("S", Frame, Labelled)

_AT_ONCE_PX = 64 * 224**2  # of squares whose maps are in memory together
_PLASTIC_NUMBER = 1.324717957244746  # steps of its inverse powers spread most evenly over a square


def corners(shape: tuple[int, ...], side: int, count: int) -> list[tuple[int, int]]:
    """The top left corners of patches that are spread evenly over an image, and lie within it."""
    shares = (0.5 + np.arange(count)[:, None] / _PLASTIC_NUMBER ** np.array([1, 2])) % 1
    size = np.array(shape[:2])
    places = (shares * size - side / 2).round().clip(0, np.maximum(size - side, 0))
    return [(int(top), int(left)) for top, left in places]


def in_patches(scans: Sequence[S], side_px: int, count: int | None) -> Sequence[S]:
    """`count` patches of each scan, which a recipe takes for small scans. None cuts none."""
    if count is None:
        return scans
    loaded = lru_cache(maxsize=1)(scans.__getitem__)

    def patch(index: int) -> S:
        scan = loaded(index // count)
        frame = scan.frame if isinstance(scan, Labelled) else scan
        corner = corners(frame.scanned.shape, side_px, count)[index % count]
        if isinstance(scan, Labelled):
            return _labelled_patch(scan, corner, side_px)
        return _frame_patch(scan, corner, side_px)

    return Loaded(range(len(scans) * count), patch)


def _frame_patch(frame: Frame, corner: tuple[int, int], side_px: int) -> Frame:
    """It keeps the frame's glass, which also fills whatever lies beyond a small frame."""
    return replace(
        frame,
        rgb=_cut(frame.rgb, corner, side_px, frame.glass),
        scanned=_cut(frame.scanned, corner, side_px, False),
        painted=None if frame.painted is None else _cut(frame.painted, corner, side_px, False),
        box=(frame.box[0] + corner[1], frame.box[1] + corner[0], side_px, side_px),
    )


def _labelled_patch(sample: Labelled, corner: tuple[int, int], side_px: int) -> Labelled:
    truth = _cut(np.ma.getdata(sample.truth), corner, side_px, False)
    if np.ma.isMaskedArray(sample.truth):
        ignored = _cut(np.ma.getmaskarray(sample.truth), corner, side_px, False)
        truth = np.ma.masked_array(truth, ignored)
    return Labelled(_frame_patch(sample.frame, corner, side_px), truth)


def blended(
    predict: Callable[[np.ndarray], Iterable[np.ndarray]],
    rgb: np.ndarray,
    glass: np.ndarray,
    side_px: int,
    field_px: int,
) -> np.ndarray:
    """A map of a whole picture, from a model that maps the central `field_px` of squares.

    Maps overlap by half, and fade towards their edges. One that covers the picture is alone.
    """
    (height, width), margin = rgb.shape[:2], (side_px - field_px) // 2
    total, weights = np.zeros((2, max(height, field_px), max(width, field_px)))
    padded = np.full((*(n + side_px - field_px for n in total.shape), 3), glass, np.uint8)
    padded[margin : margin + height, margin : margin + width] = rgb
    ramp = np.minimum(np.arange(field_px), np.arange(field_px)[::-1]) + 1.0
    weight = np.outer(ramp, ramp)
    starts = ([*range(0, n - field_px, field_px // 2), n - field_px] for n in total.shape)
    places, step = list(product(*starts)), max(1, _AT_ONCE_PX // side_px**2)
    for some in (places[start : start + step] for start in range(0, len(places), step)):
        squares = np.stack([padded[y : y + side_px, x : x + side_px] for y, x in some])
        for (y, x), predicted in zip(some, predict(squares), strict=True):
            total[y : y + field_px, x : x + field_px] += weight * predicted
            weights[y : y + field_px, x : x + field_px] += weight
    return (total / weights)[:height, :width].astype(np.float32)


def _cut(
    image: np.ndarray, corner: tuple[int, int], side_px: int, padding: np.ndarray | bool
) -> np.ndarray:
    own = image[corner[0] : corner[0] + side_px, corner[1] : corner[1] + side_px]
    patch = np.full((side_px, side_px, *image.shape[2:]), padding, image.dtype)
    patch[: own.shape[0], : own.shape[1]] = own
    return patch
