"""Which part of its input a model's map covers, if the map has another size.

A coarse map covers all of it, and an unpadded network only the middle. Sizes cannot tell the two
apart, but a picture that is moved does: the map moves by that distance over the stride.
"""

from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np

Respond = Callable[[np.ndarray], np.ndarray]  # from a square picture to (channels, side, side)

GLASS, TISSUE = (240, 240, 240), (110, 60, 150)
_PICTURES = 3
_FOLLOWS, _FOLLOWS_EXACTLY = 0.8, 0.99  # correlations between a map and the moved one
_ROUNDING = 0.75  # of a movement that is measured in whole places of the map


def disc_on_glass(side_px: int, radius_px: int) -> np.ndarray:
    rows, columns = np.mgrid[:side_px, :side_px] - (side_px - 1) / 2
    is_tissue = np.hypot(rows, columns) < radius_px
    return np.where(is_tissue[..., None], TISSUE, GLASS).astype(np.uint8)


def covered_px(respond: Respond, side_px: int, map_px: int) -> int | None:
    """The side of the central square that the map covers, or None if that stays in doubt."""
    # By such distances a network's pooling sees the same picture, and a coarse map moves whole.
    unit = side_px // map_px if side_px % map_px == 0 else 1
    longest = unit * 2 ** int(np.log2(max(1, side_px / 4 / unit)))
    for distance in (longest, longest // 2, longest // 4):
        if distance and (movement := _movement(respond, side_px, map_px, distance)):
            covered = _covered_by(distance, *movement, side_px, map_px)
            is_sound = covered is None or _is_central(respond, side_px, map_px, covered)
            return covered if is_sound else None
    return None


def _covered_by(distance: int, lag: int, match: float, side_px: int, map_px: int) -> int | None:
    could_be_whole = abs(lag - distance * map_px / side_px) <= _ROUNDING
    covered = distance // lag * map_px
    if distance % lag or covered >= side_px:
        return side_px if could_be_whole else None
    return covered if match > _FOLLOWS_EXACTLY or not could_be_whole else None


def _movement(
    respond: Respond, side_px: int, map_px: int, distance: int
) -> tuple[int, float] | None:
    """How many places the map moves down and across, and how well it then matches."""
    rng = np.random.default_rng(0)
    pictures = [_patches(side_px + distance, max(1, side_px // 12), rng) for _ in range(_PICTURES)]
    # Differences between pictures are free of what the model draws whatever it is shown.
    still, moved = (
        np.stack([b - a for a, b in pairwise(respond(picture[part, part]) for picture in pictures)])
        for part in (slice(distance, None), slice(side_px))
    )
    most = min(2 * map_px // 3, max(distance, 2 * distance * map_px // side_px) + 1)
    matches = [
        _correlation(still[..., : map_px - lag, : map_px - lag], moved[..., lag:, lag:])
        for lag in range(most + 1)
    ]
    lag = int(np.argmax(matches))
    return (lag, matches[lag]) if 0 < lag < most and matches[lag] > _FOLLOWS else None


def _patches(side_px: int, patch_px: int, rng: np.random.Generator) -> np.ndarray:
    """Ragged patches of tissue on glass."""
    coarse = rng.normal(size=(side_px // patch_px + 2,) * 2)
    height = cv2.resize(coarse, (side_px, side_px), interpolation=cv2.INTER_CUBIC)
    tissue = TISSUE + rng.integers(-10, 11, (side_px, side_px, 1))
    return np.where(height[..., None] > 0, tissue, GLASS).astype(np.uint8)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = (maps - maps.mean(axis=(-2, -1), keepdims=True) for maps in (first, second))
    scale = np.sqrt(np.square(first).sum() * np.square(second).sum())
    return float((first * second).sum() / scale) if scale else 0.0


def _is_central(respond: Respond, side_px: int, map_px: int, covered: int) -> bool:
    """Whether a disc in the middle of the input shows in the middle of the map."""
    if covered == side_px:
        return True
    change = respond(disc_on_glass(side_px, covered // 4)) - respond(disc_on_glass(side_px, 0))
    strength = np.abs(change).max(axis=0)
    changed = np.argwhere(strength > 0.01 * strength.max())
    if not len(changed):
        return False
    stride = covered / map_px
    offsets = (changed.min(axis=0) + changed.max(axis=0) + 1 - map_px) / 2 * stride
    # Lopsided kernels move it a little. A map of one corner is off by a whole margin.
    return bool(np.abs(offsets).max() <= max(4, stride, 0.75 * (side_px - covered) / 2))
