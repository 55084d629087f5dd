"""Telling tissue from glass, from the image alone and alike on pale and dark scanners."""

import cv2
import numpy as np

from scanvar_runner.colour.density import WHITE, to_density

NOISE_DENSITY = 0.05
SPECK_PX = 32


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
    red, green, blue = cv2.split(to_density(cv2.blur(rgb, (3, 3)), glass))
    density = np.maximum(np.maximum(red, green), blue)
    chroma = density - np.minimum(np.minimum(red, green), blue)
    visible = scanned & (density > NOISE_DENSITY)
    for candidates in (visible & (chroma > np.maximum(0.15 * density, 0.025)), visible):
        if candidates.any():
            faintest = 0.1 * np.quantile(density[candidates], 0.9)
            tissue = _without_specks(candidates & (density > faintest))
            if tissue.any():
                return tissue
    return np.zeros_like(scanned)


def _quantile(plane: np.ndarray, where: np.ndarray, share: float) -> float:
    counts = cv2.calcHist([plane], [0], where.view(np.uint8), [256], [0, 256])
    total = np.cumsum(counts, dtype=np.float64)
    return float(np.searchsorted(total, share * total[-1]))


def _without_specks(mask: np.ndarray) -> np.ndarray:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    keep = stats[:, cv2.CC_STAT_AREA] >= SPECK_PX
    keep[0] = False
    return keep[labels]
