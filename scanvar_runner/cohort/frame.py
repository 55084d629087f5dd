"""The part of an overview that methods work in.

Vendors scan different amounts of glass, and that alone moves a threshold and the scale that a
network sees. A frame around the tissue takes this away.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from scanvar_runner.cohort.overview import Overview
from scanvar_runner.colour.picture import Picture, paint_unscanned
from scanvar_runner.colour.tissue import glass_colour, slide_glass, tissue_mask, with_faint_tissue

Box = tuple[int, int, int, int]  # x, y, width, height in overview pixels

USUAL_MARGIN_PX = 8  # for checks and profiles, which belong to no experiment


@dataclass(frozen=True, eq=False)
class Frame(Picture):
    """Where it reaches past the overview, it counts as unscanned."""

    box: Box
    overview_px: tuple[int, int]
    is_blank: bool

    def cut(self, mask: np.ndarray) -> np.ndarray:
        """The frame's part of a mask of the whole overview."""
        return _window(mask, self.box, False)

    def paste(self, mask: np.ndarray) -> np.ndarray:
        """A mask of the frame as a mask of the whole overview, background everywhere else."""
        return _window(mask & self.scanned, (-self.box[0], -self.box[1], *self.overview_px), False)


class Labelled(NamedTuple):
    frame: Frame
    truth: np.ndarray  # bool, of the frame


def tissue_box(overview: Overview) -> Box | None:
    """The bounding box of the tissue, or None for a blank scan."""
    glass = slide_glass(overview.rgb, overview.scanned)
    tissue = tissue_mask(overview.rgb, overview.scanned, glass)
    tissue = with_faint_tissue(overview.rgb, glass, tissue) & overview.scanned
    x, y, width, height = cv2.boundingRect(tissue.view(np.uint8))
    return (x, y, width, height) if width else None


def frame_box(overview: Overview, tissue: Box | None, margin_px: int | None) -> Box:
    """The tissue's box plus a margin, or with no margin given all that was scanned."""
    if tissue is None or margin_px is None:
        return cv2.boundingRect(overview.scanned.view(np.uint8))
    x, y, width, height = tissue
    return x - margin_px, y - margin_px, width + 2 * margin_px, height + 2 * margin_px


def share_within(mask: np.ndarray, box: Box) -> float:
    """Of a mask's area; 1 if it has none."""
    area_px = np.count_nonzero(mask)
    return np.count_nonzero(_window(mask, box, False)) / area_px if area_px else 1.0


def cut_frame(overview: Overview, tissue: Box | None, margin_px: int | None) -> Frame:
    size, box = overview.geometry.overview_px, frame_box(overview, tissue, margin_px)
    scanned = _window(overview.scanned, box, False)
    rgb = _window(overview.rgb, box, 0)
    painted = None if overview.covered is None else _window(overview.painted, box, False)
    glass = glass_colour(rgb, scanned if painted is None else scanned & ~painted)
    paint_unscanned(rgb, scanned, glass)
    return Frame(rgb, scanned, glass, box, size, is_blank=tissue is None, painted=painted)


def _window(array: np.ndarray, box: Box, outside: int) -> np.ndarray:
    x, y, width, height = box
    window = np.full((height, width, *array.shape[2:]), outside, array.dtype)
    shared = array[max(y, 0) : y + height, max(x, 0) : x + width]
    top, left = max(-y, 0), max(-x, 0)
    window[top : top + shared.shape[0], left : left + shared.shape[1]] = shared
    return window
