"""Keeps out of a study what would make its comparisons invalid: mismatched scans, and copies."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from scanvar_runner.cohort.copies import copies
from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.scan import Scan
from scanvar_runner.engine.store import Store
from scanvar_runner.rows import Row
from scanvar_runner.scans.steps import CohortSteps, ScanSteps

_MOST_LEFT_OUT = 1 / 3  # of a scanner's shared slides; beyond it, the manifest itself is in doubt
_ODD_SIZE = 4
_OVERRULE = "If they are right as they are, set check_scans=false."
_FIXES = {
    "doubt": "It is kept, as its shapes agree. Check on the contact sheet that it is that slide.",
    "slide": "Check the `slide` of both: an id means one glass slide on every scanner.",
    "pixel size": "Correct the `mpp` of one of them, or its `slide`.",
    "annotation": "Give each scan outlines of its own, or leave one's out and set transfer=true.",
}


@dataclass(frozen=True)
class Screening:
    problems: list[Problem]
    left_out: set[str]  # slides
    patients: dict[str, str]  # those whose slide is a copy, and the patient that they count as


def screen(data: CohortSteps, store: Store) -> Screening:
    """As far as the store knows by now."""
    if not data.is_checked:
        return Screening([], set(), {})
    problems, left_out = _mismatches(data, store)
    read = [(t, record["facts"]) for t in data.scans if (record := store.record(t.overview.key))]
    read.sort(key=lambda entry: entry[0].overview.name)
    with_tissue = [(steps, facts) for steps, facts in read if facts["tissue_box"]]
    problems += _repeated_files([steps for steps, _ in with_tissue])
    problems += _odd_sizes(read)
    problems += _misfitting_scanners(data, store)

    refused = {problem.place for problem in problems if problem.is_error}
    usable = [(t.scan, f) for t, f in with_tissue if t.scan.place not in refused]
    patients: dict[str, str] = {}
    for scan, twin in _copies([entry for entry in usable if entry[0].slide not in left_out]):
        old, new = (patients.get(one.patient, one.patient) for one in (scan, twin))
        if old != new:
            patients = {name: new if now == old else now for name, now in patients.items()}
            patients[old] = new
            message = f"It is the same picture as {twin.place}, so both count as one patient."
            problems.append(Problem(scan.place, message, is_error=False))
    return Screening(problems, left_out, patients)


def _copies(scans: list[tuple[Scan, Row]]) -> Iterator[tuple[Scan, Scan]]:
    """Pictures saved twice, with or without loss. Each scan comes with its overview's facts."""
    firsts: dict[str, Scan] = {}
    yield from ((scan, firsts.setdefault(facts["pixels"], scan)) for scan, facts in scans)
    if textured := [(scan, facts["texture"]) for scan, facts in scans if facts["texture"]]:
        pairs = copies([texture for _, texture in textured])
        yield from ((textured[own][0], textured[first][0]) for own, first in pairs)


def _misfitting_scanners(data: CohortSteps, store: Store) -> Iterator[Problem]:
    """For scans with no twin. Fatty nodes would be on every scanner, and not on one alone."""
    pale = defaultdict(list)
    for steps in data.scans:
        record = store.record(steps.readings[0].key) if steps.readings else None
        if record and record["facts"]["nodes"] and len(data.by_slide[steps.scan.slide]) == 1:
            pale[steps.scan.scanner].append(record["facts"].get("is_pale", False))
    for scanner, own in pale.items():
        others = [one for name, each in pale.items() if name != scanner for one in each]
        if sum(own) > max(len(own) / 2, 3) and others and sum(others) < len(others) / 10:
            yield Problem(
                "cohort",
                f"On {scanner}, {sum(own)} of {len(own)} annotations lie mostly off the stained "
                "tissue, unlike on the other scanners. Look at the contact sheets of action=check "
                f"for a mirror image, a turn or a shift. {_OVERRULE}",
            )


def _odd_sizes(scans: list[tuple[ScanSteps, Row]]) -> Iterator[Problem]:
    """A thumbnail among slides has another pixel size too, but their extent."""
    by_scanner = defaultdict(list)
    for steps, facts in scans:
        mpp, side_px = facts["geometry"]["mpp"][0], max(facts["geometry"]["bounds_px"][2:])
        by_scanner[steps.scan.scanner].append((steps.scan, mpp, mpp * side_px))
    for own in (own for own in by_scanner.values() if len(own) > 2):
        usual_mpp, usual_um = median(mpp for _, mpp, _ in own), median(um for _, _, um in own)
        for scan, mpp, side_um in own:
            ratios = sorted([mpp / usual_mpp, side_um / usual_um])
            if ratios[0] > _ODD_SIZE or ratios[1] < 1 / _ODD_SIZE:
                yield Problem(
                    scan.place,
                    f"At {mpp:.3g} µm/px it is {side_um / 1000:.3g} mm long, where its scanner's "
                    f"others have about {usual_mpp:.3g} and {usual_um / 1000:.3g}. Correct its "
                    f"`mpp`. {_OVERRULE}",
                )


def _mismatches(data: CohortSteps, store: Store) -> tuple[list[Problem], set[str]]:
    """A slip costs its slide. A wrong pixel size, or slips throughout a scanner, stop the run."""
    found: dict[tuple[str, str], list[tuple[Scan, str]]] = defaultdict(list)
    shared: Counter[str] = Counter()
    problems = []
    for check in data.pairings:
        shared.update(scan.name[1] for scan in check.scans)
        record = store.record(check.key)
        for mismatch in record["facts"]["mismatches"] if record else ():
            slide = check.scans[0].scan.slide
            scan, first = (data.by_name[slide, name].scan for name in mismatch["scanners"])
            cause = f"{mismatch['cause']} '{slide}' on {first.scanner} ({first.place})."
            if mismatch["kind"] == "doubt":
                problems.append(Problem(scan.place, f"{cause} {_FIXES['doubt']}", is_error=False))
            else:
                found[scan.scanner, mismatch["kind"]].append((scan, cause))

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


def _repeated_files(scans: list[ScanSteps]) -> Iterator[Problem]:
    firsts: dict[str, Scan] = {}
    for steps in scans:
        scan, twin = steps.scan, firsts.setdefault(steps.overview.image, steps.scan)
        message = f"Its image has the same content as that of {twin.place}"
        if twin.slide != scan.slide:
            yield Problem(scan.place, f"{message}, so one slide would count twice. Delete one.")
        elif twin is not scan:
            yield Problem(scan.place, f"{message}, so they cannot differ by scanner.", False)
