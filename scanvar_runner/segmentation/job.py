"""What a recipe is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from scanvar_runner.cohort.frame import Frame, Labelled
from scanvar_runner.segmentation.recipe_settings import Schedule
from scanvar_runner.training.job import TrainingJob


@dataclass(frozen=True)
class Job(TrainingJob):
    """Scans are loaded as they are reached. `Labelled` is a `Frame` and its bool mask."""

    schedule: Schedule
    train: Sequence[Labelled]
    validation: Sequence[Labelled]
    unlabelled: Sequence[Sequence[Frame]]  # one sequence per other scanner
