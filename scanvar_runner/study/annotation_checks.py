"""What is wrong with a cohort's annotations and predictions as a whole, once they are read."""

from scanvar_runner.cohort.annotations.group_checks import ScanGroups, group_problems
from scanvar_runner.cohort.problems import Problem
from scanvar_runner.cohort.scan import Labels
from scanvar_runner.study.scan_tasks import CohortTasks
from scanvar_runner.study.store import Store


def annotation_problems(data: CohortTasks, labels: Labels, store: Store) -> list[Problem]:
    found = []
    for tasks in data.scans:
        record = store.record(tasks.truth.key) if tasks.truth else None
        found.append(
            ScanGroups(tasks.scan, tuple(record["facts"].get("groups", ())) if record else ())
        )
    return list(group_problems(found, labels))
