"""The CSV tables."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from scanvar_runner.publish.results import Results, data_label
from scanvar_runner.study import records
from scanvar_runner.study.files import write_whole
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.records import Row

_GROUPS = "experiment method regime normalisation probe budget"
_CONTEXT = "seed cohort data status"
COLUMNS = {
    "scores": f"""{_GROUPS} source partner target fold slide patient mcc dice hd_um hd95_um true_mm2
        pred_mm2 true_nodes pred_nodes found_nodes false_nodes missed unnormalised {_CONTEXT}""",
    "summary": f"""{_GROUPS} source partner target n patients folds mcc_mean mcc_sd dice_mean dice_sd
        hd_um_mean hd_um_sd hd95_um_mean hd95_um_sd missed_slides unnormalised_slides true_nodes
        pred_nodes found_nodes false_nodes in_domain paired_slides mcc_change mcc_change_low
        mcc_change_high verdict note {_CONTEXT}""",
    "tests": f"""{_GROUPS} source partner metric test n statistic p blocks slides_left_out note
        {_CONTEXT}""",
    "posthoc": f"{_GROUPS} source partner metric scanner_a scanner_b p test n {_CONTEXT}",
    "scans": """slide scanner patient mpp mpp_y mpp_from width_px height_px overview_mpp
        overview_width_px overview_height_px icc scanned_mm2 annotated_mm2 annotated_unscanned_mm2
        nodes place problem cohort data""",
}
EXPERIMENT_TABLES = ("scores", "summary", "tests", "posthoc")


def write_tables(folder: StudyFolder, results: Sequence[Results]) -> None:
    """Hold the records lock."""
    scans = (
        row | {"cohort": cohort.name, "data": data_label(cohort.synthetic)}
        for cohort in records.cohorts(folder)
        for row in cohort.scans
    )
    write_whole(folder.root / "scans.csv", as_csv("scans", scans).encode())
    for table in EXPERIMENT_TABLES if results else ():
        write_whole(folder.root / f"{table}.csv", experiment_csv(table, results).encode())


def experiment_csv(table: str, results: Iterable[Results]) -> str:
    labelled = ((result.labels, result.tables[table]) for result in results)
    return as_csv(table, (labels | row for labels, rows in labelled for row in rows))


def as_csv(table: str, rows: Iterable[Row]) -> str:
    columns = COLUMNS[table].split()
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run a name such as `=1+1` as a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value
