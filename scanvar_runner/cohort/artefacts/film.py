"""The grey film along a coverslip's edge: mounting medium, or the bare slide beyond it."""

import cv2
import numpy as np

from scanvar_runner.cohort.artefacts.hues import Colours
from scanvar_runner.cohort.artefacts.pieces import grown, opened
from scanvar_runner.cohort.matching import reduce
from scanvar_runner.colour.regions import Regions

_BLOCK_PX = 4
_DENSITY = (0.035, 0.35)
_WIDEST_MM, _CLEAR_MM = 4.0, 0.5
_PINK = 0.012  # how much more green than red and blue the faintest fat absorbs


def film(colours: Colours, edges: np.ndarray, pixel_mm: float) -> np.ndarray:
    """Faint, colourless areas that adjoin `edges` and keep clear of anything stained.

    Beside a tiny node there is enough of it to move a threshold.
    """
    block_mm = _BLOCK_PX * pixel_mm
    density = cv2.LUT(reduce(colours.rgb, _BLOCK_PX), colours.levels[:, None])
    red, green, blue = cv2.split(density)
    most, least = (pick(pick(red, green), blue) for pick in (np.maximum, np.minimum))
    is_pink = cv2.blur(green - (red + blue) / 2, (3, 3)) > _PINK
    is_stained = opened(is_pink | (most - least > 0.035 + 0.1 * most), 1)
    edge = reduce(edges * np.uint8(255), _BLOCK_PX) > 0
    grey = (least > _DENSITY[0]) & (most < _DENSITY[1]) & grown(edge, round(_WIDEST_MM / block_mm))
    grey &= ~grown(is_stained, 1 + round(_CLEAR_MM / block_mm))
    regions = Regions(grey | edge, edge)
    found = (regions.only(regions.marked_px > 0) & grey).view(np.uint8)
    found = cv2.resize(found, None, fx=_BLOCK_PX, fy=_BLOCK_PX, interpolation=cv2.INTER_NEAREST)
    return found[: edges.shape[0], : edges.shape[1]].view(bool)
