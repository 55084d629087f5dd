"""A classifier that was trained elsewhere, and the step that applies it to crops."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from scanvar_runner.cohort.problems import listing
from scanvar_runner.cohort.text import folded
from scanvar_runner.colour.probes import Probe
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.engine.step import Workspace
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.classifying import Classification
from scanvar_runner.mitosis.cohort import BACKGROUND
from scanvar_runner.mitosis.midog import respelt
from scanvar_runner.mitosis.recolouring import Recolouring, shown
from scanvar_runner.options import Choice, Count, options
from scanvar_runner.training.model_file import ModelFile

_AT_ONCE = 256  # resized crops
_ROUNDING = 0.01  # of a sum of probabilities in half precision


@options
class ExternalClassifier(ModelFile, Choice):
    crop_px: Count
    input_px: Annotated[Count, Field(le=1024)] | None
    output: Literal["logits", "probabilities"]
    classes: Annotated[tuple[str, ...], Field(min_length=2)]

    def try_out(self, hardware: Hardware) -> None:
        from scanvar_runner.training.model_running import WrongSize

        tints = np.reshape(list(product((0.2, 1), repeat=3)), (8, 1, 1, 3))
        noise = np.random.default_rng(0).uniform(128, 255, (8, self.crop_px, self.crop_px, 3))
        try:
            outputs = self.outputs((tints * noise).astype(np.uint8), hardware)
        except WrongSize as error:
            raise UserError(f"{error} Check method.crop_px and method.input_px.") from error
        self.as_logits(outputs)
        # Only here: under a probe, true logits can shrink to this range.
        if self.output == "logits" and _within_unit(outputs):
            raise UserError(
                f"{self.path.name} gives only values from 0 to 1. Set method.output=probabilities."
            )

    def outputs(self, crops: np.ndarray, hardware: Hardware) -> np.ndarray:
        """(n, outputs), for (n, side, side, 3) uint8."""
        from PIL import Image

        if side := self.input_px:  # as torchvision resizes
            resized = (
                Image.fromarray(c).resize((side, side), Image.Resampling.BILINEAR) for c in crops
            )
            crops = np.stack([np.asarray(picture) for picture in resized])
        output = self.run(crops, hardware)
        if output[0].size != len(output[0]):
            raise UserError(
                f"{self.path.name} gives shape {output.shape[1:]} for a crop, not one score for "
                "each class. Give a classifier."
            )
        return output.reshape(len(crops), -1).astype(float)

    def as_logits(self, outputs: np.ndarray) -> np.ndarray:
        """(n, classes), in the order of `classes`."""
        name, count = self.path.name, outputs.shape[1]
        if max(count, 2) != len(self.classes):
            raise UserError(
                f"{name} gives scores for {max(count, 2)} classes, and method.classes names "
                f"{len(self.classes)}. Name them all, in the order of its outputs."
            )
        if self.output == "logits":
            return np.hstack([0 * outputs, outputs]) if count == 1 else outputs
        if not _within_unit(outputs):
            raise UserError(
                f"{name} gives values from {outputs.min():.3g} to {outputs.max():.3g}, which are "
                "no probabilities. Set method.output=logits."
            )
        shares = np.hstack([1 - outputs, outputs]) if count == 1 else outputs
        if not np.allclose(shares.sum(1), 1, atol=_ROUNDING):
            raise UserError(
                f"The probabilities of {name} do not add up to 1, but each crop has one class. "
                "Export it with a softmax, or with logits."
            )
        with np.errstate(divide="ignore"):
            return np.log(shares)

    def on_classes(self, known: tuple[str, ...]) -> "NamedOutputs":
        """Its outputs in the order of a cohort's classes. Any others follow, and count as wrong."""
        spelt = {folded(respelt(name)): name for name in known}
        own = [spelt.get(folded(respelt(name)), name) for name in self.classes]
        if len(set(own)) < len(own):
            raise UserError("method.classes names a class twice. Give each output its own name.")
        if absent := [name for name in known if name not in own]:
            advice = ", or set background_share=0" if BACKGROUND in absent else ""
            raise UserError(
                f"The cohort has crops of {listing(absent)}, which method.classes does not name. "
                f"Use the cohort's names ({listing(known)}){advice}."
            )
        classes = (*known, *(name for name in own if name not in known))
        return NamedOutputs(self, classes, tuple(map(own.index, classes)))


def _within_unit(outputs: np.ndarray) -> bool:
    return bool(outputs.min() >= 0 and outputs.max() <= 1)


@dataclass(frozen=True)
class NamedOutputs:
    model: ExternalClassifier
    classes: tuple[str, ...]
    columns: tuple[int, ...]  # the model's output for each


class ClassifyExternally(Classification):
    imports: ClassVar = ("training.model_running", "mitosis.cutting")
    weights: NamedOutputs
    probe: Probe | None
    recolourings: tuple[Recolouring, ...]  # for each cut

    @property
    def title(self) -> str:
        return f"classifying crops with {self.weights.model.path.name}"

    @property
    def effort(self) -> float:
        return 0.01 * sum(cut.expected_crops for cut in self.cuts)

    def device(self, work: Workspace) -> str:
        return self.weights.model.device(work.hardware)

    def logits(self, work: Workspace) -> Iterator[np.ndarray]:
        model = self.weights.model
        for cut, recolouring in zip(self.cuts, self.recolourings, strict=True):
            crops = shown(cut, model.crop_px, recolouring, self.probe, work)
            for start in range(0, len(crops), _AT_ONCE):
                work.check_stopped()
                outputs = model.outputs(crops[start : start + _AT_ONCE], work.hardware)
                yield model.as_logits(outputs)[:, self.weights.columns]
