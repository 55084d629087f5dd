"""Classifiers, as a run prints them."""

from scanvar_runner.engine.records import StudyRecord
from scanvar_runner.rows import Row, grouped
from scanvar_runner.views.chapter import Chapter
from scanvar_runner.views.console import change_figure, figure, say, show_table
from scanvar_runner.views.probes import rows_to_show, show_readings


def show(chapter: Chapter, study: StudyRecord | None) -> None:
    labels = chapter.labels
    rows = [r.labels | row for r in chapter.results for row in r.tables["crop_summary"]]
    for (target, positive, budget), own in grouped(rows, "target", "positive", "budget").items():
        size = f" (budget={budget})" if budget else ""
        say(f"\nFinding '{positive}', at home and away on {target}{size}", "bold")
        metrics = ("prevalence", "ap", "balanced_accuracy", "f1", "recall")
        show_table(
            ["experiment", "side", "cases", "chance", "AP", "bal.acc.", "F1", "recall"],
            (
                [
                    labels[row["experiment"]] if row["side"] == "home" else "",
                    row["side"],
                    row["cases"],
                    *(figure(row.get(metric)) for metric in metrics),
                ]
                for row in own
            ),
        )
    if any(row["regime"] == "pooled" for row in rows):
        say("A pooled model has learnt from that domain too, and is scored on its other cases.")
    by_ap = (row for row in rows_to_show(chapter, chapter.experiments) if row["metric"] == "ap")
    for (probe, target), own in grouped(by_ap, "probe", "target").items():
        say(f"\nChange in AP under {probe} (95% interval), with {target} away", "bold")
        show_table(
            ["experiment", "home", "away"],
            (
                [labels[name], *(_interval(sides, side) for side in ("home", "away"))]
                for (name,), sides in grouped(own, "baseline").items()
            ),
        )
    show_readings(chapter)


def _interval(rows: list[Row], side: str) -> str:
    return change_figure(next((row for row in rows if row["side"] == side), {}), "change")
