"""One picture that stands for a scanner: node tiles above, as many background tiles below.

A slide is cut along a grid and its tiles join a lottery in which every tile with tissue has the
same chance, node or not. The background then holds other tissue in the proportion that the slides
do, and glass for the rest, so the mosaic's tissue is a fair sample of a scan's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from scanvar_runner.colour.density import WHITE
from scanvar_runner.colour.normalisers import MosaicSettings
from scanvar_runner.colour.picture import Picture
from scanvar_runner.colour.tissue import tissue_mask


class _Kind(IntEnum):
    NODE = 0
    OTHER_TISSUE = 1
    UNLABELLED_TISSUE = 2
    GLASS = 3


@dataclass(frozen=True, eq=False)
class _Tile:
    ticket: float  # the lowest are drawn
    rgb: np.ndarray
    scanned: np.ndarray
    glass: np.ndarray


def build_mosaic(
    samples: Sequence[tuple[Picture, np.ndarray | None]], settings: MosaicSettings, seed: int
) -> Picture:
    """From pictures and their bool node masks, each read once.

    Where no mask shows a node, tissue takes the nodes' place and glass is the background. Places
    that no tile can fill, as when the fields are all tissue, count as unscanned.
    """
    pools: dict[_Kind, list[_Tile]] = {kind: [] for kind in _Kind}
    glasses = []
    for index, (picture, nodes) in enumerate(samples):
        highest = [p[-1].ticket if len(p) == settings.tiles else math.inf for p in pools.values()]
        drawn = _draw(picture, nodes, settings, highest, np.random.default_rng([seed, index]))
        for kind, tiles in drawn.items():
            pools[kind] = _lowest(pools[kind] + tiles, settings.tiles)
        if drawn:
            glasses.append(picture.glass)

    other, glass_tiles = pools[_Kind.OTHER_TISSUE], pools[_Kind.GLASS]
    if front := pools[_Kind.NODE]:
        fair = [tile for tile in other if tile.ticket <= front[-1].ticket]
        # Glass may be repeated at no cost; more of the other tissue would tilt the statistics.
        back = fair + _repeated(glass_tiles, len(front)) if glass_tiles else other
    else:
        front = _lowest(other + pools[_Kind.UNLABELLED_TISSUE], settings.tiles)
        back = _repeated(glass_tiles, len(front))
    glass = np.rint(np.median(glasses, axis=0)) if glasses else WHITE.copy()
    return _assemble(front, back[: len(front)], glass, settings.tile_px)


def _draw(
    picture: Picture,
    nodes: np.ndarray | None,
    settings: MosaicSettings,
    highest: Sequence[float],
    rng: np.random.Generator,
) -> dict[_Kind, list[_Tile]]:
    """One slide's tickets of each kind, up to the `highest` that can win. A blank has none."""
    tissue = tissue_mask(picture.rgb, picture.observed, picture.glass)
    if not tissue.any():
        return {}
    # The grid covers the tissue's box, so the amount of glass around it changes nothing.
    x, y, width, height = cv2.boundingRect(tissue.view(np.uint8))
    side = settings.tile_px

    def cut(array: np.ndarray) -> np.ndarray:
        padding = [(0, -height % side), (0, -width % side)] + [(0, 0)] * (array.ndim - 2)
        box = np.pad(array[y : y + height, x : x + width], padding)
        grid = box.reshape(len(box) // side, side, -1, side, *array.shape[2:])
        return grid.swapaxes(1, 2).reshape(-1, side, side, *array.shape[2:])

    rgb, scanned = cut(picture.rgb), cut(picture.observed)
    scanned_px = scanned.sum(axis=(1, 2))
    tissue_kind = _Kind.UNLABELLED_TISSUE if nodes is None else _Kind.OTHER_TISSUE
    kinds = np.where(cut(tissue).any(axis=(1, 2)), tissue_kind, _Kind.GLASS)
    if nodes is not None:
        node_px = cut(nodes & picture.observed).sum(axis=(1, 2))
        is_node = 2 * node_px > scanned_px
        is_node[node_px.argmax()] |= node_px.any()  # a node smaller than half a tile
        kinds[is_node] = _Kind.NODE

    # Tickets are evenly spaced, so each slide gives about as many tiles with tissue as the next,
    # whatever its size, and shares them between nodes and other tissue as it has them.
    tissue_tiles = np.count_nonzero(kinds != _Kind.GLASS)
    drawn = {}
    for kind in _Kind:
        places = rng.permutation(np.flatnonzero((kinds == kind) & (scanned_px > 0)))
        tickets = (np.arange(len(places)) + rng.random()) * tissue_tiles / max(len(places), 1)
        places = places[tickets <= highest[kind]][: settings.tiles]
        tiles = zip(tickets.tolist(), rgb[places], scanned[places], strict=False)
        drawn[kind] = [_Tile(*tile, picture.glass) for tile in tiles]
    return drawn


def _lowest(tiles: list[_Tile], count: int) -> list[_Tile]:
    return sorted(tiles, key=lambda tile: tile.ticket)[:count]


def _repeated(tiles: list[_Tile], count: int) -> list[_Tile]:
    return [tiles[index % len(tiles)] for index in range(count)] if tiles else []


def _assemble(front: list[_Tile], back: list[_Tile], glass: np.ndarray, side: int) -> Picture:
    columns = max(math.ceil(math.sqrt(2 * len(front))), 1)
    half_rows = max(math.ceil(len(front) / columns), 1)
    rgb = np.zeros((2, half_rows * columns, side, side, 3), np.uint8)
    scanned = np.zeros(rgb.shape[:-1], bool)
    for half, tiles in enumerate((front, back)):
        if tiles:
            # Slides differ in their glass; this keeps each tile's density against the mosaic's.
            gains = glass / np.array([tile.glass for tile in tiles])
            balanced = np.array([tile.rgb for tile in tiles]) * gains[:, None, None]
            rgb[half, : len(tiles)] = np.minimum(balanced + 0.5, 255)
            scanned[half, : len(tiles)] = [tile.scanned for tile in tiles]

    def laid_out(tiles: np.ndarray) -> np.ndarray:
        grid = tiles.reshape(-1, columns, *tiles.shape[2:]).swapaxes(1, 2)
        return grid.reshape(-1, columns * side, *tiles.shape[4:])

    rgb, scanned = laid_out(rgb), laid_out(scanned)
    rgb[~scanned] = glass
    return Picture(rgb, scanned, glass)
