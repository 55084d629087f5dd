"""A cohort as the steps that read it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

from scanvar_runner.cohort.annotations.convention import Convention
from scanvar_runner.cohort.fingerprint import fingerprint
from scanvar_runner.cohort.scan import Cohort, Labels, Reading, Scan, ScannerSettings
from scanvar_runner.engine.cache import Cache
from scanvar_runner.engine.folder import StudyFolder
from scanvar_runner.engine.keys import digest
from scanvar_runner.engine.step import Step
from scanvar_runner.engine.store import Store
from scanvar_runner.errors import UserError
from scanvar_runner.options import ADDED, UNKEYED, Positive, options
from scanvar_runner.scans.aligning import MatchScans, TransferMask, register
from scanvar_runner.scans.conventions import decide_conventions
from scanvar_runner.scans.large_slides import with_pixels
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.scans.readers import revisions
from scanvar_runner.scans.truth import ReadMask, Truth


@options
class Inputs:
    """How files become overviews and masks."""

    overview_mpp: Positive
    scanner: Mapping[str, ScannerSettings]
    labels: Labels
    transfer: bool
    artefacts: Literal["remove", "keep"] = field(default="remove", metadata=ADDED)
    check_scans: bool = field(default=True, metadata=ADDED)  # for mismatches and copies
    scanner_file: Path | None = field(default=None, metadata=UNKEYED)


@dataclass(frozen=True)
class ScanSteps:
    """All the reading of one scan."""

    overview: ReadOverview
    readings: tuple[ReadMask, ...]
    prediction: ReadMask | None
    transfer: TransferMask | None = None

    @property
    def truth(self) -> Truth | None:
        return self.readings[0] if self.readings else self.transfer

    @property
    def scan(self) -> Scan:
        return self.overview.scan

    @property
    def masks(self) -> tuple[ReadMask, ...]:
        return self.readings + ((self.prediction,) if self.prediction else ())


@dataclass(frozen=True)
class CohortSteps:
    cohort: Cohort
    scans: tuple[ScanSteps, ...]  # in the cohort's order
    conventions: tuple[Convention, ...] = ()  # of its annotations and of its predictions
    is_checked: bool = True  # for mismatched scans and copies

    @property
    def decisions(self) -> list[str]:
        """Sentences that say what its annotations and predictions were taken to mean."""
        return [convention.sentence for convention in self.conventions if convention.sentence]

    @property
    def goals(self) -> list[Step]:
        steps = ((scan.overview, *scan.masks, scan.transfer) for scan in self.scans)
        return [step for own in steps for step in own if step]

    @cached_property
    def pairings(self) -> list[MatchScans]:
        def truth(scan: ReadOverview) -> ReadMask | None:
            return next(iter(self.by_name[scan.name].readings), None)

        slides = (scans for scans in self.by_slide.values() if len(scans) > 1 and self.is_checked)
        return [MatchScans(scans, tuple(map(truth, scans))) for scans in slides]

    @property
    def checks(self) -> list[Step]:
        return [*self.goals, *self.pairings]

    @property
    def images(self) -> list[str]:
        return sorted(scan.overview.image for scan in self.scans)

    @property
    def patients(self) -> dict[str, str]:
        """By slide."""
        return {scan.slide: scan.patient for scan in self.cohort.scans}

    @cached_property
    def by_name(self) -> dict[tuple[str, str], ScanSteps]:
        return {scan.overview.name: scan for scan in self.scans}

    def without(self, slides: Collection[str]) -> "CohortSteps":
        kept = tuple(steps for steps in self.scans if steps.scan.slide not in slides)
        cohort = replace(self.cohort, scans=tuple(steps.scan for steps in kept))
        return replace(self, cohort=cohort, scans=kept)

    def without_failed_transfers(self, store: Store) -> "CohortSteps":
        """As far as the store knows by now. Those scans count as unannotated."""

        def settled(scan: ScanSteps) -> ScanSteps:
            record = store.record(scan.transfer.key) if scan.transfer else None
            return replace(scan, transfer=None) if record and "failure" in record["facts"] else scan

        return replace(self, scans=tuple(map(settled, self.scans)))

    @cached_property
    def by_slide(self) -> dict[str, tuple[ReadOverview, ...]]:
        """Each slide's scans, in order of their scanners' names."""
        ordered = sorted((scan.overview for scan in self.scans), key=lambda scan: scan.name)
        return {slide: tuple(scans) for slide, scans in groupby(ordered, lambda s: s.scan.slide)}

    @cached_property
    def content(self) -> str:
        """Changes whenever the cohort's data do, or the way that we read them; with no setting."""
        rows = [
            [
                *s.overview.name,
                s.scan.patient,
                s.overview.image,
                f"{s.scan.mpp} {s.scan.fold}{s.overview.readers}",
            ]
            + [
                f"{m.file} {m.annotation_mpp} {m.reading.annotator} {m.is_prediction}{m.readers}"
                for m in s.masks
            ]
            for s in self.scans
        ]
        return digest([sorted(rows), ReadOverview.version, ReadMask.version])


def plan_reading(
    cohort: Cohort, inputs: Inputs, cache: Cache, folder: StudyFolder | None
) -> CohortSteps:
    strangers = [name for name in inputs.scanner if name not in cohort.scanners]
    if strangers and any(name not in inputs.scanner for name in cohort.scanners):
        raise UserError(
            f"The scanner settings name {', '.join(strangers)}, but the cohort's scanners are "
            f"{', '.join(cohort.scanners)}. Use the same names in both."
        )
    overviews = with_pixels(
        [_overview(scan, inputs, cache) for scan in cohort.scans], cache, folder
    )
    scans = [_scan_steps(overview, inputs, cache) for overview in overviews]
    conventions = decide_conventions(
        {mask.reading.path: mask.file for scan in scans for mask in scan.readings},
        {mask.reading.path: mask.file for scan in scans if (mask := scan.prediction)},
        inputs.labels,
        cache,
    )
    scans = [_with_rules(scan, conventions) for scan in scans]
    planned = tuple(_with_transfers(scans) if inputs.transfer else scans)
    return CohortSteps(cohort, planned, conventions, inputs.check_scans)


def _with_rules(steps: ScanSteps, conventions: tuple[Convention, Convention]) -> ScanSteps:
    def ruled(mask: ReadMask) -> ReadMask:
        return replace(mask, rule=conventions[mask.is_prediction].rules.get(mask.reading.path))

    readings, prediction = tuple(map(ruled, steps.readings)), steps.prediction
    return replace(steps, readings=readings, prediction=prediction and ruled(prediction))


def _with_transfers(scans: list[ScanSteps]) -> Iterator[ScanSteps]:
    """An unannotated scan takes the outlines of its slide's first annotated one."""
    drawn = {steps.scan.slide: steps.readings[0] for steps in reversed(scans) if steps.readings}
    for steps in scans:
        if not steps.readings and (mask := drawn.get(steps.scan.slide)):
            carried = TransferMask(steps.overview, mask, register(steps.overview, mask.of))
            yield replace(steps, transfer=carried)
        else:
            yield steps


def _overview(scan: Scan, inputs: Inputs, cache: Cache) -> ReadOverview:
    scanner = inputs.scanner.get(scan.scanner, ScannerSettings())
    return ReadOverview(
        scan=scan,
        name=(scan.slide, scan.scanner),
        image=(image := fingerprint(scan.image)),
        readers=revisions(scan.image, image, cache, is_annotation=False),
        mpp=scan.mpp,
        scanner=replace(scanner, annotation_origin="auto"),
        overview_mpp=inputs.overview_mpp,
        artefacts=inputs.artefacts,
    )


def _scan_steps(overview: ReadOverview, inputs: Inputs, cache: Cache) -> ScanSteps:
    scan, scanner = overview.scan, inputs.scanner.get(overview.scan.scanner, ScannerSettings())

    def mask(reading: Reading, is_prediction: bool = False) -> ReadMask:
        file, mpp = fingerprint(reading.path, whole=True), reading.annotation_mpp
        labels = inputs.labels if is_prediction else inputs.labels.for_role(is_prediction)
        readers = revisions(reading.path, file, cache, is_annotation=True)
        return ReadMask(overview, reading, file, mpp, labels, scanner, is_prediction, None, readers)

    prediction = mask(scan.prediction, is_prediction=True) if scan.prediction else None
    return ScanSteps(overview, tuple(map(mask, scan.readings)), prediction)
