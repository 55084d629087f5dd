"""Reads a whole cohort, and gathers what is wrong with it and a row of facts for each scan."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scanvar_runner.cohort.checks import missing_scans
from scanvar_runner.cohort.problems import Problem
from scanvar_runner.cohort.resolution import WrongResolution, resolution_problem
from scanvar_runner.engine.runner import Failure, Runner
from scanvar_runner.rows import Row
from scanvar_runner.scans.screening import screen
from scanvar_runner.scans.steps import CohortSteps, ScanSteps
from scanvar_runner.study.session import Inspection


def inspect(
    data: CohortSteps, runner: Runner, listing_problems: Sequence[Problem] = ()
) -> Inspection:
    """`listing_problems` are those of the manifest; a row that they rule out keeps its place."""
    checks, failures = data.pairings, runner.run(data.checks)
    failed = {failure.step.key: failure.message for failure in failures}
    rows, problems = [], list(listing_problems)
    for steps in data.scans:
        scan = steps.scan
        row: Row = {"slide": scan.slide, "scanner": scan.scanner, "patient": scan.patient}
        rows.append(row | {"place": scan.place})
        if steps.overview.key in failed:
            problems.append(Problem(scan.place, failed[steps.overview.key]))
            continue
        problems += _scan_problems(steps, failed, runner)
        truth = {}
        if steps.truth and (record := runner.folder.store.record(steps.truth.key)):
            truth = record["facts"]
        if "failure" in truth:
            message = f"Its outlines were not transferred, so it is not scored. {truth['failure']}"
            problems.append(Problem(scan.place, message, is_error=False))
        rows[-1] |= _measurements(steps, truth, runner)
    problems += [problem for convention in data.conventions for problem in convention.problems]
    problems += missing_scans([steps.scan for steps in data.scans])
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
    data: CohortSteps, failures: Sequence[Failure], runner: Runner
) -> Problem | None:
    refusals = (failure.error for failure in failures)
    sizes = [(e.size_um, e.mpp) for e in refusals if isinstance(e, WrongResolution)]
    for overview in (t.overview for t in data.scans if runner.folder.store.has(t.overview)):
        geometry = overview.geometry(runner)
        sizes.append((geometry.size_um, max(geometry.mpp)))
    return resolution_problem(sizes, data.scans[0].overview.overview_mpp) if sizes else None


def _scan_problems(steps: ScanSteps, failed: dict[str, str], runner: Runner) -> Iterator[Problem]:
    place = steps.scan.place
    if runner.facts(steps.overview)["tissue_box"] is None:
        yield Problem(place, "No tissue is visible. The scan is kept.", is_error=False)
    if steps.transfer and steps.transfer.key in failed:
        yield Problem(place, failed[steps.transfer.key])
    for mask in steps.masks:
        if mask.key in failed:
            yield Problem(place, failed[mask.key])
        else:
            yield from (Problem(place, text, False) for text in runner.facts(mask)["warnings"])


def _measurements(steps: ScanSteps, truth: Row, runner: Runner) -> Row:
    geometry = steps.overview.geometry(runner)
    return {
        "mpp": geometry.mpp[0],
        "mpp_y": geometry.mpp[1],
        "mpp_from": geometry.mpp_from,
        "width_px": geometry.level0_px[0],
        "height_px": geometry.level0_px[1],
        "overview_mpp": steps.overview.overview_mpp,
        "overview_width_px": geometry.overview_px[0],
        "overview_height_px": geometry.overview_px[1],
        "icc": steps.overview.scanner.icc,
        "scanned_mm2": runner.facts(steps.overview)["scanned_mm2"],
        "annotated_mm2": truth.get("annotated_mm2"),
        "annotated_unscanned_mm2": truth.get("unscanned_mm2"),
        "nodes": truth.get("nodes"),
        "truth": steps.truth.origin if steps.truth and "nodes" in truth else "",
    } | runner.facts(steps.overview).get("artefacts", {})
