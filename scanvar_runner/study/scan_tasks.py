"""A cohort as the tasks that read it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import ClassVar

from scanvar_runner.cohort.annotations.convention import Convention
from scanvar_runner.cohort.fingerprint import fingerprint
from scanvar_runner.cohort.scan import Cohort, Reading, Scan, ScannerSettings
from scanvar_runner.errors import UserError
from scanvar_runner.study.aligning import TransferMask, register
from scanvar_runner.study.cache import Cache
from scanvar_runner.study.conventions import decide_conventions
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest
from scanvar_runner.study.large_slides import with_pixels
from scanvar_runner.study.reading import ReadOverview
from scanvar_runner.study.settings import Inputs
from scanvar_runner.study.store import Store
from scanvar_runner.study.task import Task
from scanvar_runner.study.truth import ReadMask, Truth


@dataclass(frozen=True)
class ScanTasks:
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
class CohortTasks:
    table: ClassVar = "scans"  # that describes it
    cohort: Cohort
    scans: tuple[ScanTasks, ...]  # in the cohort's order
    conventions: tuple[Convention, ...] = ()  # of its annotations and of its predictions
    is_checked: bool = True  # for mismatched scans and copies

    @property
    def decisions(self) -> list[str]:
        """Sentences that say what its annotations and predictions were taken to mean."""
        return [convention.sentence for convention in self.conventions if convention.sentence]

    @property
    def goals(self) -> list[Task]:
        tasks = ((scan.overview, *scan.masks, scan.transfer) for scan in self.scans)
        return [task for own in tasks for task in own if task]

    @property
    def images(self) -> list[str]:
        return sorted(scan.overview.image for scan in self.scans)

    @property
    def patients(self) -> dict[str, str]:
        """By slide."""
        return {scan.slide: scan.patient for scan in self.cohort.scans}

    @cached_property
    def by_name(self) -> dict[tuple[str, str], ScanTasks]:
        return {scan.overview.name: scan for scan in self.scans}

    def without(self, slides: Collection[str]) -> "CohortTasks":
        kept = tuple(tasks for tasks in self.scans if tasks.scan.slide not in slides)
        cohort = replace(self.cohort, scans=tuple(tasks.scan for tasks in kept))
        return replace(self, cohort=cohort, scans=kept)

    def without_failed_transfers(self, store: Store) -> "CohortTasks":
        """As far as the store knows by now. Those scans count as unannotated."""

        def settled(scan: ScanTasks) -> ScanTasks:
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
            [*s.overview.name, s.scan.patient, s.overview.image, f"{s.scan.mpp} {s.scan.fold}"]
            + [
                f"{m.file} {m.annotation_mpp} {m.reading.annotator} {m.is_prediction}"
                for m in s.masks
            ]
            for s in self.scans
        ]
        return digest([sorted(rows), ReadOverview.version, ReadMask.version])


def plan_reading(
    cohort: Cohort, inputs: Inputs, cache: Cache, folder: StudyFolder | None
) -> CohortTasks:
    strangers = [name for name in inputs.scanner if name not in cohort.scanners]
    if strangers and any(name not in inputs.scanner for name in cohort.scanners):
        raise UserError(
            f"The scanner settings name {', '.join(strangers)}, but the cohort's scanners are "
            f"{', '.join(cohort.scanners)}. Use the same names in both."
        )
    overviews = with_pixels([_overview(scan, inputs) for scan in cohort.scans], cache, folder)
    scans = [_scan_tasks(overview, inputs) for overview in overviews]
    conventions = decide_conventions(
        {mask.reading.path: mask.file for scan in scans for mask in scan.readings},
        {mask.reading.path: mask.file for scan in scans if (mask := scan.prediction)},
        inputs.labels,
        cache,
    )
    scans = [_with_rules(scan, conventions) for scan in scans]
    planned = tuple(_with_transfers(scans) if inputs.transfer else scans)
    return CohortTasks(cohort, planned, conventions, inputs.check_scans)


def _with_rules(tasks: ScanTasks, conventions: tuple[Convention, Convention]) -> ScanTasks:
    def ruled(mask: ReadMask) -> ReadMask:
        return replace(mask, rule=conventions[mask.is_prediction].rules.get(mask.reading.path))

    readings, prediction = tuple(map(ruled, tasks.readings)), tasks.prediction
    return replace(tasks, readings=readings, prediction=prediction and ruled(prediction))


def _with_transfers(scans: list[ScanTasks]) -> Iterator[ScanTasks]:
    """An unannotated scan takes the outlines of its slide's first annotated one."""
    drawn = {tasks.scan.slide: tasks.readings[0] for tasks in reversed(scans) if tasks.readings}
    for tasks in scans:
        if not tasks.readings and (mask := drawn.get(tasks.scan.slide)):
            carried = TransferMask(tasks.overview, mask, register(tasks.overview, mask.of))
            yield replace(tasks, transfer=carried)
        else:
            yield tasks


def _overview(scan: Scan, inputs: Inputs) -> ReadOverview:
    scanner = inputs.scanner.get(scan.scanner, ScannerSettings())
    return ReadOverview(
        scan=scan,
        name=(scan.slide, scan.scanner),
        image=fingerprint(scan.image),
        mpp=scan.mpp,
        scanner=replace(scanner, annotation_origin="auto"),
        overview_mpp=inputs.overview_mpp,
        artefacts=inputs.artefacts,
    )


def _scan_tasks(overview: ReadOverview, inputs: Inputs) -> ScanTasks:
    scan, scanner = overview.scan, inputs.scanner.get(overview.scan.scanner, ScannerSettings())

    def mask(reading: Reading, is_prediction: bool = False) -> ReadMask:
        file, mpp = fingerprint(reading.path, whole=True), reading.annotation_mpp
        labels = inputs.labels if is_prediction else inputs.labels.for_role(is_prediction)
        return ReadMask(overview, reading, file, mpp, labels, scanner, is_prediction)

    prediction = mask(scan.prediction, is_prediction=True) if scan.prediction else None
    return ScanTasks(overview, tuple(map(mask, scan.readings)), prediction)
