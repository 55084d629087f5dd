"""Observer agreement and scanner profiles as tables, each with its summary."""

from collections import defaultdict
from statistics import fmean

from scanvar_runner.analysis.rows import Row, grouped, mean_and_sd
from scanvar_runner.publish.console import say, show_table
from scanvar_runner.publish.results import data_label
from scanvar_runner.study import records
from scanvar_runner.study.folder import StudyFolder

_AGREEMENT = ("mcc", "dice", "hd_um", "hd95_um")
_COLOURS = [f"{name}_{channel}" for name in ("h", "e", "glass") for channel in "rgb"]


def survey_tables(folder: StudyFolder, cohort_name: str | None = None) -> dict[str, list[Row]]:
    """The surveys of each cohort's present files, or of one cohort's."""
    cohorts = {cohort.name: cohort for cohort in records.cohorts(folder)}
    tables: dict[str, list[Row]] = defaultdict(list)
    for survey in records.surveys(folder):
        cohort = cohorts.get(survey.cohort)
        if cohort is None or cohort_name not in (None, cohort.name):
            continue
        status = "complete" if survey.cohort_content == cohort.content else "outdated"
        labels = {"cohort": cohort.name, "data": data_label(cohort.synthetic), "status": status}
        summary = _SUMMARIES[survey.name](survey.rows)
        tables[survey.name] += [row | labels for row in survey.rows]
        tables[f"{survey.name}_summary"] += [row | labels for row in summary]
    return tables


def show_surveys(tables: dict[str, list[Row]]) -> None:
    if rows := tables.get("agreement_summary"):
        say("\nAgreement between readings of one scan (mean ± SD over scans)", "bold")
        show_table(
            ["", "scanner", "scans", "MCC", "Hausdorff (µm)"],
            (
                [r["kind"], r["scanner"], r["n"], _spread(r, "mcc", 3), _spread(r, "hd_um", 0)]
                for r in rows
            ),
        )
    if rows := tables.get("stains_summary"):
        say("\nMean stain vectors and glass colour (R G B)", "bold")
        show_table(
            ["scanner", "scans", "haematoxylin", "eosin", "glass"],
            (
                [r["scanner"], r["n"], _rgb(r, "h", 2), _rgb(r, "e", 2), _rgb(r, "glass", 0)]
                for r in rows
            ),
        )
    if rows := tables.get("similarity_summary"):
        say("\nMulti-scale SSIM of one slide's tissue on two scanners (mean ± SD)", "bold")
        show_table(
            ["scanners", "slides", "MS-SSIM", "not registered"],
            (
                [
                    f"{r['scanner_a']}, {r['scanner_b']}",
                    r["n"],
                    _spread(r, "ms_ssim", 3),
                    r["failed"],
                ]
                for r in rows
            ),
        )


def _agreement(rows: list[Row]) -> list[Row]:
    """A scan counts once, however many pairs of readings it has."""
    summary = []
    for (kind, scanner), pairs in sorted(grouped(rows, "kind", "scanner").items()):
        scans = [
            {metric: fmean(row[metric] for row in readings) for metric in _AGREEMENT}
            for readings in grouped(filter(_shows_something, pairs), "slide").values()
        ]
        about = {"kind": kind, "scanner": scanner, "n": len(scans)}
        summary.append(about | mean_and_sd(scans, _AGREEMENT))
    return summary


def _shows_something(pair: Row) -> bool:
    """Two readings that are both empty, or both full, have no MCC."""
    return bool(pair["true_nodes"] or pair["pred_nodes"]) and not (
        pair.get("one_class") and pair["dice"] == 1
    )


def _stains(rows: list[Row]) -> list[Row]:
    return [
        {"scanner": scanner} | _measured(scans, _COLOURS)
        for (scanner,), scans in grouped(rows, "scanner").items()
    ]


def _similarity(rows: list[Row]) -> list[Row]:
    return [
        {"scanner_a": a, "scanner_b": b} | _measured(slides, ["ms_ssim"])
        for (a, b), slides in grouped(rows, "scanner_a", "scanner_b").items()
    ]


def _measured(rows: list[Row], columns: list[str]) -> Row:
    measured = [row for row in rows if columns[0] in row]
    return {"n": len(measured), "failed": len(rows) - len(measured)} | mean_and_sd(
        measured, columns
    )


_SUMMARIES = {"agreement": _agreement, "stains": _stains, "similarity": _similarity}


def _spread(row: Row, metric: str, digits: int) -> str:
    figures = (row[f"{metric}_{part}"] for part in ("mean", "sd"))
    return " ± ".join(f"{figure:.{digits}f}" for figure in figures if figure is not None)


def _rgb(row: Row, name: str, digits: int) -> str:
    return " ".join(f"{row[f'{name}_{channel}_mean']:.{digits}f}" for channel in "rgb" if row["n"])
