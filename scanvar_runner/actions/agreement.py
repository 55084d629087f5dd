"""`action=agreement`: how far annotators agree with each other and with themselves."""

from scanvar_runner.actions import steps
from scanvar_runner.actions.session import open_session
from scanvar_runner.errors import UserError
from scanvar_runner.study.settings import Request
from scanvar_runner.study.surveys import plan_agreement


def perform(request: Request) -> None:
    session = open_session(request)
    if not plan_agreement(session.scans):
        raise UserError(
            "No scan has more than one annotation. List each further reading as another row for "
            "the same slide and scanner, with a name in the manifest's `annotator` column."
        )
    steps.survey(session, plan_agreement)
