"""Searching an overview for marks, hue by hue, and weighing each hue against its tissue's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from scanvar_runner.cohort.artefact_kinds import Artefact
from scanvar_runner.cohort.artefacts.hues import FAINT, SOMBRE_DENSITY, Colours, Hue
from scanvar_runner.cohort.artefacts.judging import is_ink, judge
from scanvar_runner.cohort.artefacts.marks import SMOOTH, Mark
from scanvar_runner.cohort.artefacts.pieces import Piece, grown, opened, pieces

# A mark that touches paler tissue of its own hue comes apart from it at a higher density.
_LEAST_DENSITIES = {
    Hue.COOL: (FAINT, 0.45, 1.0),
    Hue.RED: (0.3, 0.7, 1.3),
    Hue.GREY: (FAINT, 0.45, 1.2),
}
_LEAST_TISSUE_MM2 = 0.2
_SHORTEST_MM = {Hue.COOL: 0.2, Hue.RED: 0.4, Hue.GREY: 0.09, Hue.SOMBRE: 0.35}


class Found(NamedTuple):
    mark: Mark
    kind: Artefact
    is_foreign: bool  # as for `judge`


def find_marks(colours: Colours, pixel_mm: float) -> Iterator[Found]:
    counts = cv2.calcHist([colours.hues], [0], None, [64], [0, 64]).ravel()
    flags, least_px = np.arange(64), _LEAST_TISSUE_MM2 / pixel_mm**2
    area_px = {hue: counts[flags & int(hue) > 0].sum() for hue in Hue}
    purple_px = area_px[Hue.PURPLE]
    is_he = purple_px > max(least_px, 3 * area_px[Hue.BROWN])
    taken: list[Piece] = []
    for hue, densities in _LEAST_DENSITIES.items():
        marks = _marks(colours, hue, densities[0], taken, pixel_mm) if area_px[hue] else []
        if hue == Hue.COOL:
            stained_px = area_px[hue] - sum(m.piece.area_px for m in marks if m.may_be_pen)
            is_foreign = is_he and stained_px < 0.03 * purple_px and _lie_apart(colours, marks)
            is_he &= stained_px < 0.5 * purple_px
        else:
            is_foreign = is_he and hue == Hue.GREY and _pigment_px(marks) < 0.1 * purple_px
        # A pen marks something. With no tissue of another hue, this one may be the stain.
        has_other = counts[(flags > 0) & (flags & int(hue) == 0)].sum() > least_px
        for denser in (*densities[1:], None):
            left = []
            for mark in marks:
                if kind := judge(mark, is_foreign, has_other):
                    taken.append(mark.piece)
                    yield Found(mark, kind, is_foreign)
                elif mark.length_mm > 0.5:
                    left.append(mark)
            peak = max((mark.peak_density for mark in left), default=0)
            if denser is None or peak < denser:
                break
            marks = _marks(colours, hue, denser, taken, pixel_mm)
        if is_he and hue != Hue.RED and peak > SOMBRE_DENSITY:
            for mark in _over_fat(colours, hue, taken, pixel_mm):
                if (
                    is_foreign
                    and mark.is_neat
                    and mark.roughness < 2 * SMOOTH
                    and is_ink(mark, is_foreign, has_other)
                ):
                    taken.append(mark.piece)
                    yield Found(mark, Artefact.INK, is_foreign)


def _over_fat(colours: Colours, hue: Hue, taken: list[Piece], pixel_mm: float) -> Iterator[Mark]:
    """Marks made whole again, where fat has shown through and tipped parts into another hue."""
    for mark in _marks(colours, Hue.SOMBRE, SOMBRE_DENSITY, taken, pixel_mm):
        own = colours.hues[mark.piece.window][mark.piece.mask] & np.uint8(hue)
        if np.count_nonzero(own) > 0.3 * len(own) and mark.on_tissue < 0.5:
            yield replace(mark, hue=hue)


def _marks(
    colours: Colours, hue: Hue, least_density: float, taken: list[Piece], pixel_mm: float
) -> list[Mark]:
    mask = colours.having(hue, least_density)
    for piece in taken:
        mask[piece.window] &= ~piece.with_rim
    if hue == Hue.RED:
        mask = opened(mask, 1)  # vessels would otherwise join a stroke
    found = pieces(mask, max(3, round(_SHORTEST_MM[hue] / pixel_mm)))
    return [Mark(piece, hue, colours, pixel_mm) for piece in found]


def _lie_apart(colours: Colours, marks: list[Mark]) -> bool:
    """Whether much of the purple is clear of these. In a trichrome the two are interwoven."""
    if not marks:
        return True
    purple = colours.having(Hue.PURPLE)
    whole_px = np.count_nonzero(purple)
    for mark in marks:
        purple[mark.piece.window] &= ~grown(mark.piece.mask, 10)
    return bool(np.count_nonzero(purple) > 0.4 * whole_px)


def _pigment_px(marks: list[Mark]) -> int:
    """The grey that is part of the tissue."""
    large = (mark for mark in marks if mark.length_mm > 1 and not mark.is_line)
    return sum(mark.piece.area_px for mark in large if mark.on_tissue > 0.3 and not mark.is_neat)
