"""Any box of a level, put together from cells that are decoded once and kept for a while."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import cv2
import numpy as np

from scanvar_runner.cohort.slides.raster import Box

Piece = tuple[int, int, np.ndarray]  # x, y and pixels

_KEPT_PX = 2**23  # 128 usual tiles, among which a row of regions finds what it shares with the last
_FEWEST_KEPT = 4


class Mosaic:
    """`cell` gives the pixels in a box of the grid. Off the level, all are like `blank`."""

    def __init__(
        self,
        size_px: tuple[int, int],
        cell_px: tuple[int, int],
        cell: Callable[[Box], np.ndarray],
        blank: np.ndarray,
    ) -> None:
        self._size_px, self._cell_px, self._blank = size_px, cell_px, blank
        self._cell = lru_cache(max(_FEWEST_KEPT, _KEPT_PX // (cell_px[0] * cell_px[1])))(cell)

    def window(self, box: Box) -> np.ndarray:
        """Opaque cells may lack `blank`'s alpha. So does the result, if it holds no others."""
        (width, height), (step_x, step_y) = self._size_px, self._cell_px
        left, top = max(box[0], 0), max(box[1], 0)
        right, bottom = min(box[0] + box[2], width), min(box[1] + box[3], height)
        pieces = [
            (x, y, self._cell((x, y, min(step_x, width - x), min(step_y, height - y))))
            for y in range(top - top % step_y, bottom, step_y)
            for x in range(left - left % step_x, right, step_x)
            if left < right and top < bottom
        ]
        is_inside = (left, top, right - left, bottom - top) == box
        is_alike = is_inside and len({pixels.shape[2] for _, _, pixels in pieces}) == 1
        return pasted(pieces, box, pieces[0][2] if is_alike else self._blank)


def pasted(pieces: Iterable[Piece], box: Box, like: np.ndarray) -> np.ndarray:
    """The box, with the type and channels of `like`, and zero where no piece lies."""
    left, top, width, height = box
    result = np.zeros((height, width, like.shape[2]), like.dtype)
    for x, y, pixels in pieces:
        x, y = x - left, y - top
        part = pixels[max(-y, 0) : max(height - y, 0), max(-x, 0) : max(width - x, 0)]
        if part.shape[2] < like.shape[2]:
            part = cv2.cvtColor(part, cv2.COLOR_RGB2RGBA)
        result[max(y, 0) :, max(x, 0) :][: len(part), : part.shape[1]] = part
    return result
