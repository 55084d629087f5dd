"""How far a mark reaches: its blurred rim, and where ink runs on over tissue."""

from dataclasses import replace

import cv2
import numpy as np

from scanvar_runner.cohort.artefact_kinds import Artefact
from scanvar_runner.cohort.artefacts.hues import STEPS, Hue
from scanvar_runner.cohort.artefacts.marks import Mark
from scanvar_runner.cohort.artefacts.pieces import RIM_PX, Piece, grown, opened, pieces
from scanvar_runner.cohort.artefacts.search import Found
from scanvar_runner.jit import compiler

_SAMPLE_PX = 5000
_NOISE_DENSITY = 0.03
_INKED = 0.45  # of the density that the ink has on glass


def extent(found: Found, is_new_pen: bool) -> Piece:
    """For the first mark of each pen, this takes in its like on tissue anywhere on the slide."""
    mark, window = found.mark, found.mark.piece.window
    own = mark.piece.mask
    if found.kind == Artefact.DUST and mark.peak_density > 1:
        return Piece(window, mark.piece.with_rim)  # even its rim is darker than tissue
    if found.kind != Artefact.INK:
        tissue = mark.colours.hues[window] & np.uint8(Hue.PURPLE | Hue.BROWN) > 0
        return Piece(window, own | (mark.piece.with_rim & ~opened(tissue, 1)))
    if mark.hue == Hue.RED or not found.is_foreign:
        # Paler tissue of the same hue may have joined the piece.
        own = own & (mark.colours.strength[window] >= _INKED * STEPS * mark.density.max())
    if mark.on_tissue == 0 and not is_new_pen:
        return Piece(window, grown(own, RIM_PX))
    inked = np.zeros(mark.colours.hues.shape, bool)
    inked[window] = own
    return Piece(np.s_[:, :], grown(inked | _over_tissue(mark, inked), RIM_PX))


def _over_tissue(mark: Mark, inked: np.ndarray) -> np.ndarray:
    """The strokes that carry on from `inked` over tissue, whose colour shows through them."""
    colours, ink, found = mark.colours, mark.density, np.zeros_like(inked)
    near = grown(inked, RIM_PX + 2)
    others = ((colours.hues > 0) & ~near).ravel()
    step = 1 + np.count_nonzero(others) // _SAMPLE_PX
    sample = colours.rgb.reshape(-1, 3)[::step][others[::step]]
    if len(sample) < 50:
        return found
    least = 0.7 * ink - 0.1  # ink only darkens, so what is lighter in any channel is free of it
    weights, spread = _ink_filter(colours.density(sample), ink, least)
    covered = _covered(
        colours.rgb.reshape(-1, 3), colours.levels, weights, max(_INKED, 3.5 * spread), least
    )
    covered = cv2.medianBlur(covered.view(np.uint8).reshape(inked.shape), 3).view(bool)
    for piece in pieces(covered & ~inked, 3):
        is_joined = (piece.mask & near[piece.window]).any()
        ratio, other = piece.width_px / (mark.piece.width_px + 2), replace(mark, piece=piece)
        is_alike = ratio > 0.7 and other.is_neat and (other.is_dot or other.is_stroke)
        if ratio < 1.3 and (is_joined or is_alike):
            found[piece.window] |= piece.mask
    return found


def _ink_filter(
    density: np.ndarray, ink: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, float]:
    """Weights that give 1 for the ink and as near 0 as can be for tissue; and how near."""
    usual = np.median(density / np.linalg.norm(density, axis=1, keepdims=True), axis=0)
    moments = np.outer(usual, usual) + 0.01 * np.eye(3)
    for _ in range(3):
        weights = np.linalg.solve(moments, ink)
        weights /= weights @ ink
        tissue = density[(density @ weights < _INKED) | (density < least).any(axis=1)]
        moments = tissue.T @ tissue / max(len(tissue), 1) + _NOISE_DENSITY**2 * np.eye(3)
    return weights, float(np.sqrt(weights @ moments @ weights))


@compiler()
def _covered(
    rgb: np.ndarray, levels: np.ndarray, weights: np.ndarray, threshold: float, least: np.ndarray
) -> np.ndarray:
    covered = np.empty(len(rgb), np.bool_)
    for i in range(len(rgb)):
        ink, is_dark = 0.0, True
        for channel in range(3):
            density = levels[rgb[i, channel], channel]
            ink += weights[channel] * density
            is_dark &= density > least[channel]
        covered[i] = is_dark and ink > threshold
    return covered
