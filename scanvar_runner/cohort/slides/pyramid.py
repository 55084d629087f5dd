"""The scale of a pyramid's levels, where a file states only their sizes.

Some writers pad each level to whole tiles, and its size then misstates its scale. A level whose
scale stays in doubt is passed over: a finer one gives the same picture, only more slowly.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scanvar_runner.cohort.slides.raster import Level

_STEPS = (2, 3, 4, 8, 16, 32, 64)  # from one level to the next
_THUMBNAIL_TILES = 8  # a level with no more tiles a side may have been resized to a round size
_ROUNDING_PX = 1.5


def sound_levels(stored: Sequence[Level]) -> Iterator[Level]:
    """Level 0, and those after it whose scale is certain.

    They come largest first, each with the ratio of sizes as its downsample.
    """
    full, factors = stored[0], [1.0]
    yield full
    for one in stored[1:]:
        possible = _possible_factors(full, one, factors)
        if len(possible) > 1:
            return
        for factor in possible:
            factors.append(factor)
            is_padded = not _is_rounded(full, one, factor)
            yield replace(one, downsample=(factor, factor)) if is_padded else one


def whole_scale(full: Level, one: Level) -> Level:
    """With a factor of 4 where the rounding of its size makes it seem 4.0003."""
    factor = round(one.downsample[0])
    return replace(one, downsample=(factor, factor)) if _is_rounded(full, one, factor) else one


def _whole_tiles(level: Level) -> tuple[int, ...] | None:
    """How many it has along x and y, if it ends where they do."""
    sides = list(zip(level.size_px, level.tile_px or (), strict=False))
    if not sides or any(side % tile for side, tile in sides):
        return None
    return tuple(side // tile for side, tile in sides)


def _possible_factors(full: Level, one: Level, before: list[float]) -> set[float]:
    ratio = max(full.size_px) / max(one.size_px)
    nearest = before[-1] * max(1, round(ratio / before[-1]))
    is_regular = _is_rounded(full, one, nearest)
    is_resized = _is_rounded(full, one, ratio)
    unpadded = {nearest} if is_regular else {ratio} if is_resized else set()
    tiles = _whole_tiles(one)
    if tiles is None:
        # An odd ratio to a level 0 of whole tiles may come from that level's padding.
        return unpadded if is_regular or _whole_tiles(full) is None else set()
    if is_regular and len(before) > 1 and nearest / before[-1] == before[-1] / before[-2]:
        return unpadded
    padded = {before[-1] * step for step in _STEPS if _fills(full, one, before[-1] * step)}
    return padded if padded and max(tiles) > _THUMBNAIL_TILES else padded | unpadded


def _is_rounded(full: Level, one: Level, factor: float) -> bool:
    sides = zip(full.size_px, one.size_px, strict=True)
    return all(abs(whole / factor - side) < _ROUNDING_PX for whole, side in sides)


def _fills(full: Level, one: Level, factor: float) -> bool:
    """Whether level 0, shrunk by this, takes as many tiles as the level has."""
    sides = zip(full.size_px, one.size_px, one.tile_px or (), strict=True)
    return all(
        side - tile < math.ceil(whole / factor) and whole // factor <= side
        for whole, side, tile in sides
    )
