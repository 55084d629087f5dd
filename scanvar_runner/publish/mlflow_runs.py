"""An experiment as MLflow runs: one parent, and a child for each training."""

import json
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.numpy
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from scanvar_runner.analysis.headline import consistency_headline, measured
from scanvar_runner.analysis.rows import Row, means_by
from scanvar_runner.publish.columns import COLUMNS
from scanvar_runner.publish.mlflow_artifacts import OwnArtifacts
from scanvar_runner.publish.names import safe_name
from scanvar_runner.publish.results import STATUS_MEANING, Results, record_labels
from scanvar_runner.publish.tables import EXPERIMENT_TABLES, Table, crop_table, experiment_table
from scanvar_runner.publish.terminal import SYNTHETIC
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest
from scanvar_runner.study.records import ExperimentRecord
from scanvar_runner.study.task import Result

Curves = list[dict[str, float]]

_KIND = {"mlflow.experimentKind": "custom_model_development"}  # so the UI opens on the runs
_PARENT = "mlflow.parentRunId"
_LONGEST_VALUE = 6000


class MlflowView:
    def __init__(
        self, uri: str, experiment: str, artifacts: Path | None, folder: StudyFolder
    ) -> None:
        """`artifacts` is None where a server chooses their place."""
        self.client = MlflowClient(uri)
        self.folder = folder
        found = self.client.get_experiment_by_name(experiment)
        if found and found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        place = artifacts.resolve().as_uri() if artifacts else None
        self.experiment_id = (
            found.experiment_id
            if found
            else self.client.create_experiment(experiment, place, _KIND)
        )
        self._artifacts = OwnArtifacts(uri, artifacts) if artifacts else None
        if self._artifacts:
            self._artifacts.follow_move()

    def show(
        self, result: Results, figures: Sequence[Path], compared: Mapping[str, list[Row]]
    ) -> None:
        """`compared` has its rows of the tables that set it beside other experiments."""
        record = result.record
        parent = self._parent(record)
        run_id = parent.info.run_id
        children = self._children(run_id)
        for key in [] if result.is_probed else result.weights:  # its twin has the same
            is_finished = key in children and children[key].info.status == "FINISHED"
            # Weights may have been deleted to save space; the scores stand without them.
            if not is_finished and (stored := self.folder.store.load(key)):
                self._finish(record, children.get(key) or self._child(record, key, run_id), stored)
        for figure in figures:
            self.client.log_artifact(run_id, str(figure), "figures")
        for name, rows in compared.items():
            self._send(run_id, Table(name, COLUMNS[name], rows))
        self._log(run_id, {}, {0: _costs(compared["probes"]) | _gains(compared["ranking"])})
        if parent.data.tags.get("scanvar.state") == result.state:
            return
        self._log(run_id, _parameters(record), {0: _metrics(result)})
        for name in EXPERIMENT_TABLES:
            self._send(run_id, experiment_table(name, [result]))
        self._send(run_id, crop_table(self.folder, [result]))
        self.client.log_text(run_id, json.dumps(record.settings, indent=1), "settings.json")
        self.client.set_terminated(
            run_id, "KILLED" if result.status == "incomplete" else "FINISHED"
        )
        note = f"{result.status.capitalize()}: {STATUS_MEANING[result.status]}."
        tags = {"status": result.status, "scanvar.state": result.state} | _verdicts(result)
        tags["mlflow.note.content"] = f"{SYNTHETIC} {note}" if record.synthetic else note
        self.client.log_batch(run_id, tags=[RunTag(*tag) for tag in tags.items()])

    def show_curves(self, record: ExperimentRecord, key: str, curves: Curves) -> None:
        parent_id = self._parent(record).info.run_id
        run = self._children(parent_id).get(key) or self._child(record, key, parent_id)
        self._extend(run, {}, curves)

    def _send(self, run_id: str, table: Table) -> None:
        if not table.is_empty:
            self.client.log_text(run_id, table.csv(), f"tables/{table.name}.csv")

    def _parent(self, record: ExperimentRecord) -> Run:
        """MLflow cannot forget a metric, so a run from other data or rules is replaced whole."""
        identity = digest([self.folder.identity, record.name])
        cells = sorted(f"{cell['result']} {cell['home']}" for cell in record.cells)
        plan = digest([cells, record.statistics])
        current = None
        for run in list(self._search("scanvar.experiment", identity)):
            if run.data.tags["scanvar.plan"] == plan and current is None:
                current = run
                continue
            for stale in (*self._children(run.info.run_id).values(), run):
                self.client.delete_run(stale.info.run_id)
        tags = {"scanvar.experiment": identity, "scanvar.plan": plan}
        return current or self._create(record, record.name, tags)

    def _children(self, parent_id: str) -> dict[str, Run]:
        children: dict[str, Run] = {}
        for run in list(self._search(_PARENT, parent_id)):
            key = run.data.tags.get("scanvar.weights")
            if key and children.setdefault(key, run) is not run:  # by a job that froze and woke
                self.client.delete_run(run.info.run_id)
        return children

    def _child(self, record: ExperimentRecord, key: str, parent_id: str) -> Run:
        tags = {_PARENT: parent_id, "scanvar.weights": key}
        # Its true start, which also keeps parents at the top of the UI's first page.
        entry = self.folder.store.record(key)
        start_ms = round(1000 * (entry["finished_at"] - entry["seconds"])) if entry else None
        return self._create(record, record.trainings[key]["title"], tags, start_ms)

    def _finish(self, record: ExperimentRecord, run: Run, stored: Result) -> None:
        facts = record.trainings[run.data.tags["scanvar.weights"]] | stored.facts
        curves, _ = facts.pop("curves"), facts.pop("title")
        self._extend(run, {k: v for k, v in facts.items() if k not in run.data.params}, curves)
        with tempfile.TemporaryDirectory() as scratch:
            weights = Path(scratch, "weights.safetensors")
            about = {name: str(value) for name, value in record_labels(record).items()}
            safetensors.numpy.save_file(dict(stored.arrays), weights, about)
            self.client.log_artifact(run.info.run_id, str(weights))
        entry = self.folder.store.record(run.data.tags["scanvar.weights"])
        end_ms = round(1000 * entry["finished_at"]) if entry else None
        self.client.set_terminated(run.info.run_id, end_time=end_ms)

    def _extend(self, run: Run, parameters: Mapping[str, Any], curves: Curves) -> None:
        """Add the epochs that the run lacks."""
        name, run_id = "validation_loss", run.info.run_id
        history = self.client.get_metric_history(run_id, name) if run.data.metrics else []
        sent = {metric.step for metric in history}
        self._log(run_id, parameters, {n: p for n, p in enumerate(curves) if n not in sent})

    def _create(
        self, record: ExperimentRecord, name: str, tags: dict[str, str], start_ms: int | None = None
    ) -> Run:
        shared = _given(record, "budget", "data")
        name += " (synthetic)" if record.synthetic else ""
        run = self.client.create_run(self.experiment_id, start_ms, tags | shared, name)
        if self._artifacts and not run.info.artifact_uri.startswith(
            f"{self._artifacts.folder.as_uri()}/"
        ):
            self._artifacts.claim([run.info.run_id])
        return run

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

    def _search(self, tag: str, value: str) -> Iterator[Run]:
        """`value` is always a digest or an id of ours, never a user's text."""
        token = None
        while True:
            query = f"tags.`{tag}` = '{value}'"
            page = self.client.search_runs([self.experiment_id], query, page_token=token)
            yield from page
            if not (token := page.token):
                return


def _given(record: ExperimentRecord, *names: str) -> dict[str, str]:
    return {name: label for name in names if (label := record_labels(record)[name])}


def _parameters(record: ExperimentRecord) -> dict[str, Any]:
    settings = dict(record.settings)
    groups = settings.pop("groups") | _given(record, "budget")
    return dict(_flattened(settings)) | groups


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{safe_name(name)}.")
        else:
            yield f"{prefix}{safe_name(name)}", value


def _metrics(result: Results) -> dict[str, float]:
    metrics = {name: value for name, value in result.headline.items() if name != "comparison"}
    for pair, row in _pairs(result).items():
        figures = ("mcc_change", "mcc_change_low", "mcc_change_high")
        metrics |= {f"{name}/{pair}": row[name] for name in figures if row.get(name) is not None}
    for metric in ("mcc", "hd_um"):
        scores = measured(result.tables["scores"], metric)
        for (target,), mean in means_by(scores, metric, "target").items():
            metrics[f"{metric}/on {safe_name(target)}"] = mean
        for (source, target), mean in means_by(scores, metric, "source", "target").items():
            if source:
                metrics[f"{metric}/{safe_name(source)} to {safe_name(target)}"] = mean
    for metric in ("ap", "balanced_accuracy", "f1", "recall"):
        rows = [row for row in result.tables["crop_summary"] if metric in row]
        metrics |= {f"{metric}_{side}": m for (side,), m in means_by(rows, metric, "side").items()}
        metrics |= {
            f"{metric}/on {safe_name(r['target'])}": r[metric] for r in rows if r["side"] == "away"
        }
    return metrics | consistency_headline(result.tables["consistency"])


def _pairs(result: Results) -> dict[str, Row]:
    return {
        f"{safe_name(row['in_domain'])} to {safe_name(row['target'])}": row
        for row in result.tables["summary"]
        if "comparison" in row
    }


def _verdicts(result: Results) -> dict[str, str]:
    tags = {f"verdict/{pair}": row.get("verdict") for pair, row in _pairs(result).items()}
    tags["comparison"] = result.headline.get("comparison")
    return {name: value for name, value in tags.items() if value}


def _gains(ranks: list[Row]) -> dict[str, float]:
    names = "mcc_before", "gain", "gain_low", "gain_high", "gap_closed"
    return {name: row[name] for row in ranks for name in names if row.get(name) is not None}


def _costs(rows: list[Row]) -> dict[str, float]:
    """A segmenter's rows for all targets together, or the mean of a classifier's targets."""
    overall = [row for row in rows if not row["target"]] or rows
    means = means_by(overall, "change", "metric", "side")
    return {f"probe_change/{metric}_{side}": mean for (metric, side), mean in means.items()}
