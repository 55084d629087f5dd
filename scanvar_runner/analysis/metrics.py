"""How well one predicted mask matches one annotated mask."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from scanvar_runner.analysis import SPECK_PX
from scanvar_runner.analysis.nearest import boundary, nearest_um
from scanvar_runner.colour.quantile import quantile
from scanvar_runner.colour.regions import Regions


@dataclass(frozen=True)
class Extent:
    """The largest that any scanner recorded of a slide, so that all its scans are scored alike."""

    scanned_mm2: float
    diagonal_um: float


@dataclass(frozen=True)
class MaskScore:
    mcc: float
    dice: float
    hd_um: float
    hd95_um: float
    true_mm2: float
    pred_mm2: float
    true_nodes: int
    pred_nodes: int
    found_nodes: int  # annotated nodes of which at least half is predicted
    false_nodes: int  # predicted nodes that touch no annotated one
    missed: bool  # exactly one mask is empty, so the distances are the slide's diagonal
    one_class: bool  # the scored pixels are annotated as all background, or as all foreground
    false_objects: int  # false nodes that are more than specks
    false_mm2: float  # predicted outside the annotation


def score(
    truth: np.ndarray,
    predicted: np.ndarray,
    spacing_um: tuple[float, float],
    extent: Extent,
    ignored: np.ndarray | None = None,
    scored_px: int | None = None,
) -> MaskScore:
    """Compare two bool masks on one grid, whose pixels are `spacing_um` (x, y) apart.

    What they hold at `ignored` pixels has no bearing, and `extent` must leave those out.
    `scored_px` counts this scan's own scored pixels, if they are fewer than the extent's.
    """
    pixel_mm2 = spacing_um[0] * spacing_um[1] / 1e6
    whole_truth, whole_predicted = _continued(truth, ignored), _continued(predicted, ignored)
    if ignored is not None:
        truth, predicted = truth & ~ignored, predicted & ~ignored
    overlap = truth & predicted
    both, true_px, pred_px = (np.count_nonzero(mask) for mask in (overlap, truth, predicted))
    missed = bool((true_px == 0) != (pred_px == 0))
    if true_px and pred_px:
        hd_um, hd95_um = hausdorff_um(whole_truth, whole_predicted, spacing_um, ignored)
    else:
        hd_um = hd95_um = extent.diagonal_um if missed else 0.0
    true_sizes, found_px = _nodes(whole_truth, overlap, ignored)
    pred_sizes, touching_px = _nodes(whole_predicted, overlap, ignored)
    scored = extent.scanned_mm2 / pixel_mm2 if scored_px is None else scored_px
    negatives = max(extent.scanned_mm2 / pixel_mm2 - (true_px + pred_px - both), 0)
    return MaskScore(
        mcc=mcc(float(both), float(pred_px - both), float(true_px - both), round(negatives, 6)),
        dice=float(2 * both / (true_px + pred_px)) if true_px + pred_px else 1.0,
        hd_um=hd_um,
        hd95_um=hd95_um,
        true_mm2=float(true_px * pixel_mm2),
        pred_mm2=float(pred_px * pixel_mm2),
        true_nodes=len(true_sizes),
        pred_nodes=len(touching_px),
        found_nodes=int(np.count_nonzero(2 * found_px >= true_sizes)),
        false_nodes=int(np.count_nonzero(touching_px == 0)),
        missed=missed,
        one_class=bool(true_px == 0 or true_px > scored - 0.5),
        false_objects=int(np.count_nonzero((touching_px == 0) & (pred_sizes >= SPECK_PX))),
        false_mm2=float((pred_px - both) * pixel_mm2),
    )


def mcc(tp: float, fp: float, fn: float, tn: float) -> float:
    """Matthews correlation: 1 for identical masks, and otherwise 0 where it is undefined."""
    if fp == fn == 0:
        return 1.0
    spread = math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return float((tp * tn - fp * fn) / spread) if spread else 0.0


def hausdorff_um(
    first: np.ndarray,
    second: np.ndarray,
    spacing_um: tuple[float, float],
    ignored: np.ndarray | None = None,
) -> tuple[float, float]:
    """The Hausdorff distance and HD95 between the boundaries of two masks, neither empty.

    No distance is measured from an ignored pixel, unless a boundary has no other.
    """
    a, b = (boundary(np.ascontiguousarray(mask)) for mask in (first, second))
    grid = first.shape[1], float(spacing_um[0]), float(spacing_um[1])
    directed = nearest_um(_shown(a, ignored), b, *grid), nearest_um(_shown(b, ignored), a, *grid)
    return (
        float(max(distances.max() for distances in directed)),
        float(max(quantile(distances, 0.95) for distances in directed)),
    )


def count_nodes(mask: np.ndarray, ignored: np.ndarray | None = None) -> int:
    return len(_nodes(_continued(mask, ignored), mask, ignored)[0])


def _continued(mask: np.ndarray, ignored: np.ndarray | None) -> np.ndarray:
    """Each ignored pixel like the nearest other, so that it splits no node and makes no edge."""
    if ignored is None or ignored.all():
        return mask
    _, nearest = cv2.distanceTransformWithLabels(
        ignored.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return mask[~ignored][nearest - 1]


def _nodes(
    mask: np.ndarray, marked: np.ndarray, ignored: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's scored pixels, and how many of them are marked."""
    regions = Regions(mask, marked)
    size_px = regions.size_px if ignored is None else Regions(mask, mask & ~ignored).marked_px
    return size_px[size_px > 0], regions.marked_px[size_px > 0]


def _shown(places: np.ndarray, ignored: np.ndarray | None) -> np.ndarray:
    shown = places if ignored is None else places[~ignored.ravel()[places]]
    return shown if len(shown) else places
