"""The task that fits a normaliser to a source scanner."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from scanvar_runner.colour.normalisers import Normaliser
from scanvar_runner.lazy import Loaded
from scanvar_runner.options import UNKEYED
from scanvar_runner.study.reading import ReadOverview, Truth
from scanvar_runner.study.task import Place, Result, Task, Workspace

if TYPE_CHECKING:
    from scanvar_runner.cohort.frame import Frame


@dataclass(frozen=True, eq=False)
class FitReference(Task):
    """Its arrays are what the normaliser needs to know, and a `mosaic` to look at if it has one."""

    kind: ClassVar = "reference"
    place: Place = field(metadata=UNKEYED)
    normaliser: Normaliser
    margin_px: int | None

    @property
    def title(self) -> str:
        return f"fitting the colours of {self.place.source}, fold {self.place.fold}"


@dataclass(frozen=True, eq=False)
class FitMosaic(FitReference):
    imports: ClassVar = ("colour.mosaic",)
    labelled: tuple[Truth, ...]
    unlabelled: tuple[ReadOverview, ...]  # only where the cohort has no annotations at all
    seed: int

    @property
    def effort(self) -> float:
        return 0.01 * len(self.labelled + self.unlabelled)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.colour.mosaic import build_mosaic

        def sample(scan: Truth | ReadOverview) -> "tuple[Frame, np.ndarray | None]":
            if isinstance(scan, Truth):
                return scan.labelled(work, self.margin_px)
            return scan.frame(work, self.margin_px), None

        samples = Loaded(self.labelled + self.unlabelled, sample)
        mosaic = build_mosaic(samples, self.normaliser.mosaic, self.seed)
        return Result({}, self.normaliser.reference(mosaic) | {"mosaic": mosaic.rgb})


def normalising(
    reference: FitReference | None, work: Workspace
) -> Callable[["Frame"], "Frame | None"]:
    """Maps a frame to the reference's colours, if there is one; to None if it is too blank."""
    if reference is None:
        return lambda frame: frame
    fitted = work.load(reference).arrays

    def normalise(frame: "Frame") -> "Frame | None":
        picture = reference.normaliser.apply(frame, fitted)
        return None if picture is None else replace(frame, rgb=picture.rgb, glass=picture.glass)

    return normalise
