"""What all tasks that make a network's weights have in common."""

import re
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from scanvar_runner.learning.components import PLAIN_TRAINER, TrainerSettings
from scanvar_runner.learning.hardware import Hardware, free_memory
from scanvar_runner.learning.settings import Design, Epochs
from scanvar_runner.options import ADDED, UNKEYED
from scanvar_runner.study.task import Place, Result, Task, Workspace

if TYPE_CHECKING:
    from torch import nn

    from scanvar_runner.learning.course import Course, Trained

_WORTH_COLLECTING = 10  # in effort; lesser trainings hold a few MB


@dataclass(frozen=True, eq=False)
class Training(Task):
    kind: ClassVar = "weights"
    place: Place = field(metadata=UNKEYED)
    blueprint: Design
    schedule: Epochs
    precision: str
    seed: int
    trainer: TrainerSettings = field(default=PLAIN_TRAINER, metadata=ADDED, kw_only=True)

    @property
    @abstractmethod
    def images_seen(self) -> float:
        """In training steps; a validation image costs about a third of one."""

    @abstractmethod
    def fit(self, work: Workspace) -> "Trained": ...

    def runs_alone(self, hardware: Hardware) -> bool:
        return hardware.is_filled_by(self.blueprint) or not self.trainer.is_thread_safe

    def load_modules(self) -> None:
        super().load_modules()
        for component in self.trainer.components:
            component.factory()

    def course(self, work: Workspace, network: "nn.Module", seed: int) -> "Course":
        from scanvar_runner.learning.course import Course

        return Course(
            network=network,
            input_px=self.blueprint.input_px,
            schedule=self.schedule,
            seed=seed,
            hardware=work.hardware,
            checkpoint=work.checkpoint(self),
            checkpoint_every_s=work.checkpoint_every_s,
            on_step=work.check_stopped,
            on_epoch=lambda curves: work.report(self, len(curves) / self.schedule.epochs, curves),
            name=re.sub(r"\W+", "-", f"{self.title[:60]} {self.key}"),
            trainer=self.trainer,
        )

    def run(self, work: Workspace) -> Result:
        work.hardware.take_cores(self.blueprint)
        trained = self.fit(work)
        if self.effort > _WORTH_COLLECTING or self.runs_alone(work.hardware):
            free_memory()
        facts = {
            "curves": trained.curves,
            "best_epoch": trained.best_epoch,
            "resumed_at_epoch": trained.resumed_at_epoch,
        }
        return Result(facts | work.hardware.describe(), trained.weights)

    def network(self, work: Workspace) -> "nn.Module":
        from scanvar_runner.learning.weights import restore

        return restore(self.blueprint, work.load(self).arrays)

    def ready(self, work: Workspace) -> "nn.Module":
        """The trained network on its device, with the cores that it trained on."""
        work.hardware.take_cores(self.blueprint)
        return self.network(work).to(work.hardware.torch_device())
