"""Each pixel's hue and strength, by its optical density against the glass."""

from dataclasses import dataclass
from enum import IntFlag

import cv2
import numpy as np

from scanvar_runner.jit import compiler

FAINT = 0.15  # the density under which a pixel is bare glass, or fat
SOMBRE_DENSITY = 0.45
STEPS = 50  # of `strength` to one unit of density
_FLARE = 6  # levels added to all light, so that noise gives near-black no hue


class Hue(IntFlag):
    """Those of inks overlap, so that a shade between two is whole in one of them."""

    GREY = 1
    COOL = 2  # green to blue
    RED = 4
    PURPLE = 8  # to pink: haematoxylin and eosin
    BROWN = 16
    SOMBRE = 32  # grey or cool, even over pink fat; some nodes are so too


_GREY, _COOL, _RED, _PURPLE, _BROWN, _SOMBRE = map(int, Hue)


@dataclass(frozen=True, eq=False)
class Colours:
    rgb: np.ndarray  # lightly smoothed
    levels: np.ndarray  # (256, 3): the density of each level of each channel
    hues: np.ndarray  # uint8 flags; 0 where the pixel is faint
    strength: np.ndarray  # uint8: the densest channel's density in `STEPS`; 0 where faint

    def having(self, hue: Hue, least_density: float = FAINT) -> np.ndarray:
        mask = (self.hues & np.uint8(hue)).astype(bool)
        if least_density > FAINT:
            mask &= self.strength >= int(STEPS * least_density)
        return mask

    def density(self, rgb: np.ndarray) -> np.ndarray:
        """Of (..., 3) uint8 colours."""
        return self.levels[rgb, np.arange(3)]


def colours_of(rgb: np.ndarray, glass: np.ndarray) -> Colours:
    smooth = cv2.GaussianBlur(rgb, (3, 3), 0)
    levels = np.log((glass + _FLARE) / (np.arange(256)[:, None] + _FLARE)).astype(np.float32)
    faintest = tuple((levels > FAINT).sum(axis=0).tolist())
    hues, strength = _classify(smooth.reshape(-1, 3), faintest, levels)
    return Colours(smooth, levels, hues.reshape(rgb.shape[:2]), strength.reshape(rgb.shape[:2]))


@compiler()
def _classify(
    rgb: np.ndarray, faintest: tuple[int, int, int], levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    hues, strength = np.zeros(len(rgb), np.uint8), np.zeros(len(rgb), np.uint8)
    for i in range(len(rgb)):
        if (rgb[i, 0] >= faintest[0]) & (rgb[i, 1] >= faintest[1]) & (rgb[i, 2] >= faintest[2]):
            continue
        # Each is what the pixel absorbs of that light: both stains absorb green most.
        red, green, blue = levels[rgb[i, 0], 0], levels[rgb[i, 1], 1], levels[rgb[i, 2], 2]
        most = max(red, green, blue)
        chroma = (most - min(red, green, blue)) / most
        is_black = most > 1.8 and chroma < 0.22
        is_purple = green > 1.1 * max(red, blue) + 0.01 and not is_black
        hues[i] = (
            _GREY * ((chroma < 0.35) & ~is_purple)
            + _COOL * ((chroma > 0.25) & (red > 0.9 * green) & (red > 0.3 * blue))
            + _RED * ((red < 0.42 * green) & (blue > 0.55 * green))
            + _PURPLE * is_purple
            + _SOMBRE * ((green < 1.3 * red) & (most > SOMBRE_DENSITY))
            + _BROWN * ((chroma > 0.35) & (blue > green) & (0.42 * green < red < 0.9 * green))
        )
        strength[i] = STEPS * most
    return hues, strength
