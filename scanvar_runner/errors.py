"""Errors that users see as a message instead of a traceback."""


class UserError(Exception):
    """A fault in the user's options or files. The message gives the cause and the fix."""


class LackingData(UserError):
    """The cohort has too few patients, annotations or paired scans for what was asked."""
