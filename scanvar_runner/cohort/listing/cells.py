"""What the cells of any cohort's table mean: paths, ids, and the mark of synthetic data."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from scanvar_runner.cohort.listing.table import UNCALCULATED, Row
from scanvar_runner.cohort.text import NOTHING, folded

_YES = {"yes", "y", "true", "1"}
_NO = {"no", "n", "false", "0"} | NOTHING
_SHEET_ERROR = re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|N/A)|" + UNCALCULATED)


def absolute(path: Path) -> Path:
    # Links are kept: their names are the user's, and an MRXS finds its folder by name.
    path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises on "~nobody")
    return path.parent.resolve() / path.name if path.name != ".." else path.resolve()


def named_path(text: str, folder: Path, *, or_folder: bool = False) -> Path | None:
    """None if there is no such file."""
    # Windows' "Copy as path" adds quotes, and macOS stores accents as separate marks.
    typed = text.strip('"').replace("\\", "/")
    for spelling in (typed, unicodedata.normalize("NFD", typed)):
        path = folder / (Path.home() / spelling[2:] if spelling[:2] == "~/" else spelling)
        # Unlike Path's methods, these say no to a name that is too long instead of raising.
        if os.path.isfile(path) or (or_folder and os.path.isdir(path)):  # noqa: PTH112, PTH113
            return absolute(path)
    return None


def no_such_file(column: str, text: str, folder: Path) -> str:
    return (
        f"The {column} '{text}' is not a file. Correct its path, which counts from {folder}; "
        "letter case matters."
    )


def is_synthetic(row: Row) -> bool:
    return folded(row.cells["synthetic"]) in _YES


class Spellings:
    """Checks each row's ids against those of the rows before it."""

    def __init__(self, *columns: str) -> None:
        self._columns = columns
        self._first: dict[tuple[str, str], Row] = {}
        self._told: set[tuple[str, str]] = set()

    def faults(self, row: Row) -> Iterator[str]:
        for column in self._columns:
            value = row.cells[column]
            other = self._first.setdefault((column, _gist(value)), row)
            if _SHEET_ERROR.fullmatch(value):
                yield f"`{column}` is the spreadsheet error {value}. Mend the cell."
            elif other.cells[column] != value and (column, value) not in self._told:
                self._told.add((column, value))
                yield (
                    f"The {column} '{value}' differs from '{other.cells[column]}' ({other.place}) "
                    "only by letter case, spacing or punctuation. Spell them alike, or far apart."
                )
        if folded(row.cells["synthetic"]) not in _YES | _NO:
            yield f"`synthetic` is '{row.cells['synthetic']}'. Write yes or no."


def _gist(name: str) -> str:
    """Alike for `Aperio CS2` and `aperio_cs2`, and for `101` and the `101.0` of a data frame."""
    text = re.sub(r"(?<=\d)[.,]0$|\.$", "", folded(unicodedata.normalize("NFKC", name)))
    return re.sub(r"(?<=[^\W\d])[ _-]+(?=\w)|(?<=\d)[ _-]+(?=[^\W\d])", "", text)
