"""Which mitigation to use. It is chosen on validation slides, and then reported on test slides."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from scanvar_runner.analysis.headline import cross_scanner, in_domain
from scanvar_runner.analysis.rows import Row, grouped, values_of
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.publish.results import Results
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.records import StudyRecord
from scanvar_runner.study.stored_scores import score_rows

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
        free = {n: [row for row in rows if row.get("true_nodes") == 0] for n, rows in away.items()}
        scans = [set(map(_scan, rows)) for rows in away.values() if rows]
        shared = set.intersection(*scans) if scans else set()
        pairs = {scan[:2] for scan in shared}
        targets = sorted({target for _, target in pairs})
        homes = {home for home, _ in pairs}
        judged |= set(targets)
        for name, rows in away.items():
            chosen_on = [row for row in rows if _scan(row) in shared]
            if _mean(chosen_on, metric) is not None:
                tested = [r for r in results[name].tables[table] if _scan(r)[:2] in pairs]
                yield results[name].labels | {
                    "name": study.names[name],
                    "needs": results[name].record.needs,
                    "may_invent": _stretches(results[name]) and not free[name],
                    "validation_false_mm2": _mean(
                        [r for r in free[name] if _scan(r) in shared], "pred_mm2"
                    ),
                    "tolerated_mm2": _tolerated_mm2(results[name]),
                    "measure": measure,
                    "targets": ", ".join(targets),
                    "validation_cross_scanner": _mean(chosen_on, metric),
                    "validation_in_domain": _mean(
                        [row for row in in_domain(scores[name]) if row["home"] in homes], "mcc"
                    ),
                    "validation_scores": len(chosen_on),
                    "test_cross_scanner": _mean(tested, metric),
                }


def recommend(figures: list[Row]) -> Iterator[Row]:
    for (measure,), rivals in grouped(figures, "measure").items():
        if measure != "MCC":  # a method can agree with itself by being wrong everywhere
            floor = max(row["validation_in_domain"] or 0 for row in rivals) - _TOLERATED_LOSS
            rivals = [row for row in rivals if (row["validation_in_domain"] or 0) >= floor]
        barred = [row for row in rivals if _invents(row, rivals)]
        rivals = [row for row in rivals if row not in barred]
        best: Row | None = None
        for means in _MEANS:
            if own := [row for row in rivals if row["needs"] == means]:
                rival = max(own, key=_validation)
                note = f"needing {means} gains at most {_WORTHWHILE} on validation slides"
                if best is None or _validation(rival) > _validation(best) + _WORTHWHILE:
                    best, note = rival, "best on validation slides"
                affordable = _MEANS[: _MEANS.index(means) + 1]
                caution = _caution(best, [row for row in rivals if row["needs"] in affordable])
                if names := [row["name"] for row in barred if row["needs"] in affordable]:
                    caution += f" Ruled out for false area on node-free slides: {', '.join(names)}."
                yield best | {"has": means, "note": note, "caution": caution.strip()}


def _stretches(result: Results) -> bool:
    """Whether it stretches each scan by its own colours, which can make any tissue a node."""
    settings = result.record.settings
    return settings["regime"]["standardised"] or "mosaic" in (settings["normalisation"] or {})


def _tolerated_mm2(result: Results) -> float:
    annotated = [row for row in result.tables["scores"] if row["true_nodes"]]
    return Rules(**result.record.statistics).found_margin * (_mean(annotated, "true_mm2") or 0)


def _invents(row: Row, rivals: list[Row]) -> bool:
    """MCC cannot see slides with no nodes, so false area there rules a remedy out.

    A model that has collapsed marks nothing anywhere, and so sets no standard.
    """
    if row["validation_false_mm2"] is None:
        return False
    as_cheap = _MEANS[: _MEANS.index(row["needs"]) + 1]
    usable = [
        r for r in rivals if r["needs"] in as_cheap and _validation(r) >= _validation(row) / 2
    ]
    least = min(values_of([row, *usable], "validation_false_mm2"))
    return row["validation_false_mm2"] > least + row["tolerated_mm2"]


def _caution(chosen: Row, rivals: list[Row]) -> str:
    if (false_mm2 := chosen["validation_false_mm2"] or 0) > chosen["tolerated_mm2"]:
        return f"{chosen['name']} marks {false_mm2:.3g} mm² on average on slides that have no node."
    if not chosen["may_invent"]:
        return ""
    safer = max((row for row in rivals if not row["may_invent"]), key=_validation, default=None)
    advice = f" If you will meet them, use {safer['name']}." if safer else ""
    return (
        f"{chosen['name']} can mark false nodes on slides that have none, and it was judged on "
        f"no such slide.{advice}"
    )


def _validation(row: Row) -> float:
    return row["validation_cross_scanner"]


def _mean(rows: list[Row], metric: str) -> float | None:
    """Two empty predictions agree by a Dice of 0, or finding nothing would win."""
    is_dice = metric == "dice"
    values = (
        [row[metric] or 0 for row in rows if metric in row] if is_dice else values_of(rows, metric)
    )
    return fmean(values) if values else None


def _rows(folder: StudyFolder, cells: list[Row], table: str) -> list[Row]:
    wanted = (cell for cell in cells if cell["table"] == f"validation_{table}" and cell["result"])
    return [
        {name: cell[name] for name in ("source", "target", "home", "fold")} | row
        for cell in wanted
        if (entry := folder.store.record(cell["result"]))
        for row in (
            score_rows(folder.store, entry) if table == "scores" else entry["facts"]["rows"]
        )
        if row.get("registered", True)
    ]


def _scan(row: Row) -> tuple[str, str, int, str]:
    return row["home"], row["target"], row["fold"], row["slide"]
