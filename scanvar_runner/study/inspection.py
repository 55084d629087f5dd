"""Reads a whole cohort, and gathers what is wrong with it and a row of facts for each scan."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scanvar_runner.analysis.rows import Row
from scanvar_runner.cohort.checks import missing_scans
from scanvar_runner.cohort.problems import Problem
from scanvar_runner.cohort.resolution import WrongResolution, resolution_problem
from scanvar_runner.study.runner import Failure, Runner
from scanvar_runner.study.scan_tasks import CohortTasks, ScanTasks
from scanvar_runner.study.screening import pairing_checks, screen


@dataclass(frozen=True)
class Inspection:
    scans: list[Row]
    problems: list[Problem]


def inspect(
    data: CohortTasks,
    runner: Runner,
    listing_problems: Sequence[Problem] = (),
) -> Inspection:
    """`listing_problems` are those of the manifest; a row that they rule out keeps its place."""
    checks = pairing_checks(data)
    failures = runner.run([*data.goals, *checks])
    failed = {failure.task.key: failure.message for failure in failures}
    rows, problems = [], list(listing_problems)
    for tasks in data.scans:
        scan = tasks.scan
        row: Row = {"slide": scan.slide, "scanner": scan.scanner, "patient": scan.patient}
        rows.append(row | {"place": scan.place})
        if tasks.overview.key in failed:
            problems.append(Problem(scan.place, failed[tasks.overview.key]))
            continue
        problems += _scan_problems(tasks, failed, runner)
        truth = {}
        if tasks.truth and (record := runner.folder.store.record(tasks.truth.key)):
            truth = record["facts"]
        if "failure" in truth:
            message = f"Its outlines were not transferred, so it is not scored. {truth['failure']}"
            problems.append(Problem(scan.place, message, is_error=False))
        rows[-1] |= _measurements(tasks, truth, runner)
    problems += [problem for convention in data.conventions for problem in convention.problems]
    problems += missing_scans([tasks.scan for tasks in data.scans])
    problems += screen(data, runner.folder.store).problems
    problems += [Problem(c.scans[0].scan.place, failed[c.key]) for c in checks if c.key in failed]
    if resolution := _resolution_problem(data, failures, runner):
        # At a resolution that is of no use, whatever else was found follows from it.
        problems = [*(listing_problems if resolution.is_error else problems), resolution]

    places = {problem.place for problem in problems} - {row["place"] for row in rows}
    rows += [{"place": place} for place in sorted(places - {"cohort"})]
    messages = defaultdict(list)
    for problem in problems:
        messages[problem.place].append(problem.message)
    return Inspection(
        [row | {"problem": " ".join(messages[row["place"]])} for row in rows], problems
    )


def _resolution_problem(
    data: CohortTasks, failures: Sequence[Failure], runner: Runner
) -> Problem | None:
    refusals = (failure.error for failure in failures)
    sizes = [(e.size_um, e.mpp) for e in refusals if isinstance(e, WrongResolution)]
    for overview in (t.overview for t in data.scans if runner.folder.store.has(t.overview)):
        geometry = overview.geometry(runner)
        sizes.append((geometry.size_um, max(geometry.mpp)))
    return resolution_problem(sizes, data.scans[0].overview.overview_mpp) if sizes else None


def _scan_problems(tasks: ScanTasks, failed: dict[str, str], runner: Runner) -> Iterator[Problem]:
    place = tasks.scan.place
    if runner.facts(tasks.overview)["tissue_box"] is None:
        yield Problem(place, "No tissue is visible. The scan is kept.", is_error=False)
    if tasks.transfer and tasks.transfer.key in failed:
        yield Problem(place, failed[tasks.transfer.key])
    for mask in tasks.masks:
        if mask.key in failed:
            yield Problem(place, failed[mask.key])
        else:
            yield from (Problem(place, text, False) for text in runner.facts(mask)["warnings"])


def _measurements(tasks: ScanTasks, truth: Row, runner: Runner) -> Row:
    geometry = tasks.overview.geometry(runner)
    return {
        "mpp": geometry.mpp[0],
        "mpp_y": geometry.mpp[1],
        "mpp_from": geometry.mpp_from,
        "width_px": geometry.level0_px[0],
        "height_px": geometry.level0_px[1],
        "overview_mpp": tasks.overview.overview_mpp,
        "overview_width_px": geometry.overview_px[0],
        "overview_height_px": geometry.overview_px[1],
        "icc": tasks.overview.scanner.icc,
        "scanned_mm2": runner.facts(tasks.overview)["scanned_mm2"],
        "annotated_mm2": truth.get("annotated_mm2"),
        "annotated_unscanned_mm2": truth.get("unscanned_mm2"),
        "nodes": truth.get("nodes"),
        "truth": tasks.truth.origin if tasks.truth and "nodes" in truth else "",
    } | runner.facts(tasks.overview).get("artefacts", {})
