"""Choosing the foreground among the groups or mask values of all of a cohort's files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path

from scanvar_runner.cohort.annotations.contents import Rule
from scanvar_runner.cohort.groups import distinct, matches
from scanvar_runner.cohort.problems import LISTED_NAMES, listing
from scanvar_runner.cohort.scan import Labels
from scanvar_runner.cohort.text import folded

Classes = Mapping[Path, Sequence[str]]  # the groups or values of each file


@dataclass(frozen=True)
class Role:
    """Annotations or predictions, with the settings that bear on them."""

    labels: Labels
    is_prediction: bool = False
    is_inherited: bool = False  # `labels.include` was written for the annotations
    annotated: tuple[str, ...] = ()  # the annotations' classes
    has_included: bool = False  # some prediction has a class of `labels.include`

    def setting(self, name: str) -> str:
        return f"labels.{'prediction_' * self.is_prediction}{name}"

    @property
    def files(self) -> str:
        return "predictions" if self.is_prediction else "annotations"


@dataclass(frozen=True)
class Decision:
    """On the masks or on the outlines of one role."""

    rules: dict[Path, Rule]
    summary: str
    errors: list[str] = field(default_factory=list)


def all_of(classes: Classes) -> tuple[str, ...]:
    return distinct(name for names in classes.values() for name in names)


def located(names: Sequence[str], classes: Classes) -> str:
    """Each name with a file that has it, for a message."""
    first = {folded(name): path for path, own in reversed([*classes.items()]) for name in own}
    shown = (f"'{name}' in {short(first[folded(name)])}" for name in names[:LISTED_NAMES])
    return "; ".join(shown) + ("; and more" if len(names) > LISTED_NAMES else "")


def short(path: Path) -> str:
    return Path(path.parent.name, path.name).as_posix()


def unmatched(wanted: Sequence[str], classes: Classes, role: Role) -> str:
    found = located(all_of(classes), classes)
    if role.is_prediction:
        return (
            f"labels.include names {listing(wanted)}, but the predictions have only {found}. Name "
            "their foreground in labels.prediction_include, even if it was never predicted."
        )
    return (
        f"labels.include names {listing(wanted)}, but these annotations have only {found}. Name "
        "their foreground there too, or put in labels.exclude what is background."
    )


def strays(wanted: Sequence[str], classes: Classes, role: Role, plain: Iterable[str]) -> list[str]:
    """Errors for what would be background, yet may be the foreground under another name.

    `plain` are the names that foreground has in a file with no classes.
    """
    beside_foreground = {
        folded(name)
        for names in classes.values()
        if any(matches(own, wanted) for own in names)
        for name in names
    }
    doubtful = [
        name
        for name in all_of(classes)
        if folded(name) not in beside_foreground
        and (folded(name) in plain or any(_is_respelt(name, other) for other in wanted))
    ]
    if not doubtful:
        return []
    return [
        f"Some {role.files} lack {listing(wanted)}, but have what may be the same under another "
        f"name: {located(doubtful, classes)}. Add it to {role.setting('include')} if it is "
        "foreground, or to labels.exclude if it is not."
    ]


def summary(wanted: Sequence[str], classes: Classes) -> str:
    names = all_of(classes)
    chosen = [name for name in names if not wanted or matches(name, wanted)]
    text = f"the foreground is {listing(chosen) or 'nothing'}"
    known = set(map(folded, chosen))
    if others := [name for name in names if folded(name) not in known]:
        text += f", and not {listing(others)}"
    empty = sum(known.isdisjoint(map(folded, own)) for own in classes.values())
    return text + (f" (none in {empty} of {len(classes)} files)" if empty and chosen else "")


def _is_respelt(name: str, other: str) -> bool:
    """As Tumour is of Tumor. Gleason 3 and Gleason 4 differ by no letter."""
    first, second = ("".join(filter(str.isalpha, folded(text))) for text in (name, other))
    is_alike = first != second and SequenceMatcher(None, first, second).ratio() > 0.85
    return is_alike and not name.startswith("#")
