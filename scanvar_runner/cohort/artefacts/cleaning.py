"""An overview with its artefacts found, and painted over."""

import cv2
import numpy as np

from scanvar_runner.cohort.artefact_kinds import Artefact, is_mark
from scanvar_runner.cohort.artefacts.extent import extent
from scanvar_runner.cohort.artefacts.film import film
from scanvar_runner.cohort.artefacts.hues import FAINT, colours_of
from scanvar_runner.cohort.artefacts.pieces import grown, pieces
from scanvar_runner.cohort.artefacts.search import find_marks
from scanvar_runner.cohort.artefacts.skipped import black_holes, white_areas
from scanvar_runner.cohort.matching import reduce
from scanvar_runner.cohort.overview import Overview
from scanvar_runner.colour.tissue import slide_glass

_FINEST_MM = 0.024  # shapes and textures are judged on pixels of about this size, or coarser
_DEEPEST_MM = 2.0  # half the widest stroke


def cleaned(overview: Overview, paints_over: bool = True) -> Overview:
    """White and black areas become unscanned either way. `rgb` is overwritten to save memory."""
    rgb, pixel_mm = overview.rgb, overview.geometry.pixel_mm2**0.5
    black = ~overview.scanned | black_holes(rgb, overview.scanned, pixel_mm)
    white = white_areas(rgb, ~black)
    unscanned = black | white
    glass = slide_glass(rgb, ~unscanned)
    if (unscanned & overview.scanned).any():
        _fill(rgb, unscanned, glass)

    artefacts = _marks(rgb, glass, pixel_mm)
    np.copyto(artefacts, np.uint8(Artefact.WHITE_UNSCANNED), where=white)
    np.copyto(artefacts, np.uint8(Artefact.BLACK_UNSCANNED), where=black)
    del white, black
    covered = None
    if paints_over and (marks := is_mark(artefacts)).any():
        covered = rgb.reshape(-1, 3)[np.flatnonzero(marks)]
        _paint_over(rgb, marks, glass, round(_DEEPEST_MM / pixel_mm))
    return Overview(
        rgb, ~unscanned, overview.geometry, artefacts if artefacts.any() else None, covered
    )


def areas_mm2(overview: Overview) -> dict[str, float]:
    """By their columns in `scans.csv`."""
    found, pixel_mm2 = overview.artefacts, overview.geometry.pixel_mm2
    return {
        kind.column: 0.0 if found is None else int(np.count_nonzero(found == int(kind))) * pixel_mm2
        for kind in Artefact
    }


def _marks(rgb: np.ndarray, glass: np.ndarray, pixel_mm: float) -> np.ndarray:
    factor = max(1, round(_FINEST_MM / pixel_mm))
    colours = colours_of(reduce(rgb, factor) if factor > 1 else rgb, glass)
    kinds = np.zeros(colours.hues.shape, np.uint8)
    seen, has_film = set(), False
    for found in find_marks(colours, pixel_mm * factor):
        piece = extent(found, is_new_pen=(found.kind, found.mark.hue) not in seen)
        # Only on H&E is it sure that what is faint and grey is no tissue.
        has_film |= found.kind == Artefact.COVERSLIP and found.is_foreign
        seen.add((found.kind, found.mark.hue))
        np.copyto(kinds[piece.window], np.uint8(found.kind), where=piece.mask)
    if has_film:
        edges = kinds == int(Artefact.COVERSLIP)
        beside = film(colours, edges, pixel_mm * factor) & (kinds == 0)
        np.copyto(kinds, np.uint8(Artefact.COVERSLIP), where=beside)
    if factor > 1:
        kinds = cv2.resize(kinds, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.ascontiguousarray(kinds[: rgb.shape[0], : rgb.shape[1]])


def _fill(rgb: np.ndarray, where: np.ndarray, colour: np.ndarray) -> None:
    mask = where.view(np.uint8)
    cv2.bitwise_and(rgb, (0, 0, 0, 0), rgb, mask)
    cv2.bitwise_or(rgb, (*np.rint(colour), 0), rgb, mask)


def _paint_over(rgb: np.ndarray, marks: np.ndarray, glass: np.ndarray, deepest_px: int) -> None:
    """With the nearest clear pixel, so that a stroke across a node does not split it."""
    _fill(rgb, marks, glass)
    border = np.flatnonzero(grown(marks, 1) & ~marks)
    beside_tissue = np.zeros_like(marks)
    beside_tissue.ravel()[border] = (rgb.reshape(-1, 3)[border] < np.exp(-2 * FAINT) * glass).any(
        axis=1
    )
    if not beside_tissue.any():
        return
    for piece in pieces(marks & grown(beside_tissue, deepest_px)):
        hidden, own = marks[piece.window], rgb[piece.window]
        _, nearest = cv2.distanceTransformWithLabels(
            hidden.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        sources = np.flatnonzero(~hidden)[nearest[piece.mask] - 1]
        own[piece.mask] = own[np.divmod(sources, hidden.shape[1])]
