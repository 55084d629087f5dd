"""`action=check`: read the whole cohort, train nothing, and list every problem at once."""

import re

from scanvar_runner.actions import steps
from scanvar_runner.actions.session import open_session
from scanvar_runner.cohort.problems import Problem
from scanvar_runner.errors import UserError
from scanvar_runner.publish.console import say
from scanvar_runner.publish.contact_sheet import write_contact_sheets, write_crop_sheet
from scanvar_runner.publish.progress import ProgressDisplay
from scanvar_runner.publish.tables import refresh_tables
from scanvar_runner.publish.terminal import show_problems
from scanvar_runner.study import records, versions
from scanvar_runner.study.crop_tasks import CropTasks
from scanvar_runner.study.settings import Request


def perform(request: Request) -> None:
    session = open_session(request, refuses=False)
    folder, runner = session.folder, session.runner()
    session.describe()
    with ProgressDisplay(runner.missing(session.checks)) as display:
        runner.watchers = [display]
        found = session.inspect(runner)
    errors = sum(problem.is_error for problem in found.problems)
    records.save_cohort(folder, session.data, session.path, found.scans, is_whole=not errors)
    if not errors:
        versions.note(folder, session.versions())
    refresh_tables(folder)
    if records.experiments(folder):  # which may have become outdated
        steps.warn(steps.draw_report(request, folder))
    if isinstance(data := session.data, CropTasks):
        sheets = write_crop_sheet(data, runner)
    else:
        sheets = write_contact_sheets(data.without_failed_transfers(folder.store), runner)

    show_problems(sorted(found.problems, key=_reading_order))
    say(f"\nThe cohort as it was read: {folder.root / data.table}.csv")
    if sheets:
        more = f" and {len(sheets) - 1} more pages" if len(sheets) > 1 else ""
        say(f"Check by eye that the annotations fit: {sheets[0]}{more}")
    tally = f"{errors} error(s) and {len(found.problems) - errors} warning(s)."
    if errors:
        raise UserError(f"{tally} Mend the errors before a run.")
    say(tally)


def _reading_order(problem: Problem) -> list[str]:
    """Row 9 before row 10."""
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", problem.place)]
