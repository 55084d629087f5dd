"""`action=profile`: each scan's stain vectors, and how alike one slide looks on two scanners."""

from scanvar_runner.actions import steps
from scanvar_runner.actions.session import open_session
from scanvar_runner.study.settings import Request
from scanvar_runner.study.surveys import plan_profiles


def perform(request: Request) -> None:
    session = open_session(request)
    steps.survey(session, plan_profiles)
