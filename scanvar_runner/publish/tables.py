"""All tables of a study folder, and their CSV files."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scanvar_runner.analysis.rows import Row
from scanvar_runner.files import write_whole
from scanvar_runner.publish.columns import COLUMNS
from scanvar_runner.publish.ranking import ranking
from scanvar_runner.publish.recommendation import recommend, validation_figures
from scanvar_runner.publish.results import Results, data_label, gather
from scanvar_runner.publish.study_tables import study_table
from scanvar_runner.publish.surveys import survey_tables
from scanvar_runner.study import records
from scanvar_runner.study.folder import StudyFolder

_ALWAYS = ("scores", "summary", "tests", "posthoc")
EXPERIMENT_TABLES = (*_ALWAYS, "consistency", "consistency_summary")


@dataclass(frozen=True)
class Table:
    name: str  # its file's path in the folder, less the suffix
    columns: list[str]
    rows: list[Row]  # a row may lack columns, and have others

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(self.columns)
        writer.writerows([_cell(row.get(column)) for column in self.columns] for row in self.rows)
        return text.getvalue()


def refresh_tables(folder: StudyFolder) -> list[Results]:
    """Under a lock, so that of several jobs the last to write has seen everything."""

    def write() -> list[Results]:
        results = gather(folder)
        for table in all_tables(folder, results):
            path = folder.root / f"{table.name}.csv"
            if table.rows or path.exists() or (results and table.name in _ALWAYS):
                write_whole(path, table.csv().encode())
        return results

    return folder.exclusively("tables", write)


def all_tables(folder: StudyFolder, results: Sequence[Results]) -> Iterator[Table]:
    scans = [
        row | {"cohort": cohort.name, "data": data_label(cohort.synthetic)}
        for cohort in records.cohorts(folder)
        for row in cohort.scans
    ]
    yield from (experiment_table(name, results) for name in EXPERIMENT_TABLES)
    others = {"scans": scans, "ranking": ranking(folder, results)} | survey_tables(folder)
    yield from (Table(name, COLUMNS[name], rows) for name, rows in others.items())
    by_name = {result.record.name: result for result in results}
    for study in records.studies(folder):
        for name, wanted in study.tables.items():
            columns = COLUMNS[f"study_{wanted['of']}"]
            yield Table(f"{study.name}/{name}", columns, study_table(wanted, study.names, by_name))
        if study.validation:
            figures = list(validation_figures(folder, study, by_name))
            for name, rows in ("validation", figures), ("recommendation", [*recommend(figures)]):
                yield Table(f"{study.name}/{name}", COLUMNS[name], rows)


def experiment_table(name: str, results: Iterable[Results]) -> Table:
    labelled = ((result.labels, result.tables[name]) for result in results)
    return Table(name, COLUMNS[name], [labels | row for labels, rows in labelled for row in rows])


def _cell(value: Any) -> Any:
    """A spreadsheet would run a name such as `=1+1` as a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value
