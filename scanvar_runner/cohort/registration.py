"""Aligning two scans of one glass slide, from the images alone.

Keypoints propose a pose. Patches of tissue, each searched for on its own, then correct it and vote
on it, so that a pose is never accepted on the evidence that suggested it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from scanvar_runner.cohort.matching import match_keypoints, match_patches, reduce, spread_patches
from scanvar_runner.cohort.overview import Overview
from scanvar_runner.colour.tissue import glass_colour, tissue_mask
from scanvar_runner.errors import UserError

TOLERANCE_PX = 1.0
MIN_QUALITY = 0.9
MIN_PATCHES = 9
MIN_OVERLAP = 0.25  # of the tissue of whichever scan has less
MAX_SCALE = 1.25
SEARCH_SIDES_PX = (512, 1024)  # the second is tried only if the first fails
UNRELATED = "No common structure"
_SEARCH_RADIUS_PX = 5
_STIFFNESS_PX2 = 100.0

Matrix = tuple[tuple[float, float, float], tuple[float, float, float]]


class RegistrationFailed(UserError):
    """No alignment could be confirmed. The message gives the cause."""


@dataclass(frozen=True)
class Registration:
    matrix: Matrix  # moving overview pixels to fixed ones; (0, 0) is the first pixel's centre
    quality: float  # the share of the overlapping tissue that is confirmed to within one pixel

    def warp(self, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """A moving uint8 image or bool mask on the fixed grid of `shape` (height, width, ...).

        Beyond the moving overview an image is white and a mask False.
        """
        matrix, size = np.array(self.matrix), (shape[1], shape[0])
        if array.dtype == bool:
            return cv2.warpAffine(array.view(np.uint8) * np.uint8(255), matrix, size) > 127
        # Linear interpolation blurs, which would be taken for a difference between the scanners.
        image = cv2.warpAffine(
            array, matrix, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE
        )
        image[~self.warp(np.ones(array.shape[:2], bool), shape)] = 255
        return image

    def overlap(self, fixed: Overview, moving: Overview) -> np.ndarray:
        """Where both were scanned: a bool mask on the fixed grid."""
        return fixed.scanned & self.warp(moving.scanned, fixed.scanned.shape)

    def inverse(self) -> "Registration":
        """The same alignment with fixed and moving exchanged."""
        return _registration(cv2.invertAffineTransform(np.array(self.matrix)), self.quality)


@dataclass(frozen=True, eq=False)
class _Scan:
    overview: Overview
    grey: np.ndarray
    tissue: np.ndarray
    inked: np.ndarray  # tissue that is painted in, and so has no structure to match


def register(fixed: Overview, moving: Overview) -> Registration:
    """The affine map between two overviews of one slide, or `RegistrationFailed`."""
    failures = []
    for side_px in SEARCH_SIDES_PX:
        try:
            return _attempt(fixed, moving, side_px)
        except RegistrationFailed as failure:
            failures.append(failure)
        if max(*fixed.scanned.shape, *moving.scanned.shape) <= side_px:
            break
    raise failures[-1]


def _attempt(fixed_overview: Overview, moving_overview: Overview, side_px: int) -> Registration:
    fixed = _prepare(fixed_overview, "fixed", side_px)
    moving = _prepare(moving_overview, "moving", side_px)
    proposal = match_keypoints(fixed.grey, fixed.tissue, moving.grey, moving.tissue, side_px)
    if proposal is None:
        raise _unrelated("no features match")
    matrix, error_px = proposal
    rough = _correct(_registration(matrix, 0), fixed, moving, _SEARCH_RADIUS_PX + error_px, 48)
    found = _correct(rough, fixed, moving, _SEARCH_RADIUS_PX, 128)
    if found.quality < MIN_QUALITY:
        raise _unrelated(
            f"only {int(100 * found.quality)}% of the tissue matches to within one pixel, "
            f"and {MIN_QUALITY:.0%} must"
        )
    scales = np.linalg.svdvals(np.array(found.matrix)[:, :2])
    if (scale := max(scales.max(), 1 / scales.min())) > MAX_SCALE:
        raise RegistrationFailed(
            f"The tissue is {scale:.2f} times as large in one scan as in the other. "
            "Correct the pixel size (`mpp`) of one of them."
        )
    return found


def _prepare(overview: Overview, role: str, side_px: int) -> _Scan:
    height, width = overview.scanned.shape
    factor = -(-max(height, width) // side_px)
    rgb = reduce(overview.rgb, factor)
    scanned = reduce(overview.scanned.view(np.uint8), factor) > 0
    tissue = tissue_mask(rgb, scanned, glass_colour(rgb, scanned)).view(np.uint8)
    if not tissue.any():
        raise RegistrationFailed(f"The {role} scan is blank. Scan the slide again.")
    enlarged = cv2.resize(tissue, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(overview.rgb, cv2.COLOR_RGB2GRAY)
    stained = enlarged[:height, :width].view(bool) & overview.scanned
    return _Scan(overview, grey, stained, stained & overview.painted)


def _correct(
    guess: Registration, fixed: _Scan, moving: _Scan, radius_px: int, patches: int
) -> Registration:
    """The pose that patches of tissue, searched for within `radius_px` of the guess, agree on."""
    overlap = guess.overlap(fixed.overview, moving.overview)
    if fixed.inked.any() or moving.inked.any():
        overlap &= ~(fixed.inked | guess.warp(moving.inked, overlap.shape))
    # Tissue on either scan votes, so that tissue which the other lacks counts against the pose.
    tissue = overlap & (fixed.tissue | guess.warp(moving.tissue, overlap.shape))
    least_px = min(np.count_nonzero(fixed.tissue), np.count_nonzero(moving.tissue))
    if np.count_nonzero(tissue) < MIN_OVERLAP * least_px:
        raise RegistrationFailed(
            f"Too little overlap: at the best pose found, under {MIN_OVERLAP:.0%} of the tissue "
            "lies on both scans. Check that they show the same part of the same slide."
        )
    corners, side_px, areas = spread_patches(tissue, overlap, patches)
    if len(corners) < MIN_PATCHES:
        raise RegistrationFailed(
            f"Too little tissue to confirm an alignment: {len(corners)} patches of {side_px} px, "
            f"and {MIN_PATCHES} are needed. Lower overview_mpp."
        )
    matrix = np.array(guess.matrix)
    shifts = match_patches(fixed.grey, moving.grey, matrix, corners, side_px, radius_px)
    matched = ~np.isnan(shifts[:, 0])
    if np.count_nonzero(matched) < MIN_PATCHES:
        raise _unrelated(f"only {np.count_nonzero(matched)} of {len(corners)} patches match")
    centres = corners[matched] + (side_px - 1) / 2
    correction, misfit_px = _fit(centres + shifts[matched], centres)
    quality = areas[matched][misfit_px <= TOLERANCE_PX].sum() / areas.sum()
    return _registration(correction @ np.vstack([matrix, (0, 0, 1)]), quality)


def _fit(sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A robust 2x3 affine map close to the identity, and the distance it leaves at each point."""
    middle = sources.mean(axis=0)
    design, moves = np.c_[sources - middle, np.ones(len(sources))], targets - sources
    misfit_px = np.hypot(*(moves - np.median(moves, axis=0)).T)
    # Patches in one row, as along a needle core, say nothing about the stretch across it.
    stiffness = np.diag([_STIFFNESS_PX2, _STIFFNESS_PX2, 0])
    for spread_px in np.geomspace(8, TOLERANCE_PX, 10):
        weighted = design.T / (1 + (misfit_px / spread_px) ** 2) ** 2
        change = np.linalg.solve(weighted @ design + stiffness, weighted @ moves)
        misfit_px = np.hypot(*(moves - design @ change).T)
    return np.c_[np.eye(2) + change[:2].T, change[2] - middle @ change[:2]], misfit_px


def _registration(matrix: np.ndarray, quality: float) -> Registration:
    top, bottom = matrix.tolist()
    return Registration((tuple(top), tuple(bottom)), float(quality))


def _unrelated(evidence: str) -> RegistrationFailed:
    return RegistrationFailed(
        f"{UNRELATED}: {evidence}. Check that both scans show the same slide, "
        "unmirrored and in focus, and that their pixel sizes (`mpp`) are right."
    )
