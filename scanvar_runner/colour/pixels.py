"""The pixels that a normaliser learns from, and applying what it learnt to a whole picture."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from scanvar_runner.colour.density import WHITE, to_density
from scanvar_runner.colour.picture import Picture
from scanvar_runner.colour.tissue import tissue_mask

ColourMap = Callable[[np.ndarray], np.ndarray]  # from (n, 3) uint8 to (n, 3) uint8

_GREY_CHROMA_SHARE = 0.05
_CHUNK_PX = 16384  # small enough for a colour map's temporaries to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Sample:
    rgb: np.ndarray  # (n, 3) uint8
    white: np.ndarray  # the colour of no stain, three floats in 0-255
    is_tissue: bool  # if not, it holds glass too

    @property
    def density(self) -> np.ndarray:
        return to_density(np.asfortranarray(self.rgb), self.white)


def sample_pixels(
    picture: Picture, tissue_only: bool, fewest_px: int, most_px: int
) -> Sample | None:
    """Evenly spread pixels; None if there are too few, or if the tissue has no colour."""
    where = picture.scanned
    if tissue_only:
        where = tissue_mask(picture.rgb, picture.scanned, picture.glass)
    # Counted among the chosen pixels, not on a grid, so that a margin cannot shift the sample.
    places = np.flatnonzero(where)
    if len(places) < fewest_px:
        return None
    if len(places) > most_px:
        places = places[np.linspace(0, len(places) - 1, most_px).astype(np.intp)]
    rgb = picture.rgb.reshape(-1, 3).take(places, axis=0)
    if not tissue_only:
        return Sample(rgb, WHITE, is_tissue=False)
    sample = Sample(rgb, picture.glass, is_tissue=True)
    # Dust on an empty slide would otherwise be painted in the colours of a node.
    density = sample.density.mean(axis=0)
    return sample if np.ptp(density) > _GREY_CHROMA_SHARE * density.max() else None


def recoloured(picture: Picture, colour_map: ColourMap) -> Picture:
    """A copy with every colour mapped, that of the glass too."""
    before = picture.rgb.reshape(-1, 3)
    after = np.empty(before.shape, np.uint8)
    for start in range(0, len(before), _CHUNK_PX):
        chunk = slice(start, start + _CHUNK_PX)
        mapped = colour_map(before[chunk])
        for channel in range(3):  # much faster than one assignment, when `mapped` is planar
            after[chunk, channel] = mapped[:, channel]
    glass = colour_map(as_pixel(picture.glass))[0]
    after[np.flatnonzero(~picture.scanned)] = glass
    rgb = after.reshape(picture.rgb.shape)
    return replace(picture, rgb=rgb, glass=np.maximum(glass, 1.0, dtype=np.float64))


def as_pixel(colour: np.ndarray) -> np.ndarray:
    """Three floats in 0-255 as (1, 3) uint8."""
    return np.rint(colour).astype(np.uint8)[None]
