"""Steps that train a classifier on crops, and that apply it."""

import json
from dataclasses import field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from scanvar_runner.colour.density import WHITE
from scanvar_runner.colour.probes import Probe
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.methods import SelfSupervision, TransformerArchitecture
from scanvar_runner.mitosis.steps import CutCrops, class_numbers
from scanvar_runner.options import AS_BLUEPRINT
from scanvar_runner.training.step import Training

if TYPE_CHECKING:
    from scanvar_runner.training.job import Trained

Cuts = tuple[CutCrops, ...]

_BATCH = 256


class CropTraining(Training):
    version: ClassVar = 2
    imports: ClassVar = ("mitosis.training", "mitosis.cutting")
    architecture: TransformerArchitecture = field(metadata=AS_BLUEPRINT)
    weight_decay: float
    train: Cuts
    validation: Cuts

    @property
    def images_seen(self) -> float:
        train, validation = (
            sum(cut.part.counts.total() * (1 + cut.background_share) for cut in cuts)
            for cuts in (self.train, self.validation)
        )
        return self.schedule.epochs * (train + validation / 3)

    @property
    def effort(self) -> float:
        return self.images_seen * self.architecture.seconds_per_image

    def images(self, cuts: Cuts, work: Workspace) -> np.ndarray:
        return np.concatenate([cut.crops(work, self.architecture.input_px) for cut in cuts])


class Pretrain(CropTraining):
    """It never reads a label."""

    hidden_share: float

    @property
    def title(self) -> str:
        return f"pre-training {self.place.source}"

    def fit(self, work: Workspace) -> "Trained":
        from scanvar_runner.mitosis.training import Inpainter
        from scanvar_runner.training.loop import train

        job = self.job(work, self.architecture.build(self.seed), self.seed)
        images = self.images(self.train, work), self.images(self.validation, work)
        return train(Inpainter(job, *images, self.hidden_share, self.weight_decay))


class TrainClassifier(CropTraining):
    classes: tuple[str, ...]
    stain_jitter: float
    start: Pretrain | SelfSupervision | None  # the second names a checkpoint

    @property
    def title(self) -> str:
        return f"training {self.place.source}, repeat {self.place.fold}"

    def fit(self, work: Workspace) -> "Trained":
        from scanvar_runner.mitosis.training import Classifier
        from scanvar_runner.mitosis.transformer import load_encoder
        from scanvar_runner.training.loop import train

        network = self.architecture.build(self.seed)
        if isinstance(self.start, Pretrain):
            network.take_encoder(self.start.network(work).state_dict())
        elif self.start and self.start.checkpoint:
            load_encoder(network, self.start.checkpoint)
        own, validation = (
            (self.images(cuts, work), class_numbers(cuts, self.classes, work))
            for cuts in (self.train, self.validation)
        )
        if absent := [name for number, name in enumerate(self.classes) if number not in own[1]]:
            raise UserError(f"No training case has a crop of '{absent[0]}'. Add some.")
        job = self.job(work, network, self.seed)
        return train(Classifier(job, own, validation, self.stain_jitter, self.weight_decay))


class Classify(Step):
    """Its arrays have, for each crop, its `chances` by class, its label and its part's number."""

    kind: ClassVar = "classification"
    imports: ClassVar = ("mitosis.transformer", "mitosis.cutting")
    weights: TrainClassifier
    cuts: Cuts
    parts: tuple[tuple[str, str], ...]  # their cases and domains
    probe: Probe | None

    @property
    def title(self) -> str:
        return f"classifying crops after {self.weights.title}"

    @property
    def effort(self) -> float:
        crops = sum(cut.part.counts.total() for cut in self.cuts)
        return crops * self.weights.architecture.seconds_per_image / 2

    def runs_alone(self, hardware: Hardware) -> bool:
        return self.weights.runs_alone(hardware)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.training.weights import applied

        network, classes = self.weights.ready(work), self.weights.classes
        probabilities = []
        for cut in self.cuts:
            work.check_stopped()
            crops = cut.crops(work, self.weights.architecture.input_px)
            if self.probe:
                crops = np.stack([self.probe.changed(crop, WHITE) for crop in crops])
            for start in range(0, len(crops), _BATCH):
                # In float32 confident scores would tie at 1, and ties lower average precision.
                logits = applied(network, crops[start : start + _BATCH]).double()
                probabilities.append(logits.softmax(1).cpu().numpy())
        names = [work.facts(cut)["names"] for cut in self.cuts]
        arrays = {
            "chances": np.concatenate(probabilities),
            "labels": class_numbers(self.cuts, classes, work),
            "parts": np.repeat(np.arange(len(names)), list(map(len, names))),
            # As an array, so that the record stays quick to read.
            "names": np.frombuffer(json.dumps([n for own in names for n in own]).encode(), "u1"),
        }
        facts = {"classes": classes, "parts": self.parts}
        return Result(facts | {"device": work.hardware.describe()["device"]}, arrays)
