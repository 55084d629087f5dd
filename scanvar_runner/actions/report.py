"""`action=report`: rebuild the tables, the report and MLflow from the study folder."""

from scanvar_runner.actions.command import Command
from scanvar_runner.engine import records
from scanvar_runner.errors import UserError
from scanvar_runner.views.terminal import show_results


def perform(command: Command) -> None:
    folder = command.folder
    if not (records.experiments(folder) or records.descriptives(folder)):
        raise UserError(f"{folder.root} holds no experiment. Run one first, or give another out=.")
    snapshot = command.refresh_tables()
    show_results(snapshot, [result.record.name for result in snapshot.results])
    if faults := command.publish(again=True):
        raise UserError("\n".join(map(str, faults)))
