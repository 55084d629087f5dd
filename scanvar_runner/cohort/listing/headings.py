"""The other names under which people keep a column, and the cells that bear such a name out."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scanvar_runner.cohort.text import folded, parse_microns


@dataclass(frozen=True)
class Synonyms:
    pattern: str  # of a squashed heading
    suits: Callable[[str], object] = bool  # a column with no such cell is about something else
    words: tuple[str, ...] = ()  # whose misspellings are caught, besides the column's own name

    def match(self, heading: str) -> bool:
        return any(re.fullmatch(self.pattern, form) for form in _forms(heading))


_ID = (
    "(id|ident|identifier|no|nr|num|number|numero|nummer|n|code|name|key|uid|uuid|barcode|index|idx"
    "|ref|pseudonym|hash)"
)
_WHOSE = (
    "(anon|anonymi[sz]ed|anonymous|pseudo|pseudonymi[sz]ed|deid|deidentified|unique|study|trial"
    "|hospital|clinical|internal|original|submitter|tcga|bcr)"
)
_PATIENT = "(patient(e|en|in)?|paciente|paziente|pacjent)"
_PERSON = (
    f"({_PATIENT}|pat|case|subject|subj|participant|proband|person|individual|donor|mrn|pid|usubjid"
    "|medicalrecord)"
)
# Without an id after them these mean something else, such as the stage pT.
_NUMBERED = "(pt|caso|fall|animal|mouse|dog|hospital(?=n[our])|nhs)(?!n$)"
_FILE = "(file|path|name|image|img|s)*"
_TRUTH = (
    "(annotation|annot|anno|mask|groundtruth|gt|truth|label|outline|contour|polygon|roi"
    "|segmentation|seg|xml|geojson|json|reference|manual|true)"
)
_PREDICTED = "(prediction|predicted|pred|modeloutput)"
_MICRON = "(um|micron|micromet(er|re))s?"
_MPP = (
    f"(mpp|(pixel|px)(size|spacing|width|height|pitch)s?|resolution|spacing"
    f"|{_MICRON}(per)?(px|pix|pixel))((in)?{_MICRON}((per)?(px|pixel))?|mpp|x|y|level0|nm|mm)*"
)
_OTHER_UNIT = re.compile(
    r"(?<![^\W\d_])(nm|mm|cm|dpi|ppi|nanomet\w+|millimet\w+)\b|(px|pixels?)\W*(/|per)\W*(um|mic)"
)
_GROUPS = {"yes", "no", "true", "false", "case", "control", "positive", "negative"}
_MAGNIFICATIONS = {5, 10, 20, 40, 60, 63, 80, 100}


def _is_file(cell: str) -> object:
    return re.search(r"\.[a-z]\w{1,10}\"?$", cell, re.I)


def _is_size(cell: str) -> bool:
    return 0 < (parse_microns(cell) or 0) < 1000  # more is an image's side in pixels


PATIENT = Synonyms(
    f"({_WHOSE}|{_ID})*({_PERSON}|{_NUMBERED}{_ID})({_WHOSE}|{_ID})*|{_PERSON}{_ID}?s"
    f"|.*({_PATIENT}|subject){_ID}",
    lambda cell: folded(cell) not in _GROUPS,
    ("subject", "participant"),
)
MANIFEST_SYNONYMS = {
    "patient": PATIENT,
    "mpp": Synonyms(
        f"(image|scan|scanner|slide|base|native|level0)?{_MPP}",
        _is_size,
        ("resolution", "pixelsize"),
    ),
    "annotation": Synonyms(f"({_TRUTH}s?)+{_FILE}", _is_file, ("groundtruth",)),
    "annotation_mpp": Synonyms(f"({_TRUTH}s?)+{_MPP}|mpp{_TRUTH}s?", _is_size),
    "prediction": Synonyms(f"{_TRUTH}?{_PREDICTED}{_TRUTH}?(map)?{_FILE}", _is_file),
    "prediction_mpp": Synonyms(f"{_PREDICTED}s?{_TRUTH}?{_MPP}|mpp{_PREDICTED}s?", _is_size),
    "synthetic": Synonyms("(is)?(synthetic|simulated)(data)?"),
    "fold": Synonyms(
        "(cv|xval|crossval|crossvalidation|k|[0-9]|test|val|validation|outer)*folds?"
        f"({_ID}|cv)*|(cv|xval|crossval|crossvalidation)(split|group)?{_ID}?"
    ),
}


def looks_like(heading: str, name: str, words: Sequence[str]) -> bool:
    """Whether it is one slip of a finger away from the name, or from one of the words."""
    stems = {re.sub(f"({_ID}|path|file)$", "", form) for form in _forms(heading)}
    targets = (name.replace("_", ""), *words)
    return any(_is_slip(own, target) for own in stems | _forms(heading) for target in targets)


def hint(heading: str, name: str) -> bool:
    """Whether it may stand for the column, though not surely enough to read it."""
    patterns = {"patient": f".*({_PATIENT}|case|subject).*(id|number)", "fold": ".*split|partition"}
    return name in patterns and any(re.fullmatch(patterns[name], one) for one in _forms(heading))


def unit_doubt(heading: str, cells: Sequence[str], is_own_name: bool) -> str | None:
    """Why a column of pixel sizes may not be in µm per pixel."""
    text = _plain(heading).replace("_", " ")
    if unit := _OTHER_UNIT.search(text):
        return f"is in {unit[0]}" if unit[1] else "is in pixels per µm"
    if is_own_name or re.search(f"{_MICRON}|mpp", text + _plain("".join(cells))):
        return None
    values = set(filter(None, map(parse_microns, cells)))
    if "resolution" in text and values <= _MAGNIFICATIONS:
        return "may hold magnifications"
    return "may not be in µm" if max(values) >= 72 or min(values) < 0.05 else None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKD", folded(text)).replace("\N{GREEK SMALL LETTER MU}", "u")


def _forms(heading: str) -> set[str]:
    """Its letters and digits, with and without a remark in brackets."""
    text = _plain(heading[:100])
    return {re.sub("[^a-z0-9]", "", form) for form in (text, re.sub(r"[(\[].*", "", text))}


def _is_slip(typed: str, word: str) -> bool:
    swaps = {word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1)}
    if len(word) < 7:  # a short word is one letter away from many others
        return typed != word and typed in swaps
    gaps = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    slips = (f"{before}[a-z]{after}|{before}[a-z]?{after[1:]}" for before, after in gaps)
    return typed != word and (typed in swaps or bool(re.fullmatch("|".join(slips), typed)))
