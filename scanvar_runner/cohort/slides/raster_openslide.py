"""Scanners' own formats, through OpenSlide. Label and macro images are never touched."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import openslide

from scanvar_runner.cohort.slides.raster import Block, Box, Level, Raster, tile_boxes
from scanvar_runner.cohort.text import parse_number


@contextmanager
def open_slide(path: Path) -> Iterator[Raster]:
    with openslide.OpenSlide(path) as slide:
        levels = zip(slide.level_downsamples, slide.level_dimensions, strict=True)
        yield Raster(
            levels=tuple(
                Level((factor, factor), size_px, partial(_blocks, slide, index))
                for index, (factor, size_px) in enumerate(levels)
            ),
            bounds_px=_bounds(slide),
            mpp=_pair(slide, "openslide.mpp-x", "openslide.mpp-y")
            or _pair(slide, "aperio.MPP", "aperio.MPP"),
            centre_offset_nm=_pair(
                slide, "hamamatsu.XOffsetFromSlideCentre", "hamamatsu.YOffsetFromSlideCentre"
            ),
            icc_profile=lambda: slide.color_profile.tobytes() if slide.color_profile else None,
        )


def _pair(slide: openslide.OpenSlide, *keys: str) -> tuple[float, float] | None:
    x, y = (parse_number(slide.properties.get(key, "")) for key in keys)
    return None if x is None or y is None else (x, y)


def _bounds(slide: openslide.OpenSlide) -> Box | None:
    corner = _pair(slide, "openslide.bounds-x", "openslide.bounds-y")
    size = _pair(slide, "openslide.bounds-width", "openslide.bounds-height")
    if corner is None or size is None or min(size) <= 0:
        return None
    return int(corner[0]), int(corner[1]), int(size[0]), int(size[1])


def _blocks(slide: openslide.OpenSlide, level: int, box: Box) -> Iterator[Block]:
    factor = slide.level_downsamples[level]
    for x, y, width, height in tile_boxes(box):
        region = slide.read_region((round(x * factor), round(y * factor)), level, (width, height))
        yield Block(x, y, np.asarray(region))
