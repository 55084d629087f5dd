"""Steps that judge predictions: against the truth, or against those on another scanner."""

import math
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.plugins import Plugin
from scanvar_runner.scans.aligning import Register
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.scans.truth import Truth
from scanvar_runner.segmentation.metrics import measure
from scanvar_runner.segmentation.plan.predicting import Predict, Predicted, predicted_masks

if TYPE_CHECKING:
    from scanvar_runner.analysis.metrics import Extent


class ScoreMasks(Step):
    kind: ClassVar = "scores"
    version: ClassVar = 2
    imports: ClassVar = ("analysis.metrics",)
    truths: tuple[Truth, ...]
    predicted: Predicted  # in the order of `truths`
    siblings: tuple[tuple[ReadOverview, ...], ...]  # each slide on all scanners

    @property
    def title(self) -> str:
        return f"scoring slides on {self.truths[0].scan.scanner}"

    @property
    def effort(self) -> float:
        return 0.003 * len(self.truths)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.analysis.metrics import score

        unnormalised = (
            work.facts(self.predicted)["unnormalised"]
            if isinstance(self.predicted, Predict)
            else []
        )
        masks = predicted_masks(self.predicted, work)
        rows = []
        for truth, mask, siblings in zip(self.truths, masks, self.siblings, strict=True):
            seen, ignored = truth.seen(work), truth.ignored(work)
            found = score(
                truth.mask(work),
                mask if seen is None else mask & seen,
                truth.of.geometry(work).spacing_um,
                scored_extent(truth.of, siblings, ignored, work),
                ignored,
                work.facts(truth)["scored_px"],
            )
            slide = truth.scan.slide
            about = {"slide": slide, "truth": truth.origin, "unnormalised": slide in unnormalised}
            rows.append(about | asdict(found))
        return Result({"rows": rows})


class Measure(Step):
    """A further metric, apart from the scores so that adding it changes no key."""

    kind: ClassVar = "metric"
    truths: tuple[Truth, ...]
    predicted: Predicted
    metric: Plugin

    @property
    def title(self) -> str:
        return f"measuring {self.metric.target} on {self.truths[0].scan.scanner}"

    def run(self, work: Workspace) -> Result:
        values = []
        for truth, mask in zip(self.truths, predicted_masks(self.predicted, work), strict=True):
            known, spacing_um = truth.known(work), truth.of.geometry(work).spacing_um
            masks = (own & (True if known is None else known) for own in (truth.mask(work), mask))
            values.append(measure(self.metric, next(masks), next(masks), spacing_um))
        return Result({"values": values})


class ComparePredictions(Step):
    """Each slide's prediction on one scanner against that in-domain, where both scans overlap."""

    kind: ClassVar = "consistency"
    imports: ClassVar = ("analysis.metrics", "cohort.registration")
    scans: tuple[ReadOverview, ...]
    predicted: Predicted
    at_home: Predicted
    registrations: tuple[Register, ...]

    @property
    def title(self) -> str:
        return f"comparing predictions on {self.scans[0].scan.scanner}"

    def run(self, work: Workspace) -> Result:
        masks = (predicted_masks(side, work) for side in (self.predicted, self.at_home))
        pairs = zip(self.scans, self.registrations, *masks, strict=True)
        return Result(
            {"rows": [{"slide": pair[0].scan.slide} | _agreement(work, *pair) for pair in pairs]}
        )


def _agreement(
    work: Workspace,
    scan: ReadOverview,
    registration: Register,
    mask: np.ndarray,
    home_mask: np.ndarray,
) -> dict[str, Any]:
    from scanvar_runner.analysis.metrics import score

    found = registration.onto(scan, work)
    if found is None:
        return {"registered": False, "note": work.facts(registration)["failure"]}
    both = found.overlap(scan.overview(work), registration.other(scan).overview(work))
    home_mask = found.warp(home_mask, both.shape)
    spacing_um = scan.geometry(work).spacing_um
    alike = score(home_mask & both, mask & both, spacing_um, largest_extent((scan,), work))
    return {
        "registered": True,
        # Finding nothing twice is no sign that a method holds.
        "dice": alike.dice if alike.true_nodes or alike.pred_nodes else None,
        "in_domain_mm2": alike.true_mm2,
        "target_mm2": alike.pred_mm2,
        "in_domain_nodes": alike.true_nodes,
        "target_nodes": alike.pred_nodes,
    }


def scored_extent(
    scan: ReadOverview,
    siblings: tuple[ReadOverview, ...],
    ignored: np.ndarray | None,
    work: Workspace,
) -> "Extent":
    """The largest extent, less what is ignored.

    The glass that only other scanners recorded is ignored as far as this scan's rim is.
    """
    extent = largest_extent(siblings, work)
    if ignored is None:
        return extent
    overview = scan.overview(work)
    own_mm2 = np.count_nonzero(overview.scanned & ~ignored) * overview.geometry.pixel_mm2
    rim = np.concatenate([ignored[0], ignored[-1], ignored[:, 0], ignored[:, -1]])
    beyond_mm2 = extent.scanned_mm2 - work.facts(scan)["scanned_mm2"]
    return replace(extent, scanned_mm2=float(own_mm2 + beyond_mm2 * (1 - rim.mean())))


def largest_extent(scans: tuple[ReadOverview, ...], work: Workspace) -> "Extent":
    from scanvar_runner.analysis.metrics import Extent

    return Extent(
        scanned_mm2=max(work.facts(scan)["scanned_mm2"] for scan in scans),
        diagonal_um=max(math.hypot(*scan.geometry(work).size_um) for scan in scans),
    )
