"""A frame's features at the working resolution, from an encoder that sees it tile by tile."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from scanvar_runner.colour.density import to_density
from scanvar_runner.colour.picture import Picture
from scanvar_runner.colour.probes import Density, Greyscale, Hue, Probe
from scanvar_runner.colour.tissue import NOISE_DENSITY
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.segmentation.encoder.settings import Extraction

if TYPE_CHECKING:
    from scanvar_runner.training.backbones import Encoder

POINTS = 4  # along each side of a cell; the head decides at each
_GLASS = np.full(3, 245.0)  # what every scan's glass becomes
_LARGEST_TILE_PX = 448
_OVERLAP_CELLS = 4
# Quarter turns, whether it is mirrored, and changes of colour. The mean over such views depends
# less on a scanner's hue and contrast than any one of them.
_VIEWS: Sequence[tuple[int, bool, Sequence[Probe]]] = (
    (0, False, ()),
    (1, False, (Greyscale(),)),
    (2, True, (Density(1.3), Hue(20.0))),
    (3, True, (Density(0.75), Hue(-20.0))),
)


class FrameFeatures(NamedTuple):
    """The cells cover the frame from its top left corner, and may reach past its other edges."""

    grid: np.ndarray  # (rows, columns, channels) float16
    density: np.ndarray  # (rows × POINTS, columns × POINTS, 3) float16, above the glass
    stride_px: np.ndarray  # the side of a cell, as an array of no dimensions

    @property
    def size_px(self) -> tuple[int, int]:
        rows, columns = self.grid.shape[:2]
        return rows * int(self.stride_px), columns * int(self.stride_px)

    def is_stained(self) -> np.ndarray:
        """For each cell. How much glass was scanned must enter no statistic."""
        return self.at_cells(self.density.astype(np.float32)).max(axis=2) > NOISE_DENSITY

    def at_cells(self, image: np.ndarray) -> np.ndarray:
        """Each cell's mean of an image that covers the whole grid."""
        return _shrunk(image, self.grid.shape[:2])

    def at_points(self, mask: np.ndarray) -> np.ndarray:
        """The share of each point that a mask of the frame covers."""
        return _shrunk(_padded(mask.astype(np.float32), self.size_px, 0), self.density.shape[:2])


def extract(
    frame: Picture,
    settings: Extraction,
    hardware: Hardware,
    on_tile: Callable[[], None] = lambda: None,
) -> FrameFeatures:
    """Only the glass is standardised. Stretching a scan by its tissue would invent nodes."""
    hardware.take_cores(fits_one_core=True)
    encoder, views = settings.weights.load(hardware), _VIEWS[: settings.views]
    stride = encoder.stride_px
    fixed = encoder.fixed_px and encoder.fixed_px // stride
    rows, columns = (max(math.ceil(side / stride), fixed or 1) for side in frame.rgb.shape[:2])
    levels = np.rint(np.arange(256)[:, None] * _GLASS / frame.glass).clip(0, 255).astype(np.uint8)
    rgb = _padded(cv2.LUT(frame.rgb, levels[None]), (rows * stride, columns * stride), _GLASS[0])
    grid = None
    for down, across in product(*(_tiles(n, stride, fixed) for n in (rows, columns))):
        on_tile()
        pixels = (slice(own.seen.start * stride, own.seen.stop * stride) for own in (down, across))
        tile = rgb[tuple(pixels)]
        mean = np.mean([_view(encoder, tile, settings.depths, *view) for view in views], axis=0)
        if grid is None:
            grid = np.empty((rows, columns, mean.shape[-1]), np.float16)
        grid[down.kept, across.kept] = mean[down.within, across.within]
    assert grid is not None
    # The darkest levels are noise, and would have densities far beyond the others.
    density = to_density(_shrunk(rgb, (rows * POINTS, columns * POINTS)).clip(8), _GLASS)
    return FrameFeatures(grid, density.astype(np.float16), np.array(stride))


class _Span(NamedTuple):
    """In cells, along one axis."""

    seen: slice
    kept: slice  # those that are nearer to this tile's middle than to another's

    @property
    def within(self) -> slice:
        return slice(self.kept.start - self.seen.start, self.kept.stop - self.seen.start)


def _tiles(cells: int, stride_px: int, fixed: int | None) -> Iterator[_Span]:
    """As few as will do, all of one size."""
    largest = fixed or _LARGEST_TILE_PX // stride_px
    overlap = min(_OVERLAP_CELLS, largest // 2)
    count = max(1, math.ceil((cells - overlap) / (largest - overlap)))
    side = fixed or math.ceil((cells + (count - 1) * overlap) / count)
    starts = np.linspace(0, cells - side, count).round().astype(int).tolist()
    borders = [0, *((first + side + second) // 2 for first, second in pairwise(starts)), cells]
    for start, kept in zip(starts, pairwise(borders), strict=True):
        yield _Span(slice(start, start + side), slice(*kept))


def _view(
    encoder: "Encoder",
    rgb: np.ndarray,
    depths: Sequence[float],
    turns: int,
    is_mirrored: bool,
    changes: Sequence[Probe],
) -> np.ndarray:
    """The features of a changed tile, turned back to where they belong."""
    for change in changes:
        rgb = change.changed(rgb, _GLASS)
    order = -1 if is_mirrored else 1
    grid = encoder(np.rot90(rgb, turns)[None, ::order], depths).grid[0]
    return np.rot90(grid[::order], -turns)


def _padded(image: np.ndarray, size: tuple[int, int], value: float) -> np.ndarray:
    below, right = size[0] - image.shape[0], size[1] - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(value,) * 3)


def _shrunk(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)
