"""What a recipe is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from scanvar_runner.cohort.frame import Frame, Labelled
from scanvar_runner.learning.course import Course
from scanvar_runner.segmentation.regimes import Schedule


@dataclass(frozen=True)
class Job(Course):
    schedule: Schedule
    train: Sequence[Labelled]
    validation: Sequence[Labelled]
    unlabelled: Sequence[Sequence[Frame]]  # one sequence per other scanner
