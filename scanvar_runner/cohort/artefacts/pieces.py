"""The connected pieces of a mask, each in a window of its own, and their shapes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

RIM_PX = 2  # as far as resampling and JPEG blur an edge
_MARGIN_PX = 12  # of a window around its piece


@dataclass(frozen=True, eq=False)
class Piece:
    window: tuple[slice, slice]
    mask: np.ndarray  # bool, of the window

    @cached_property
    def area_px(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def depth_px(self) -> np.ndarray:
        """Each pixel's distance from the outside."""
        depth = cv2.distanceTransform(np.pad(self.mask, 1).view(np.uint8), cv2.DIST_L2, 3)
        return depth[1:-1, 1:-1]

    @cached_property
    def width_px(self) -> float:
        """At the widest place."""
        return 2 * float(self.depth_px.max())

    @cached_property
    def outlines(self) -> tuple[np.ndarray, ...]:
        return cv2.findContours(self.mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]

    @cached_property
    def perimeter_px(self) -> float:
        return max(sum(cv2.arcLength(outline, True) for outline in self.outlines), 1)

    @property
    def elongation(self) -> float:
        """A stroke's length over its width, however it bends; about 3 for a dot."""
        return self.perimeter_px**2 / (4 * self.area_px)

    @cached_property
    def raggedness(self) -> float:
        """The share of the outline that is lost when bays and holes of a few pixels are."""
        kept = (cv2.approxPolyDP(line, 2.5, True) for line in self.outlines if len(line) > 2)
        lengths = (cv2.arcLength(line, True) for line in kept)
        return 1 - sum(length for length in lengths if length > 20) / self.perimeter_px

    @cached_property
    def straight_px(self) -> float:
        """The length of the longest straight side."""
        corners = (cv2.approxPolyDP(line, 3, True)[:, 0] for line in self.outlines)
        return max(np.hypot(*(each - np.roll(each, 1, axis=0)).T).max() for each in corners)

    @cached_property
    def with_rim(self) -> np.ndarray:
        return grown(self.mask, RIM_PX)

    def surroundings(self) -> np.ndarray:
        """A band two pixels wide, clear of the rim."""
        return grown(self.with_rim, 2) & ~self.with_rim


def pieces(mask: np.ndarray, least_px: int = 1) -> Iterator[Piece]:
    """Those whose box is at least this long. Tracing is far quicker than labelling every pixel."""
    outlines, family = cv2.findContours(
        mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    for outline, (*_, parent) in zip(outlines, family[0].tolist() if outlines else (), strict=True):
        x, y, width, height = cv2.boundingRect(outline)
        if parent < 0 and max(width, height) >= least_px:
            left, top = max(x - _MARGIN_PX, 0), max(y - _MARGIN_PX, 0)
            window = np.s_[top : y + height + _MARGIN_PX, left : x + width + _MARGIN_PX]
            own = mask[window].astype(np.uint8)
            cv2.floodFill(own, None, (outline[0, 0] - (left, top)).tolist(), 2, flags=8)
            yield Piece(window, own == 2)


def picked(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`rgb[mask]`, without NumPy's slow 2D mask."""
    return rgb[np.divmod(np.flatnonzero(mask), mask.shape[1])]


def grown(mask: np.ndarray, by_px: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _square(by_px)).view(bool)


def shrunk(mask: np.ndarray, by_px: int) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), _square(by_px)).view(bool)


def opened(mask: np.ndarray, by_px: int) -> np.ndarray:
    """Without the parts that are no wider than twice this."""
    return grown(shrunk(mask, by_px), by_px)


@cache
def _square(radius_px: int) -> np.ndarray:
    return np.ones((2 * radius_px + 1,) * 2, np.uint8)
