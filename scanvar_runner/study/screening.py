"""Keeps out of a study what would make its comparisons invalid: mismatched scans, and copies."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import ClassVar

from scanvar_runner.cohort.copies import copies
from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.scan import Scan
from scanvar_runner.study.reading import ReadOverview
from scanvar_runner.study.scan_tasks import CohortTasks, ScanTasks
from scanvar_runner.study.store import Store
from scanvar_runner.study.task import Result, Task, Workspace
from scanvar_runner.study.truth import ReadMask

_MOST_LEFT_OUT = 1 / 3  # of a scanner's shared slides; beyond it, the manifest itself is in doubt
_OVERRULE = "If they are right as they are, set check_scans=false."
_FIXES = {
    "slide": "Check the `slide` of both: an id means one glass slide on every scanner.",
    "pixel size": "Correct the `mpp` of one of them, or its `slide`.",
    "annotation": "Give each scan outlines of its own, or leave one's out and set transfer=true.",
}


@dataclass(frozen=True, eq=False)
class MatchScans(Task):
    """One slide's scans against the first that shows tissue."""

    kind: ClassVar = "pairing"
    imports: ClassVar = ("cohort.mismatches",)
    scans: tuple[ReadOverview, ...]
    truths: tuple[ReadMask | None, ...]

    @property
    def title(self) -> str:
        return f"matching the scans of {self.scans[0].scan.slide}"

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.cohort.mismatches import Seen, find_mismatch

        first, found = None, []
        for scan, truth in zip(self.scans, self.truths, strict=True):
            if box := work.facts(scan)["tissue_box"]:
                seen = Seen(scan.overview(work), box, truth.mask(work) if truth else None)
                first = first or (scan, seen)
                if first[0] is not scan and (mismatch := find_mismatch(first[1], seen)):
                    found.append(asdict(mismatch) | {"scanners": [scan.name[1], first[0].name[1]]})
        return Result({"mismatches": found})


@dataclass(frozen=True)
class Screening:
    problems: list[Problem]
    left_out: set[str]  # slides
    patients: dict[str, str]  # those whose slide is a copy, and the patient that they count as


def pairing_checks(data: CohortTasks) -> list[MatchScans]:
    def truth(scan: ReadOverview) -> ReadMask | None:
        return next(iter(data.by_name[scan.name].readings), None)

    slides = (scans for scans in data.by_slide.values() if len(scans) > 1 and data.is_checked)
    return [MatchScans(scans, tuple(map(truth, scans))) for scans in slides]


def screen(data: CohortTasks, store: Store) -> Screening:
    """As far as the store knows by now."""
    if not data.is_checked:
        return Screening([], set(), {})
    problems, left_out = _mismatches(data, store)
    read = [(t, record["facts"]) for t in data.scans if (record := store.record(t.overview.key))]
    read.sort(key=lambda entry: entry[0].overview.name)
    problems += _repeated(
        [(tasks, facts["pixels"]) for tasks, facts in read if facts["tissue_box"]]
    )

    textured = [(tasks.scan, facts["texture"]) for tasks, facts in read if facts["texture"]]
    refused = {problem.place for problem in problems if problem.is_error}
    patients: dict[str, str] = {}
    for own, first in copies([texture for _, texture in textured]) if textured else ():
        scan, twin = textured[own][0], textured[first][0]
        old, new = (patients.get(one.patient, one.patient) for one in (scan, twin))
        if old != new and not (
            {scan.place, twin.place} & refused or {scan.slide, twin.slide} & left_out
        ):
            patients = {name: new if now == old else now for name, now in patients.items()}
            patients[old] = new
            message = f"It shows the same tissue as {twin.place}, so both count as one patient."
            problems.append(Problem(scan.place, message, is_error=False))
    return Screening(problems, left_out, patients)


def _mismatches(data: CohortTasks, store: Store) -> tuple[list[Problem], set[str]]:
    """A slip costs its slide. A wrong pixel size, or slips throughout a scanner, stop the run."""
    found: dict[tuple[str, str], list[tuple[Scan, str]]] = defaultdict(list)
    shared: Counter[str] = Counter()
    for check in pairing_checks(data):
        shared.update(scan.name[1] for scan in check.scans)
        record = store.record(check.key)
        for mismatch in record["facts"]["mismatches"] if record else ():
            slide = check.scans[0].scan.slide
            scan, first = (data.by_name[slide, name].scan for name in mismatch["scanners"])
            cause = f"{mismatch['cause']} '{slide}' on {first.scanner} ({first.place})."
            found[scan.scanner, mismatch["kind"]].append((scan, cause))

    problems = []
    for (scanner, kind), own in found.items():
        count = sum(len(scans) for (name, _), scans in found.items() if name == scanner)
        if kind == "pixel size" or count > _MOST_LEFT_OUT * shared[scanner]:
            (scan, cause), *others = own
            slides = listing([other.slide for other, _ in others])
            more = f" The like goes for {slides} on {scanner}." if others else ""
            problems.append(Problem(scan.place, f"{cause}{more} {_FIXES[kind]} {_OVERRULE}"))
        else:
            advice = f"The slide is left out on all scanners. {_FIXES[kind]} {_OVERRULE}"
            problems += [Problem(scan.place, f"{cause} {advice}", False) for scan, cause in own]
    return problems, {scan.slide for own in found.values() for scan, _ in own}


def _repeated(scans: list[tuple[ScanTasks, str]]) -> Iterator[Problem]:
    """Each comes with a digest of its pixels."""
    firsts: dict[str, Scan] = {}
    for tasks, pixels in scans:
        scan, twin = tasks.scan, firsts.setdefault(pixels, tasks.scan)
        message = f"Its image has the same content as that of {twin.place}"
        if twin.slide != scan.slide:
            yield Problem(scan.place, f"{message}, so one slide would count twice. Delete one.")
        elif twin is not scan:
            yield Problem(scan.place, f"{message}, so they cannot differ by scanner.", False)
