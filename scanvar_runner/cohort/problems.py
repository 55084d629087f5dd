"""Faults in a cohort, collected so that the user sees all of them at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scanvar_runner.errors import UserError

LISTED_ERRORS = 25
LISTED_NAMES = 8


@dataclass(frozen=True)
class Problem:
    place: str  # "row 7", a path within a folder, or "cohort"
    message: str  # the cause and the fix
    is_error: bool = True


def refuse_on_errors(problems: Iterable[Problem]) -> None:
    """Raise one error that lists the problems that are errors; warnings pass."""
    lines = [f"{problem.place}: {problem.message}" for problem in problems if problem.is_error]
    if len(lines) == 1:
        raise UserError(lines[0])
    if lines:
        listed = lines[:LISTED_ERRORS]
        if len(lines) > LISTED_ERRORS:
            listed.append(f"... and {len(lines) - LISTED_ERRORS} more; action=check lists all.")
        raise UserError("\n  ".join([f"The cohort has {len(lines)} errors:", *listed]))


def listing(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    shown = ", ".join(f"'{name}'" for name in names[:LISTED_NAMES])
    hidden = len(names) - LISTED_NAMES
    return f"{shown} and {hidden} more" if hidden > 0 else shown
