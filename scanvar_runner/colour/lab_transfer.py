"""Reinhard's colour transfer, with an option that leaves glass as glass."""

from collections.abc import Mapping

import numpy as np

from scanvar_runner.colour.lab import from_lab, to_lab
from scanvar_runner.colour.pixels import ColourMap, Sample, as_pixel

_NARROWEST_SD = 0.3  # what rounding to 8 bits alone gives
_GLASS_NOISE = 1.0  # in L*, about three grey levels


def describe(sample: Sample) -> dict[str, np.ndarray]:
    """Mean, standard deviation and the colour of no stain, all in CIELAB."""
    lab = to_lab(sample.rgb).astype(np.float64)
    return {
        "mean": lab.mean(axis=1),
        "sd": np.maximum(lab.std(axis=1), _NARROWEST_SD),
        "white": to_lab(as_pixel(sample.white))[:, 0].astype(np.float64),
    }


def colour_map(
    own: Mapping[str, np.ndarray], reference: Mapping[str, np.ndarray], fade_share: float | None
) -> ColourMap:
    """With no `fade_share`, glass is stretched like everything else, as the libraries do.

    Otherwise glass is only shifted onto the reference's, and the lightest `fade_share` of the way
    from there to the mean tissue joins the two maps. That depends on a pixel's colour alone, so it
    leaves no seam along the edge of a mask.
    """
    ratio = reference["sd"] / own["sd"]
    gain, shift = _column(ratio), _column(reference["mean"] - ratio * own["mean"])
    if fade_share is None:
        return lambda rgb: from_lab(to_lab(rgb) * gain + shift)

    # The nearer of the two glasses sets the start, so tissue never comes out lighter than glass.
    glass_sds = min((s["white"][0] - s["mean"][0]) / s["sd"][0] for s in (own, reference))
    end = float(own["white"][0]) - _GLASS_NOISE
    start = min(float(own["mean"][0] + (1 - fade_share) * glass_sds * own["sd"][0]), end - 0.1)
    glass_shift = _column(reference["white"] - own["white"])

    def transfer(rgb: np.ndarray) -> np.ndarray:
        lab = to_lab(rgb)
        lightness = lab[0].copy()
        np.minimum(lightness, start, out=lab[0])
        tissue = lab * gain
        tissue += shift
        np.maximum(lightness, end, out=lab[0])
        lab += glass_shift
        tissue -= lab
        tissue *= np.clip((end - lightness) / (end - start), 0, 1)
        lab += tissue
        return from_lab(lab)

    return transfer


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None]
