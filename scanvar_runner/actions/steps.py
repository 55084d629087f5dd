"""Steps that several actions share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from scanvar_runner.actions.session import MOST_WARNINGS, Session
from scanvar_runner.cohort.problems import refuse_on_errors
from scanvar_runner.errors import UserError
from scanvar_runner.publish import terminal
from scanvar_runner.publish.console import errors, say
from scanvar_runner.publish.names import safe_name
from scanvar_runner.publish.progress import ProgressDisplay
from scanvar_runner.publish.report.refresh import Report, ReportError
from scanvar_runner.publish.results import budget_sizes
from scanvar_runner.publish.surveys import show_surveys, survey_tables
from scanvar_runner.publish.tables import refresh_tables
from scanvar_runner.publish.tracking import Tracker, TrackingError
from scanvar_runner.study import records, versions
from scanvar_runner.study.finished import Finished
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import plain
from scanvar_runner.study.runner import Failure, Runner
from scanvar_runner.study.scan_tasks import CohortTasks
from scanvar_runner.study.settings import Request
from scanvar_runner.study.surveys import Surveys, survey_goals
from scanvar_runner.study.sweep import Sweep
from scanvar_runner.study.task import Task


def describe_sweep(sweep: Sweep) -> None:
    budgets = (p.experiment.budget for p in sweep.distinct_plans if p.experiment.learns)
    for name, sizes in dict.fromkeys((b.name, budget_sizes(plain(b))) for b in budgets):
        say(f"budget={name}: {sizes}.")
    for name, reason in sweep.left_out.items():
        say(f"Left out {name}: {reason}", "yellow")


@contextmanager
def working(session: Session, goals: Sequence[Task]) -> Iterator[Runner]:
    """A runner under a progress display, once every file has been read and found sound."""
    runner = session.runner()
    with ProgressDisplay(runner.missing([*session.checks, *goals])) as display:
        runner.watchers = [display]
        found = session.inspect(runner)
        refuse_on_errors(found.problems)
        # Slides that are left out are among the last, and must not be cut off.
        terminal.show_problems(found.problems[len(session.listing_problems) :][::-1], MOST_WARNINGS)
        records.save_cohort(session.folder, session.data, session.path, found.scans)
        versions.note(session.folder, session.versions())
        yield runner
    session.folder.tidy()


def save_surveys(session: Session, surveys: Surveys, runner: Runner) -> None:
    """Only whole ones."""
    for name, entries in surveys.items():
        if entries and not runner.missing(entry.task for entry in entries):
            rows = [entry.about | runner.facts(entry.task) for entry in entries]
            records.save_survey(session.folder, name, session.scans, rows)


def show_own_surveys(session: Session, surveys: Surveys) -> None:
    tables = survey_tables(session.folder, session.data.cohort.name)
    show_surveys({f"{name}_summary": tables[f"{name}_summary"] for name in surveys})


def survey(session: Session, plan: Callable[[CohortTasks], Surveys]) -> None:
    """The whole of an action that only describes the cohort."""
    session.describe()
    with working(session, survey_goals(plan(session.scans))) as runner:
        settled = session.settled()
        assert isinstance(settled, CohortTasks)
        failures = runner.run(survey_goals(surveys := plan(settled)))
    save_surveys(session, surveys, runner)
    refresh_tables(session.folder)
    refuse_on_failures(failures)
    show_own_surveys(session, surveys)
    files = (str(session.folder.root / f"{name}.csv") for name, rows in surveys.items() if rows)
    fault = draw_report(session.request, session.folder)
    say(f"\nTables: {', '.join(files)}")
    _show_report(session.request, session.folder, fault)
    warn(fault)


def draw_report(
    request: Request, folder: StudyFolder, *, again: bool = False
) -> ReportError | None:
    """A fault is returned and not raised, as it costs no result."""
    try:
        if request.report:
            Report(folder).refresh(again=again)
    except ReportError as error:
        return error
    return None


def _show_report(request: Request, folder: StudyFolder, fault: ReportError | None) -> None:
    path = Report(folder).path
    if request.report and fault is None:
        say(f"Report: {path}")
    elif not request.report and path.exists():
        say(f"{path} was not refreshed, as report=false.", "yellow")


def warn(*faults: UserError | None) -> None:
    for fault in filter(None, faults):
        say(f"Warning: {fault}", "yellow", errors)


def track(request: Request, folder: StudyFolder, *, again: bool = False) -> TrackingError | None:
    """Bring MLflow up to date. A fault is returned and not raised, as it costs no result."""
    try:
        Tracker(folder, request.mlflow).synchronise(again=again)
    except TrackingError as error:
        return error
    return None


def show_where(
    request: Request, folder: StudyFolder, undrawn: ReportError | None, fault: TrackingError | None
) -> None:
    say(f"\nTables: {folder.root / '*.csv'}")
    _show_report(request, folder, undrawn)
    if request.mlflow.enabled and fault is None:
        say(f"To open MLflow:\n  {Tracker(folder, request.mlflow).how_to_open()}")


def model_name(finished: Finished) -> str:
    """For a folder."""
    scanners = map(safe_name, filter(None, (finished.source, finished.partner)))
    return "_".join([finished.identity.name, *scanners])


def refuse_on_failures(failures: Sequence[Failure]) -> None:
    if failures:
        lines = (f"  {f.task.title}: {f.message[:500]}\n    log: {f.log}" for f in failures)
        raise UserError(
            f"{len(failures)} task(s) failed. All other results are kept, and the same command "
            "tries only these again.\n" + "\n".join(lines)
        )
