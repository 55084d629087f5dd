"""An experiment as the cells of its sweep, whatever its task."""

from dataclasses import dataclass
from typing import Literal

from scanvar_runner.study.normalising import FitReference
from scanvar_runner.study.pairings import Pairing
from scanvar_runner.study.settings import CropExperiment, Experiment, Identity
from scanvar_runner.study.task import Task
from scanvar_runner.study.training import Training

Table = Literal[
    "scores", "consistency", "validation_scores", "validation_consistency", "crop_scores"
]


@dataclass(frozen=True)
class Pipeline:
    trainings: tuple[Training, ...] = ()  # the weights that predict, after those they started from
    reference: FitReference | None = None


@dataclass(frozen=True)
class Cell:
    """One pairing in one fold, and the task that gives its rows of a table."""

    table: Table
    pairing: Pairing
    fold: int  # for crops, the repeat
    selected: bool
    pipeline: Pipeline
    goal: Task | None  # None where too few patients are left to learn from

    @property
    def is_validation(self) -> bool:
        return self.table.startswith("validation")


@dataclass(frozen=True)
class Plan:
    """The whole sweep, so that every shard knows what would make the experiment complete."""

    experiment: Experiment | CropExperiment
    identity: Identity
    cells: tuple[Cell, ...]
    left_out: str = ""  # which scanner pairs it does not apply to, and why

    @property
    def tested(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.is_validation]

    @property
    def goals(self) -> list[Task]:
        return [cell.goal for cell in self.cells if cell.selected and cell.goal]
