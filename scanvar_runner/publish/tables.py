"""All tables of a study folder, and their CSV files."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scanvar_runner.analysis.rows import Row
from scanvar_runner.errors import ForeignFile
from scanvar_runner.files import read_json, stamps, starts_alike, write_json, write_whole
from scanvar_runner.lazy import Streamed
from scanvar_runner.publish.columns import COLUMNS
from scanvar_runner.publish.crops import crop_rows
from scanvar_runner.publish.probes import probe_tables
from scanvar_runner.publish.ranking import ranking, remedies
from scanvar_runner.publish.recommendation import recommend, validation_figures
from scanvar_runner.publish.results import Results, data_label, folder_state, gather
from scanvar_runner.publish.study_tables import study_table
from scanvar_runner.publish.surveys import survey_tables
from scanvar_runner.study import records
from scanvar_runner.study.folder import StudyFolder

_ALWAYS = ("scores", "summary", "tests", "posthoc")
EXPERIMENT_TABLES = (*_ALWAYS, "consistency", "consistency_summary", "crop_summary", "confusion")


@dataclass(frozen=True)
class Table:
    name: str  # its file's path in the folder, less the suffix
    columns: list[str]
    rows: Iterable[Row]  # a row may lack columns, and have others

    @property
    def is_empty(self) -> bool:
        return next(iter(self.rows), None) is None

    def may_replace(self, path: Path) -> bool:
        """Whether that file is absent, or has the header that some release gave this table."""
        lengths = range(self.columns.index("data") + 1, len(self.columns) + 1)
        headers = (",".join(self.columns[:length]) for length in lengths)
        return any(
            starts_alike(path, f"{header}{end}".encode()) for header in headers for end in "\r\n"
        )

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(self.columns)
        writer.writerows([_cell(row.get(column)) for column in self.columns] for row in self.rows)
        return text.getvalue()


def refresh_tables(folder: StudyFolder) -> list[Results]:
    """Under a lock, so that of several jobs the last to write has seen everything."""
    marker = folder.root / "views" / "tables.json"

    def write() -> list[Results]:
        results = gather(folder)
        state, kept = folder_state(folder, results), read_json(marker)
        if kept and kept == {"state": state, "files": stamps(folder.root, kept["files"])}:
            return results
        written: dict[str, list[int]] = {}
        foreign = []
        segments = not all(result.record.classifies for result in results)
        for table in all_tables(folder, results):
            path = folder.root / (name := f"{table.name}.csv")
            is_due = not table.is_empty or (segments and table.name in _ALWAYS)
            if not table.may_replace(path):
                foreign += [path] if is_due else []
            elif is_due or path.exists():
                write_whole(path, table.csv().encode())
                written |= stamps(folder.root, [name])
        if foreign:
            raise ForeignFile(foreign[0])
        write_json(marker, {"state": state, "files": written})
        return results

    return folder.exclusively("tables", write)


def all_tables(folder: StudyFolder, results: Sequence[Results]) -> Iterator[Table]:
    yield from (experiment_table(name, results) for name in EXPERIMENT_TABLES)
    yield crop_table(folder, results)
    others: dict[str, list[Row]] = {"scans": [], "cases": [], "ranking": ranking(folder, results)}
    others["remedies"] = remedies(folder, results)
    for cohort in records.cohorts(folder):
        labels = {"cohort": cohort.name, "data": data_label(cohort.synthetic)}
        others[cohort.table] += [row | labels for row in cohort.scans]
    others |= probe_tables(folder, results) | survey_tables(folder)
    yield from (Table(name, COLUMNS[name], rows) for name, rows in others.items())
    yield from study_tables(folder, results)


def study_tables(folder: StudyFolder, results: Sequence[Results]) -> Iterator[Table]:
    by_name = {result.record.name: result for result in results}
    for study in records.studies(folder):
        for name, wanted in study.tables.items():
            columns = COLUMNS[f"study_{wanted['of']}"]
            yield Table(f"{study.name}/{name}", columns, study_table(wanted, study.names, by_name))
        if study.validation:
            figures = list(validation_figures(folder, study, by_name))
            for name, rows in ("validation", figures), ("recommendation", [*recommend(figures)]):
                yield Table(f"{study.name}/{name}", COLUMNS[name], rows)


def crop_table(folder: StudyFolder, results: Sequence[Results]) -> Table:
    """It can run to millions of rows, so they are made as they are read."""
    own = [(result, result.labels) for result in results if result.record.classifies]
    rows = Streamed(
        lambda: (
            labels | row for r, labels in own for row in crop_rows(folder.store, r.record, r.cells)
        )
    )
    return Table("crop_scores", COLUMNS["crop_scores"], rows)


def experiment_table(name: str, results: Iterable[Results]) -> Table:
    labelled = ((result.labels, result.tables[name]) for result in results)
    return Table(name, COLUMNS[name], [labels | row for labels, rows in labelled for row in rows])


def _cell(value: Any) -> Any:
    """A spreadsheet would run a name such as `=1+1` as a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value
