"""The CSV tables."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from scanvar_runner.analysis.rows import Row
from scanvar_runner.files import write_whole
from scanvar_runner.publish.results import Results, data_label, gather
from scanvar_runner.publish.study_tables import study_table
from scanvar_runner.publish.surveys import survey_tables
from scanvar_runner.study import records
from scanvar_runner.study.folder import StudyFolder


def _spreads(metrics: str) -> str:
    return " ".join(f"{metric}_mean {metric}_sd" for metric in metrics.split())


_COLOURS = "h_r h_g h_b e_r e_g e_b glass_r glass_g glass_b"
_SURVEY = "cohort data status"
_GROUPS = "experiment method regime normalisation probe budget"
_CONTEXT = "seed cohort data status"
COLUMNS = {
    "scores": f"""{_GROUPS} source partner target fold slide patient mcc dice hd_um hd95_um true_mm2
        pred_mm2 true_nodes pred_nodes found_nodes false_nodes missed unnormalised {_CONTEXT}""",
    "summary": f"""{_GROUPS} source partner target n patients folds mcc_mean mcc_sd dice_mean
        dice_sd hd_um_mean hd_um_sd hd95_um_mean hd95_um_sd missed_slides unnormalised_slides
        true_nodes pred_nodes found_nodes false_nodes in_domain paired_slides mcc_change
        mcc_change_low mcc_change_high verdict note {_CONTEXT}""",
    "tests": f"""{_GROUPS} source partner metric test n statistic p blocks slides_left_out note
        {_CONTEXT}""",
    "posthoc": f"{_GROUPS} source partner metric scanner_a scanner_b p test n {_CONTEXT}",
    "scans": """slide scanner patient mpp mpp_y mpp_from width_px height_px overview_mpp
        overview_width_px overview_height_px icc scanned_mm2 annotated_mm2 annotated_unscanned_mm2
        nodes place problem cohort data""",
    "agreement": f"""slide scanner patient kind annotator_a annotator_b mcc dice hd_um hd95_um
        missed {_SURVEY}""",
    "agreement_summary": f"kind scanner n {_spreads('mcc dice hd_um hd95_um')} {_SURVEY}",
    "stains": f"slide scanner {_COLOURS} note {_SURVEY}",
    "stains_summary": f"scanner n failed {_spreads(_COLOURS)} {_SURVEY}",
    "similarity": f"slide scanner_a scanner_b ms_ssim scales registration_quality note {_SURVEY}",
    "similarity_summary": f"scanner_a scanner_b n failed {_spreads('ms_ssim')} {_SURVEY}",
    "study_summary": f"""{_GROUPS} source partner target n {_spreads("mcc hd_um")} missed_slides
        test p source_choice {_CONTEXT}""",
    "study_posthoc": f"{_GROUPS} source partner metric scanner_a scanner_b p test n {_CONTEXT}",
}
EXPERIMENT_TABLES = ("scores", "summary", "tests", "posthoc")


def refresh_tables(folder: StudyFolder) -> list[Results]:
    """Under a lock, so that of several jobs the last to write has seen everything."""
    return folder.exclusively("tables", lambda: _write_tables(folder))


def _write_tables(folder: StudyFolder) -> list[Results]:
    results = gather(folder)
    scans = (
        row | {"cohort": cohort.name, "data": data_label(cohort.synthetic)}
        for cohort in records.cohorts(folder)
        for row in cohort.scans
    )
    write_whole(folder.root / "scans.csv", as_csv("scans", scans).encode())
    for table in EXPERIMENT_TABLES if results else ():
        write_whole(folder.root / f"{table}.csv", experiment_csv(table, results).encode())
    for table, rows in survey_tables(folder).items():
        write_whole(folder.root / f"{table}.csv", as_csv(table, rows).encode())
    by_name = {result.record.name: result for result in results}
    for study in records.studies(folder):
        for name, wanted in study.tables.items():
            text = as_csv(f"study_{wanted['of']}", study_table(wanted, by_name))
            write_whole(folder.root / study.name / f"{name}.csv", text.encode())
    return results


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
