"""The pixels that a normaliser learns from, and applying what it learnt to a whole picture."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from scanvar_runner.colour.density import WHITE, to_density
from scanvar_runner.colour.palette import from_palette, to_palette
from scanvar_runner.colour.picture import P, Picture, paint_unscanned
from scanvar_runner.colour.quantile import quantile
from scanvar_runner.colour.tissue import tissue_mask

ColourMap = Callable[[np.ndarray], np.ndarray]  # from (n, 3) uint8 to (n, 3) uint8

_GREY_CHROMA_SHARE = 0.05
_CHUNK_PX = 16384  # small enough for a colour map's temporaries to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Sample:
    rgb: np.ndarray  # (n, 3) uint8
    white: np.ndarray  # the colour of no stain, three floats in 0-255

    @property
    def density(self) -> np.ndarray:
        return to_density(np.asfortranarray(self.rgb), self.white)

    def only(self, chosen: np.ndarray) -> "Sample":
        return Sample(self.rgb.compress(chosen, axis=0), self.white)


def scanned_sample(picture: Picture, fewest_px: int, most_px: int) -> Sample | None:
    """Tissue and glass alike, against pure white; None if too little was scanned."""
    rgb = _spread(picture, picture.observed, max(most_px, fewest_px))
    return Sample(rgb, WHITE) if len(rgb) >= fewest_px else None


def tissue_sample(
    picture: Picture, fewest_px: int, most_px: int, faintest_share: float
) -> Sample | None:
    """Stained pixels, against the picture's glass; None if they are too few or have no colour."""
    tissue = tissue_mask(picture.rgb, picture.observed, picture.glass)
    rgb = _spread(picture, tissue, max(most_px, fewest_px))
    if len(rgb) < fewest_px:
        return None
    sample = Sample(rgb, picture.glass)
    density = sample.density
    # Dust on an empty slide would otherwise be painted in the colours of a node.
    mean = density.mean(axis=0)
    if np.ptp(mean) <= _GREY_CHROMA_SHARE * mean.max():
        return None
    # The mask takes in a rim of glass, and more of it on a dark scan than on a pale one.
    length = np.linalg.norm(density, axis=1)
    return sample.only(length >= faintest_share * quantile(length, 0.9))


def _spread(picture: Picture, where: np.ndarray, most_px: int) -> np.ndarray:
    # Counted among the chosen pixels, not on a grid, so that a margin cannot shift the sample.
    places = np.flatnonzero(where)
    if len(places) > most_px:
        places = places[np.linspace(0, len(places) - 1, most_px).astype(np.intp)]
    return picture.rgb.reshape(-1, 3).take(places, axis=0)


def recoloured(picture: P, colour_map: ColourMap) -> P:
    """A copy with every colour mapped, that of the glass too."""
    before, places = to_palette(picture.rgb.ravel())
    after = np.empty((len(before), 4), np.uint8)  # padded, since whole words are quick to pick
    for start in range(0, len(before), _CHUNK_PX):
        chunk = slice(start, start + _CHUNK_PX)
        mapped = colour_map(before[chunk])
        for channel in range(3):  # much faster than one assignment, when `mapped` is planar
            after[chunk, channel] = mapped[:, channel]
    padded = from_palette(after.view(np.uint32).ravel(), places).view(np.uint8)
    rgb = cv2.cvtColor(padded.reshape(*picture.scanned.shape, 4), cv2.COLOR_RGBA2RGB)
    glass = colour_map(as_pixel(picture.glass))[0]
    paint_unscanned(rgb, picture.scanned, glass)
    return replace(picture, rgb=rgb, glass=np.maximum(glass, 1.0, dtype=np.float64))


def as_pixel(colour: np.ndarray) -> np.ndarray:
    """Three floats in 0-255 as (1, 3) uint8."""
    return np.rint(colour).astype(np.uint8)[None]
