"""Which stored results each experiment, and each description of a cohort, needs.

The store itself knows what a finished result was made from. These lists add what was read to check
the cohort, and what an unfinished result will be made from.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from scanvar_runner.engine import records
from scanvar_runner.engine.folder import KEY, StudyFolder
from scanvar_runner.engine.keys import digest
from scanvar_runner.files import read_json, write_json


def save(folder: StudyFolder, owner: str, keys: Iterable[str]) -> None:
    if read_json(path := _file(folder, owner)) != (listed := sorted(set(keys))):
        write_json(path, listed)


def saved(folder: StudyFolder, owner: str) -> list[str]:
    return read_json(_file(folder, owner)) or []


def cohort_owner(cohort: str, purpose: str = "") -> str:
    """The owner of what a cohort needs for `action=check`, or for a table that describes it."""
    return f"{digest(cohort)}-{purpose}"


def delete(folder: StudyFolder, owner: str) -> None:
    _file(folder, owner).unlink(missing_ok=True)


class Needs:
    """Stored keys by the id of the experiment that needs them, and for the cohorts together."""

    def __init__(self, folder: StudyFolder) -> None:
        self._inputs = cache(lambda key: _inputs(folder, key))
        studies = records.studies(folder)
        self.of_experiments = {}
        for record in records.experiments(folder):
            validation = [study.validation.get(record.name) for study in studies]
            listed = saved(folder, record.name)
            self.of_experiments[record.name] = self.upstream(
                [record.cells, list(record.trainings), validation, listed]
            )
        patterns = (f"{cohort_owner(cohort.name)}*.json" for cohort in records.cohorts(folder))
        files = (path for own in patterns for path in (folder.root / "needs").glob(own))
        self.of_cohorts = self.upstream(list(map(read_json, files)))

    def upstream(self, values: Any) -> set[str]:
        """The keys anywhere in a JSON value, and all that their results were made from."""
        found, new = set[str](), set(keys_in(values))
        while new:
            found |= new
            new = {key for own in new for key in self._inputs(own)} - found
        return found


def _inputs(folder: StudyFolder, key: str) -> list[str]:
    record = folder.store.record(key)
    return list(keys_in(record["settings"])) if record else []


def keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from keys_in(item)
    elif isinstance(value, str) and KEY.fullmatch(value):
        yield value


def _file(folder: StudyFolder, owner: str) -> Path:
    return folder.root / "needs" / f"{owner}.json"
