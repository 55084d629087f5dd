"""Classifiers and probes, as a run prints them."""

from collections.abc import Mapping, Sequence

from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.publish.console import change_figure, figure, say, show_table
from scanvar_runner.publish.names import short_names
from scanvar_runner.publish.results import STATUS_MEANING, Results

_MEASURES = {"mcc": "MCC", "consistency_dice": "consistency (Dice)"}


def show_classifiers(results: Sequence[Results]) -> None:
    labels = short_names(results)
    rows = [r.labels | row for r in results if not r.is_probed for row in r.tables["crop_summary"]]
    for (target, positive, budget), own in grouped(rows, "target", "positive", "budget").items():
        say(f"\nFinding '{positive}', at home and away on {target} (budget={budget})", "bold")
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


def show_probes(results: Sequence[Results], tables: Mapping[str, list[Row]]) -> None:
    labels = short_names(results)
    for result in results:
        if result.status != "complete" and (result.is_probed or result.record.classifies):
            say(f"{labels[result.record.name]}: {STATUS_MEANING[result.status]}.", "yellow")
    rows = [
        row for row in tables["probes"] if {row["experiment"], row["baseline"]} <= labels.keys()
    ]
    for (baseline, metric), own in grouped(rows, "baseline", "metric").items():
        if metric in _MEASURES:
            say(f"\n{labels[baseline]}: change in {_MEASURES[metric]} under each probe", "bold")
            _show_segmenter(own)
    by_ap = (row for row in rows if row["metric"] == "ap")
    for (probe, target), own in grouped(by_ap, "probe", "target").items():
        say(f"\nChange in AP under {probe} (95% interval), with {target} away", "bold")
        show_table(
            ["experiment", "home", "away"],
            (
                [labels[name], *(_interval(sides, side) for side in ("home", "away"))]
                for (name,), sides in grouped(own, "baseline").items()
            ),
        )
    _show_readings([row for row in tables["readings"] if row["experiment"] in labels], labels)


def _show_segmenter(rows: list[Row]) -> None:
    def heading(row: Row) -> str:
        return "in-domain" if row["side"] == "home" else f"on {row['target']}"

    def marked(row: Row) -> str:
        is_clear = row["change_low"] is not None and row["change_low"] * row["change_high"] > 0
        return figure(row["change"], "+") + " *" * is_clear

    shown = [row for row in rows if row["side"] == "home" or row["target"]]
    headings = sorted(set(map(heading, shown)))
    cells = {(row["probe"], heading(row)): marked(row) for row in shown}
    probes = dict.fromkeys(row["probe"] for row in shown)
    show_table(
        ["probe", *headings], ([p, *(cells.get((p, h), "") for h in headings)] for p in probes)
    )
    say("A scanner's column is the mean of the other sources. * Its 95% interval leaves out zero.")


def _interval(rows: list[Row], side: str) -> str:
    return change_figure(next((row for row in rows if row["side"] == side), {}), "change")


def _show_readings(rows: list[Row], labels: Mapping[str, str]) -> None:
    if rows:
        say("\nWhat this suggests (the figures are in readings.csv)", "bold")
    for (finding, meaning), own in grouped(rows, "finding", "meaning").items():
        say(f"{finding.capitalize()}: {meaning}.")
        told = (row | {"reason": row["evidence"] * (finding == "no reading")} for row in own)
        for (name, reason), places in grouped(told, "experiment", "reason").items():
            pairs = (" to ".join(filter(None, [p.get("in_domain"), p["target"]])) for p in places)
            say(f"  {labels[name]}: {', '.join(dict.fromkeys(pairs))}. {reason}".rstrip())
