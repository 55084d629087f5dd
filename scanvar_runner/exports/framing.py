"""How an exported file finds the frame of a whole scan.

A network must see tissue at the scale that it was measured at. This follows `colour.tissue`.
No file can hold the search for artefacts, so it leaves out whatever lacks the stain's hue.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.colour.density import to_density
from scanvar_runner.colour.tissue import NOISE_DENSITY, SPECK_PX, tissue_mask
from scanvar_runner.exports.operators import Operators, Tensor, along

_FAT_PX = 7
_FAT_REACH_PX = 96  # from stained tissue
_LEAST_COSINE = 0.5  # between a hue and the stain's
_LEVELS_PER_DENSITY = 100


@dataclass(frozen=True)
class Framing:
    """An experiment's frames, and what a scanner's own scans tell about finding them."""

    margin_px: int | None
    hue: tuple[float, ...]  # the tissue's density less its grey, of length 1
    fills_with_white: bool  # if not, white is its glass


def stain_hue(frames: Sequence[Frame]) -> tuple[float, ...]:
    stained = ((own.rgb[tissue_mask(own.rgb, own.scanned, own.glass)], own.glass) for own in frames)
    density = np.sum([to_density(rgb, glass).sum(0, float) for rgb, glass in stained], 0)
    hue = density - density.mean()
    return tuple((hue / (np.linalg.norm(hue) or 1)).tolist())


class Found(NamedTuple):
    """A frame. Its start and length are by axis, and it may reach past the image."""

    start: dict[int, Tensor]
    length: dict[int, Tensor]
    scanned: Tensor  # false outside the frame
    glass: Tensor  # (n, 3, 1, 1)


def find_frame(op: Operators, raw: Tensor, framing: Framing) -> Found:
    rgb = op("Floor", raw + 0.5)
    scanned = within = _scanned(op, rgb, framing.fills_with_white)
    margin: Tensor = 0
    if framing.margin_px is not None:
        tissue = _tissue(op, rgb, scanned, framing.hue)
        is_found = op("GlobalMaxPool", tissue)
        within, margin = tissue + scanned * _not(is_found), is_found * framing.margin_px
    start, length = {}, {}
    for axis in 2, 3:
        places, size = along(op, op.places(rgb, axis), axis), op.length(rgb, axis)
        start[axis] = size - op("GlobalMaxPool", within * (size - places)) - margin
        end = op("GlobalMaxPool", within * (places + 1)) + margin
        length[axis] = op("Max", end - start[axis], 1)
        scanned = scanned * (op.below(places, end) - op.below(places, start[axis]))
    return Found(start, length, scanned, _glass(op, rgb, scanned))


def _scanned(op: Operators, rgb: Tensor, fills_with_white: bool) -> Tensor:
    darkest, brightest = _extremes(op, rgb)
    scanned = _not(op.around("MaxPool", _shrunk(op, op.below(brightest, 17), 5), 7))
    if not fills_with_white:
        return scanned
    near_white = op.around("MaxPool", _shrunk(op, op.below(darkest * -1, -253), 3), 11)
    glass, _ = _extremes(op, _glass(op, rgb, scanned * _not(near_white)))
    is_white = op.below((glass + 255) / 2, darkest) * near_white
    return scanned * _not(op.around("MaxPool", is_white, 3))


def _tissue(op: Operators, rgb: Tensor, scanned: Tensor, hue: tuple[float, ...]) -> Tensor:
    glass = _glass(op, rgb, scanned)
    rgb = op("Max", (rgb - glass) * scanned + glass, 1)
    fine = op("Log", glass / op("Max", op("Floor", op.around("AveragePool", rgb, 3) + 0.5), 1))
    coarse = op.around("AveragePool", op("Log", glass / rgb), _FAT_PX)
    is_alike = _has_hue(op, coarse, hue) * scanned

    faintest, density = _extremes(op, fine)
    visible = op.below(density * -1, -NOISE_DENSITY) * is_alike
    visible = visible * op.below(op("Max", density * 0.15, 0.025), density - faintest)
    most = op("GlobalAveragePool", visible) * 0.9
    dark = (_level_at(op, density * _LEVELS_PER_DENSITY, visible, most) + 0.5) / _LEVELS_PER_DENSITY
    stained = visible * op.below(dark * 0.1, density)

    faintest, density = _extremes(op, coarse)
    chroma = density - faintest
    faint = op.below(op("Max", dark * 0.03, NOISE_DENSITY / 2), density) * is_alike
    faint = faint * op.below(op("Max", op("Max", dark * 0.015, 0.012), density * 0.25), chroma)

    count = op.around("AveragePool", stained, _FAT_PX) * _FAT_PX**2
    found = op.below(count * -1, 1.5 - SPECK_PX) * op.below(density * 0.15, chroma)
    either = op("Max", stained, faint)
    for _ in range(_FAT_REACH_PX):
        found = op.around("MaxPool", found, 3) * either
    return op("Max", _shrunk(op, found, _FAT_PX), _shrunk(op, found * stained, 3))


def _has_hue(op: Operators, density: Tensor, hue: tuple[float, ...]) -> Tensor:
    planes = [op.channel(density, number) for number in range(3)]
    red, green, blue = (plane - (planes[0] + planes[1] + planes[2]) / 3 for plane in planes)
    shared = op("Max", red * hue[0] + green * hue[1] + blue * hue[2], 0)
    least = (red * red + green * green + blue * blue) * _LEAST_COSINE**2
    return _not(op.below(shared * shared, least))


def _glass(op: Operators, rgb: Tensor, scanned: Tensor) -> Tensor:
    """By the rule of `colour.tissue.glass_colour`."""
    red, green, blue = (op.channel(rgb, number) for number in range(3))
    grey = op("Floor", red * 0.299 + green * 0.587 + blue * 0.114 + 0.5)
    brightest = _level_at(op, grey, scanned, op("GlobalAveragePool", scanned) * 0.99)
    is_bright = op.below(brightest * 0.94 - 1e-3, grey) * scanned
    return op("Max", _level_at(op, rgb, is_bright, op("GlobalAveragePool", is_bright) / 2), 1)


def _level_at(op: Operators, levels: Tensor, counted: Tensor, share: Tensor) -> Tensor:
    """The lowest level up to which this share of all pixels is counted, found bit by bit."""
    found: Tensor = 0
    for bit in (2**power for power in reversed(range(8))):
        darker = op("GlobalAveragePool", op.below(levels, found + bit) * counted)
        found = op.below(darker, share) * bit + found
    return found


def _extremes(op: Operators, rgb: Tensor) -> tuple[Tensor, Tensor]:
    red, green, blue = (op.channel(rgb, number) for number in range(3))
    return op("Min", op("Min", red, green), blue), op("Max", op("Max", red, green), blue)


def _shrunk(op: Operators, mask: Tensor, side_px: int) -> Tensor:
    return _not(op.around("MaxPool", _not(mask), side_px))


def _not(mask: Tensor) -> Tensor:
    return mask * -1 + 1
