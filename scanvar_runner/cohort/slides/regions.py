"""Small squares from anywhere in a slide or image, at any scale and angle, in flat memory."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

from scanvar_runner.cohort.slides.averaging import pieces
from scanvar_runner.cohort.slides.icc import to_srgb
from scanvar_runner.cohort.slides.mosaic import Mosaic, pasted
from scanvar_runner.cohort.slides.pyramid import whole_scale
from scanvar_runner.cohort.slides.raster import LEVEL_TOLERANCE, Box, Level, Raster, is_opaque
from scanvar_runner.cohort.slides.raster_mask import OVERSAMPLING, open_mask
from scanvar_runner.cohort.slides.raster_open import open_raster
from scanvar_runner.cohort.slides.resampling import nearest, resampled
from scanvar_runner.cohort.slides.spill import spilled
from scanvar_runner.cohort.slides.white import white_of
from scanvar_runner.errors import UserError

T = TypeVar("T")

_CLEAR = np.zeros((1, 1, 4), np.uint8)
_MOST_SHRINK = 64  # of a cell, which is decoded at this many times its size
_SURVEY_SIDE_PX = 1024  # of the level whose white is judged, as large as an overview
_IMAGES_KEPT = 16


@contextmanager
def open_regions(image: Path, *, icc: bool = False, is_mask: bool = False) -> Iterator["Regions"]:
    """For one thread. Others open their own, and share what takes long to prepare."""
    with ExitStack() as stack:
        with _naming(image):
            raster = stack.enter_context(open_mask(image) if is_mask else open_raster(image))
            regions = Regions(image, raster, icc, is_mask)
        yield regions


class Regions:
    def __init__(self, image: Path, raster: Raster, icc: bool, is_mask: bool) -> None:
        self.size_px: tuple[int, int] = raster.turned(raster.levels[0].size_px)
        self.palette = raster.palette
        self._image, self._raster, self._is_mask = image, raster, is_mask
        self._levels = [whole_scale(raster.levels[0], level) for level in raster.levels]
        self._to_stored = _to_stored(raster)
        status = image.stat()
        with _SHARING:
            self._shared = _shared(image.absolute(), status.st_size, status.st_mtime_ns, is_mask)
        self._to_srgb = (
            self._shared.once("icc", lambda: to_srgb(raster.icc_profile())) if icc else None
        )
        self._mosaics: dict[tuple[int, int], Mosaic] = {}

    def read(self, matrix: np.ndarray, side_px: int) -> tuple[np.ndarray, np.ndarray]:
        """(side, side, 3) uint8 RGB, and where the scanner recorded anything. The rest is white.

        The 2 × 3 `matrix` takes a pixel's (x, y) to upright level 0, with centres at whole numbers.
        A mask gives its stored samples, which are zero off the image.
        """
        stored = self._to_stored[:, :2] @ matrix
        stored[:, 2] += self._to_stored[:, 2]
        index, shrink = self._source(*(math.hypot(*row[:2]) for row in stored.tolist()))
        level = self._levels[index]
        # Scaling holds the image's corner, which is half a pixel before the first centre.
        stored[:, 2] += 0.5
        stored /= [[level.downsample[0] * shrink], [level.downsample[1] * shrink]]
        stored[:, 2] -= 0.5
        with _naming(self._image):
            window = self._mosaic(index, shrink).window
            if self._is_mask:
                return nearest(window, stored, side_px), self._is_on_image(matrix, side_px)
            rgb, recorded = _split(resampled(window, stored, side_px))
        rgb = self._to_srgb(rgb) if self._to_srgb else rgb
        if not recorded.all():
            rgb[~recorded] = 255
        return rgb, recorded

    def _is_on_image(self, matrix: np.ndarray, side_px: int) -> np.ndarray:
        def window(box: Box) -> np.ndarray:
            x, y = (np.arange(box[axis], box[axis] + box[axis + 2]) for axis in (0, 1))
            return ((y >= 0) & (y < self.size_px[1]))[:, None] & (x >= 0) & (x < self.size_px[0])

        return nearest(window, matrix, side_px)

    def _source(self, scale_x: float, scale_y: float) -> tuple[int, int]:
        """The coarsest level that is fine enough, and a power of two by which to shrink it."""
        best, spare = 0, min(scale_x, scale_y) * LEVEL_TOLERANCE
        for index, level in enumerate(self._levels):
            ratio = min(scale_x / level.downsample[0], scale_y / level.downsample[1])
            # The blur of a level that comes interpolated is lost in shrinking it.
            least = OVERSAMPLING if self._is_mask else 1 if level.is_exact else 2
            if least <= ratio * LEVEL_TOLERANCE < spare:
                best, spare = index, ratio * LEVEL_TOLERANCE
        if self._is_mask or spare < 2:
            return best, 1
        return best, min(2 ** int(math.log2(spare)), _MOST_SHRINK)

    def _mosaic(self, index: int, shrink: int) -> Mosaic:
        if (index, shrink) not in self._mosaics:
            level = self._tiled(self._levels[index])
            width, height = (-(-side // shrink) for side in level.size_px)
            across, down = (_cell_side(side, shrink) for side in level.tile_px or ())
            if self._is_mask:
                blank = next(level.blocks((0, 0, 1, 1))).samples
                cell = partial(_mask_cell, level, blank)
            else:
                white = partial(self._shared.once, "white", partial(_white, self._raster))
                cell, blank = partial(_colour_cell, self._raster, level, shrink, white), _CLEAR
            self._mosaics = {(index, shrink): Mosaic((width, height), (across, down), cell, blank)}
        return self._mosaics[index, shrink]

    def _tiled(self, level: Level) -> Level:
        return level if level.tile_px else self._shared.once(level.size_px, partial(spilled, level))


class _Shared:
    """What is worked out once for an image, by the first thread that needs it."""

    def __init__(self, *_identity: Hashable) -> None:
        self._lock = threading.Lock()
        self._made: dict[Hashable, Any] = {}

    def once(self, name: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            return self._made[name]


_SHARING = threading.Lock()
_shared = lru_cache(_IMAGES_KEPT)(_Shared)


@contextmanager
def _naming(image: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{image.name}: {error}") from error


def _to_stored(raster: Raster) -> np.ndarray:
    """The matrix from upright pixels of level 0 to stored ones."""
    rows = np.array(raster.turned(([1.0, 0, 0], [0, 1.0, 0])))
    for row, is_flipped, side in zip(rows, raster.flips, raster.levels[0].size_px, strict=True):
        if is_flipped:
            row[:] = (0, 0, side - 1) - row
    return rows


def _cell_side(tile_px: int, shrink: int) -> int:
    """Whole tiles, in shrunk pixels. Hamamatsu's are 8 px high, and too many to ask for singly."""
    side = math.lcm(tile_px, shrink)
    return side * math.ceil(128 / side) // shrink


def _white(raster: Raster) -> float:
    factor = max(raster.levels[0].size_px) / _SURVEY_SIDE_PX
    level = raster.level_for((factor, factor))
    return white_of(level, (0, 0, *level.size_px), raster.bits)


def _mask_cell(level: Level, like: np.ndarray, box: Box) -> np.ndarray:
    return pasted(((block.x, block.y, block.samples) for block in level.blocks(box)), box, like)


def _colour_cell(
    raster: Raster, level: Level, shrink: int, white: Callable[[], float], box: Box
) -> np.ndarray:
    """RGB if it is opaque, and else RGBA that is multiplied by alpha."""
    x, y, width, height = (side * shrink for side in box)
    inside = (x, y, min(width, level.size_px[0] - x), min(height, level.size_px[1] - y))
    rgba = pasted(pieces(raster, level, inside, white), (x, y, width, height), _CLEAR)
    if shrink > 1:
        rgba = cv2.resize(rgba, box[2:], interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB) if is_opaque(rgba) else rgba


def _split(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours of the recorded part of each pixel, and the pixels that are mostly recorded."""
    if pixels.shape[2] == 3:
        return pixels, np.ones(pixels.shape[:2], bool)
    alpha = cv2.extractChannel(pixels, 3)
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    return cv2.divide(colours, cv2.merge([alpha] * 3), scale=255, dtype=cv2.CV_8U), alpha > 127.5
