"""Tasks that turn a lab's files into overviews and masks."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from scanvar_runner.cohort.fingerprint import fingerprint
from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.scan import Cohort, Labels, Reading, Scan, ScannerSettings
from scanvar_runner.errors import UserError
from scanvar_runner.study.keys import UNKEYED, digest
from scanvar_runner.study.settings import Inputs
from scanvar_runner.study.task import Result, Task, Workspace

if TYPE_CHECKING:
    from scanvar_runner.cohort.frame import Frame, Labelled


@dataclass(frozen=True, eq=False)
class ReadOverview(Task):
    kind: ClassVar = "overview"
    imports: ClassVar = ("cohort.slides.reader",)
    scan: Scan = field(metadata=UNKEYED)
    name: tuple[str, str]  # slide and scanner
    image: str  # fingerprint
    mpp: float | None
    scanner: ScannerSettings
    overview_mpp: float

    @property
    def title(self) -> str:
        return f"reading {self.scan.slide} on {self.scan.scanner}"

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.cohort.frame import tissue_box
        from scanvar_runner.cohort.slides.reader import read_overview

        overview = read_overview(self.scan.image, self.overview_mpp, self.mpp, self.scanner)
        facts = {
            "geometry": asdict(overview.geometry),
            "tissue_box": tissue_box(overview),
            "scanned_mm2": int(np.count_nonzero(overview.scanned)) * overview.geometry.pixel_mm2,
        }
        return Result(facts, {"rgb": overview.rgb, "scanned": np.packbits(overview.scanned)})

    def geometry(self, work: Workspace) -> Geometry:
        return _geometry(work.facts(self))

    def overview(self, work: Workspace) -> Overview:
        stored = work.load(self)
        rgb = stored.arrays["rgb"]
        scanned = np.unpackbits(stored.arrays["scanned"], count=rgb[..., 0].size).view(bool)
        return Overview(rgb, scanned.reshape(rgb.shape[:2]), _geometry(stored.facts))

    def frame(self, work: Workspace, margin_px: int | None) -> "Frame":
        from scanvar_runner.cohort.frame import cut_frame

        return cut_frame(self.overview(work), work.facts(self)["tissue_box"], margin_px)


@dataclass(frozen=True, eq=False)
class ReadMask(Task):
    kind: ClassVar = "annotation"
    imports: ClassVar = ("cohort.annotations.reader", "analysis.metrics")
    reading: Reading = field(metadata=UNKEYED)
    of: ReadOverview
    file: str  # fingerprint
    annotation_mpp: float | None
    labels: Labels
    scanner: ScannerSettings
    is_prediction: bool

    @property
    def scan(self) -> Scan:
        return self.of.scan

    @property
    def title(self) -> str:
        return f"reading {self.reading.path.name}"

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.analysis.metrics import count_nodes
        from scanvar_runner.cohort.annotations.reader import read_annotation
        from scanvar_runner.cohort.frame import USUAL_MARGIN_PX, cut_frame

        overview = self.of.overview(work)
        found = read_annotation(
            self.reading, overview, self.labels, self.scanner, is_prediction=self.is_prediction
        )
        warnings = list(found.warnings)
        frame = cut_frame(overview, work.facts(self.of)["tissue_box"], USUAL_MARGIN_PX)
        framed = frame.cut(found.mask).sum() / found.mask.sum() if found.mask.any() else 1
        if framed < 0.99 and not self.is_prediction:
            warnings.append(
                f"{1 - framed:.0%} of the annotated area lies beyond all visible tissue, where "
                "methods do not look, and will count as missed. frame=scan makes them look."
            )
        facts = {
            "annotated_mm2": int(np.count_nonzero(found.mask)) * overview.geometry.pixel_mm2,
            "nodes": count_nodes(found.mask),
            "unscanned_mm2": found.unscanned_mm2,
            "groups": found.groups,
            "selected": found.selected,
            "warnings": warnings,
        }
        return Result(facts, {"mask": found.mask})

    def mask(self, work: Workspace) -> np.ndarray:
        return work.load(self).arrays["mask"]

    def labelled(self, work: Workspace, margin_px: int | None) -> "Labelled":
        from scanvar_runner.cohort.frame import Labelled

        frame = self.of.frame(work, margin_px)
        return Labelled(frame, frame.cut(self.mask(work)))


@dataclass(frozen=True)
class ScanTasks:
    """All the reading of one scan."""

    overview: ReadOverview
    readings: tuple[ReadMask, ...]
    prediction: ReadMask | None

    @property
    def scan(self) -> Scan:
        return self.overview.scan

    @property
    def masks(self) -> tuple[ReadMask, ...]:
        return self.readings + ((self.prediction,) if self.prediction else ())


@dataclass(frozen=True)
class CohortTasks:
    cohort: Cohort
    scans: tuple[ScanTasks, ...]  # in the cohort's order

    @property
    def goals(self) -> list[Task]:
        return [task for scan in self.scans for task in (scan.overview, *scan.masks)]

    @cached_property
    def by_slide(self) -> dict[str, tuple[ReadOverview, ...]]:
        """Each slide's scans, in order of their scanners' names."""
        ordered = sorted((scan.overview for scan in self.scans), key=lambda scan: scan.name)
        return {slide: tuple(scans) for slide, scans in groupby(ordered, lambda s: s.scan.slide)}

    @cached_property
    def content(self) -> str:
        """Changes whenever the cohort's data do, and with no setting."""
        rows = [
            [*s.overview.name, s.scan.patient, s.overview.image, str(s.scan.mpp)]
            + [f"{mask.file} {mask.annotation_mpp}" for mask in s.readings[:1]]
            for s in self.scans
        ]
        return digest(sorted(rows))


def plan_reading(cohort: Cohort, inputs: Inputs) -> CohortTasks:
    strangers = [name for name in inputs.scanner if name not in cohort.scanners]
    if strangers and any(name not in inputs.scanner for name in cohort.scanners):
        raise UserError(
            f"The scanner settings name {', '.join(strangers)}, but the cohort's scanners are "
            f"{', '.join(cohort.scanners)}. Use the same names in both."
        )
    return CohortTasks(cohort, tuple(_scan_tasks(scan, inputs) for scan in cohort.scans))


def _scan_tasks(scan: Scan, inputs: Inputs) -> ScanTasks:
    scanner = inputs.scanner.get(scan.scanner, ScannerSettings())
    overview = ReadOverview(
        scan=scan,
        name=(scan.slide, scan.scanner),
        image=fingerprint(scan.image),
        mpp=scan.mpp,
        scanner=replace(scanner, annotation_origin="auto"),
        overview_mpp=inputs.overview_mpp,
    )

    def mask(reading: Reading, is_prediction: bool = False) -> ReadMask:
        file, mpp = fingerprint(reading.path, whole=True), reading.annotation_mpp
        return ReadMask(reading, overview, file, mpp, inputs.labels, scanner, is_prediction)

    prediction = mask(scan.prediction, is_prediction=True) if scan.prediction else None
    return ScanTasks(overview, tuple(map(mask, scan.readings)), prediction)


def _geometry(facts: dict[str, Any]) -> Geometry:
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in facts["geometry"].items()
    }
    return Geometry(**values)
