"""Laying an annotation over the overview, and noticing when it does not belong there."""

from dataclasses import dataclass

import numpy as np

from scanvar_runner.cohort.overview import Overview
from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.colour.tissue import glass_colour, tissue_mask
from scanvar_runner.errors import UserError

ORIGINS = {"level0": "the corner of the full plane", "bounds": "the corner of the scanned box"}
PALE_SHARE = 0.5
BARE_SHARE = 0.1  # even fat has more stain than this
OVERHANG_SHARE = 0.2  # with so much off the image, a pale outline is at the wrong scale
UNSCANNED_SHARE = 0.01
FATTY = "That is fine for a fatty node"


@dataclass(frozen=True, eq=False)
class Placed:
    """An annotation under one choice of origin."""

    mask: np.ndarray  # the overview's shape; may cover unscanned pixels
    outside_px: float  # area beyond the overview, in its pixels
    ignored: np.ndarray  # like `mask`, and overrules it

    @property
    def area_px(self) -> float:
        return np.count_nonzero(self.mask) + self.outside_px

    def share_on(self, where: np.ndarray) -> float:
        return np.count_nonzero(self.mask & where) / self.area_px if self.area_px else 0.0


def chosen_origin(own: str, scanner: ScannerSettings) -> str:
    if scanner.annotation_origin not in ("auto", *ORIGINS):
        raise UserError(
            f"The scanner's annotation_origin is '{scanner.annotation_origin}'. "
            "Choose auto, bounds or level0."
        )
    return own if scanner.annotation_origin == "auto" else scanner.annotation_origin


def other_origin(origin: str) -> str:
    return "bounds" if origin == "level0" else "level0"


def judge_fit(
    placements: dict[str, Placed],
    overview: Overview,
    scanner: ScannerSettings,
    is_mask: bool,
    is_prediction: bool,
) -> tuple[str | None, list[str]]:
    """Why the annotation is surely misplaced, if it is; and lesser doubts.

    `placements` holds it under the chosen origin, then under the other if that differs. A
    prediction that only misses the tissue is a result.
    """
    (_, placed), *rivals = placements.items()
    if not placed.area_px:
        return None, []
    tissue = tissue_mask(
        overview.rgb, overview.scanned, glass_colour(overview.rgb, overview.scanned)
    )
    fit = placed.share_on(tissue)
    doubts = []
    for origin, rival in rivals:
        rival_fit = rival.share_on(tissue)
        gain = rival_fit - fit
        # A large gain, or a small one that removes most of the misfit, as when the box starts
        # near the corner of the plane.
        if (gain > 0.3 and rival_fit > 0.5) or (gain > 0.05 and 1 - rival_fit < (1 - fit) / 3):
            message = (
                f"{fit:.0%} of its area lies on tissue, but {rival_fit:.0%} would if it counted "
                f"from {ORIGINS[origin]}. Set annotation_origin to {origin} for its scanner"
            )
            if scanner.annotation_origin == "auto":
                return f"{message}, or to {other_origin(origin)} if it is right as it is.", []
            if fit < 0.25 and not is_prediction:
                return f"{message}.", []
            doubts.append(f"{message} if the contact sheet shows it displaced.")

    unscanned = 1 - placed.share_on(overview.scanned)
    if placed.outside_px > 0.5 * placed.area_px or unscanned > 0.95:
        return (
            f"{unscanned:.0%} of its area misses the scanned image. Check that it belongs to this "
            "image; give `annotation_mpp` if it was drawn at another resolution, or set "
            "annotation_origin for its scanner."
        ), []
    if is_mask and _seems_inverted(placed.mask, tissue, overview.scanned & ~placed.ignored):
        setting = "labels.prediction_include" if is_prediction else "labels.include"
        return (
            "The mask covers the glass and leaves out tissue, so it seems inverted. Save it with "
            f"0 (black) as background, or set {setting}=[0] if all masks are so."
        ), []
    if is_prediction:
        return None, doubts
    is_overhanging = placed.outside_px > OVERHANG_SHARE * placed.area_px
    if tissue.any() and fit < (PALE_SHARE if is_overhanging else BARE_SHARE) * (1 - unscanned):
        return (
            f"Only {fit:.0%} of its area lies on stained tissue. Check that it belongs to this "
            "image; give `annotation_mpp` if it was drawn at another resolution."
        ), []
    if unscanned > UNSCANNED_SHARE:
        area_mm2 = unscanned * placed.area_px * overview.geometry.pixel_mm2
        doubts.append(
            f"{area_mm2:.3g} mm² ({unscanned:.0%}) of its area was never scanned and is left out "
            "of the scores. Rescan the slide if that matters."
        )
    if fit < PALE_SHARE * (1 - unscanned):
        doubts.append(
            f"Only {fit:.0%} of its area lies on stained tissue. {FATTY}; "
            "otherwise check the contact sheet, `annotation_mpp` and annotation_origin."
        )
    return None, doubts


def _seems_inverted(mask: np.ndarray, tissue: np.ndarray, scanned: np.ndarray) -> bool:
    """Whether it covers the glass around the tissue. A gland's lumen alone is not that."""
    glass, tissue = scanned & ~tissue, scanned & tissue
    rim = scanned.copy()
    rim[1:-1, 1:-1] &= ~(
        scanned[:-2, 1:-1] & scanned[2:, 1:-1] & scanned[1:-1, :-2] & scanned[1:-1, 2:]
    )
    if not tissue.any() or glass[rim].mean() < 0.5:
        return False
    on_glass = mask[rim & glass].mean() > 0.98 and mask[glass].mean() > 0.9
    return bool(on_glass and mask[tissue].mean() < 0.98)
