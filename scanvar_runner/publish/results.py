"""Each experiment of a study folder as rows: its scores, and the statistics made from them."""

from dataclasses import dataclass
from typing import Any, Literal

from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.files import read_json, write_json
from scanvar_runner.study import records
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest
from scanvar_runner.study.records import ExperimentRecord
from scanvar_runner.study.store import software

Status = Literal["complete", "partial", "incomplete", "outdated"]

STATUS_MEANING: dict[Status, str] = {
    "complete": "every scanner pair and fold is scored",
    "partial": "only some scanner pairs or folds were asked for",
    "incomplete": "work that was asked for is still running, failed or was stopped",
    "outdated": "the cohort's files have changed since it ran; repeat its command",
}


@dataclass(frozen=True)
class Results:
    record: ExperimentRecord
    status: Status
    tables: dict[str, list[Row]]  # scores, summary, tests and posthoc
    weights: list[str]  # keys of the trainings behind the scores
    state: str  # a digest that changes whenever any of this does

    @property
    def labels(self) -> Row:
        """The columns that say, in every table, what a row belongs to."""
        return record_labels(self.record) | {"status": self.status}


def record_labels(record: ExperimentRecord) -> Row:
    return {
        "experiment": record.name,
        **record.settings["groups"],
        "budget": record.settings["budget"]["name"],
        "seed": record.settings["seed"],
        "cohort": record.settings["cohort"],
        "data": data_label(record.synthetic),
    }


def data_label(synthetic: bool) -> str:
    """We know that a cohort is synthetic only if it says so, and never that it is real."""
    return "synthetic" if synthetic else "supplied"


def gather(folder: StudyFolder) -> list[Results]:
    contents = {cohort.name: cohort.content for cohort in records.cohorts(folder)}
    return [_results(folder, record, contents) for record in records.experiments(folder)]


def _results(folder: StudyFolder, record: ExperimentRecord, contents: dict[str, str]) -> Results:
    asked = records.asked_cells(folder, record)
    stored = [(c, s) for c in asked if c["scores"] and (s := folder.store.record(c["scores"]))]
    status: Status = "complete" if len(stored) == len(record.cells) else "partial"
    if len(stored) < len(asked):
        status = "incomplete"
    if contents.get(record.settings["cohort"], record.cohort_content) != record.cohort_content:
        status = "outdated"
    order = {name: rank for rank, name in enumerate(dict.fromkeys(_pairing(c) for c in asked))}
    scores = [
        {name: cell[name] for name in ("source", "partner", "target", "series", "home", "fold")}
        | {"patient": record.patients[row["slide"]]}
        | row
        for cell, entry in sorted(stored, key=lambda item: order[_pairing(item[0])])
        for row in entry["facts"]["rows"]
    ]
    content = digest([scores, record.statistics])
    tables = {"scores": scores} | _statistics(folder, record, scores, content)
    weights = list(dict.fromkeys(key for cell, _ in stored for key in cell["weights"]))
    return Results(record, status, tables, weights, digest([content, status, weights]))


def _statistics(
    folder: StudyFolder, record: ExperimentRecord, scores: list[Row], content: str
) -> dict[str, Any]:
    """Kept until the scores or our code change: the libraries alone take seconds to import."""
    path = folder.root / "views" / f"{record.name}.json"
    made_from = digest([content, software()])
    kept = read_json(path)
    if kept is None or kept["made_from"] != made_from:
        from scanvar_runner.analysis.summary import summarise

        kept = {"made_from": made_from, "tables": summarise(scores, Rules(**record.statistics))}
        write_json(path, kept)
    return kept["tables"]


def _pairing(cell: Row) -> tuple[str, str, str]:
    return cell["source"], cell["partner"], cell["target"]
