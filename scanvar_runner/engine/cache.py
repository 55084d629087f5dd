"""Small values from the last command, so that the next makes only those that are new."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from scanvar_runner.engine.keys import digest
from scanvar_runner.engine.store import software
from scanvar_runner.files import read_json, write_json


class Cache:
    def __init__(self, path: Path) -> None:
        self._path, self._code = path, digest(software())
        self._kept: dict[str, Any] = (read_json(path) or {}).get(self._code, {})
        self._used: dict[str, Any] = {}

    def get(self, made_from: Any, make: Callable[[], Any]) -> Any:
        """Both are JSON values. None stands for a missing source, and is asked for again."""
        key = digest(made_from)
        if self._used.get(key) is None:
            self._used[key] = self._kept.get(key) or make()
        return self._used[key]

    def save(self) -> None:
        """Only what was used, so that it does not grow without end."""
        if self._used != self._kept:
            write_json(self._path, {self._code: self._used})
