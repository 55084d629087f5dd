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


def write_svs(path: Path, size_px: tuple[int, int], mpp: float, factors: Sequence[int]) -> Path:
    picture = synthetic_scan(0, "C").rgb
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in factors:
            width, height = (side // factor for side in size_px)
            tiles = _drawn if width * height <= _DRAWN_PX else _repeated
            tiff.write(
                tiles(picture, width, height),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(_TILE_PX, _TILE_PX),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                description=f"Aperio Image Library v12\r\nSynthetic|AppMag = 20|MPP = {mpp}",
                metadata=None,
            )
    return path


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
