"""The study folder, which is the record of all work. Everything else is a view of it."""

import uuid
from pathlib import Path

from filelock import SoftFileLease

from scanvar_runner.errors import UserError
from scanvar_runner.study.files import lease, read_json, write_json
from scanvar_runner.study.store import Store
from scanvar_runner.study.task import Task

FORMAT = 1
# Names that we overwrite, so a folder that already has one of them must be ours.
_OWN_NAMES = ("scores.csv", "summary.csv", "tests.csv", "posthoc.csv", "scans.csv", "scratch")


class StudyFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.scratch = root / "scratch"
        self.store = Store(root / "store", self.scratch)
        self._marker = root / "study.json"
        if root.exists() and not root.is_dir():
            raise UserError(f"out={root} is a file. Give a folder.")
        # Names first: a job that starts beside us writes the marker before any of them.
        taken = [name for name in _OWN_NAMES if (root / name).exists()]
        if self._marker.exists():
            self._check_format()
        elif taken:
            raise UserError(
                f"out={root} is not a study folder, and its {taken[0]} would be overwritten. "
                "Give another folder."
            )

    @property
    def exists(self) -> bool:
        return self._marker.exists()

    def create(self) -> None:
        if not self.exists:
            with self.records_lock():
                if not self.exists:
                    write_json(self._marker, {"format": FORMAT, "identity": uuid.uuid4().hex})

    @property
    def identity(self) -> str:
        """Tells this study's runs from those of others on a shared tracking server."""
        return read_json(self._marker).get("identity", "")

    def records_lock(self) -> SoftFileLease:
        """Held while the records of cohorts and experiments, or the tables, are rewritten."""
        return lease(self.root / "locks" / "records")

    def lock(self, task: Task) -> Path:
        return self.root / "locks" / _flat(task)

    def log(self, task: Task) -> Path:
        """Exists while the task's last attempt was a failure."""
        return self.root / "logs" / f"{_flat(task)}.log"

    def checkpoint(self, task: Task) -> Path:
        return self.scratch / f"{_flat(task)}.checkpoint"

    def _check_format(self) -> None:
        marker = read_json(self._marker)
        found = marker.get("format") if isinstance(marker, dict) else None
        if not isinstance(found, int):
            raise UserError(
                f"{self._marker} is damaged or belongs to something else. Give another `out`, "
                f'or if this is a study folder, set the file\'s text to {{"format": {FORMAT}}}.'
            )
        if found > FORMAT:
            raise UserError(
                f"{self.root} was written by a later scanvar-run (format {found}; this one reads "
                f"{FORMAT}). Upgrade scanvar-run."
            )


def _flat(task: Task) -> str:
    return task.key.replace("/", "-")
