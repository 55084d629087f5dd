"""Classifiers of crops: their scores, what colour is worth to each, and their errors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from scanvar_runner.mitosis.tables import COLOUR_COST, CONTRASTS, SUMMARY
from scanvar_runner.rows import Row, grouped
from scanvar_runner.views.blocks import Block, Figure, Folded, Paragraph
from scanvar_runner.views.chapter import Chapter, Section, figure_of
from scanvar_runner.views.names import safe_name
from scanvar_runner.views.report import probes
from scanvar_runner.views.report.curves import curves
from scanvar_runner.views.report.methods import callbacks, choice, methods, spelt_out
from scanvar_runner.views.results import Results
from scanvar_runner.views.wording import counted, listed, number, span, where


def sections() -> dict[str, Section]:
    return {
        "Findings": lambda chapter: [*_findings(chapter), *probes.findings(chapter)],
        "Probes": lambda chapter: [*probes.curves(chapter, {"ap": "AP"}), *probes.sheets(chapter)],
        "Classifiers": _scores,
        "Training curves": curves,
        "Methods": partial(methods, PARAGRAPHS),
    }


def _findings(chapter: Chapter) -> Iterator[Block]:
    rows = [r.labels | row for r in chapter.results for row in r.tables["crop_summary"]]
    if not rows:
        yield Paragraph("No classifier has results yet.")
        return
    external = {name for name, result in chapter.by_name.items() if _is_external(result)}
    rows = [row | {"regime": None} if row["experiment"] in external else row for row in rows]
    for (target, positive, regime), own in grouped(rows, "target", "positive", "regime").items():
        sides = grouped((row for row in own if "ap" in row), "side")
        parts = [
            f"{span(row['ap'] for row in side)} {'at home' if name == 'home' else 'there'} "
            f"(by chance {span(row['prevalence'] for row in side)})"
            for (name,), side in sides.items()
        ]
        lead = f"Trained {'with' if regime == 'pooled' else 'without'} {target}:"
        lead = lead if regime else f"Trained elsewhere, with {target} away:"
        yield Paragraph(
            f"average precision for '{positive}' is {listed(parts) or 'undefined'}.", lead
        )
    grey = [r for r in chapter.rows("probes") if (r["kind"], r["metric"]) == ("greyscale", "ap")]
    for (target,), own in grouped(grey, "target").items():
        yield from _colour_cost(chapter, target, own)
    yield Paragraph(
        "Intervals cover the choice of cases. A finding also needs every seed to agree in sign. "
        "Grey images are new to a model that learnt in colour, so a loss can overstate how much of "
        "the evidence is colour.",
        "How sure:",
    )


def _scores(chapter: Chapter) -> Iterator[Block]:
    results = [result for result in chapter.by_name.values() if result.tables["crop_summary"]]
    if not results:
        return
    rows = [result.labels | row for result in results for row in result.tables["crop_summary"]]
    rows.sort(key=lambda row: (row["target"], row["method"], row["regime"]))
    yield chapter.sheet(SUMMARY, rows)
    if contrasts := chapter.rows("contrasts"):
        yield Folded(CONTRASTS.title, [chapter.sheet(CONTRASTS, contrasts)])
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
        arms.append(
            {"label": chapter.labels[baseline], "experiment": baseline, "chance": chance} | sides
        )
    arms.sort(key=lambda arm: arm["label"])
    file, notices = f"{chapter.files}/colour-{safe_name(target)}", chapter.notices_for(rows)
    heading = f"What colour is worth at home, and away on {target}"
    panels = {
        name: [
            [arm[side].get("before"), arm[side].get("after"), arm["chance"][side]] for arm in arms
        ]
        for side, name in (("home", "at home"), ("away", f"on {target}"))
    }
    content = {
        "labels": [arm["label"] for arm in arms],
        "panels": panels,
        "measure": "average precision",
    }
    key = "Each model is scored on the same crops in colour and in grey. Means over seeds."
    yield Figure(file, heading, "dumbbells", content, key, notices, chapter.cohort)
    yield replace(
        chapter.sheet(COLOUR_COST, arms, file, f"{heading} ({chapter.cohort})"), notices=notices
    )


def _lost(row: Row) -> Row:
    ends = {"lost": "change", "lost_low": "change_high", "lost_high": "change_low"}
    return row | {name: -row[end] for name, end in ends.items() if row[end] is not None}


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


def _is_external(result: Results) -> bool:
    return result.record.settings["method"]["kind"] == "ExternalClassifier"


def _crops(result: Results) -> str:
    settings = result.record.settings
    given = ", ".join(
        f"{name}={settings[name]}" for name in ("domain", "cut_px", "background_share")
    )
    return (
        f"the {'synthetic ' * result.record.synthetic}cohort {result.labels['cohort']} had "
        f"{counted(len(result.record.patients), 'case')}, with '{settings['positive']}' as the "
        f"positive class (for annotated images, {given})"
    )


def _classifier(result: Results) -> str:
    return f"crops were classified by {choice(result.record.settings['method'], _KINDS)}"


def _schedule(result: Results) -> str:
    settings = result.record.settings
    if _is_external(result):
        return ""
    if "budget" not in settings:
        return (
            "the head was a class-balanced logistic regression, whose L2 penalty was chosen on the "
            "validation cases before it learnt from those too; it has no seed, so repeats are alike"
        )
    budget = dict(settings["budget"])
    return (
        f"networks had the budget {budget.pop('name')} ({', '.join(spelt_out(budget))}) and "
        f"{counted(settings['repeats'], 'seed')} from {settings['seed']} on; they learnt with "
        "AdamW and class-balanced cross-entropy, keeping the epoch of lowest validation loss"
    )


def _adaptation(result: Results) -> str:
    settings, uses = result.record.settings, []
    if normaliser := settings.get("normalisation"):
        own = {name: v for name, v in normaliser.items() if name not in ("mosaic", "statistics")}
        uses.append(f"to give it the training crops' colours with {choice(own)}")
    if settings.get("adabn"):
        uses.append("to standardise its features")
    halves = "for each half of the held-out cases, the other half's unlabelled crops were used"
    return f"{halves} {listed(uses)}" if uses else ""


def _held_out(result: Results) -> str:
    settings = result.record.settings
    if _is_external(result):
        return f"every case was scored, with one domain as away ({listed(settings['held_out'])})"
    use = "was split like the others" if settings["pooled"] else "was held out"
    turns = " in turn" * (len(settings["held_out"]) > 1)
    return (
        f"cases were split within each domain (test_share={settings['test_share']:g}, "
        f"validation_share={settings['validation_share']:g}, fold_seed={settings['fold_seed']}), "
        f"and the target domain {use} ({listed(settings['held_out'])}{turns})"
    )


def _crop_statistics(result: Results) -> str:
    return (
        "metrics were computed over each side's test crops for each seed and then averaged, with "
        "95% expanded percentile intervals from resampling cases, the same for all that is compared"
    )


_KINDS = {
    "VisionTransformer": "a vision transformer",
    "EncoderClassifier": "a frozen encoder",
    "ExternalClassifier": "a model that was trained elsewhere, on cases unknown to this tool",
}
PARAGRAPHS = {
    "Data.": [_crops],
    "Classification.": [_classifier, _schedule, callbacks, _adaptation],
    "Evaluation.": [_held_out, _crop_statistics],
}
