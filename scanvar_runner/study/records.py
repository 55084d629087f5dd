"""What a study folder remembers of its cohorts and experiments.

An experiment's record lists every cell of its sweep with the key of its scores. Tables are made
from whichever of those the store has, so shards pool by themselves, and rows that were computed
from older data drop out.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.errors import UserError
from scanvar_runner.files import read_json, write_json
from scanvar_runner.study.cells import Cell, Plan
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest, plain
from scanvar_runner.study.settings import CropExperiment, Study
from scanvar_runner.study.sweep import Data
from scanvar_runner.study.versions import Version


@dataclass(frozen=True)
class CohortRecord:
    name: str
    synthetic: bool
    content: str
    location: str  # a digest of the path
    images: list[str]  # fingerprints
    table: str  # the name of the table that `scans` are rows of
    scans: list[Row]


@dataclass(frozen=True)
class ExperimentRecord:
    name: str
    settings: dict[str, Any]
    statistics: dict[str, Any]
    synthetic: bool
    cohort_content: str
    patients: dict[str, str]  # by slide
    needs: str  # from a new scanner
    cells: list[Row]  # see `_cell_row`
    trainings: dict[str, Row]  # by key: title, source, partner, fold
    artefacts: str = "keep"  # as the first release did, whose records do not say
    versions: Sequence[Sequence[str]] = ()  # of the files that it used
    left_out: Sequence[str] = ()  # slides whose scans do not match

    @property
    def title(self) -> str:
        return "-".join(name for name in self.settings["groups"].values() if name != "none")

    @property
    def classifies(self) -> bool:
        return self.settings["task"] == CropExperiment.task


@dataclass(frozen=True)
class SurveyRecord:
    name: str
    cohort: str
    cohort_content: str
    rows: list[Row]


@dataclass(frozen=True)
class StudyRecord:
    name: str
    names: dict[str, str]  # the study's own, by the experiments' full ones
    tables: dict[str, Row]  # a `StudyTable` each, with its experiments by their full names
    validation: dict[str, list[Row]]  # by experiment, the cells on which a recommendation rests


def refuse_other_cohort(folder: StudyFolder, data: Data, path: Path) -> None:
    """A cohort is the one we know if it shares an image with it, or its place and a slide."""
    known = read_json(_cohort_file(folder, data.cohort.name))
    if known is None or not set(data.images).isdisjoint(known["images"]):
        return
    slides = {row.get("slide", row.get("case")) for row in known["scans"]}
    if known["location"] == _location(path) and not slides.isdisjoint(data.patients):
        return
    if any(record.settings["cohort"] == data.cohort.name for record in experiments(folder)):
        raise UserError(
            f"{folder.root} already holds results for a different cohort named "
            f"{data.cohort.name}. Give this one its own name with cohort_name=..., or another out=."
        )


def save_cohort(
    folder: StudyFolder, data: Data, path: Path, scans: list[Row], *, is_whole: bool = True
) -> None:
    """A cohort that was read only in part does not replace what identifies it."""
    cohort = data.cohort
    record = CohortRecord(
        cohort.name, cohort.synthetic, data.content, _location(path), data.images, data.table, scans
    )
    file = _cohort_file(folder, cohort.name)
    known = None if is_whole else read_json(file)
    write_json(file, (known or vars(record)) | {"scans": scans})


def save_survey(folder: StudyFolder, name: str, data: Data, rows: list[Row]) -> None:
    record = SurveyRecord(name, data.cohort.name, data.content, rows)
    write_json(folder.root / "surveys" / f"{name}-{digest(record.cohort)}.json", vars(record))


def save_study(folder: StudyFolder, study: Study, plans: Mapping[str, Plan]) -> StudyRecord:
    names = {short: plan.identity.name for short, plan in plans.items()}
    budgets = (f"-{p.experiment.budget.name}" for p in plans.values() if p.experiment.learns)
    tables = {
        title: plain(table) | {"experiments": [names[n] for n in table.experiments if n in names]}
        for title, table in (study.tables or {}).items()
    }
    validation = {
        plan.identity.name: [_cell_row(cell) for cell in plan.cells if cell.is_validation]
        for plan in plans.values()
        if study.recommend and not plan.experiment.probe
    }
    name = f"study-{study.name}{next(budgets, '')}-{digest(names)[:8]}"
    record = StudyRecord(name, {full: short for short, full in names.items()}, tables, validation)
    write_json(folder.root / "studies" / f"{record.name}.json", vars(record))
    return record


def save_experiment(
    folder: StudyFolder,
    plan: Plan,
    listed: Data,
    used: Data,
    rules: Rules,
    versions: Sequence[Version],
    *,
    is_added: bool,
) -> ExperimentRecord:
    """Every shard writes the same record, and beside it the cells that it was asked for.

    The cohort is given as it was `listed`, and as it is `used` after screening.
    """
    path = folder.root / "experiments" / f"{plan.identity.name}.json"
    cells = list(map(_cell_row, plan.tested))
    asked = [_address(row) for row, cell in zip(cells, plan.tested, strict=True) if cell.selected]
    why = "baseline" if is_added else "asked"
    write_json(path.with_suffix("") / f"{why}-{digest(asked)}.json", asked)
    record = ExperimentRecord(
        name=plan.identity.name,
        settings=plan.identity.settings,
        statistics=plain(rules),
        synthetic=listed.cohort.synthetic,
        cohort_content=listed.content,
        patients=used.patients,
        left_out=sorted(listed.patients.keys() - used.patients.keys()),
        versions=versions,
        needs=plan.experiment.needs,
        cells=cells,
        artefacts=plan.identity.settings.get("artefacts", "remove"),
        trainings={
            training.key: {"title": training.title} | asdict(training.place)
            for cell in plan.cells
            for training in cell.pipeline.trainings
        },
    )
    write_json(path, vars(record))
    return record


def asked_cells(folder: StudyFolder, record: ExperimentRecord) -> list[Row]:
    files = _read_all(folder.root / "experiments" / record.name)
    asked = {tuple(address) for addresses in files for address in addresses}
    return [cell for cell in record.cells if _address(cell) in asked]


def was_asked_for(folder: StudyFolder, record: ExperimentRecord) -> bool:
    """And did not only come along, as the baseline of a remedy."""
    return any((folder.root / "experiments" / record.name).glob("asked-*.json"))


def cohorts(folder: StudyFolder) -> list[CohortRecord]:
    return [CohortRecord(**values) for values in _read_all(folder.root / "cohorts")]


def experiments(folder: StudyFolder) -> list[ExperimentRecord]:
    return [ExperimentRecord(**values) for values in _read_all(folder.root / "experiments")]


def surveys(folder: StudyFolder) -> list[SurveyRecord]:
    return [SurveyRecord(**values) for values in _read_all(folder.root / "surveys")]


def studies(folder: StudyFolder) -> list[StudyRecord]:
    return [StudyRecord(**values) for values in _read_all(folder.root / "studies")]


def _read_all(directory: Path) -> Iterator[Any]:
    """Our names end in a digest. With `out=.` the folder may hold a lab's own files too."""
    for path in sorted(directory.glob(f"[!.]*{'[0-9a-f]' * 8}.json")):
        if (values := read_json(path)) is None:
            raise UserError(
                f"{path} is damaged. Delete it and repeat the command that made it: its results "
                "are still stored."
            )
        yield values


def _cell_row(cell: Cell) -> Row:
    reference = cell.pipeline.reference
    return asdict(cell.pairing) | {
        "table": cell.table,
        "fold": cell.fold,
        "result": cell.goal and cell.goal.key,
        "weights": [training.key for training in cell.pipeline.trainings],
        "reference": reference and reference.key,
    }


def _address(cell: Row) -> tuple[Any, ...]:
    return cell["table"], cell["source"], cell["partner"], cell["target"], cell["fold"]


def _cohort_file(folder: StudyFolder, name: str) -> Path:
    return folder.root / "cohorts" / f"{digest(name)}.json"


def _location(path: Path) -> str:
    return digest(str(path.resolve()))
