"""The one kind of error that users see as a message instead of a traceback."""


class UserError(Exception):
    """A fault in the user's options or files. The message gives the cause and the fix."""
