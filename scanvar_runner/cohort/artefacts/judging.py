"""Telling ink, dust and coverslip edges from tissue of the same colour.

No colour is proof: blood is red, counterstain and trichrome are blue, and pigment is black. So each
piece of such a colour is judged whole, by its shape, its texture, what it lies on, and whether the
slide's tissue has that colour too. In doubt it is tissue.
"""

from scanvar_runner.cohort.artefact_kinds import Artefact
from scanvar_runner.cohort.artefacts.hues import Hue
from scanvar_runner.cohort.artefacts.marks import SMOOTH, Mark

_FAINTEST_DIRT = 0.3  # in density; fat can be as grey, but not as dark
_OPAQUE = 2.9  # about 7 of 255, which no section is as dark as


def judge(mark: Mark, is_foreign: bool, has_other: bool) -> Artefact | None:
    """What the mark is, or None for tissue.

    `is_foreign`: the slide is of H&E, and its tissue has next to none of the mark's hue.
    `has_other`: the slide has tissue of another hue, which a pen could have been marking.
    """
    if mark.hue == Hue.RED:
        return Artefact.INK if has_other and _is_red_ink(mark) else None
    if mark.hue == Hue.COOL:
        return Artefact.INK if is_ink(mark, is_foreign, has_other) else None
    if mark.is_line and mark.on_tissue < (0.5 if mark.is_colourless else 0.2):
        return Artefact.COVERSLIP
    if mark.peak_density < _FAINTEST_DIRT:
        return None
    is_opaque = mark.peak_density > _OPAQUE and mark.density.min() > _OPAQUE
    if is_opaque or (is_foreign and _is_dirt(mark)) or is_ink(mark, is_foreign, has_other):
        return _kind_of_grey(mark)
    return None


def _kind_of_grey(mark: Mark) -> Artefact:
    if mark.length_mm < 0.5:
        return Artefact.DUST
    if mark.is_along_edge or (mark.is_hairline and mark.straight_mm > 1.5):
        return Artefact.COVERSLIP
    if mark.is_at_edge and mark.straight_mm > 10:
        return Artefact.COVERSLIP
    is_even = mark.is_neat or mark.length_mm > 6 or mark.roughness < 2 * SMOOTH
    if mark.is_drawn and mark.density.max() > 0.45 and is_even:
        return Artefact.INK
    return Artefact.COVERSLIP if mark.straight_mm > 3 else Artefact.DUST


def _is_dirt(mark: Mark) -> bool:
    """Plain grey on bare glass. Pigment lies in tissue, and mixed stains keep some colour."""
    is_dark = mark.peak_density > 1
    if mark.on_tissue > (0.4 if is_dark else 0.1) or not mark.is_colourless:
        return False
    if mark.on_tissue <= 0.1 and (mark.length_mm < 1 or mark.is_at_edge or mark.width_mm < 0.6):
        return True
    is_black_crumb = mark.peak_density > 1.8 and mark.on_tissue < 0.25 and mark.length_mm < 6
    return is_black_crumb or (mark.piece.raggedness < 0.2 and mark.roughness < 3 * SMOOTH)


def _is_red_ink(mark: Mark) -> bool:
    """Eosin and blood are on every slide, and a vessel full of blood is smooth too."""
    if not mark.is_neat:
        return False
    if mark.length_mm > 4 and mark.is_stroke:
        # A bloody needle core is as long, but is straight and lies over no other tissue.
        is_no_core = mark.on_tissue > 0.15 or mark.straight_mm < 0.3 * mark.length_mm
        is_sure = mark.length_mm > 7 and is_no_core and mark.on_tissue < 0.7
        return mark.roughness < (2 if is_sure else 1) * SMOOTH
    return (
        mark.is_dot
        and mark.on_tissue < 0.45
        and mark.roughness < (1.15 if mark.width_mm > 0.8 else 1) * SMOOTH
    )


def is_ink(mark: Mark, is_foreign: bool, has_other: bool) -> bool:
    """For green, blue and black. The more a mark's colour is a stain's, the more else is asked."""
    if not mark.is_neat:
        return is_foreign and _is_dry_pen(mark)
    is_smooth = mark.roughness < SMOOTH
    if not is_smooth and mark.density.max() < 0.35:
        return False
    if mark.on_tissue > 0.7:
        if mark.is_stain_coloured:
            is_long = mark.length_mm > 8 and not mark.is_hairline
            return has_other and mark.is_stroke and (is_smooth or (is_foreign and is_long))
        if mark.is_stroke:
            return has_other and (is_smooth or is_foreign)
        return has_other and mark.is_dot and is_smooth and (is_foreign or mark.hue == Hue.GREY)
    if not mark.is_stain_coloured:
        if mark.is_drawn:
            crosses_tissue = mark.is_stroke and mark.length_mm > 5 and 0.1 < mark.on_tissue < 0.4
            return is_foreign or mark.roughness < (1.5 if crosses_tissue else 1) * SMOOTH
        return is_smooth and mark.length_mm > 2 and mark.on_tissue < 0.3
    if is_smooth:
        return has_other and (is_foreign or mark.is_stroke)
    return is_foreign and _is_uneven_pen(mark)


def _is_dry_pen(mark: Mark) -> bool:
    """A streaky, ragged mark, which only its colour gives away."""
    return (
        mark.may_be_pen
        and not mark.is_stain_coloured
        and mark.width_mm > 0.3
        and mark.density.max() > 0.6
        and (mark.length_mm > 6 or (mark.is_dot and mark.on_tissue < 0.2))
    )


def _is_uneven_pen(mark: Mark) -> bool:
    """A long stroke that is no node's capsule, or a black dot on glass."""
    if mark.is_stroke and mark.length_mm > 6:
        return mark.on_tissue < 0.2 or (mark.roughness < 4 * SMOOTH and not mark.is_hairline)
    is_black = mark.hue == Hue.GREY and mark.density.min() > 0.8
    return is_black and mark.is_drawn and mark.on_tissue < 0.1
