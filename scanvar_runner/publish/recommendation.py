"""Which mitigation to use. It is chosen on validation slides, and then reported on test slides."""

from collections.abc import Mapping
from statistics import fmean

from scanvar_runner.analysis.headline import consistency_headline, cross_scanner, headline
from scanvar_runner.analysis.rows import Row
from scanvar_runner.publish.results import Results
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.records import StudyRecord

# A lab that has one of these has the earlier ones too.
_MEANS = ("nothing", "images", "paired scans", "labels")
_WORTHWHILE = 0.005  # what a method must gain to be preferred to one that needs less
_PLACE = ("source", "target", "home", "fold")
_MEASURES = {"mcc": "MCC", "dice": "consistency (Dice)"}


def validation_figures(
    folder: StudyFolder, study: StudyRecord, results: Mapping[str, Results]
) -> list[Row]:
    """Each experiment over the pairs and slides that all of them have: by MCC if there are any."""
    names = [name for name in study.validation if name in results]
    for table, metric in ("validation_scores", "mcc"), ("validation_consistency", "dice"):
        found = {name: _rows(folder, study.validation[name], table) for name in names}
        away = {name: cross_scanner(rows) for name, rows in found.items() if cross_scanner(rows)}
        if not away:
            continue
        shared = set.intersection(*({_scan(row) for row in rows} for rows in away.values()))
        figures = []
        for name, rows in away.items():
            result = results[name]
            # Finding nothing on either scanner must not win.
            values = [row.get(metric) or 0 for row in rows if _scan(row) in shared]
            at_home = headline(_rows(folder, study.validation[name], "validation_scores"))
            tested = headline(result.tables["scores"]) | consistency_headline(
                result.tables["consistency"]
            )
            figures.append(
                result.labels
                | {"needs": result.record.needs, "measure": _MEASURES[metric]}
                | {
                    "validation_cross_scanner": fmean(values or [0]),
                    "validation_pairs": len(values),
                }
                | {"validation_in_domain": at_home.get("mcc_in_domain")}
                | {
                    "test_cross_scanner": tested.get(
                        "mcc_cross_scanner" if metric == "mcc" else "consistency_dice"
                    )
                }
            )
        return figures if shared else []
    return []


def recommend(figures: list[Row]) -> list[Row]:
    rows: list[Row] = []
    best: Row | None = None
    # A method can agree with itself by being equally wrong everywhere.
    at_home = [row["validation_in_domain"] or 0 for row in figures]
    sound = [
        row
        for row, own in zip(figures, at_home, strict=True)
        if row["measure"] == "MCC" or own >= max(at_home) - 0.05
    ]
    for means in _MEANS:
        if not (own := [row for row in sound if row["needs"] == means]):
            continue
        rival = max(own, key=lambda row: row["validation_cross_scanner"])
        if (
            best is None
            or rival["validation_cross_scanner"] > best["validation_cross_scanner"] + _WORTHWHILE
        ):
            best, note = rival, "best on validation slides"
        else:
            note = f"nothing that needs {means} gained more than {_WORTHWHILE} on validation slides"
        rows.append(best | {"has": means, "note": note})
    return rows


def _rows(folder: StudyFolder, cells: list[Row], table: str) -> list[Row]:
    stored = (
        (c, folder.store.record(c["result"])) for c in cells if c["table"] == table and c["result"]
    )
    return [
        {name: cell[name] for name in _PLACE} | row
        for cell, entry in stored
        for row in (entry["facts"]["rows"] if entry else ())
        if row.get("registered", True)
    ]


def _scan(row: Row) -> tuple[object, ...]:
    return row["home"], row["target"], row["fold"], row["slide"]
