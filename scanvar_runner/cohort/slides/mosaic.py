"""Any box of a level, put together from cells that are decoded once and kept for a while."""

from collections.abc import Callable, Iterable
from itertools import product

import cv2
import numpy as np

from scanvar_runner.cohort.slides.raster import Box

Piece = tuple[int, int, np.ndarray]  # x, y and pixels

_KEPT_PX = 2**23  # 128 usual tiles


class Mosaic:
    """`cell` gives the pixels in a box of the grid. Off the level, all are like `blank`."""

    def __init__(
        self,
        size_px: tuple[int, int],
        cell_px: tuple[int, int],
        cell: Callable[[Box], np.ndarray],
        blank: np.ndarray,
    ) -> None:
        self._size_px, self._cell_px, self._cell, self._blank = size_px, cell_px, cell, blank
        self._most_kept = _KEPT_PX // (cell_px[0] * cell_px[1])
        self._kept: dict[tuple[int, int], np.ndarray] = {}
        self._rows = range(0)  # of the last box

    def window(self, box: Box) -> np.ndarray:
        """Opaque cells may lack `blank`'s alpha. So does the result, if it holds no others."""
        (width, height), (step_x, step_y) = self._size_px, self._cell_px
        left, top = max(box[0], 0), max(box[1], 0)
        right, bottom = min(box[0] + box[2], width), min(box[1] + box[3], height)
        if left >= right or top >= bottom:
            return pasted([], box, self._blank)
        columns = range(left - left % step_x, right, step_x)
        rows = range(top - top % step_y, bottom, step_y)
        if rows != self._rows or len(self._kept) > self._most_kept:
            self._forget_all_but(columns, rows)
            self._rows = rows
        pieces = []
        for y, x in product(rows, columns):
            if (pixels := self._kept.pop((x, y), None)) is None:
                pixels = self._cell((x, y, min(step_x, width - x), min(step_y, height - y)))
            self._kept[x, y] = pixels
            pieces.append((x, y, pixels))
        is_inside = (left, top, right - left, bottom - top) == box
        is_alike = is_inside and len({pixels.shape[2] for _, _, pixels in pieces}) == 1
        return pasted(pieces, box, pieces[0][2] if is_alike else self._blank, is_inside)

    def _forget_all_but(self, columns: range, rows: range) -> None:
        """The next line of boxes shares cells only with this one, whichever way the lines run.

        Memory that is freed at once is used again while the processor still has it at hand.
        """
        most = max(self._most_kept, len(columns) * len(rows))
        for age, (x, y) in enumerate(reversed(list(self._kept))):
            if age >= most or not (y in rows or x in columns):
                del self._kept[x, y]


def pasted(
    pieces: Iterable[Piece], box: Box, like: np.ndarray, is_full: bool = False
) -> np.ndarray:
    """The box, with the type and channels of `like`, and zero where no piece lies."""
    left, top, width, height = box
    result = (np.empty if is_full else np.zeros)((height, width, like.shape[2]), like.dtype)
    for x, y, pixels in pieces:
        x, y = x - left, y - top
        x0, y0 = max(x, 0), max(y, 0)
        x1, y1 = min(x + pixels.shape[1], width), min(y + len(pixels), height)
        if x0 < x1 and y0 < y1:
            part = pixels[y0 - y : y1 - y, x0 - x : x1 - x]
            lacks_alpha = part.shape[2] < like.shape[2]
            result[y0:y1, x0:x1] = cv2.cvtColor(part, cv2.COLOR_RGB2RGBA) if lacks_alpha else part
    return result
