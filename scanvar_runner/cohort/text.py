"""Text and numbers as people's programs save them."""

import re
import unicodedata

from charset_normalizer import from_bytes

from scanvar_runner.errors import UserError

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?")


def decode(data: bytes) -> str:
    # Left to guess among all encodings, the library reads "Liège" as "LiÒge".
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise UserError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


def parse_number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if len(text) < 100 and _NUMBER.fullmatch(text) else None


def tidy(name: str) -> str:
    """A name without padding or invisible marks, and with accents spelled one way."""
    return unicodedata.normalize("NFC", re.sub("[\u200b\u200e\u200f\ufeff]", "", name).strip())


def folded(name: str) -> str:
    """What two names have in common if they differ only by letter case or spacing."""
    return " ".join(tidy(name).casefold().split())
