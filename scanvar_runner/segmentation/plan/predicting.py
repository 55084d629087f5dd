"""Steps that predict masks for some scans of one scanner."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from scanvar_runner.colour.probes import Probe
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.scans.normalising import FitReference, normalising
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.scans.truth import ReadMask
from scanvar_runner.segmentation.methods import Untrained
from scanvar_runner.segmentation.plan.training import Train
from scanvar_runner.training.model_file import ModelFile

if TYPE_CHECKING:
    from scanvar_runner.cohort.frame import Frame

Segment = Callable[["Frame"], np.ndarray]


def as_seen(
    frame: "Frame", normalise: Callable[["Frame"], "Frame | None"], probe: Probe | None
) -> tuple["Frame", bool]:
    """A frame as a method gets it, and whether it was too blank to normalise.

    Such a scan is kept, since dropping it would break the pairs.
    """
    normalised = normalise(frame)
    seen = normalised or frame
    return probe.apply(seen) if probe else seen, normalised is None


class Predict(Step):
    """Its arrays are masks of whole overviews, named by their position in `scans`."""

    kind: ClassVar = "prediction"
    imports: ClassVar[tuple[str, ...]] = ("cohort.frame",)
    scans: tuple[ReadOverview, ...]
    margin_px: int | None
    reference: FitReference | None
    probe: Probe | None

    @property
    def title(self) -> str:
        return f"segmenting slides on {self.scans[0].scan.scanner}"

    @property
    def effort(self) -> float:
        return 0.01 * len(self.scans)


class _PredictFromPixels(Predict):
    @abstractmethod
    def segmenter(self, work: Workspace) -> Segment: ...

    def run(self, work: Workspace) -> Result:
        segment, normalise = self.segmenter(work), normalising(self.reference, work)
        masks, unnormalised = {}, []
        for position, scan in enumerate(self.scans):
            frame = scan.frame(work, self.margin_px)
            seen, is_unnormalised = as_seen(frame, normalise, self.probe)
            unnormalised += [scan.scan.slide] * is_unnormalised
            masks[str(position)] = frame.paste(segment(seen))
        return Result({"unnormalised": unnormalised, "device": self.device(work)}, masks)

    def device(self, work: Workspace) -> str:
        return "cpu"


class PredictUntrained(_PredictFromPixels):
    method: Untrained

    def segmenter(self, work: Workspace) -> Segment:
        return partial(self.method.segment_on, work.hardware)

    def device(self, work: Workspace) -> str:
        return self.method.device(work.hardware) if isinstance(self.method, ModelFile) else "cpu"


class PredictWithNetwork(_PredictFromPixels):
    weights: Train
    threshold: float

    def runs_alone(self, hardware: Hardware) -> bool:
        return self.weights.runs_alone(hardware)

    def device(self, work: Workspace) -> str:
        return work.hardware.describe()["device"]

    def segmenter(self, work: Workspace) -> Segment:
        from scanvar_runner.segmentation.inference import probabilities

        network = self.weights.ready(work)
        sizes = self.weights.architecture.input_px, bool(self.weights.patches)
        return lambda frame: probabilities(network, frame, *sizes) > self.threshold


Predicted = Predict | tuple[ReadMask, ...]  # by us, or elsewhere


def predicted_masks(predicted: Predicted, work: Workspace) -> Iterator[np.ndarray]:
    if isinstance(predicted, Predict):
        arrays = work.load(predicted).arrays
        return (arrays[str(position)] for position in range(len(predicted.scans)))
    return (given.mask(work) for given in predicted)
