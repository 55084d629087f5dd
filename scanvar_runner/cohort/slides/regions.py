"""Small squares from anywhere in a slide or image, at any scale and angle, in flat memory."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from scanvar_runner.cohort.companions import slide_files
from scanvar_runner.cohort.slides.cells import colour_mosaic, mask_mosaic
from scanvar_runner.cohort.slides.icc import to_srgb
from scanvar_runner.cohort.slides.mosaic import Mosaic
from scanvar_runner.cohort.slides.pyramid import whole_scale
from scanvar_runner.cohort.slides.raster import LEVEL_TOLERANCE, Box, Raster
from scanvar_runner.cohort.slides.raster_mask import OVERSAMPLING, open_mask
from scanvar_runner.cohort.slides.raster_open import named_faults, open_raster
from scanvar_runner.cohort.slides.resampling import Rows, nearest, resampled
from scanvar_runner.cohort.slides.shared import shared_for
from scanvar_runner.cohort.slides.spill import spilled
from scanvar_runner.cohort.slides.tiff_tiles import tiff_tiles
from scanvar_runner.cohort.slides.white import white_of
from scanvar_runner.errors import UserError

_MOST_SHRINK = 64  # of a cell, which is decoded at this many times its size
_SURVEY_SIDE_PX = 1024  # of the level whose white is judged, as large as an overview


@contextmanager
def open_regions(image: Path, *, icc: bool = False, is_mask: bool = False) -> Iterator["Regions"]:
    """For one thread. Others open their own, and share what takes long to prepare."""
    with ExitStack() as stack:
        with _naming(image), named_faults():
            regions = Regions(image, icc, is_mask, stack)
        yield regions


class Regions:
    def __init__(self, image: Path, icc: bool, is_mask: bool, stack: ExitStack) -> None:
        files = slide_files(image)
        shared = shared_for(files, is_mask)
        raster = shared.raster(partial(open_mask if is_mask else open_raster, image), stack)
        self.size_px: tuple[int, int] = raster.turned(raster.levels[0].size_px)
        self.palette = raster.palette
        self._image, self._is_mask, self._shared, self._raster = image, is_mask, shared, raster
        self._levels = [whole_scale(raster.levels[0], level) for level in raster.levels]
        self._coloured: Callable[[np.ndarray], np.ndarray] = (
            shared.once("icc", lambda: to_srgb(raster.icc_profile())) if icc else np.asarray
        )
        is_plain = not (is_mask or raster.bits)
        self._tiles = shared.once("tiles", partial(tiff_tiles, files[0])) if is_plain else {}
        self._file = stack.enter_context(files[0].open("rb", buffering=0))
        self._mosaics: dict[tuple[int, int], Mosaic] = {}

    def read(self, matrix: np.ndarray, side_px: int) -> tuple[np.ndarray, np.ndarray]:
        """(side, side, 3) uint8 RGB, and where the scanner recorded anything. The rest is white.

        The 2 × 3 `matrix` takes a pixel's (x, y) to upright level 0, with centres at whole numbers.
        A mask gives its stored samples, which are zero off the image.
        """
        stored = self._stored(matrix.tolist())
        index, shrink = self._source(*(math.hypot(across, down) for across, down, _ in stored))
        within = _in_level(stored, [factor * shrink for factor in self._levels[index].downsample])
        with _naming(self._image):
            if (index, shrink) not in self._mosaics:  # only the latest is kept, to bound memory
                self._mosaics = {(index, shrink): self._new_mosaic(index, shrink)}
            window = self._mosaics[index, shrink].window
            if self._is_mask:
                return nearest(window, within, side_px), self._is_on_image(matrix, side_px)
            pixels = resampled(window, within, side_px)
        if pixels.shape[2] == 3:
            return self._coloured(pixels), np.ones(pixels.shape[:2], bool)
        rgb, recorded = _split(pixels)
        return np.where(recorded[..., None], self._coloured(rgb), np.uint8(255)), recorded

    def _stored(self, upright: Rows) -> Rows:
        """The same map, to level 0 in the order in which it is stored."""
        raster = self._raster
        axes = zip(
            raster.turned(tuple(upright)), raster.flips, raster.levels[0].size_px, strict=True
        )
        return [
            [-across, -down, side - 1 - shift] if is_flipped else [across, down, shift]
            for (across, down, shift), is_flipped, side in axes
        ]

    def _is_on_image(self, matrix: np.ndarray, side_px: int) -> np.ndarray:
        def window(box: Box) -> np.ndarray:
            x, y = (np.arange(box[axis], box[axis] + box[axis + 2]) for axis in (0, 1))
            return ((y >= 0) & (y < self.size_px[1]))[:, None] & (x >= 0) & (x < self.size_px[0])

        return nearest(window, matrix.tolist(), side_px)

    def _source(self, scale_x: float, scale_y: float) -> tuple[int, int]:
        """The coarsest level that is fine enough, and a power of two by which to shrink it."""
        best, spare = 0, min(scale_x, scale_y) * LEVEL_TOLERANCE
        for index, level in enumerate(self._levels):
            ratio = min(scale_x / level.downsample[0], scale_y / level.downsample[1])
            # The blur of a level that comes interpolated is lost in shrinking it.
            is_exact = level.is_exact or level.size_px in self._tiles
            least = OVERSAMPLING if self._is_mask else 1 if is_exact else 2
            if least <= ratio * LEVEL_TOLERANCE < spare:
                best, spare = index, ratio * LEVEL_TOLERANCE
        if self._is_mask or spare < 2:
            return best, 1
        return best, min(2 ** int(math.log2(spare)), _MOST_SHRINK)

    def _new_mosaic(self, index: int, shrink: int) -> Mosaic:
        level = self._levels[index]
        if not level.tile_px:
            level = self._shared.once(level.size_px, partial(spilled, level))
        if self._is_mask:
            return mask_mosaic(level)
        white = partial(self._shared.once, "white", partial(_white, self._raster))
        if tiles := self._tiles.get(level.size_px):
            read = partial(tiles.read, self._file)
            return colour_mosaic(self._raster, level, shrink, white, read, tiles.most_shrink)
        return colour_mosaic(self._raster, level, shrink, white, lambda *_: None, 1)


@contextmanager
def _naming(image: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{image.name}: {error}") from error


def _in_level(stored: Rows, factors: list[float]) -> Rows:
    """Levels share the image's corner, which lies half a pixel before the first centre."""
    return [
        [across / factor, down / factor, (shift + 0.5) / factor - 0.5]
        for (across, down, shift), factor in zip(stored, factors, strict=True)
    ]


def _white(raster: Raster) -> float:
    factor = max(raster.levels[0].size_px) / _SURVEY_SIDE_PX
    level = raster.level_for((factor, factor))
    return white_of(level, (0, 0, *level.size_px), raster.bits)


def _split(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours of the recorded part of each pixel, and the pixels that are mostly recorded."""
    alpha = cv2.extractChannel(pixels, 3)
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    return cv2.divide(colours, cv2.merge([alpha] * 3), scale=255, dtype=cv2.CV_8U), alpha > 127.5
