"""Which version of a file each experiment used, so that a later one makes it outdated.

A corrected scanner file or a replaced model gives an experiment of another name, and would leave
the old one looking as good as the new.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

from scanvar_runner.cohort.fingerprint import fingerprint
from scanvar_runner.engine.folder import StudyFolder
from scanvar_runner.engine.keys import digest, plain
from scanvar_runner.files import read_json, write_json
from scanvar_runner.options import Choice
from scanvar_runner.plugins import Plugin


class Version(NamedTuple):
    """A file's place is kept only as a digest, since a path may name a patient."""

    of: str  # a file's place, or a cohort's large slides
    way: str  # of reading it, where that decides what is seen of it
    content: str


def of_files(settings: Any) -> Iterator[Version]:
    """Of each file and each plug-in that these settings, or any within them, name."""
    if isinstance(settings, Plugin):
        yield Version(digest(settings.target), "", settings.code)
        yield from _of_named(settings.arguments, settings.files)
    elif isinstance(settings, Choice) and (origin := (own := plain(settings)).get("origin")):
        yield Version(digest(own["kind"]), "", origin["code"])
        yield from _of_named(own, origin["files"])
    elif is_dataclass(settings):
        for value in (getattr(settings, entry.name) for entry in fields(settings)):
            if isinstance(value, Path):
                content = getattr(settings, "content", None) or fingerprint(value, whole=True)
                yield Version(_place(value), "", content)
            yield from of_files(value)


def _of_named(settings: Mapping[str, Any], files: Mapping[str, str]) -> Iterator[Version]:
    for name in files.keys() & settings.keys():
        yield Version(_place(Path(settings[name])), "plug-in", files[name])


def _place(path: Path) -> str:
    return digest(str(path.absolute()))


def note(folder: StudyFolder, versions: Sequence[Version]) -> None:
    """A change that one way of reading shows also voids what the other ways saw."""

    def write() -> None:
        for version in versions:
            known = read_json(_file(folder, version)) or {}
            if known.get(version.way) != version.content:
                kept = {} if version.way in known else known
                write_json(_file(folder, version), kept | {version.way: version.content})

    if versions:
        folder.exclusively("versions", write)


def are_current(folder: StudyFolder, versions: Sequence[Sequence[str]]) -> bool:
    return all(
        known.get(version.way) == version.content
        for version in map(Version._make, versions)
        if (known := read_json(_file(folder, version)))
    )


def _file(folder: StudyFolder, version: Version) -> Path:
    return folder.root / "versions" / f"{version.of}.json"
