"""What is wrong with a cohort's annotations and predictions as a whole."""

from scanvar_runner.cohort.problems import Problem
from scanvar_runner.cohort.scan import Labels
from scanvar_runner.study.scan_tasks import CohortTasks
from scanvar_runner.study.store import Store


def annotation_problems(data: CohortTasks, labels: Labels, store: Store) -> list[Problem]:
    return [problem for convention in data.conventions for problem in convention.problems]
