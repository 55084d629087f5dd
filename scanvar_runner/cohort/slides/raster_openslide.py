"""Scanners' own formats, through OpenSlide. Label and macro images are never touched."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_int32, c_int64, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from openslide import OpenSlideError, lowlevel
from openslide_bin import libopenslide1

from scanvar_runner.cohort.slides.raster import Block, Box, Level, Raster, is_opaque, tile_boxes
from scanvar_runner.cohort.text import parse_number

_Handle = Any
# The library's own function fills an array directly. Its Python wrapper goes through Pillow.
_read_region = CFUNCTYPE(None, c_void_p, c_void_p, c_int64, c_int64, c_int32, c_int64, c_int64)(
    ("openslide_read_region", libopenslide1)
)


@contextmanager
def open_slide(path: Path) -> Iterator[Raster]:
    slide = lowlevel.open(path)
    try:
        yield Raster(
            levels=tuple(_level(slide, index) for index in range(lowlevel.get_level_count(slide))),
            bounds_px=_bounds(slide),
            mpp=_pair(slide, "openslide.mpp-x", "openslide.mpp-y")
            or _pair(slide, "aperio.MPP", "aperio.MPP"),
            centre_offset_nm=_pair(
                slide, "hamamatsu.XOffsetFromSlideCentre", "hamamatsu.YOffsetFromSlideCentre"
            ),
            icc_profile=partial(lowlevel.read_icc_profile, slide),
        )
    finally:
        lowlevel.close(slide)


def _level(slide: _Handle, index: int) -> Level:
    factor = lowlevel.get_level_downsample(slide, index)
    size_px = lowlevel.get_level_dimensions(slide, index)
    return Level((factor, factor), size_px, partial(_blocks, slide, index))


def _pair(slide: _Handle, *keys: str) -> tuple[float, float] | None:
    x, y = (parse_number(lowlevel.get_property_value(slide, key) or "") for key in keys)
    return None if x is None or y is None else (x, y)


def _bounds(slide: _Handle) -> Box | None:
    corner = _pair(slide, "openslide.bounds-x", "openslide.bounds-y")
    size = _pair(slide, "openslide.bounds-width", "openslide.bounds-height")
    if corner is None or size is None or min(size) <= 0:
        return None
    return int(corner[0]), int(corner[1]), int(size[0]), int(size[1])


def _blocks(slide: _Handle, level: int, box: Box) -> Iterator[Block]:
    for x, y, width, height in tile_boxes(box):
        # Asked each time, since the wrapper refuses a closed slide where the library would crash.
        factor = lowlevel.get_level_downsample(slide, level)
        pixels = np.empty((height, width, 4), np.uint8)
        corner = round(x * factor), round(y * factor)
        _read_region(slide, pixels.ctypes.data, *corner, level, width, height)
        if error := lowlevel.get_error(slide):
            raise OpenSlideError(error)
        yield Block(x, y, _straight_rgba(pixels))


def _straight_rgba(pixels: np.ndarray) -> np.ndarray:
    """In place, from OpenSlide's BGRA, whose colours are multiplied by alpha."""
    cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA, dst=pixels)
    if not is_opaque(pixels):
        flat, alpha = pixels.reshape(-1, 4), cv2.extractChannel(pixels, 3)
        partly = np.flatnonzero((alpha > 0) & (alpha < 255))
        flat[partly, :3] = flat[partly, :3] * np.uint16(255) // flat[partly, 3:]
    return pixels
