"""Errors that users see as a message instead of a traceback."""


class UserError(Exception):
    """A fault in the user's options or files. The message gives the cause and the fix."""


class NotApplicable(UserError):
    """A remedy or a probe that has no meaning for this method or cohort. A study leaves it out."""


class LackingData(UserError):
    """The cohort has too few patients, annotations or paired scans for what was asked."""
