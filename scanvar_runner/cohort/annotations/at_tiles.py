"""An annotation of any format as classes at the resolution of tiles.

`tiles` are (n, 3, 3) maps from a tile's pixels to those of level 0. Each gets a uint8 square with
the number of the rule whose foreground a pixel is, from 1; 0 for none; or `UNKNOWN`.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from scanvar_runner.cohort.annotations.contents import Rule
from scanvar_runner.cohort.annotations.fill import Grid
from scanvar_runner.cohort.annotations.mask_values import foreground_and_ignored, mask_pixels
from scanvar_runner.cohort.annotations.masks import frames, sample
from scanvar_runner.cohort.annotations.nesting import Area, area_of
from scanvar_runner.cohort.annotations.outlines import overview_grid
from scanvar_runner.cohort.annotations.parse import parse_outlines
from scanvar_runner.cohort.annotations.placement import chosen_origin
from scanvar_runner.cohort.annotations.selection import select
from scanvar_runner.cohort.overview import Geometry, scaled
from scanvar_runner.cohort.scan import UNKNOWN, Labels, Reading, ScannerSettings
from scanvar_runner.cohort.slides.raster_mask import open_mask
from scanvar_runner.cohort.slides.regions import open_regions


def classes_of_tiles(
    reading: Reading,
    geometry: Geometry,
    labels: Labels,
    scanner: ScannerSettings,
    rules: Sequence[Rule],
    tiles: np.ndarray,
    side_px: int,
) -> Iterator[np.ndarray]:
    if (drawing := parse_outlines(reading.path, labels.objects)) is None:
        yield from _of_mask(reading.path, geometry, scanner, rules, tiles, side_px)
        return
    origin = chosen_origin(drawing.origin, scanner)
    grid = overview_grid(drawing, origin, geometry, reading.annotation_mpp)
    # In a file's coordinates a pixel's corner is at whole numbers, and not its centre.
    from_overview = scaled(np.array(grid.step), np.add(grid.corner, 0.5))
    selections = [select(drawing, labels, rule, is_prediction=False) for rule in rules]
    for matrix in from_overview @ np.linalg.inv(geometry.to_level0) @ tiles:
        masks = [_filled(own.foreground, matrix, side_px) for own in selections]
        if (np.sum(masks, axis=0) > 1).any():
            masks = _innermost(masks, [own.foreground for own in selections], matrix)
        yield _numbered(masks, _filled(selections[0].ignored, matrix, side_px))


def _of_mask(
    path: Path,
    geometry: Geometry,
    scanner: ScannerSettings,
    rules: Sequence[Rule],
    tiles: np.ndarray,
    side_px: int,
) -> Iterator[np.ndarray]:
    with open_mask(path) as raster, open_regions(path, is_mask=True) as regions:
        x, y, *size = next(iter(frames(raster, geometry, scanner).values()))
        to_mask = np.linalg.inv(scaled(np.divide(size, regions.size_px), np.array([x, y])))
        whole = None
        for tile in tiles:
            samples, _ = regions.read((to_mask @ tile)[:2], side_px)
            # What transparency and a palette mean depends on all that a mask holds, so a sample
            # of the whole is read along with each tile.
            if raster.palette is not None or samples.shape[2] in (2, 4):
                shares = (np.arange(side_px) + 0.5) / side_px
                whole = sample(raster, shares, shares) if whole is None else whole
                samples = np.vstack([samples, whole])
            pixels = mask_pixels(samples, raster.palette, rules[0].channel, rules[0].by_colour)
            masks, ignored = zip(*(foreground_and_ignored(pixels, r) for r in rules), strict=True)
            yield _numbered(masks, ignored[0])[:side_px]


def _numbered(masks: Sequence[np.ndarray], ignored: np.ndarray) -> np.ndarray:
    return np.select([ignored, *masks], [UNKNOWN, *range(1, len(masks) + 1)]).astype(np.uint8)


def _innermost(masks: list[np.ndarray], areas: list[Area], to_file: np.ndarray) -> list[np.ndarray]:
    """Where outlines of several classes overlap, the smallest outline says which it is."""
    shapes = [(n, shape) for n, own in enumerate(areas) for kept, _ in own.parts for shape in kept]
    owners = np.full(masks[0].shape, -1)
    for number, shape in sorted(shapes, key=lambda entry: -area_of(entry[1])):
        owners[masks[number] & _filled(Area([([shape], [])]), to_file, len(owners))] = number
    return [owners == number for number in range(len(masks))]


def _filled(area: Area, to_file: np.ndarray, side_px: int) -> np.ndarray:
    """A tile may be turned, so the upright box around it is filled first."""
    step = np.hypot(*to_file[:2, :2].T)
    corners = to_file[:2] @ [[0, 0, side_px - 1, side_px - 1], [0, side_px - 1] * 2, [1] * 4]
    low, size = corners.min(1), np.ceil(np.ptp(corners, axis=1) / step).astype(int) + 1
    box = area.fill(Grid(tuple(low - step / 2), tuple(step), tuple(size))).view(np.uint8)
    to_box = (to_file[:2] - np.c_[np.zeros((2, 2)), low]) / step[:, None]
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(box, to_box, (side_px, side_px), flags=flags).view(bool)
