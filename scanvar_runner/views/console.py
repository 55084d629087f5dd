"""Printing. Markup is off throughout, so users' names stay text."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scanvar_runner.rows import Row
from scanvar_runner.views.blocks import Sheet
from scanvar_runner.views.wording import MINUS, printable

# In a log or a pipe, folding at 80 columns would cut the names that users copy.
_WIDTH = None if sys.stdout.isatty() else 160
console = Console(markup=False, highlight=False, emoji=False, width=_WIDTH)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "", style: str = "", to: Console = console) -> None:
    """Never wrapped, so that paths and commands can be copied."""
    to.print(printable(text), style=style, soft_wrap=True)


def show_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(printable(heading), overflow="fold")
    for row in rows:
        table.add_row(*(c if isinstance(c, Text) else printable(str(c)) for c in row))
    console.print(table)


def show_sheet(sheet: Sheet) -> None:
    say(f"\n{sheet.title}", "bold")
    show_table(sheet.headings, ([cell.replace(MINUS, "-") for cell in row] for row in sheet.rows))


def figure(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}z.3f}"


def change_figure(row: Row, name: str) -> str:
    mean, low, high = (figure(row.get(name + end), "+") for end in ("", "_low", "_high"))
    return f"{mean} ({low},{high})" if low else mean
