"""What Macenko's and Vahadane's normalisers share, once the stains are known."""

from collections.abc import Mapping

import cv2
import numpy as np

from scanvar_runner.colour.density import from_density, to_density
from scanvar_runner.colour.pixels import ColourMap, Sample
from scanvar_runner.colour.quantile import quantile
from scanvar_runner.colour.unmixing import concentrations

_WEAKEST_STAIN = 0.01  # two or three grey levels: scaling less than this up would paint noise
_GLASS_NOISE = 0.02  # the most that a pixel may come out lighter than glass, in density


def darker_than(sample: Sample, lightness_share: float) -> Sample:
    """What the libraries take for tissue."""
    lightness = cv2.cvtColor(sample.rgb[None], cv2.COLOR_RGB2LAB)[0, :, 0]
    return sample.only(lightness < 255 * lightness_share)


def describe(
    sample: Sample, stains: np.ndarray, l1_weight: float | None, percentile: float
) -> dict[str, np.ndarray] | None:
    """The stains, the concentration of each at `percentile`, and the colour of no stain."""
    amounts = _separate(sample.density, stains, l1_weight)
    strength = np.array([quantile(each, percentile / 100) for each in amounts], np.float64)
    if strength.min() < _WEAKEST_STAIN:
        return None
    return {"stains": stains, "strength": strength, "white": sample.white.copy()}


def colour_map(
    own: Mapping[str, np.ndarray], reference: Mapping[str, np.ndarray], l1_weight: float | None
) -> ColourMap:
    gain = reference["strength"] / own["strength"]
    render = (reference["stains"].T * gain).astype(np.float32)

    def restain(rgb: np.ndarray) -> np.ndarray:
        # One plane per channel: NumPy is several times slower along an axis of three.
        density = to_density(np.asfortranarray(rgb), own["white"])
        amounts = _separate(density, own["stains"], l1_weight)
        density = np.maximum(render @ amounts, -_GLASS_NOISE)
        return from_density(density.T, reference["white"])

    return restain


def _separate(density: np.ndarray, stains: np.ndarray, l1_weight: float | None) -> np.ndarray:
    """(2, n) concentrations; with no L1 weight by least squares, so they may be negative."""
    if l1_weight is None:
        return np.linalg.solve(stains @ stains.T, stains).astype(np.float32) @ density.T
    return concentrations(density, stains, l1_weight).T
