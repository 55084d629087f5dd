"""The task that fits a normaliser to a source scanner."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

from scanvar_runner.colour.normalisers import Normaliser
from scanvar_runner.lazy import Loaded
from scanvar_runner.study.keys import UNKEYED
from scanvar_runner.study.reading import ReadMask
from scanvar_runner.study.task import Result, Task, Workspace

if TYPE_CHECKING:
    from scanvar_runner.cohort.frame import Frame


@dataclass(frozen=True, eq=False)
class FitReference(Task):
    kind: ClassVar = "reference"
    imports: ClassVar = ("colour.mosaic",)
    source: str = field(metadata=UNKEYED)
    fold: int = field(metadata=UNKEYED)
    normaliser: Normaliser
    masks: tuple[ReadMask, ...]
    margin_px: int | None
    seed: int

    @property
    def title(self) -> str:
        return f"fitting the colours of {self.source}, fold {self.fold}"

    @property
    def effort(self) -> float:
        return 0.01 * len(self.masks)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.colour.mosaic import build_mosaic

        samples = Loaded(self.masks, lambda mask: mask.labelled(work, self.margin_px))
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
