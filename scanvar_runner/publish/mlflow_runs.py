"""An experiment as MLflow runs: one parent, and a child for each training."""

import json
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from scanvar_runner.publish.headline import headline, means_by
from scanvar_runner.publish.results import STATUS_MEANING, Results
from scanvar_runner.publish.tables import EXPERIMENT_TABLES, experiment_csv
from scanvar_runner.publish.terminal import SYNTHETIC
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest

_PARENT = "mlflow.parentRunId"
_LONGEST_VALUE = 6000


class MlflowView:
    def __init__(self, uri: str, experiment: str, folder: StudyFolder) -> None:
        self.client = MlflowClient(uri)
        self.folder = folder
        found = self.client.get_experiment_by_name(experiment)
        if found and found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        # A server chooses where artifacts go; a bare database would put them in the current folder.
        served = uri.startswith(("http", "databricks"))
        artifacts = None if served else (folder.root / "mlflow-artifacts").resolve().as_uri()
        self.experiment_id = (
            found.experiment_id if found else self.client.create_experiment(experiment, artifacts)
        )

    def show(self, result: Results) -> None:
        parent = self._parent(result)
        run_id = parent.info.run_id
        children = {run.data.tags["scanvar.weights"]: run for run in self._children(run_id)}
        for key in result.weights:
            if key not in children or children[key].info.status != "FINISHED":
                self._show_training(result, key, run_id, children.get(key))
        if parent.data.tags.get("scanvar.state") == result.state:
            return
        self._log(run_id, _parameters(result), {0: _metrics(result)})
        for table in EXPERIMENT_TABLES:
            self.client.log_text(run_id, experiment_csv(table, [result]), f"tables/{table}.csv")
        settings = json.dumps(result.record.settings, indent=1)
        self.client.log_text(run_id, settings, "settings.json")
        note = f"{result.status.capitalize()}: {STATUS_MEANING[result.status]}."
        tags = {"status": result.status, "scanvar.state": result.state}
        tags["note"] = f"{SYNTHETIC} {note}" if result.record.synthetic else note
        self.client.log_batch(run_id, tags=[RunTag(*tag) for tag in tags.items()])
        self.client.set_terminated(
            run_id, "KILLED" if result.status == "incomplete" else "FINISHED"
        )

    def _parent(self, result: Results) -> Run:
        """MLflow cannot forget a metric, so a run made from other data is replaced whole."""
        record = result.record
        identity = digest([self.folder.identity, record.name])
        plan = digest(sorted(str(cell["scores"]) for cell in record.cells))
        current = None
        for run in self._search("scanvar.experiment", identity):
            if run.data.tags["scanvar.plan"] == plan and current is None:
                current = run
                continue
            for stale in (*self._children(run.info.run_id), run):
                self.client.delete_run(stale.info.run_id)
        tags = {"scanvar.experiment": identity, "scanvar.plan": plan}
        return current or self._create(result, record.name, tags)

    def _show_training(self, result: Results, key: str, parent_id: str, run: Run | None) -> None:
        training, stored = result.record.trainings[key], self.folder.store.load(key)
        if stored is None:  # deleted to save space; the scores stand without it
            return
        tags = {_PARENT: parent_id, "scanvar.weights": key}
        run_id = (run or self._create(result, training["title"], tags)).info.run_id
        facts = dict(stored.facts)
        curves = dict(enumerate(facts.pop("curves")))
        self._log(
            run_id, {name: training[name] for name in ("source", "partner", "fold")} | facts, curves
        )
        with tempfile.TemporaryDirectory() as scratch:
            weights = Path(scratch, "weights.safetensors")
            about = {name: str(result.labels[name]) for name in ("experiment", "budget", "data")}
            safetensors.numpy.save_file(dict(stored.arrays), weights, about)
            self.client.log_artifact(run_id, str(weights))
        self.client.set_terminated(run_id)

    def _create(self, result: Results, name: str, tags: dict[str, str]) -> Run:
        shared = {label: result.labels[label] for label in ("budget", "data")}
        name += " (synthetic)" if result.record.synthetic else ""
        return self.client.create_run(self.experiment_id, tags=tags | shared, run_name=name)

    def _log(
        self, run_id: str, parameters: Mapping[str, Any], steps: Mapping[int, Mapping[str, float]]
    ) -> None:
        now_ms = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            params=[Param(key, str(value)[:_LONGEST_VALUE]) for key, value in parameters.items()],
            metrics=[
                Metric(key, value, now_ms, step)
                for step, values in steps.items()
                for key, value in values.items()
            ],
        )

    def _children(self, parent_id: str) -> list[Run]:
        return [
            run for run in self._search(_PARENT, parent_id) if "scanvar.weights" in run.data.tags
        ]

    def _search(self, tag: str, value: str) -> Iterator[Run]:
        """`value` is always a digest or an id of ours, never a user's text."""
        token = None
        while True:
            query = f"tags.`{tag}` = '{value}'"
            page = self.client.search_runs([self.experiment_id], query, page_token=token)
            yield from page
            if not (token := page.token):
                return


def _parameters(result: Results) -> dict[str, Any]:
    settings = dict(result.record.settings)
    groups = settings.pop("groups") | {"budget": settings["budget"]["name"]}
    return dict(_flattened(settings)) | groups


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{_key(name)}.")
        else:
            yield f"{prefix}{_key(name)}", value


def _metrics(result: Results) -> dict[str, float]:
    scores = result.tables["scores"]
    metrics = headline(scores)
    for metric in ("mcc", "hd_um"):
        for target, mean in means_by(scores, metric, lambda row: row["target"]).items():
            metrics[f"{metric}/on {_key(target)}"] = mean
        pairs = means_by(scores, metric, lambda row: (row["source"], row["target"]))
        for (source, target), mean in pairs.items():
            if source:
                metrics[f"{metric}/{_key(source)} to {_key(target)}"] = mean
    return metrics


def _key(name: str) -> str:
    """A name in the few characters that MLflow allows; a digest keeps altered names apart."""
    allowed = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:60]
    return name if allowed == name else f"{allowed}-{digest(name)[:6]}"
