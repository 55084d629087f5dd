"""Where tiles lie: drawn on one scan's tissue, and found again on another scan of the slide.

A tile is a 3x3 matrix from its own pixels to those of its scan's level 0. In both, a pixel's centre
is at whole numbers.
"""

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from scanvar_runner.cohort.matching import peak
from scanvar_runner.cohort.overview import Geometry, Overview, scaled
from scanvar_runner.cohort.slides.raster import LEVEL_TOLERANCE
from scanvar_runner.cohort.slides.regions import Regions
from scanvar_runner.colour.tissue import tissue_mask

MATCHED, OUTSIDE, UNMATCHED = range(3)
_SEARCH_OVERVIEW_PX = 1.5  # registration is confirmed to one, and tissue stretches a little more
_SEARCH_PX = (6, 160)
_COARSE_SIDE_PX = 112  # the wide search is at about this size of tile, and so reads a coarser level
_FINE_RADIUS_PX = 3
_LEAST_TISSUE = 0.01


def tile_scale(geometry: Geometry, mpp: float) -> np.ndarray:
    """Level-0 pixels for each of a tile's. A scan at 0.499 µm gives its own pixels for 0.5."""
    scale = mpp / np.array(geometry.mpp)
    level = 2 ** np.rint(np.log2(scale))
    return level if (np.abs(np.log(scale / level)) < np.log(LEVEL_TOLERANCE)).all() else scale


def on_tissue(
    overview: Overview, glass: np.ndarray, side_px: np.ndarray, least_share: float
) -> np.ndarray:
    """(n, 2) columns and rows of the squares of a grid that are wholly scanned, and on tissue.

    `least_share` is of what a typical square holds, so that a thin smear has tiles too. Half of the
    tissue lies in squares that are fuller than that one.
    """
    geometry = overview.geometry
    counts = (np.array(geometry.bounds_px[2:]) // side_px).astype(int)
    step = side_px * geometry.overview_px / geometry.bounds_px[2:]
    x, y = np.meshgrid(
        *((np.arange(n + 1) * s).astype(np.float32) for n, s in zip(counts, step, strict=True))
    )

    def shares(mask: np.ndarray) -> np.ndarray:
        sums = map_coordinates(cv2.integral(mask.view(np.uint8)), [y, x], float, 1, "nearest")
        return np.diff(np.diff(sums, axis=0), axis=1) / step.prod()

    tissue = tissue_mask(overview.rgb, overview.scanned, glass)
    covered = shares(tissue) * (shares(overview.scanned & ~overview.painted) > 0.99)
    typical = (
        np.quantile(covered, 0.5, weights=covered.clip(0), method="inverted_cdf")
        if covered.any()
        else 0
    )
    return np.argwhere(covered >= least_share * max(typical, _LEAST_TISSUE))[:, ::-1]


def search_px(geometry: Geometry, mpp: float) -> int:
    return int(np.clip(_SEARCH_OVERVIEW_PX * max(geometry.spacing_um) / mpp, *_SEARCH_PX))


def refined(
    source: Regions,
    tile: np.ndarray,
    target: Regions,
    guess: np.ndarray,
    side_px: int,
    radius_px: int,
) -> tuple[int, np.ndarray]:
    """Whether the tile was found near the `guess`, and where. The search is coarse, then fine."""
    zoom = max(1, side_px // _COARSE_SIDE_PX) if radius_px > 4 * _FINE_RADIUS_PX else 1
    for factor, reach_px in [(zoom, radius_px), (1, zoom + _FINE_RADIUS_PX)][: 1 + (zoom > 1)]:
        side, reach = side_px // factor, -(-reach_px // factor)
        patch = _detail(*source.read((tile @ scaled(factor))[:2], side))
        rgb, scanned = target.read((guess @ scaled(factor, -reach * factor))[:2], side + 2 * reach)
        correlation = cv2.matchTemplate(_detail(rgb, scanned), patch, cv2.TM_CCOEFF_NORMED)
        shift = np.array(peak(correlation))
        x, y = np.rint(np.nan_to_num(shift, nan=reach)).astype(int)
        if not scanned[y : y + side, x : x + side].all():
            return OUTSIDE, guess
        if np.isnan(shift).any():
            return UNMATCHED, guess
        guess = guess @ scaled(1, (shift - reach) * factor)
    return MATCHED, guess


def _detail(rgb: np.ndarray, scanned: np.ndarray) -> np.ndarray:
    """Shapes of the size of a nucleus: a blurred scan keeps them, and no smooth slope has them."""
    density = -np.log(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).clip(1).astype(np.float32))
    density[~scanned] = density[scanned].mean() if scanned.any() else 0
    return cv2.GaussianBlur(density, (0, 0), 1.5) - cv2.blur(density, (21, 21))
