"""Mask images, with their values as stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from scanvar_runner.cohort.fingerprint import TIFF_MAGIC
from scanvar_runner.cohort.slides.raster import Block, Box, Level, Raster
from scanvar_runner.cohort.slides.raster_open import open_raster

# Sampling a level this much finer than the result moves no border by over an eighth of a pixel.
OVERSAMPLING = 4


@contextmanager
def open_mask(path: Path) -> Iterator[Raster]:
    """ImageJ's inverting table only shows the foreground as black."""
    with open_raster(path, is_mask=True) as raster:
        if raster.palette is not None:
            is_inverting = np.array_equal(raster.palette[:, :3].T, [np.arange(256)[::-1]] * 3)
            yield replace(raster, palette=None) if is_inverting else raster
        elif white := _inverted_range(path):
            yield replace(raster, levels=tuple(_inverted(one, white) for one in raster.levels))
        else:
            yield raster


def _inverted_range(path: Path) -> int:
    """What a TIFF's samples are taken from to show them, if its zero is white."""
    with path.open("rb") as file:
        if not file.read(4).startswith(TIFF_MAGIC):
            return 0
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        is_inverted = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        return 2**page.bitspersample - 1 if is_inverted and np.dtype(page.dtype).kind == "u" else 0


def _inverted(level: Level, white: int) -> Level:
    def blocks(box: Box) -> Iterator[Block]:
        for block in level.blocks(box):
            grey, alpha = np.split(block.samples, [1], axis=2)
            yield replace(block, samples=np.dstack([white - grey, alpha]))

    return replace(level, blocks=blocks)
