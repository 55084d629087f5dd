"""Mask images, sampled at the centres of the overview's pixels."""

from pathlib import Path

import numpy as np

from scanvar_runner.cohort.annotations.contents import MaskContents, Rule
from scanvar_runner.cohort.annotations.mask_contents import Texture, describe_mask
from scanvar_runner.cohort.annotations.mask_values import foreground_and_ignored, mask_pixels
from scanvar_runner.cohort.annotations.placement import Placed, chosen_origin
from scanvar_runner.cohort.overview import Geometry
from scanvar_runner.cohort.scan import Labels, ScannerSettings
from scanvar_runner.cohort.slides.raster import Box, Raster
from scanvar_runner.cohort.slides.raster_mask import OVERSAMPLING, open_mask
from scanvar_runner.errors import UserError

ASPECT_TOLERANCE = 0.003  # on top of what rounding the two sizes explains
OUTSIDE_SAMPLES = 256  # on each side of the overview, to measure what the mask has there
SURVEY_SIDE_PX = 1024


def mask_contents(path: Path, labels: Labels) -> MaskContents:
    with open_mask(path) as raster:
        sides_px = (min(side, SURVEY_SIDE_PX) for side in raster.turned(raster.levels[0].size_px))
        shares_x, shares_y = ((np.arange(side) + 0.5) / side for side in sides_px)
        texture = Texture()
        samples = sample(raster, shares_x, shares_y, texture)
    return describe_mask(samples, raster, texture, labels)


def read_mask(
    path: Path, geometry: Geometry, rule: Rule, scanner: ScannerSettings
) -> dict[str, Placed]:
    """The mask under each origin that its shape allows, the chosen one first."""
    placements = {}
    with open_mask(path) as raster:
        for origin, frame in frames(raster, geometry, scanner).items():
            (shares_x, widths, columns), (shares_y, heights, rows) = (
                _sample_points(frame, geometry, axis) for axis in (0, 1)
            )
            samples = sample(raster, shares_x, shares_y)
            pixels = mask_pixels(samples, raster.palette, rule.channel, rule.by_colour)
            outside, ignored = foreground_and_ignored(pixels, rule)
            inside = outside[rows, columns].copy()
            outside[rows, columns] = False
            y, x = np.nonzero(outside)
            outside_px = float(heights[y] @ widths[x])
            placements[origin] = Placed(inside, outside_px, ignored[rows, columns].copy())
    return placements


def frames(raster: Raster, geometry: Geometry, scanner: ScannerSettings) -> dict[str, Box]:
    """The boxes of level 0 that the mask may cover, judged by its size or else its shape."""
    width, height = raster.turned(raster.levels[0].size_px)
    boxes = {"level0": (0, 0, *geometry.level0_px), "bounds": geometry.bounds_px}
    preferred = chosen_origin("level0", scanner)
    fitting: dict[str, Box] = {}
    for origin in sorted(boxes, key=lambda origin: origin != preferred):
        _, _, box_width, box_height = box = boxes[origin]
        if (width, height) == (box_width, box_height):
            return {origin: box}
        rounding = 1 / min(width, box_width) + 1 / min(height, box_height)
        misfit = abs(np.log(width * box_height / (height * box_width)))
        if misfit <= rounding + ASPECT_TOLERANCE and box not in fitting.values():
            fitting[origin] = box
    if not fitting:
        sizes = " or ".join(dict.fromkeys(f"{box[2]} × {box[3]}" for box in boxes.values()))
        raise UserError(
            f"The mask is {width} × {height} px, another aspect ratio than the image's {sizes}. "
            "Export a mask of the whole image, neither cropped, padded nor turned."
        )
    return fitting


def _sample_points(
    frame: Box, geometry: Geometry, axis: int
) -> tuple[np.ndarray, np.ndarray, slice]:
    """Cells along one axis: centres as shares of the mask, sizes in pixels, and the overview's."""
    start, length, count = *geometry.bounds_px[axis::2], geometry.overview_px[axis]
    low, span = frame[axis::2]
    before = np.linspace(low, start, OUTSIDE_SAMPLES * (low < start), endpoint=False)
    after = np.linspace(
        low + span, start + length, OUTSIDE_SAMPLES * (low + span > start + length), endpoint=False
    )
    edges = np.concatenate([before, np.linspace(start, start + length, count + 1), after[::-1]])
    shares = ((edges[:-1] + edges[1:]) / 2 - low) / span
    return shares, np.diff(edges) * count / length, slice(len(before), len(before) + count)


def sample(
    raster: Raster, shares_x: np.ndarray, shares_y: np.ndarray, texture: Texture | None = None
) -> np.ndarray:
    stored_order = raster.turned((shares_x, shares_y))
    shares = [
        1 - s[::-1] if flip else s for s, flip in zip(stored_order, raster.flips, strict=True)
    ]
    full_px = raster.levels[0].size_px
    level = raster.level_for(
        (full_px[0] / len(shares[0]) / OVERSAMPLING, full_px[1] / len(shares[1]) / OVERSAMPLING)
    )
    columns, rows = (
        np.clip((share * full / factor + 1e-6).astype(int), 0, stored - 1)
        for share, full, factor, stored in zip(
            shares, full_px, level.downsample, level.size_px, strict=True
        )
    )
    samples = np.empty(0)
    for block in level.blocks((0, 0, *level.size_px)):
        height, width, channels = block.samples.shape
        if not samples.size:
            samples = np.zeros((len(rows), len(columns), channels), block.samples.dtype)
        x0, x1 = np.searchsorted(columns, (block.x, block.x + width))
        y0, y1 = np.searchsorted(rows, (block.y, block.y + height))
        samples[y0:y1, x0:x1] = block.samples[
            np.ix_(rows[y0:y1] - block.y, columns[x0:x1] - block.x)
        ]
        if texture and y1 > y0:
            texture.add(block.samples[np.unique(rows[y0:y1]) - block.y], raster.palette)
    return raster.upright(samples)
