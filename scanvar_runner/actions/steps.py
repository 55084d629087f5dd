"""Steps that several actions share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scanvar_runner.cohort.manifest import load_cohort
from scanvar_runner.cohort.problems import refuse_on_errors
from scanvar_runner.cohort.scan import Cohort
from scanvar_runner.errors import UserError
from scanvar_runner.publish import terminal
from scanvar_runner.publish.console import say
from scanvar_runner.publish.results import Results, gather
from scanvar_runner.publish.tables import write_tables
from scanvar_runner.publish.tracking import Tracker, TrackingError
from scanvar_runner.study import records
from scanvar_runner.study.files import whole_folder
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.inspection import inspect
from scanvar_runner.study.reading import CohortTasks, plan_reading
from scanvar_runner.study.runner import Failure, Runner
from scanvar_runner.study.settings import Request

_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Study:
    """A cohort, and the folder that its results go to."""

    request: Request
    folder: StudyFolder
    path: Path
    data: CohortTasks

    def runner(self) -> Runner:
        self.folder.create()
        return Runner(self.folder, self.request.hardware, self.request.checkpoint_every_s)


def locate_cohort(request: Request, folder: StudyFolder) -> tuple[Path, str | None]:
    """The cohort's path and any name that it was given. The demo is written on first use."""
    if request.cohort != "demo":
        return Path(request.cohort).expanduser(), request.cohort_name
    name = f"synthetic-demo-{request.demo.slides}-seed-{request.demo.seed}"
    if not (folder.root / name).exists():
        from scanvar_runner.cohort.demo.writer import write_demo

        folder.create()
        with whole_folder(folder.root / name, folder.scratch) as files:
            write_demo(files, request.demo.slides, request.demo.seed)
    return folder.root / name / "cohort.csv", request.cohort_name or name


def open_study(request: Request) -> Study:
    folder = StudyFolder(request.out)
    path, name = locate_cohort(request, folder)
    return study_of(request, folder, path, load_cohort(path, name))


def study_of(request: Request, folder: StudyFolder, path: Path, cohort: Cohort) -> Study:
    data = plan_reading(cohort, request.inputs)
    records.refuse_other_cohort(folder, data, path)
    return Study(request, folder, path, data)


def describe_cohort(cohort: Cohort) -> None:
    slides, patients = ({getattr(s, name) for s in cohort.scans} for name in ("slide", "patient"))
    say(
        f"Cohort {cohort.name}: {len(cohort.scans)} scans of {len(slides)} slides from "
        f"{len(patients)} patients, on {', '.join(cohort.scanners)}."
    )
    if cohort.synthetic:
        say(terminal.SYNTHETIC, "yellow")
    if not cohort.has_patients:
        say("No patient ids were given, so each slide counts as its own patient.", "yellow")
    if bare := sum(not scan.readings for scan in cohort.scans):
        say(f"{bare} scans have no annotation and are not scored.", "yellow")


def read_cohort(study: Study, runner: Runner) -> None:
    """Read and check every file, and go no further if any is wrong."""
    found = inspect(study.data, study.request.inputs.labels, runner)
    refuse_on_errors(found.problems)
    terminal.show_problems(found.problems, _MOST_WARNINGS)
    records.save_cohort(study.folder, study.data, study.path, found.scans)


def publish(
    request: Request, folder: StudyFolder, *, again: bool = False
) -> tuple[list[Results], TrackingError | None]:
    """Refresh the tables and MLflow. A fault in MLflow is returned, as it costs no result."""
    with folder.records_lock():
        results = gather(folder)
        write_tables(folder, results)
        try:
            if request.mlflow.enabled:
                Tracker(folder, request.mlflow).synchronise(results, again=again)
        except TrackingError as error:
            return results, error
    return results, None


def show_where(request: Request, folder: StudyFolder, fault: TrackingError | None) -> None:
    say(f"\nTables: {folder.root / 'summary.csv'}, and others beside it.")
    if request.mlflow.enabled and fault is None:
        say(f"To open MLflow:\n  {Tracker(folder, request.mlflow).how_to_open()}")


def refuse_on_failures(failures: Sequence[Failure]) -> None:
    if failures:
        lines = (f"  {f.task.title}: {f.message[:500]}\n    log: {f.log}" for f in failures)
        raise UserError(
            f"{len(failures)} task(s) failed. All other results are kept, and the same command "
            "tries only these again.\n" + "\n".join(lines)
        )
