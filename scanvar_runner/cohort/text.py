"""Text and numbers as people's programs save them."""

import re
import unicodedata

import chardet

from scanvar_runner.errors import UserError

# How R, pandas and people write "nothing here". In an id these are text like any other.
NOTHING = {"", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null"}
_MICRONS = re.compile(r"\s*([µμu]m|microns?)(\s*/\s*(px|pixel))?$", re.I)
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?")


def decode(data: bytes) -> str:
    # All of it is examined, since the only accent of a long table may be in its last row.
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    try:
        return str(data, found["encoding"] or "undefined")  # This codec refuses any bytes.
    except UnicodeError:
        raise UserError("it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.") from None


def parse_number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if len(text) < 100 and _NUMBER.fullmatch(text) else None


def parse_microns(text: str) -> float | None:
    """A number that may be followed by µm or µm/px."""
    return parse_number(_MICRONS.sub("", text[:200]))


def tidy(name: str) -> str:
    """A name without padding or invisible marks, and with accents spelled one way."""
    return unicodedata.normalize("NFC", re.sub("[\u200b\u200e\u200f\ufeff]", "", name).strip())


def folded(name: str) -> str:
    """What two names have in common if they differ only by letter case or spacing."""
    return " ".join(tidy(name).casefold().split())
