"""How well one predicted mask matches one annotated mask."""

import math
from dataclasses import dataclass

import numpy as np

from scanvar_runner.analysis.nearest import boundary, nearest_um
from scanvar_runner.colour.quantile import quantile
from scanvar_runner.colour.regions import Regions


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
    a, b = (boundary(np.ascontiguousarray(mask)) for mask in (first, second))
    grid = first.shape[1], float(spacing_um[0]), float(spacing_um[1])
    directed = nearest_um(a, b, *grid), nearest_um(b, a, *grid)
    return (
        float(max(distances.max() for distances in directed)),
        float(max(quantile(distances, 0.95) for distances in directed)),
    )


def count_nodes(mask: np.ndarray) -> int:
    return len(Regions(mask, mask).size_px)
