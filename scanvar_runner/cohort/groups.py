"""Matching the names of annotation groups against `labels.include` and `labels.exclude`."""

from collections.abc import Iterable

from scanvar_runner.cohort.scan import Labels
from scanvar_runner.cohort.text import folded

UNCLASSIFIED = "unclassified"
SEPARATOR = ": "  # between a group and one nested in it, as QuPath writes derived classes


def matches(group: str, names: Iterable[str]) -> bool:
    """Whether a name is the group's own or that of a group around it, in any letter case."""
    parts = folded(group).split(SEPARATOR)
    known = {*parts, SEPARATOR.join(parts), *(["none"] if parts == [UNCLASSIFIED] else [])}
    return any(folded(str(name)) in known for name in names)


def is_excluded(group: str, labels: Labels) -> bool:
    """Naming a group in full in `labels.include` overrules the exclusions."""
    is_asked_for = folded(group) in (folded(str(name)) for name in labels.include)
    return matches(group, labels.exclude) and not is_asked_for


def distinct(groups: Iterable[str]) -> tuple[str, ...]:
    """Each group once, in its first spelling."""
    spellings: dict[str, str] = {}
    for group in groups:
        spellings.setdefault(folded(group), group)
    return tuple(spellings.values())
