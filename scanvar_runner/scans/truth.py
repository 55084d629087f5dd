"""Steps that turn a lab's annotations and predictions into masks."""

from dataclasses import field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from scanvar_runner.cohort.annotations.contents import Rule
from scanvar_runner.cohort.overview import Overview
from scanvar_runner.cohort.scan import Labels, Reading, Scan, ScannerSettings
from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.options import ADDED, UNKEYED
from scanvar_runner.scans.overview import ReadOverview

if TYPE_CHECKING:
    from scanvar_runner.cohort.frame import Labelled


class Truth(Step):
    """A mask of one overview."""

    origin: ClassVar = "drawn"
    of: ReadOverview

    @property
    def scan(self) -> Scan:
        return self.of.scan

    def mask(self, work: Workspace) -> np.ndarray:
        return work.load(self).arrays["mask"]

    def ignored(self, work: Workspace) -> np.ndarray | None:
        """What `labels.ignore` covers, if anything. The mask is background there."""
        return work.load(self).arrays["ignored"] if work.facts(self)["has_ignored"] else None

    def seen(self, work: Workspace) -> np.ndarray | None:
        """What the annotator had before them, if that is not all of this scan."""
        return None

    def known(self, work: Workspace) -> np.ndarray | None:
        """Where the mask can be trusted, if that is not everywhere."""
        seen, ignored = self.seen(work), self.ignored(work)
        if ignored is None:
            return seen
        return ~ignored if seen is None else seen & ~ignored

    def labelled(self, work: Workspace, margin_px: int | None) -> "Labelled":
        """For colour statistics. What is not known counts as unscanned."""
        return self._within(self.known(work), work, margin_px)

    def for_training(self, work: Workspace, margin_px: int | None) -> "Labelled":
        """Its truth is a masked array if any pixel is ignored.

        Those keep their colours, or a network would learn the blanks that surround a node.
        """
        sample = self._within(self.seen(work), work, margin_px)
        if (ignored := self.ignored(work)) is None:
            return sample
        return sample._replace(truth=np.ma.masked_array(sample.truth, sample.frame.cut(ignored)))

    def _within(
        self, shown: np.ndarray | None, work: Workspace, margin_px: int | None
    ) -> "Labelled":
        from scanvar_runner.cohort.frame import Labelled

        frame = self.of.frame(work, margin_px)
        if shown is not None:
            frame.scanned[...] &= frame.cut(shown)
            frame.rgb[~frame.scanned] = frame.glass
        return Labelled(frame, frame.cut(self.mask(work)))


class ReadMask(Truth):
    kind: ClassVar = "annotation"
    version: ClassVar = 2
    imports: ClassVar = ("cohort.annotations.reader", "analysis.metrics")
    reading: Reading = field(metadata=UNKEYED)
    file: str  # fingerprint
    annotation_mpp: float | None
    labels: Labels
    scanner: ScannerSettings
    is_prediction: bool
    rule: Rule | None = None  # the cohort's; an unreadable file has none
    readers: str = field(default="", metadata=ADDED)  # those that were revised

    @property
    def title(self) -> str:
        return f"reading {self.reading.path.name}"

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.cohort.annotations.placement import FATTY
        from scanvar_runner.cohort.annotations.reader import read_annotation
        from scanvar_runner.cohort.frame import USUAL_MARGIN_PX, frame_box, share_within

        overview = self.of.overview(work)
        found = read_annotation(
            self.reading,
            overview,
            self.labels,
            self.scanner,
            is_prediction=self.is_prediction,
            rule=self.rule,
        )
        warnings = list(found.warnings)
        box = frame_box(overview, work.facts(self.of)["tissue_box"], USUAL_MARGIN_PX)
        framed = share_within(found.mask, box)
        if framed < 0.99 and not self.is_prediction:
            warnings.append(
                f"{1 - framed:.0%} of the annotated area lies beyond all visible tissue, where "
                "our segmenters do not look, so they will miss it. frame=scan makes them look."
            )
        stored = mask_result(found.mask, found.ignored, overview.scanned, overview)
        facts = stored.facts | {"unscanned_mm2": found.unscanned_mm2, "warnings": warnings}
        facts["is_pale"] = any(FATTY in warning for warning in warnings)
        return Result(facts, stored.arrays)


def mask_result(
    mask: np.ndarray, ignored: np.ndarray, seen: np.ndarray, overview: Overview
) -> Result:
    """What every `Truth` stores."""
    from scanvar_runner.analysis.metrics import count_nodes

    has_ignored = bool(ignored.any())
    facts = {
        "annotated_mm2": int(np.count_nonzero(mask)) * overview.geometry.pixel_mm2,
        "nodes": count_nodes(mask, ignored if has_ignored else None),
        "has_ignored": has_ignored,
        "scored_px": int(np.count_nonzero(seen & ~ignored)),
    }
    return Result(facts, {"mask": mask} | ({"ignored": ignored} if has_ignored else {}))
