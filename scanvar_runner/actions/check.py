"""`action=check`: read the whole cohort, train nothing, and list every problem at once."""

import re

from scanvar_runner.actions import steps
from scanvar_runner.actions.session import open_unchecked
from scanvar_runner.cohort.problems import Problem
from scanvar_runner.errors import UserError
from scanvar_runner.publish.console import say
from scanvar_runner.publish.contact_sheet import write_contact_sheets, write_crop_sheet
from scanvar_runner.publish.progress import ProgressDisplay
from scanvar_runner.publish.tables import refresh_tables
from scanvar_runner.publish.terminal import show_problems
from scanvar_runner.study import records
from scanvar_runner.study.crop_tasks import CropTasks
from scanvar_runner.study.inspection import pairing_checks
from scanvar_runner.study.settings import Request


def perform(request: Request) -> None:
    session, listing_problems = open_unchecked(request)
    folder, runner = session.folder, session.runner()
    session.describe()
    pairs = [] if isinstance(session.data, CropTasks) else pairing_checks(session.data)
    with ProgressDisplay(runner.missing([*session.data.goals, *pairs])) as display:
        runner.watchers = [display]
        found = session.inspect(runner, listing_problems, pairs)
    errors = sum(problem.is_error for problem in found.problems)
    records.save_cohort(folder, session.data, session.path, found.scans, is_whole=not errors)
    refresh_tables(folder)
    if records.experiments(folder):  # which may have become outdated
        steps.warn(steps.draw_report(request, folder))
    if isinstance(data := session.settled(), CropTasks):
        sheets = write_crop_sheet(data, runner)
    else:
        sheets = write_contact_sheets(data, runner)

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
