"""The cells that regions are cut from: one or more of a level's tiles, decoded and shrunk."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from scanvar_runner.cohort.slides.averaging import pieces
from scanvar_runner.cohort.slides.mosaic import Mosaic, Piece, pasted
from scanvar_runner.cohort.slides.raster import Box, Level, Raster, is_opaque, tile_boxes

Tile = Callable[[int, int, int], np.ndarray | None]  # by its corner and a factor to shrink it by

_RGB, _RGBA = (np.zeros((1, 1, channels), np.uint8) for channels in (3, 4))
_LEAST_SIDE_PX = 128  # Hamamatsu's tiles are 8 px high, and too many to ask for singly


def mask_mosaic(level: Level) -> Mosaic:
    """Of the samples as they are stored."""
    like = next(level.blocks((0, 0, 1, 1))).samples

    def cell(box: Box) -> np.ndarray:
        return pasted(((block.x, block.y, block.samples) for block in level.blocks(box)), box, like)

    return _mosaic(level, 1, cell, like)


def colour_mosaic(
    raster: Raster, level: Level, shrink: int, white: Callable[[], float], tile: Tile, most: int
) -> Mosaic:
    """Of RGB where it is opaque, and else of RGBA that is multiplied by alpha.

    `tile` is tried first, and can shrink by up to `most` as it decodes.
    """

    def cell(box: Box) -> np.ndarray:
        x, y, width, height = whole = _times(box, shrink)
        inside = (x, y, min(width, level.size_px[0] - x), min(height, level.size_px[1] - y))
        # A tile's padding must not enter the mean of a pixel that the level's edge cuts.
        early = min(shrink, most) if inside == whole else 1
        if not (parts := _tiles(tile, level, inside, early)):
            pixels = pasted(pieces(raster, level, inside, white), whole, _RGBA)
        elif inside != whole:
            pixels = pasted(parts, whole, _RGBA)
        elif len(parts) > 1:
            pixels = pasted(parts, _times(box, shrink // early), _RGB)
        else:
            pixels = parts[0][2]
        if pixels.shape[1::-1] != box[2:]:
            pixels = cv2.resize(pixels, box[2:], interpolation=cv2.INTER_AREA)
        has_idle_alpha = pixels.shape[2] == 4 and is_opaque(pixels)
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB) if has_idle_alpha else pixels

    return _mosaic(level, shrink, cell, _RGBA)


def _tiles(tile: Tile, level: Level, box: Box, shrink: int) -> list[Piece]:
    """All those in the box, or none."""
    found = []
    boxes = [box] if box[2:] == level.tile_px else tile_boxes(box, level.tile_px or level.size_px)
    for x, y, width, height in boxes:
        if (rgb := tile(x, y, shrink)) is None:
            return []
        found.append((x // shrink, y // shrink, rgb[: height // shrink, : width // shrink]))
    return found


def _times(box: Box, factor: int) -> Box:
    return box[0] * factor, box[1] * factor, box[2] * factor, box[3] * factor


def _mosaic(
    level: Level, shrink: int, cell: Callable[[Box], np.ndarray], blank: np.ndarray
) -> Mosaic:
    width, height = (-(-side // shrink) for side in level.size_px)
    least = (math.lcm(side, shrink) for side in level.tile_px or level.size_px)
    across, down = (side * math.ceil(_LEAST_SIDE_PX / side) // shrink for side in least)
    return Mosaic((width, height), (across, down), cell, blank)
