"""Printing. Markup is off throughout, so users' names stay text."""

import re

from rich.console import Console

console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "", style: str = "", to: Console = console) -> None:
    """Never wrapped, so that paths and commands can be copied."""
    to.print(printable(text), style=style, soft_wrap=True)


def printable(text: str) -> str:
    """Without the control characters by which a name could take over the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
