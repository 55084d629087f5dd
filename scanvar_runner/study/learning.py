"""The task that makes a network's weights."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from scanvar_runner.lazy import Loaded
from scanvar_runner.options import UNKEYED
from scanvar_runner.segmentation.hardware import Hardware, cores
from scanvar_runner.segmentation.methods import Blueprint
from scanvar_runner.segmentation.regimes import Recipe, Schedule
from scanvar_runner.study.keys import digest
from scanvar_runner.study.normalising import FitReference, normalising
from scanvar_runner.study.reading import ReadOverview, Truth
from scanvar_runner.study.task import Place, Result, Task, Workspace

if TYPE_CHECKING:
    from torch import nn

    from scanvar_runner.cohort.frame import Frame, Labelled


@dataclass(frozen=True, eq=False)
class Train(Task):
    kind: ClassVar = "weights"
    imports: ClassVar = ("segmentation.training",)
    place: Place = field(metadata=UNKEYED)
    blueprint: Blueprint
    margin_px: int | None
    recipe: Recipe
    schedule: Schedule
    precision: str
    seed: int
    train: tuple[Truth, ...]
    validation: tuple[Truth, ...]
    unlabelled: tuple[tuple[ReadOverview, ...], ...]
    start: "Train | None"
    reference: FitReference | None  # an adaptation sees its partner as the tests will

    @property
    def title(self) -> str:
        source, partner = self.place.source, self.place.partner
        what = f"adapting {source} to {partner}" if self.start else f"training on {source}"
        helped = f" with {partner}" if partner and not self.start else ""
        return f"{what}{helped}, fold {self.place.fold}"

    @property
    def images_seen(self) -> float:
        """In training steps; a validation image costs about a third of one."""
        per_epoch = (
            self.recipe.cost * len(self.train or self.unlabelled[0]) + len(self.validation) / 3
        )
        return self.schedule.epochs * per_epoch

    @property
    def effort(self) -> float:
        return self.images_seen * self.blueprint.input_px**2 * self.blueprint.width**1.5 * 2e-8

    def runs_alone(self, hardware: Hardware) -> bool:
        on_cpu = hardware.torch_device().type == "cpu"
        return not (on_cpu and self.blueprint.fits_one_core)

    def take_cores(self, hardware: Hardware) -> None:
        """A second core barely speeds up a small network, and would change its last digits."""
        import torch

        torch.set_num_threads(cores() if self.runs_alone(hardware) else 1)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.segmentation.job import Job

        normalise = normalising(self.reference, work)

        def labelled(mask: Truth) -> "Labelled":
            sample = mask.labelled(work, self.margin_px)
            return sample._replace(frame=normalise(sample.frame) or sample.frame)

        def unlabelled(scan: ReadOverview) -> "Frame":
            frame = scan.frame(work, self.margin_px)
            return normalise(frame) or frame

        # From the slides and not the key, so that regimes and scanners differ by what they do and
        # not by their luck.
        seed = int(digest([self.seed, sorted({mask.scan.slide for mask in self.train})])[:8], 16)
        self.take_cores(work.hardware)
        start = self.start.network(work) if self.start else None
        trained = self.recipe.fit(
            Job(
                network=start or self.blueprint.build(seed),
                input_px=self.blueprint.input_px,
                train=Loaded(self.train, labelled),
                validation=Loaded(self.validation, labelled),
                unlabelled=[Loaded(scans, unlabelled) for scans in self.unlabelled],
                schedule=self.schedule,
                seed=seed,
                hardware=work.hardware,
                checkpoint=work.checkpoint(self),
                checkpoint_every_s=work.checkpoint_every_s,
                on_step=work.check_stopped,
                on_epoch=lambda curves: work.report(
                    self, len(curves) / self.schedule.epochs, curves
                ),
            )
        )
        facts = {
            "curves": trained.curves,
            "best_epoch": trained.best_epoch,
            "resumed_at_epoch": trained.resumed_at_epoch,
        }
        return Result(facts | work.hardware.describe(), trained.weights)

    def network(self, work: Workspace) -> "nn.Module":
        from scanvar_runner.segmentation.inference import restore

        return restore(self.blueprint, work.load(self).arrays)
