"""Tasks that turn a lab's annotations and predictions into masks."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from scanvar_runner.cohort.overview import Overview
from scanvar_runner.cohort.scan import Labels, Reading, Scan, ScannerSettings
from scanvar_runner.options import UNKEYED
from scanvar_runner.study.reading import ReadOverview
from scanvar_runner.study.task import Result, Task, Workspace

if TYPE_CHECKING:
    from scanvar_runner.cohort.frame import Labelled


@dataclass(frozen=True, eq=False)
class Truth(Task):
    """A mask of one overview."""

    origin: ClassVar = "drawn"
    of: ReadOverview

    @property
    def scan(self) -> Scan:
        return self.of.scan

    def mask(self, work: Workspace) -> np.ndarray:
        return work.load(self).arrays["mask"]

    def known(self, work: Workspace) -> np.ndarray | None:
        """Where the mask can be trusted, if that is not everywhere."""
        return None

    def labelled(self, work: Workspace, margin_px: int | None) -> "Labelled":
        from scanvar_runner.cohort.frame import Labelled

        frame = self.of.frame(work, margin_px)
        if (known := self.known(work)) is not None:
            frame.scanned[...] &= frame.cut(known)
            frame.rgb[~frame.scanned] = frame.glass
        return Labelled(frame, frame.cut(self.mask(work)))


@dataclass(frozen=True, eq=False)
class ReadMask(Truth):
    kind: ClassVar = "annotation"
    imports: ClassVar = ("cohort.annotations.reader", "analysis.metrics")
    reading: Reading = field(metadata=UNKEYED)
    file: str  # fingerprint
    annotation_mpp: float | None
    labels: Labels
    scanner: ScannerSettings
    is_prediction: bool

    @property
    def title(self) -> str:
        return f"reading {self.reading.path.name}"

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.cohort.annotations.reader import read_annotation
        from scanvar_runner.cohort.frame import USUAL_MARGIN_PX, frame_box, share_within

        overview = self.of.overview(work)
        found = read_annotation(
            self.reading, overview, self.labels, self.scanner, is_prediction=self.is_prediction
        )
        warnings = list(found.warnings)
        box = frame_box(overview, work.facts(self.of)["tissue_box"], USUAL_MARGIN_PX)
        framed = share_within(found.mask, box)
        if framed < 0.99 and not self.is_prediction:
            warnings.append(
                f"{1 - framed:.0%} of the annotated area lies beyond all visible tissue, where "
                "our segmenters do not look, so they will miss it. frame=scan makes them look."
            )
        facts = mask_facts(found.mask, overview) | {
            "unscanned_mm2": found.unscanned_mm2,
            "groups": found.groups,
            "selected": found.selected,
            "warnings": warnings,
        }
        return Result(facts, {"mask": found.mask})


def mask_facts(mask: np.ndarray, overview: Overview) -> dict[str, Any]:
    from scanvar_runner.analysis.metrics import count_nodes

    area_mm2 = int(np.count_nonzero(mask)) * overview.geometry.pixel_mm2
    return {"annotated_mm2": area_mm2, "nodes": count_nodes(mask)}
