"""`action=report`: rebuild the tables and MLflow from what the study folder holds."""

from scanvar_runner.actions import steps
from scanvar_runner.errors import UserError
from scanvar_runner.publish import terminal
from scanvar_runner.publish.ranking import ranking
from scanvar_runner.publish.tables import refresh_tables
from scanvar_runner.study import records
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.settings import Request


def perform(request: Request) -> None:
    folder = StudyFolder(request.out)
    if not records.experiments(folder):
        raise UserError(f"{folder.root} holds no experiment. Run one first, or give another out=.")
    results = refresh_tables(folder)
    terminal.show_results(results, ranking(folder, results))
    fault = steps.track(request, folder, again=True)
    steps.show_where(request, folder, fault)
    if fault:
        raise fault
