"""Steps that rest on registering two scans of one slide."""

from dataclasses import asdict
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.scans.truth import ReadMask, Truth, mask_result

if TYPE_CHECKING:
    from scanvar_runner.cohort.registration import Registration


class Register(Step):
    """That two scans cannot be aligned is a result, with its cause in `failure`."""

    kind: ClassVar = "registration"
    imports: ClassVar = ("cohort.registration",)
    fixed: ReadOverview
    moving: ReadOverview

    @property
    def title(self) -> str:
        return "registering {} on {} and {}".format(*self.fixed.name, self.moving.scan.scanner)

    @property
    def effort(self) -> float:
        return 0.05

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.cohort import registration

        try:
            found = registration.register(self.fixed.overview(work), self.moving.overview(work))
        except registration.RegistrationFailed as failure:
            return Result({"failure": str(failure)})
        return Result(asdict(found))

    def other(self, scan: ReadOverview) -> ReadOverview:
        return self.moving if scan.key == self.fixed.key else self.fixed

    def onto(self, scan: ReadOverview, work: Workspace) -> "Registration | None":
        """The map from the other scan to this one."""
        from scanvar_runner.cohort.registration import Registration

        facts = work.facts(self)
        if "failure" in facts:
            return None
        top, bottom = facts["matrix"]
        found = Registration((tuple(top), tuple(bottom)), facts["quality"])
        return found if scan.key == self.fixed.key else found.inverse()


def register(first: ReadOverview, second: ReadOverview) -> Register:
    """One step for a pair, whichever way round it is wanted."""
    return Register(*sorted((first, second), key=lambda scan: scan.name))


class TransferMask(Truth):
    """An annotation carried over from another scan of the slide.

    Nothing is known of what that scan lacks, so only the part that both recorded is scored.
    """

    kind: ClassVar = "transfer"
    version: ClassVar = 2
    imports: ClassVar = ("cohort.registration", "analysis.metrics")
    origin: ClassVar = "transferred"
    drawn: ReadMask
    registration: Register

    @property
    def title(self) -> str:
        return "transferring the outlines of {} to {}".format(*self.of.name)

    def run(self, work: Workspace) -> Result:
        found = self.registration.onto(self.of, work)
        if found is None:
            return Result({"failure": work.facts(self.registration)["failure"]})
        overview = self.of.overview(work)
        seen = found.overlap(overview, self.drawn.of.overview(work))
        drawn = self.drawn.ignored(work)
        ignored = np.zeros_like(seen) if drawn is None else found.warp(drawn, seen.shape)
        mask = found.warp(self.drawn.mask(work), seen.shape) & seen & ~ignored
        stored = mask_result(mask, ignored, seen, overview)
        return Result(stored.facts, {**stored.arrays, "known": seen})

    def seen(self, work: Workspace) -> np.ndarray:
        return work.load(self).arrays["known"]


class MatchScans(Step):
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
