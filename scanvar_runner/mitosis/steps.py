"""A cohort of crops as the steps that cut it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from scanvar_runner.cohort.fingerprint import fingerprint, stamp_if_sampled
from scanvar_runner.engine.cache import Cache
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.engine.keys import digest
from scanvar_runner.engine.step import Cost, Result, Step, Workspace
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.cohort import BACKGROUND, CropCohort, CropInputs, Part, Source
from scanvar_runner.options import ADDED, UNKEYED


class CutCrops(Step):
    """One part of a case. Its facts name and label its `crops`, in order."""

    kind: ClassVar = "crops"
    imports: ClassVar = ("mitosis.cutting",)
    part: Part = field(metadata=UNKEYED)
    sources: tuple[Source, ...]
    images: tuple[str, ...]  # their fingerprints
    side_px: int
    background_share: float
    wholes: tuple[str, ...] = field(default=(), metadata=ADDED)  # of those that were only sampled

    @property
    def title(self) -> str:
        return f"cutting the crops of case {self.part.case}"

    @property
    def effort(self) -> float:
        return sum(0.002 + 1e-8 * math.prod(source.size_px or [0]) for source in self.sources)

    def cost(self, hardware: Hardware, timed: dict[object, Cost]) -> Cost:
        crops = self.part.counts.total() * (1 + self.background_share)
        return Cost(self.effort, crops * self.side_px**2 * 3)

    @property
    def expected_crops(self) -> float:
        """Before it has run. An image may have room for less background."""
        return self.part.counts.total() * (1 + self.background_share)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.mitosis.cutting import centred, cut

        names, labels, crops = [], [], []
        for source, image in zip(self.sources, self.images, strict=True):
            rng = np.random.default_rng(int(image, 16))
            for mark, crop in cut(source, self.side_px, self.background_share, rng):
                names.append(f"{source.name} {mark.name}".strip())
                labels.append(mark.label)
                crops.append(crop)
        side_px, smallest = min(zip(map(len, crops), names, strict=True))
        facts = {"names": names, "labels": labels, "side_px": side_px, "smallest": smallest}
        return Result(facts, {"crops": np.concatenate([centred(c[None], side_px) for c in crops])})

    def crops(self, work: Workspace, side_px: int) -> np.ndarray:
        """(n, side, side, 3) uint8."""
        from scanvar_runner.mitosis.cutting import centred

        return np.ascontiguousarray(centred(work.load(self).arrays["crops"], side_px))


Cuts = tuple[CutCrops, ...]


def class_numbers(cuts: Sequence[CutCrops], classes: Sequence[str], work: Workspace) -> np.ndarray:
    return np.array([classes.index(label) for cut in cuts for label in work.facts(cut)["labels"]])


def require_classes(labels: np.ndarray, classes: Sequence[str]) -> None:
    if absent := [name for number, name in enumerate(classes) if number not in labels]:
        raise UserError(f"No training case has a crop of '{absent[0]}'. Add some.")


@dataclass(frozen=True)
class CropSteps:
    cohort: CropCohort
    inputs: CropInputs
    cuts: tuple[CutCrops, ...]  # of the parts whose files are there

    @property
    def checks(self) -> list[Step]:
        return list(self.cuts)

    @property
    def images(self) -> list[str]:
        return sorted(image for cut in self.cuts for image in cut.images)

    @property
    def patients(self) -> dict[str, str]:
        return {part.case: part.case for part in self.cohort.parts}

    @cached_property
    def classes(self) -> tuple[str, ...]:
        labels = {label for part in self.cohort.parts for label in part.counts}
        has_background = any(cut.background_share for cut in self.cuts)
        return tuple(sorted(labels | {BACKGROUND} if has_background else labels))

    @cached_property
    def content(self) -> str:
        """Changes whenever the cohort's data do, and with no setting."""
        return digest(
            [
                [
                    part.case,
                    part.tumour or part.domain,
                    part.scanner,
                    c.images + c.wholes,
                    c.settings["sources"],
                ]
                for c in self.cuts
                for part in [c.part]
            ]
        )


def plan_cutting(cohort: CropCohort, inputs: CropInputs, cache: Cache) -> CropSteps:
    cuts = []
    for part in cohort.parts:
        images = tuple(fingerprint(source.path) for source in part.sources if source.path)
        share = inputs.background_share if part.sources[0].is_field else 0
        if len(images) == len(part.sources):
            cuts.append(
                CutCrops(
                    part,
                    part.sources,
                    images,
                    inputs.cut_px,
                    share,
                    tuple(_wholes(part, images, cache)),
                )
            )
    return CropSteps(cohort, inputs, tuple(cuts))


def _wholes(part: Part, images: Sequence[str], cache: Cache) -> Iterator[str]:
    """A large image is hashed whole whenever its size or times change."""
    for source, image in zip(part.sources, images, strict=True):
        if source.path and (stamp := stamp_if_sampled(source.path)):
            yield cache.get([image, stamp], partial(fingerprint, source.path, whole=True))
