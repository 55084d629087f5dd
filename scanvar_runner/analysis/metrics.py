"""How well one predicted mask matches one annotated mask."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from scanvar_runner.colour.regions import Regions

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_CELL_PX = 8
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Extent:
    """The largest that any scanner recorded of a slide, so that all its scans are scored alike."""

    scanned_mm2: float
    diagonal_um: float


@dataclass(frozen=True)
class Score:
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


def score(
    truth: np.ndarray, predicted: np.ndarray, spacing_um: tuple[float, float], extent: Extent
) -> Score:
    """Compare two bool masks on one grid, whose pixels are `spacing_um` (x, y) apart."""
    pixel_mm2 = spacing_um[0] * spacing_um[1] / 1e6
    overlap = truth & predicted
    both, true_px, pred_px = (np.count_nonzero(mask) for mask in (overlap, truth, predicted))
    missed = bool((true_px == 0) != (pred_px == 0))
    if true_px and pred_px:
        hd_um, hd95_um = hausdorff_um(truth, predicted, spacing_um)
    else:
        hd_um = hd95_um = extent.diagonal_um if missed else 0.0
    true, pred = Regions(truth, overlap), Regions(predicted, overlap)
    negatives = max(extent.scanned_mm2 / pixel_mm2 - (true_px + pred_px - both), 0)
    return Score(
        mcc=mcc(float(both), float(pred_px - both), float(true_px - both), round(negatives, 6)),
        dice=float(2 * both / (true_px + pred_px)) if true_px + pred_px else 1.0,
        hd_um=hd_um,
        hd95_um=hd95_um,
        true_mm2=float(true_px * pixel_mm2),
        pred_mm2=float(pred_px * pixel_mm2),
        true_nodes=len(true.size_px),
        pred_nodes=len(pred.size_px),
        found_nodes=int(np.count_nonzero(2 * true.marked_px >= true.size_px)),
        false_nodes=int(np.count_nonzero(pred.marked_px == 0)),
        missed=missed,
    )


def mcc(tp: float, fp: float, fn: float, tn: float) -> float:
    """Matthews correlation: 1 for identical masks, and otherwise 0 where it is undefined."""
    if fp == fn == 0:
        return 1.0
    spread = math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return float((tp * tn - fp * fn) / spread) if spread else 0.0


def hausdorff_um(
    first: np.ndarray, second: np.ndarray, spacing_um: tuple[float, float]
) -> tuple[float, float]:
    """The Hausdorff distance and HD95 between the boundaries of two masks, neither empty."""
    a, b = _boundary(first), _boundary(second)
    directed = _directed(a, b, spacing_um), _directed(b, a, spacing_um)
    return max(most for most, _ in directed), max(high for _, high in directed)


def count_nodes(mask: np.ndarray) -> int:
    return len(Regions(mask, mask).size_px)


def _directed(
    start_px: np.ndarray, to_px: np.ndarray, spacing_um: tuple[float, float]
) -> tuple[float, float]:
    """The largest distance from a point to its nearest of `to_px`, and the 95th percentile.

    One point in each small cell is measured, which bounds the rest. Only those whose bounds
    leave either figure open are measured too.
    """
    start, tree = start_px * spacing_um, KDTree(to_px * spacing_um, 32, balanced_tree=False)
    columns, rows = (start_px // _CELL_PX).T
    cells = rows * (columns.max() + 1) + columns
    leaders = np.empty(cells.max() + 1, np.intp)
    leaders[cells] = own = np.arange(len(start))
    leader = leaders[cells]
    distances = np.empty(len(start))
    distances[leader == own] = tree.query(start[leader == own])[0]
    distances = distances[leader]
    step = start - start.take(leader, axis=0)
    slack = np.sqrt(step[:, 0] ** 2 + step[:, 1] ** 2) + _ROUNDING * distances
    low, high = distances - slack, distances + slack
    rank = int(0.95 * (len(start) - 1))
    next_rank = min(rank + 1, len(start) - 1)
    floor, ceiling = np.partition(low, rank)[rank], np.partition(high, next_rank)[next_rank]
    is_open = (leader != own) & ((high >= floor) & (low <= ceiling) | (high >= low.max()))
    distances[is_open] = tree.query(start[is_open])[0]
    return float(distances.max()), float(np.percentile(distances, 95))


def _boundary(mask: np.ndarray) -> np.ndarray:
    pixels = mask.view(np.uint8)
    inner = cv2.erode(pixels, _CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    return cv2.findNonZero(pixels - inner).reshape(-1, 2)
