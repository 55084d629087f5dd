"""Square crops around an image's marks, and of its background."""

import math

import cv2
import numpy as np

from scanvar_runner.cohort.slides.whole import read_whole
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.cohort import BACKGROUND, Mark, Source

_CELL_REACH_PX = 32  # from a mark; MIDOG++'s boxes reach 25
_BLOCK_PX = 16
_FAINTEST_TINT = 15  # in levels between two channels; glass shows up to about 8
_DARKEST = 40  # ink and unscanned areas lie below it


def cut(
    source: Source, side_px: int, background_share: float, rng: np.random.Generator
) -> list[tuple[Mark, np.ndarray]]:
    """An image that is itself a crop gives its centre, of less than `side_px` if it is smaller."""
    assert source.path
    try:
        rgb = read_whole(source.path)
    except UserError as error:
        raise UserError(f"{source.name}: {error}") from error
    if source.size_px is None:
        return [(source.marks[0], centred(rgb[None], min(side_px, *rgb.shape[:2]))[0])]
    if rgb.shape[1::-1] != source.size_px:
        raise UserError(
            "{} is {} × {} px, but its boxes were drawn on {} × {}. Use the image as it was "
            "published.".format(source.name, *rgb.shape[1::-1], *source.size_px)
        )
    count = math.ceil(background_share * len(source.marks))
    marks = (*source.marks, *background(rgb, source.marks, side_px, count, rng))
    return [(mark, _around(rgb, mark, side_px)) for mark in marks]


def centred(crops: np.ndarray, side_px: int) -> np.ndarray:
    """The middles of (n, height, width, 3)."""
    top, left = ((side - side_px) // 2 for side in crops.shape[1:3])
    return crops[:, top : top + side_px, left : left + side_px]


def background(
    rgb: np.ndarray, marks: tuple[Mark, ...], side_px: int, count: int, rng: np.random.Generator
) -> list[Mark]:
    """Up to `count` places on tissue whose crops show no marked cell."""
    rows, columns = (side // _BLOCK_PX for side in rgb.shape[:2])
    if not (rows and columns):
        return []
    whole_blocks = rgb[: rows * _BLOCK_PX, : columns * _BLOCK_PX]
    blocks = cv2.resize(whole_blocks, (columns, rows), interpolation=cv2.INTER_AREA)
    free = (np.ptp(blocks, axis=2) >= _FAINTEST_TINT) & (blocks.max(axis=2) >= _DARKEST)
    xs, ys = (np.arange(n) * _BLOCK_PX + _BLOCK_PX // 2 for n in (columns, rows))
    reach = side_px // 2 + _CELL_REACH_PX
    for x, y in filter(None, (mark.centre_px for mark in marks)):
        free[np.ix_(abs(ys - y) < reach, abs(xs - x) < reach)] = False
    chosen = np.divmod(np.sort(rng.permutation(np.flatnonzero(free))[:count]), columns)
    places = zip(xs[chosen[1]].tolist(), ys[chosen[0]].tolist(), strict=True)
    return [Mark(f"{x},{y}", BACKGROUND, (x, y)) for x, y in places]


def _around(rgb: np.ndarray, mark: Mark, side_px: int) -> np.ndarray:
    """Mirrored past the image's edge: a blank border would be a cue of its own."""
    assert mark.centre_px
    left, top = (centre - side_px // 2 for centre in mark.centre_px)
    inside = rgb[max(top, 0) : top + side_px, max(left, 0) : left + side_px]
    before = max(-top, 0), max(-left, 0)
    padding = [(n, side_px - n - had) for n, had in zip(before, inside.shape, strict=False)]
    return np.pad(inside, [*padding, (0, 0)], "reflect")
