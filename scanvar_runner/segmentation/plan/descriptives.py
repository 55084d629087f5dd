"""Steps that describe a cohort itself: its observers' agreement and its scanners' looks."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import reduce
from itertools import combinations
from operator import or_
from typing import ClassVar

from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.rows import Row
from scanvar_runner.scans.aligning import Register, register
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.scans.steps import CohortSteps
from scanvar_runner.scans.truth import ReadMask
from scanvar_runner.segmentation.plan.scoring import scored_extent
from scanvar_runner.study.plan import Descriptives


class CompareReadings(Step):
    kind: ClassVar = "agreement"
    version: ClassVar = 2
    imports: ClassVar = ("analysis.metrics",)
    first: ReadMask
    second: ReadMask
    siblings: tuple[ReadOverview, ...]

    @property
    def title(self) -> str:
        return f"comparing readings of {self.first.scan.slide}"

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.analysis.metrics import score

        masks = self.first.mask(work), self.second.mask(work)
        spacing_um = self.first.of.geometry(work).spacing_um
        each = (reading.ignored(work) for reading in (self.first, self.second))
        areas = [area for area in each if area is not None]
        ignored = reduce(or_, areas) if areas else None
        extent = scored_extent(self.first.of, self.siblings, ignored, work)
        return Result(asdict(score(*masks, spacing_um, extent, ignored)))


class EstimateStains(Step):
    kind: ClassVar = "stains"
    imports: ClassVar = ("colour.stains",)
    scan: ReadOverview

    @property
    def title(self) -> str:
        return "estimating the stains of {} on {}".format(*self.scan.name)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.cohort.frame import USUAL_MARGIN_PX
        from scanvar_runner.colour.stains import macenko_stains

        frame = self.scan.frame(work, USUAL_MARGIN_PX)
        stains = macenko_stains(frame)
        vectors = {"glass": frame.glass} | (
            {} if stains is None else {"h": stains[0], "e": stains[1]}
        )
        facts = {
            f"{name}_{channel}": float(value)
            for name, vector in vectors.items()
            for channel, value in zip("rgb", vector, strict=True)
        }
        return Result(facts | {"note": "too blank to fit" if stains is None else ""})


class CompareScans(Step):
    kind: ClassVar = "similarity"
    imports: ClassVar = ("cohort.registration", "analysis.similarity")
    registration: Register

    @property
    def title(self) -> str:
        return f"comparing scans of {self.registration.fixed.scan.slide}"

    @property
    def effort(self) -> float:
        return 0.05

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.analysis.similarity import ms_ssim, scale_count
        from scanvar_runner.colour.tissue import glass_colour, tissue_mask

        pair = self.registration
        if (found := pair.onto(pair.fixed, work)) is None:
            return Result({"note": work.facts(pair)["failure"]})
        fixed, moving = pair.fixed.overview(work), pair.moving.overview(work)
        fixed_tissue, moving_tissue = (
            tissue_mask(scan.rgb, scan.scanned, glass_colour(scan.rgb, scan.scanned))
            for scan in (fixed, moving)
        )
        shape = fixed.scanned.shape
        where = found.overlap(fixed, moving) & (fixed_tissue | found.warp(moving_tissue, shape))
        similarity = ms_ssim(fixed.rgb, found.warp(moving.rgb, shape), where)
        return Result(
            {
                "ms_ssim": similarity,
                "scales": scale_count(where),
                "registration_quality": found.quality,
            }
        )


def plan_agreement(data: CohortSteps) -> Descriptives:
    pairs = list(_reading_pairs(data))
    return {"agreement": pairs} if pairs else {}


def plan_profiles(data: CohortSteps) -> Descriptives:
    stains = [
        ({"slide": s.scan.slide, "scanner": s.scan.scanner}, EstimateStains(s.overview))
        for s in data.scans
    ]
    similarity = [
        (
            {"slide": slide, "scanner_a": a.scan.scanner, "scanner_b": b.scan.scanner},
            CompareScans(register(a, b)),
        )
        for slide, scans in data.by_slide.items()
        for a, b in combinations(scans, 2)
    ]
    return {"stains": stains, "similarity": similarity}


def _reading_pairs(data: CohortSteps) -> Iterator[tuple[Row, Step]]:
    for steps in data.scans:
        scan = steps.scan
        for first, second in combinations(steps.readings, 2):
            a, b = first.reading.annotator, second.reading.annotator
            about = {"slide": scan.slide, "scanner": scan.scanner, "patient": scan.patient}
            about |= {"annotator_a": a, "annotator_b": b}
            about["kind"] = "intra-observer" if a == b else "inter-observer"
            yield (about, CompareReadings(first, second, data.by_slide[scan.slide]))
