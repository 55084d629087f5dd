"""Text and numbers as people's programs save them."""

import re
import unicodedata

from charset_normalizer import from_bytes

from scanvar_runner.errors import UserError

# How R, pandas and people write "nothing here". In an id these are text like any other.
NOTHING = {"", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null"}
_MICRONS = re.compile(r"\s*([µμu]m|microns?)(\s*/\s*(px|pixel))?$", re.I)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?")


def decode(data: bytes) -> str:
    # Left to guess among all encodings, the library reads "Liège" as "LiÒge".
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False)
    # Its ranking goes by how much the text looks like prose, which a table of ids does not.
    match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if match is None:
        raise UserError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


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
