"""Filling outlines: a pixel is inside when its centre is."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.annotations.shapes import Shape
from scanvar_runner.errors import UserError

_CROSSINGS_AT_ONCE = 2**20
_STEPS_PER_CROSSING = 20

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Grid:
    """Pixels laid over a file's coordinates. Pairs are (x, y)."""

    corner: tuple[float, float]
    step: tuple[float, float]
    size_px: tuple[int, int]

    def to_px(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner) / self.step


def fill_shapes(shapes: Iterable[Shape], grid: Grid) -> np.ndarray:
    """The union, (height, width) bool. A shape's holes take nothing from other shapes."""
    placed = [[grid.to_px(ring) for ring in (shape.outer, *shape.holes)] for shape in shapes]
    _check_effort([ring for rings in placed for ring in rings], grid.size_px)
    mask = np.zeros(grid.size_px[::-1], bool)
    for outer, *holes in placed:
        window, inside = _fill_ring(outer, grid.size_px)
        for hole in holes:
            part, cut = _fill_ring(hole - (window[1].start, window[0].start), inside.shape[::-1])
            inside[part] &= ~cut
        mask[window] |= inside
    return mask


def _next_centre(positions: np.ndarray, size: int | tuple[int, ...]) -> np.ndarray:
    """The first pixel whose centre is at or past each position."""
    return np.clip(np.ceil(positions - 0.5), 0, size).astype(np.int64)


def _check_effort(rings: list[np.ndarray], size_px: tuple[int, int]) -> None:
    steps = 0
    for ring in rings:
        cells = _next_centre(ring, size_px)
        steps += np.ptp(cells, axis=0).prod()
        steps += _STEPS_PER_CROSSING * np.abs(np.diff(cells[:, 1])).sum()
    if steps > limits.FILL_STEPS:
        raise UserError("Its outlines overlap or zigzag too much to fill. Export a mask instead.")


def _fill_ring(ring: np.ndarray, size_px: tuple[int, ...]) -> tuple[Window, np.ndarray]:
    """By winding number, which keeps both lobes of a figure of eight and a loop's overlap."""
    cells = _next_centre(ring, size_px)
    (left, top), (right, bottom) = cells.min(axis=0), cells.max(axis=0)
    turns = np.zeros((bottom - top, right - left + 1), np.int32)
    ends, from_row, to_row = np.roll(ring, -1, axis=0), cells[:, 1], np.roll(cells[:, 1], -1)
    edges = np.flatnonzero(from_row != to_row)
    batch = max(1, _CROSSINGS_AT_ONCE // max(1, bottom - top))
    for start in range(0, len(edges), batch):
        some = edges[start : start + batch]
        counts = np.abs(to_row[some] - from_row[some])
        edge = np.repeat(some, counts)
        within = np.arange(len(edge)) - np.repeat(np.cumsum(counts) - counts, counts)
        rows = np.minimum(from_row[edge], to_row[edge]) + within
        (x0, y0), (x1, y1) = ring[edge].T, ends[edge].T
        columns = _next_centre(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0), right)
        direction = np.where(y1 > y0, np.int32(1), np.int32(-1))
        np.add.at(turns, (rows - top, np.maximum(columns - left, 0)), direction)
    np.cumsum(turns, axis=1, out=turns)
    return (slice(top, bottom), slice(left, right)), turns[:, :-1] != 0
