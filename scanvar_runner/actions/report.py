"""`action=report`: rebuild the tables, the report and MLflow from the study folder."""

from scanvar_runner.actions import steps
from scanvar_runner.errors import UserError
from scanvar_runner.publish import terminal
from scanvar_runner.publish.tables import refresh_tables
from scanvar_runner.study import records
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.settings import Request


def perform(request: Request) -> None:
    folder = StudyFolder(request.out)
    if not (records.experiments(folder) or records.surveys(folder)):
        raise UserError(f"{folder.root} holds no experiment. Run one first, or give another out=.")
    results = refresh_tables(folder)
    terminal.show_results(folder, results, [result.record.name for result in results])
    undrawn = steps.draw_report(request, folder, again=True)
    fault = steps.track(request, folder, again=True)
    steps.show_where(request, folder, undrawn, fault)
    if faults := [str(error) for error in (undrawn, fault) if error]:
        raise UserError("\n".join(faults))
