"""Keeps MLflow in step with the study folder, without importing it unless something changed."""

import logging
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from scanvar_runner.errors import UserError
from scanvar_runner.publish.results import Results
from scanvar_runner.study.files import read_json, write_json
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest
from scanvar_runner.study.settings import Tracking

# Read when MLflow is imported. Its default retries would stall a run for minutes on a dead server.
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}


class TrackingError(UserError):
    pass


@dataclass(frozen=True)
class Tracker:
    folder: StudyFolder
    settings: Tracking

    @property
    def database(self) -> Path:
        return self.folder.root / "mlflow.db"

    @property
    def uri(self) -> str:
        return self.settings.uri or _sqlite_uri(self.database.resolve())

    def synchronise(self, results: Sequence[Results], *, again: bool = False) -> None:
        """Hold the records lock: SQLite's own cannot be trusted across the nodes of a cluster."""
        marker = self.folder.root / "views" / "mlflow.json"
        destination = digest([self.uri, self.settings.experiment])
        is_new = self.settings.uri is None and not self.database.exists()
        sent = {} if again or is_new else read_json(marker) or {}
        states = {f"{destination} {r.record.name}": r for r in results if r.tables["scores"]}
        changed = {name: r for name, r in states.items() if sent.get(name) != r.state}
        if not changed:
            return
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        logging.getLogger("alembic").setLevel(logging.ERROR)
        from scanvar_runner.publish.mlflow_runs import MlflowView

        try:
            view = MlflowView(self.uri, self.settings.experiment, self.folder)
            for name, result in changed.items():
                view.show(result)
                write_json(marker, sent := sent | {name: result.state})
        except Exception as error:  # its stores raise whatever their drivers do
            cause = str(error).strip().partition("\n")[0][:300]
            raise TrackingError(
                _without_password(
                    f"MLflow at {self.uri} was not updated: {cause}\nAll results are safe in "
                    f"{self.folder.root}. Once it is mended, action=report sends them."
                )
            ) from error

    def how_to_open(self) -> str:
        if self.uri.startswith(("http://", "https://")):
            return _without_password(self.uri)
        beside_us = Path(sys.executable).with_name("mlflow")
        program = "mlflow" if shutil.which("mlflow") == str(beside_us) else _short(beside_us)
        uri = _without_password(self.settings.uri or _sqlite_uri(self.database))
        command = shlex.join([program, "ui", "--backend-store-uri", uri])
        return f"MLFLOW_DISABLE_TELEMETRY=true {command}"


def _sqlite_uri(path: Path) -> str:
    # SQLAlchemy decodes percent signs, and takes a question mark for the start of options.
    return "sqlite:///" + re.sub(r"[%?#]", lambda found: quote(found[0]), path.as_posix())


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _without_password(text: str) -> str:
    return re.sub(r"(://[^/:@\s]*):[^/\s]*@", r"\1:***@", text)
