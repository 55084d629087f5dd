"""Which mitigation to use. It is chosen on validation slides, and then reported on test slides."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from scanvar_runner.analysis.headline import cross_scanner, headline
from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.publish.results import Results
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.records import StudyRecord

# A lab that has one of these has the earlier ones too.
_MEANS = ("nothing", "images", "paired scans", "labels")
_WORTHWHILE = 0.005  # what a method must gain to be preferred to one that needs less
_TOLERATED_LOSS = 0.05  # of in-domain MCC, where consistency is all that we can judge by
_MEASURES = {"scores": ("mcc", "MCC"), "consistency": ("dice", "consistency (Dice)")}


def validation_figures(
    folder: StudyFolder, study: StudyRecord, results: Mapping[str, Results]
) -> Iterator[Row]:
    """Over the scans that all experiments have: by MCC, and on other scanners by consistency."""
    cells = {name: own for name, own in study.validation.items() if name in results}
    scores = {name: _rows(folder, own, "scores") for name, own in cells.items()}
    judged: set[str] = set()
    for table, (metric, measure) in _MEASURES.items():
        found = (
            scores if table == "scores" else {n: _rows(folder, c, table) for n, c in cells.items()}
        )
        away = {
            name: [row for row in cross_scanner(rows) if row["target"] not in judged]
            for name, rows in found.items()
        }
        scans = [set(map(_scan, rows)) for rows in away.values() if rows]
        shared = set.intersection(*scans) if scans else set()
        pairs = {scan[:2] for scan in shared}
        targets = sorted({target for _, target in pairs})
        judged |= set(targets)
        for name, rows in away.items():
            if chosen_on := [row for row in rows if _scan(row) in shared]:
                tested = [r for r in results[name].tables[table] if _scan(r)[:2] in pairs]
                yield results[name].labels | {
                    "name": study.names[name],
                    "needs": results[name].record.needs,
                    "may_invent": _may_invent(results[name]),
                    "measure": measure,
                    "targets": ", ".join(targets),
                    "validation_cross_scanner": _mean(chosen_on, metric),
                    "validation_in_domain": headline(scores[name]).get("mcc_in_domain"),
                    "validation_scores": len(chosen_on),
                    "test_cross_scanner": _mean(tested, metric),
                }


def recommend(figures: list[Row]) -> Iterator[Row]:
    for (measure,), rivals in grouped(figures, "measure").items():
        if measure != "MCC":  # a method can agree with itself by being wrong everywhere
            floor = max(row["validation_in_domain"] or 0 for row in rivals) - _TOLERATED_LOSS
            rivals = [row for row in rivals if (row["validation_in_domain"] or 0) >= floor]
        best: Row | None = None
        for means in _MEANS:
            if own := [row for row in rivals if row["needs"] == means]:
                rival = max(own, key=_validation)
                note = f"needing {means} gains at most {_WORTHWHILE} on validation slides"
                if best is None or _validation(rival) > _validation(best) + _WORTHWHILE:
                    best, note = rival, "best on validation slides"
                affordable = _MEANS[: _MEANS.index(means) + 1]
                caution = _caution(best, [row for row in rivals if row["needs"] in affordable])
                yield best | {"has": means, "note": note, "caution": caution}


def _may_invent(result: Results) -> bool:
    """Whether it stretches each scan by its own colours, and has met no slide without nodes."""
    settings = result.record.settings
    stretches = settings["regime"]["standardised"] or "mosaic" in (settings["normalisation"] or {})
    return stretches and all(row["true_nodes"] for row in result.tables["scores"])


def _caution(chosen: Row, rivals: list[Row]) -> str:
    if not chosen["may_invent"]:
        return ""
    safer = max((row for row in rivals if not row["may_invent"]), key=_validation, default=None)
    advice = f" If you will meet them, use {safer['name']}." if safer else ""
    return (
        f"{chosen['name']} can mark false nodes on slides that have none, and no such slide was "
        f"scored.{advice}"
    )


def _validation(row: Row) -> float:
    return row["validation_cross_scanner"]


def _mean(rows: list[Row], metric: str) -> float | None:
    """Two empty predictions count as 0, or finding nothing would win."""
    values = [row[metric] or 0 for row in rows if metric in row]
    return fmean(values) if values else None


def _rows(folder: StudyFolder, cells: list[Row], table: str) -> list[Row]:
    wanted = (cell for cell in cells if cell["table"] == f"validation_{table}" and cell["result"])
    return [
        {name: cell[name] for name in ("source", "target", "home", "fold")} | row
        for cell in wanted
        if (entry := folder.store.record(cell["result"]))
        for row in entry["facts"]["rows"]
        if row.get("registered", True)
    ]


def _scan(row: Row) -> tuple[str, str, int, str]:
    return row["home"], row["target"], row["fold"], row["slide"]
