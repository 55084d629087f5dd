"""A map from one scanner's colours to another's, fitted on the same tissue as both recorded it."""

from collections.abc import Mapping

import cv2
import numpy as np

from scanvar_runner.colour.density import from_density, to_density
from scanvar_runner.colour.picture import P, Picture
from scanvar_runner.colour.pixels import recoloured
from scanvar_runner.colour.tissue import NOISE_DENSITY, tissue_mask

_BLUR_PX = 1.5  # hides differences in sharpness, and misalignment of a pixel
_REACH_PX = 9
_CLIPPED = 254
_GLASS_SHARE = 0.2
_RIDGE = 1e-5  # per pixel, in squared density: far below the spread of any real tissue


def matched_colours(
    own: Picture, wanted_rgb: np.ndarray, both: np.ndarray, most_px: int
) -> np.ndarray:
    """(n, 2, 3) floats in 0-255: the same places on two aligned scans, mostly on tissue."""
    reach = np.ones((_REACH_PX, _REACH_PX), np.uint8)
    inner = cv2.erode(both.view(np.uint8), reach, borderValue=0, borderType=cv2.BORDER_CONSTANT)
    tissue = tissue_mask(own.rgb, own.scanned, own.glass)
    places = []
    for where, share in (tissue, 1 - _GLASS_SHARE), (~tissue, _GLASS_SHARE):
        found = np.flatnonzero(where & inner.view(bool))
        count = min(len(found), round(share * most_px))
        places.append(found[np.linspace(0, len(found) - 1, count).astype(np.intp)])
    blurred = (
        cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), _BLUR_PX) for rgb in (own.rgb, wanted_rgb)
    )
    return np.stack([rgb.reshape(-1, 3)[np.concatenate(places)] for rgb in blurred], axis=1)


def fit_map(colours: np.ndarray, tone_curve: bool) -> dict[str, np.ndarray]:
    """Affine in optical density, with a square term per channel if `tone_curve`.

    Reweighted least squares, so that misaligned places and dust on one scan do not count.
    """
    own, wanted = (to_density(colours[:, side]).astype(np.float64) for side in (0, 1))
    # Past the densest colour seen the curve goes on straight, where a parabola would turn.
    knee = np.quantile(own, 0.99, axis=0) if tone_curve else np.zeros(3)
    terms = _terms(own, knee)
    # A clipped white says only "at least this bright". It still places the glass, but weakly.
    trust = np.where((colours >= _CLIPPED).any(axis=(1, 2)), 0.1, 1.0)
    # Two stains span only a plane of colours. Across it, the map stays a plain gain.
    gains = own.std(axis=0).clip(1e-6) ** -1 * wanted.std(axis=0)
    plain = np.vstack([np.diag(gains), np.zeros((4, 3))])
    stiffness = _RIDGE * len(own) * np.diag([1, 1, 1, 1, 1, 1, 0])
    weights = trust
    for _ in range(12):
        weighted = terms.T * weights
        change = np.linalg.solve(weighted @ terms + stiffness, weighted @ (wanted - terms @ plain))
        misfit = np.linalg.norm(terms @ (plain + change) - wanted, axis=1)
        weights = trust / (1 + (misfit / (3 * np.median(misfit) + 1e-6)) ** 2) ** 2
    brightness = colours[:, 0].sum(axis=1)
    on_glass = brightness >= np.quantile(brightness, 1 - _GLASS_SHARE / 2)
    own_glass, wanted_glass = (np.median(side[on_glass], axis=0) for side in (own, wanted))
    shortfall = wanted_glass - _terms(own_glass[None], knee)[0] @ (plain + change)
    return {"map": plain + change, "knee": knee, "glass": own_glass, "shortfall": shortfall}


def calibrated(picture: P, fitted: Mapping[str, np.ndarray]) -> P:
    matrix, knee, glass, shortfall = (
        fitted[name].astype(np.float32) for name in ("map", "knee", "glass", "shortfall")
    )

    def colour_map(rgb: np.ndarray) -> np.ndarray:
        density = to_density(rgb)
        # Where a scanner clips its whites, the map alone would give glass the colour of fat.
        glassiness = (1 - (density - glass).max(axis=1, keepdims=True) / NOISE_DENSITY).clip(0, 1)
        return from_density(_terms(density, knee) @ matrix + glassiness * shortfall)

    return recoloured(picture, colour_map)


def _terms(density: np.ndarray, knee: np.ndarray) -> np.ndarray:
    within = density.clip(0, knee)
    return np.hstack([density, within * (2 * density - within), np.ones_like(density[:, :1])])
