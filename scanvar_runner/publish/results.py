"""Each experiment of a study folder as rows: its scores, and the statistics made from them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from scanvar_runner.analysis.consistency import summarise_consistency
from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.publish.crops import trials
from scanvar_runner.study import records, versions
from scanvar_runner.study.cache import Cache
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest
from scanvar_runner.study.records import ExperimentRecord
from scanvar_runner.study.store import software
from scanvar_runner.study.stored_scores import score_rows

T = TypeVar("T")
Status = Literal["complete", "partial", "incomplete", "outdated"]

STATUS_MEANING: dict[Status, str] = {
    "complete": "every target and fold is scored, from all sources or from the one that was named",
    "partial": "only some scanner pairs, folds or repeats were asked for",
    "incomplete": "work that was asked for is still running, failed or was stopped",
    "outdated": "its files, or the way that they are read, have changed since it ran",
}


@dataclass(frozen=True)
class Results:
    record: ExperimentRecord
    status: Status
    tables: dict[str, list[Row]]  # by name; empty where its task has no such table
    cells: list[Row]  # those whose results are stored
    weights: list[str]  # keys of the trainings behind the scores
    state: str  # a digest that changes whenever any of this does

    @property
    def has_rows(self) -> bool:
        return bool(self.cells)

    @property
    def is_probed(self) -> bool:
        return self.record.settings["probe"] is not None

    @property
    def headline(self) -> Row:
        return next(iter(self.tables["headlines"]), {})

    def settings_without(self, *groups: str) -> dict[str, Any]:
        """Equal for experiments on the same data that differ in nothing else."""
        settings = self.record.settings | {"content": self.record.cohort_content}
        return {name: v for name, v in settings.items() if name not in (*groups, "groups")}

    @property
    def labels(self) -> Row:
        """The columns that say, in every table, what a row belongs to."""
        return record_labels(self.record) | {"status": self.status}


def record_labels(record: ExperimentRecord) -> Row:
    return {
        "experiment": record.name,
        **record.settings["groups"],
        "budget": record.settings.get("budget", {}).get("name", ""),
        "seed": record.settings["seed"],
        "cohort": record.settings["cohort"],
        "data": data_label(record.synthetic),
    }


def data_label(synthetic: bool) -> str:
    """We know that a cohort is synthetic only if it says so, and never that it is real."""
    return "synthetic" if synthetic else "supplied"


def budget_sizes(budget: Row) -> str:
    size = f"depth {budget['depth']}" if "depth" in budget else f"{budget['input_px']} px"
    return f"width {budget['width']}, {size}, {budget['epochs']} epochs"


def gather(folder: StudyFolder) -> list[Results]:
    contents = {cohort.name: cohort.content for cohort in records.cohorts(folder)}
    return [_results(folder, record, contents) for record in records.experiments(folder)]


def _results(folder: StudyFolder, record: ExperimentRecord, contents: dict[str, str]) -> Results:
    asked = records.asked_cells(folder, record)
    stored = [(c, s) for c in asked if c["result"] and (s := folder.store.record(c["result"]))]
    # A lab's own model was trained on one scanner, so all from that one is a whole audit.
    sources = {cell["source"] for cell in asked}
    due = [cell for cell in record.cells if len(sources) != 1 or cell["source"] in sources]
    status: Status = "complete" if len(stored) == len(due) else "partial"
    if len(stored) < len(asked):
        status = "incomplete"
    content = contents.get(record.settings["cohort"], record.cohort_content)
    if content != record.cohort_content or not versions.are_current(folder, record.versions):
        status = "outdated"
    cells = [cell for cell, _ in stored]
    weights = list(dict.fromkeys(key for cell in cells for key in cell["weights"]))
    # An entry never changes, so its key and the moment that it was made stand for its content.
    content = digest(
        [[[cell, e["finished_at"]] for cell, e in stored], record.statistics, record.patients]
    )
    tables = (
        _crop_tables(folder, record, cells, content)
        if record.classifies
        else _slide_tables(folder, record, stored, content)
    )
    return Results(
        record, status, defaultdict(list, tables), cells, weights, digest([content, status])
    )


def _crop_tables(
    folder: StudyFolder, record: ExperimentRecord, cells: list[Row], content: str
) -> dict[str, list[Row]]:
    def statistics() -> dict[str, list[Row]]:
        from scanvar_runner.analysis.crop_tables import summarise_crops

        return summarise_crops(trials(folder.store, record, cells).values())

    return remembered(folder, record.name, content, statistics) if cells else {}


def _slide_tables(
    folder: StudyFolder, record: ExperimentRecord, stored: list[tuple[Row, Row]], content: str
) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {"scores": [], "consistency": []}
    for cell, entry in stored:
        place = {
            name: cell[name] for name in ("source", "partner", "target", "series", "home", "fold")
        }
        is_score = cell["table"] == "scores"
        own = score_rows(folder.store, entry) if is_score else entry["facts"]["rows"]
        rows[cell["table"]] += [place | {"patient": record.patients[r["slide"]]} | r for r in own]

    def statistics() -> dict[str, list[Row]]:
        from scanvar_runner.analysis.summary import summarise

        return summarise(rows["scores"], Rules(**record.statistics), bool(record.trainings))

    tables = rows | (remembered(folder, record.name, content, statistics) if stored else {})
    return tables | {"consistency_summary": summarise_consistency(rows["consistency"])}


def folder_state(folder: StudyFolder, results: Sequence[Results]) -> str:
    """Changes whenever any view of the folder would."""
    studies = records.studies(folder)
    judges = (cell["result"] for s in studies for cells in s.validation.values() for cell in cells)
    return digest(
        [
            [[result.state, vars(result.record)] for result in results],
            [vars(one) for one in (*records.cohorts(folder), *records.surveys(folder), *studies)],
            [bool(key and folder.store.record(key)) for key in judges],
            software(),
        ]
    )


def remembered(folder: StudyFolder, name: str, content: str, make: Callable[[], T]) -> T:
    """A JSON value, kept until `content` or our code changes: SciPy takes a second to load."""
    cache = Cache(folder.root / "views" / f"{name}.json")
    value = cache.get(content, make)
    cache.save()
    return value
