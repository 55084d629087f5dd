"""Errors that users see as a message instead of a traceback."""


class UserError(Exception):
    """A fault in the user's options or files. The message gives the cause and the fix."""


class ForeignFile(UserError):
    """Somebody's own file lies where one of ours is due."""

    def __init__(self, path: object) -> None:
        super().__init__(
            f"{path} was not written by scanvar-run, which needs that name, so it is left as it "
            "is. Rename or move it, and repeat the command. No result is lost."
        )


class NotApplicable(UserError):
    """A remedy or a probe that has no meaning for this method or cohort. A study leaves it out."""


class LackingData(UserError):
    """The cohort has too few patients, annotations or paired scans for what was asked."""
