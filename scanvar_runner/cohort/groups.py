"""Matching the names of annotation groups against those in the `labels` settings."""

import re
from collections.abc import Iterable

from scanvar_runner.cohort.scan import Labels
from scanvar_runner.cohort.text import folded

UNCLASSIFIED = "unclassified"
SEPARATOR = ": "  # between a group and one nested in it, as QuPath writes derived classes
NEGATIVE = "negative"  # a hole to some, and a node without metastasis to others

_NAMELESS = re.compile(rf"{UNCLASSIFIED}|layer \d+")
_NUMBERING = re.compile(r"[\s_#(.-]*(\d+[a-z]?\)?)?$")


def is_nameless(group: str) -> bool:
    """Whether the group says nothing of its shapes, so that their own names have to."""
    return bool(_NAMELESS.fullmatch(folded(group)))


def stem(name: str) -> str:
    """A shape's name without its running number; empty if the viewer made it up."""
    word = _NUMBERING.sub("", folded(name[:200]), count=1)
    return "" if word == "annotation" else word


def own_name(group: str) -> str:
    """Of a shape that has a name and no class, as in `unclassified: LN 2`; otherwise empty."""
    outer, _, name = folded(group).partition(SEPARATOR)
    return name if is_nameless(outer) else ""


def matches(group: str, names: Iterable[str]) -> bool:
    """Whether a name is the group's own or that of a group around it, in any letter case."""
    parts = folded(group).split(SEPARATOR)
    known = {*parts, *(SEPARATOR.join(parts[:end]) for end in range(2, len(parts) + 1))}
    known |= {"none"} if parts[0] == UNCLASSIFIED else set()
    known |= {stem(name)} if (name := own_name(group)) else set()
    return any(folded(str(name)) in known for name in names)


def is_excluded(group: str, labels: Labels) -> bool:
    """Naming a group in full in `labels.include` overrules the exclusions."""
    full_names = {folded(group), own_name(group), stem(own_name(group))}
    is_asked_for = any(folded(name) in full_names for name in labels.include)
    return matches(group, labels.exclude) and not is_asked_for


def distinct(groups: Iterable[str]) -> tuple[str, ...]:
    """Each group once, in its first spelling."""
    spellings: dict[str, str] = {}
    for group in groups:
        spellings.setdefault(folded(group), group)
    return tuple(spellings.values())
