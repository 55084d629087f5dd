"""Classifiers of crops: their scores, what colour is worth to each, and their errors."""

from collections.abc import Iterator

from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.publish.names import safe_name
from scanvar_runner.publish.report.blocks import Block, Figure, Folded, Paragraph
from scanvar_runner.publish.report.chapter import Chapter
from scanvar_runner.publish.report.figures import figure_of
from scanvar_runner.publish.report.probes import comparison_sheet, warnings
from scanvar_runner.publish.report.sheets import sheet
from scanvar_runner.publish.results import Results
from scanvar_runner.publish.wording import listed, number, span, where


def findings(chapter: Chapter) -> Iterator[Block]:
    rows = [r.labels | row for r in chapter.results for row in r.tables["crop_summary"]]
    if not rows:
        yield Paragraph("No classifier has results yet.")
        return
    for (target, positive, regime), own in grouped(rows, "target", "positive", "regime").items():
        sides = grouped((row for row in own if "ap" in row), "side")
        parts = [
            f"{span(row['ap'] for row in side)} {'at home' if name == 'home' else 'there'} "
            f"(by chance {span(row['prevalence'] for row in side)})"
            for (name,), side in sides.items()
        ]
        lead = f"Trained {'with' if regime == 'pooled' else 'without'} {target}:"
        yield Paragraph(
            f"average precision for '{positive}' is {listed(parts) or 'undefined'}.", lead
        )
    grey = [r for r in chapter.probes["probes"] if (r["kind"], r["metric"]) == ("greyscale", "ap")]
    for (target,), own in grouped(grey, "target").items():
        yield from _colour_cost(chapter, target, own)
    yield Paragraph(
        "Intervals cover the choice of cases. A finding also needs every seed to agree in sign. "
        "Grey images are new to a model that learnt in colour, so a loss can overstate how much of "
        "the evidence is colour.",
        "How sure:",
    )


def scores(chapter: Chapter) -> Iterator[Block]:
    results = [result for result in chapter.by_name.values() if result.tables["crop_summary"]]
    if not results:
        return
    rows = [result.labels | row for result in results for row in result.tables["crop_summary"]]
    rows.sort(key=lambda row: (row["target"], row["method"], row["regime"]))
    yield comparison_sheet(chapter, "crop_summary", "Classification of crops", rows)
    if contrasts := chapter.probes["contrasts"]:
        heading = "Each arm against the first"
        yield Folded(heading, [comparison_sheet(chapter, "contrasts", heading, contrasts)])
    shown = (r for r in results if "strength" not in (r.record.settings["probe"] or {}))
    yield from map(
        _confusion, sorted(shown, key=lambda r: (r.labels["method"], r.labels["regime"]))
    )


def _colour_cost(chapter: Chapter, target: str, rows: list[Row]) -> Iterator[Block]:
    arms: list[Row] = []
    for (baseline,), own in grouped(rows, "baseline").items():
        sides: Row = {"home": {}, "away": {}, "gap": {}} | {r["side"]: _lost(r) for r in own}
        summary = chapter.by_name[baseline].tables["crop_summary"]
        chance = {row["side"]: row["prevalence"] for row in summary if row["target"] == target}
        arms.append({"label": chapter.labels[baseline], "chance": chance} | sides)
    arms.sort(key=lambda arm: arm["label"])
    file, notices = f"{chapter.files}/colour-{safe_name(target)}", warnings(chapter, rows)
    heading = f"What colour is worth at home, and away on {target}"
    panels = {
        name: [
            [arm[side].get("before"), arm[side].get("after"), arm["chance"][side]] for arm in arms
        ]
        for side, name in (("home", "at home"), ("away", f"on {target}"))
    }
    content = {"labels": [arm["label"] for arm in arms], "panels": panels}
    key = "Each model is scored on the same crops in colour and in grey. Means over seeds."
    yield Figure(file, heading, "dumbbells", content, key, notices, chapter.cohort)
    yield sheet("colour_cost", file, f"{heading} ({chapter.cohort})", arms, notices)


def _lost(row: Row) -> Row:
    ends = {"lost": "change", "lost_low": "change_high", "lost_high": "change_low"}
    return row | {name: -row[end] for name, end in ends.items() if end in row}


def _confusion(result: Results) -> Figure:
    panels = []
    for cells in grouped(result.tables["confusion"], "target", "side").values():
        classes = list(dict.fromkeys(cell["label"] for cell in cells))
        panels.append(
            {
                "title": [where(cells[0])],
                "rows": classes,
                "columns": classes,
                "axes": ["predicted", "true"],
                "cells": [
                    {
                        "row": classes.index(cell["label"]),
                        "column": classes.index(cell["predicted"]),
                        "text": number(cell["share"], 2),
                        "shade": cell["share"] or 0,
                    }
                    for cell in cells
                ],
            }
        )
    key = "The share of each true class that goes to each prediction, as a mean over seeds."
    return figure_of(result, "confusion", "confusion", "matrices", key, panels=panels)
