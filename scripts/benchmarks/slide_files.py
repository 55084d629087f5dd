"""Synthetic Aperio slides, as large as real ones."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

from benchmarks.pictures import synthetic_scan

_TILE_PX = 240  # as Aperio's scanners write them
_LOOKS = 16  # of each channel, in the tiles that large levels are laid out of
_DRAWN_PX = 50_000_000
_GIANT_FACTORS = (1, 4, 16, 32)


def write_svs(path: Path, size_px: tuple[int, int], mpp: float, factors: Sequence[int]) -> Path:
    picture = synthetic_scan(0, "C").rgb
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in factors:
            width, height = (side // factor for side in size_px)
            _write_level(tiff, _level(picture, width, height), (width, height), mpp)
    return path


def write_giant(path: Path, side_px: int = 100_000, mpp: float = 0.25) -> Path:
    """A pyramid of 10 Gpx, in seconds and a few MB: tiles that look alike are stored once.

    Each level has its own grain, so only the tissue's outline and colour hold across levels.
    """
    picture = synthetic_scan(0, "C").rgb
    sides = [side_px // factor for factor in _GIANT_FACTORS]
    levels = [list(_level(picture, side, side)) for side in sides]
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for side, tiles in zip(sides, levels, strict=True):
            firsts = {tile: index for index, tile in reversed(list(enumerate(tiles)))}
            once = (tile if firsts[tile] == index else b"" for index, tile in enumerate(tiles))
            _write_level(tiff, once, (side, side), mpp)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        for page, tiles in zip(list(tiff.pages), levels, strict=True):
            offsets = {t: at for t, at in zip(tiles, page.dataoffsets, strict=True) if at}
            page.tags["TileOffsets"].overwrite([offsets[tile] for tile in tiles])
            page.tags["TileByteCounts"].overwrite([len(tile) for tile in tiles])
    return path


def _write_level(
    tiff: tifffile.TiffWriter, tiles: Iterator[bytes], size_px: tuple[int, int], mpp: float
) -> None:
    tiff.write(
        tiles,
        shape=(*size_px[::-1], 3),
        dtype=np.uint8,
        tile=(_TILE_PX, _TILE_PX),
        compression="jpeg",
        photometric="ycbcr",
        subsampling=(2, 2),
        description=f"Aperio Image Library v12\r\nSynthetic|AppMag = 20|MPP = {mpp}",
        metadata=None,
    )


def _level(picture: np.ndarray, width: int, height: int) -> Iterator[bytes]:
    return (_drawn if width * height <= _DRAWN_PX else _repeated)(picture, width, height)


def _drawn(picture: np.ndarray, width: int, height: int) -> Iterator[bytes]:
    level = cv2.resize(picture, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    level = np.pad(level, [(0, _TILE_PX), (0, _TILE_PX), (0, 0)], "edge")
    for y, x in product(range(0, height, _TILE_PX), range(0, width, _TILE_PX)):
        yield _encoded(level[y : y + _TILE_PX, x : x + _TILE_PX])


def _repeated(picture: np.ndarray, width: int, height: int) -> Iterator[bytes]:
    """Grainy tiles of one colour each. Repeats are quick to write, and no quicker to decode."""
    grid = cv2.resize(picture, (-(-width // _TILE_PX), -(-height // _TILE_PX)))
    rng, tiles = np.random.default_rng(0), {}
    for colour in map(tuple, grid.reshape(-1, 3) // _LOOKS * _LOOKS + _LOOKS // 2):
        if colour not in tiles:
            grain = cv2.resize(rng.normal(size=(80, 80)), (_TILE_PX, _TILE_PX))[..., None]
            tile = colour + grain * (2 + (232 - min(*colour, 232)) / 5)
            tiles[colour] = _encoded(tile.clip(0, 255).astype(np.uint8))
        yield tiles[colour]


def _encoded(tile: np.ndarray) -> bytes:
    return imagecodecs.jpeg_encode(np.ascontiguousarray(tile), 80, subsampling=(2, 2))
