"""Telling tissue from glass, from the image alone and alike on pale and dark scanners."""

import cv2
import numpy as np

from scanvar_runner.colour.density import WHITE, to_density

NOISE_DENSITY = 0.05
SPECK_PX = 32
_FAT_PX = 7


def glass_colour(rgb: np.ndarray, scanned: np.ndarray) -> np.ndarray:
    """The colour of empty glass as three floats in 0-255: the median of the brightest pixels."""
    if not scanned.any():
        return WHITE
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    brightest = _quantile(grey, scanned, 0.99)
    bright = scanned & (grey >= 0.94 * brightest)
    return np.array([max(_quantile(plane, bright, 0.5), 1.0) for plane in cv2.split(rgb)])


def tissue_mask(rgb: np.ndarray, scanned: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """Stained pixels, without specks.

    The threshold is a share of the tissue's own density, so a pale scan gives the same mask as a
    dark one. Grey things (dust, coverslip edges) count only where nothing has any colour.
    """
    density, chroma = _density_and_chroma(cv2.blur(rgb, (3, 3)), glass)
    visible = scanned & (density > NOISE_DENSITY)
    for candidates in (visible & (chroma > np.maximum(0.15 * density, 0.025)), visible):
        if candidates.any():
            faintest = 0.1 * np.quantile(density[candidates], 0.9)
            tissue = _without_specks(candidates & (density > faintest))
            if tissue.any():
                return tissue
    return np.zeros_like(scanned)


def with_faint_tissue(rgb: np.ndarray, glass: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """`tissue` and the fat that adjoins it, which on a pale scanner shows only when averaged."""
    if not tissue.any():
        return tissue
    density, chroma = _density_and_chroma(rgb, glass, average_px=_FAT_PX)
    dark = np.quantile(density[tissue], 0.9)
    is_tinted = chroma > np.maximum(0.25 * density, max(0.012, 0.015 * dark))
    faint = is_tinted & (density > max(NOISE_DENSITY / 2, 0.03 * dark))
    count, labels = cv2.connectedComponents((faint | tissue).view(np.uint8))
    adjoining = (np.bincount(labels[tissue], minlength=count) > 0).take(labels)
    # Averaging spreads tissue onto glass, but not past the image's edge. Shrinking it back makes
    # the result the same with and without glass around it.
    wide, narrow = (np.ones((side, side), np.uint8) for side in (_FAT_PX, 3))
    shrunk = cv2.erode(adjoining.view(np.uint8), wide) | cv2.erode(tissue.view(np.uint8), narrow)
    return shrunk.view(bool) if shrunk.any() else tissue


def _density_and_chroma(
    rgb: np.ndarray, glass: np.ndarray, average_px: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The densest channel's density, and how far the faintest falls short of it."""
    levels = np.ascontiguousarray(to_density(np.arange(256)[:, None], glass).T)
    planes = map(cv2.LUT, cv2.split(rgb), levels)
    red, green, blue = (cv2.blur(p, (average_px,) * 2) if average_px > 1 else p for p in planes)
    most = np.maximum(np.maximum(red, green), blue)
    return most, most - np.minimum(np.minimum(red, green), blue)


def _quantile(plane: np.ndarray, where: np.ndarray, share: float) -> float:
    counts = cv2.calcHist([plane], [0], where.view(np.uint8), [256], [0, 256])
    total = np.cumsum(counts, dtype=np.float64)
    return float(np.searchsorted(total, share * total[-1]))


def _without_specks(mask: np.ndarray) -> np.ndarray:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    keep = stats[:, cv2.CC_STAT_AREA] >= SPECK_PX
    keep[0] = False
    return keep.take(labels)
