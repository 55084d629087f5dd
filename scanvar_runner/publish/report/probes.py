"""What probes cost, and what that suggests, for segmenters and classifiers alike."""

from collections import defaultdict
from collections.abc import Iterator

from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.colour.probes import Probe
from scanvar_runner.publish.report import figures
from scanvar_runner.publish.report.blocks import Block, Figure, Folded, Notice, Paragraph, Sheet
from scanvar_runner.publish.report.chapter import Chapter
from scanvar_runner.publish.report.notices import notices
from scanvar_runner.publish.report.sheets import sheet
from scanvar_runner.publish.wording import change, listed, where
from scanvar_runner.study.keys import choice_name, trait

_MEASURES = {"mcc": "MCC", "ap": "AP", "consistency_dice": "agreement (Dice)"}


def findings(chapter: Chapter) -> Iterator[Block]:
    grey = [
        r for r in chapter.probes["probes"] if r["kind"] == "greyscale" and r["metric"] == "mcc"
    ]
    for (baseline,), rows in grouped(grey, "baseline").items():
        overall = (row for row in rows if not row["target"] and row["side"] != "gap")
        parts = listed(f"{change(row, 'change', '95% interval ')} {where(row)}" for row in overall)
        yield Paragraph(f"MCC changes by {parts}.", f"{chapter.labels[baseline]} in grey:")
    for (finding, meaning), rows in grouped(
        chapter.probes["readings"], "finding", "meaning"
    ).items():
        cases = "; ".join(
            f"{chapter.labels[name]} {listed(map(_place, own), 6)}"
            for (name,), own in grouped(rows, "experiment").items()
        )
        yield Paragraph(f"{meaning} ({cases}).", f"{finding.capitalize()}:")


def costs(chapter: Chapter) -> Iterator[Block]:
    by_baseline = grouped(chapter.probes["probes"], "baseline")
    for (baseline,), rows in by_baseline.items():
        yield from _curves(chapter, baseline, rows)
    ungraded = (r for r in chapter.probed if "strength" not in r.record.settings["probe"])
    yield from (figures.heat_map(result) for result in ungraded if result.tables["summary"])
    if rows := chapter.probes["readings"]:
        yield comparison_sheet(chapter, "readings", "What the probes suggest", rows)
    for (baseline,), rows in by_baseline.items():
        heading = f"{chapter.labels[baseline]}: the change under each probe"
        shown = [row | {"label": None, "where": where(row)} for row in rows]
        made = sheet("probes", f"{baseline}/probes", heading, shown, warnings(chapter, rows))
        yield Folded(heading, [made])


def comparison_sheet(chapter: Chapter, kind: str, heading: str, rows: list[Row]) -> Sheet:
    shown = [
        row
        | {"label": chapter.labels[row["experiment"]]}
        | {"baseline_label": chapter.labels.get(row.get("baseline", ""))}
        | {"where": where(row) if "side" in row else None}
        for row in rows
    ]
    title = f"{heading}, on {chapter.cohort}"
    return sheet(kind, f"{chapter.files}/{kind}", title, shown, warnings(chapter, rows))


def warnings(chapter: Chapter, rows: list[Row]) -> list[Notice]:
    names = dict.fromkeys(row.get(key) for row in rows for key in ("baseline", "experiment"))
    return notices([chapter.by_name[name] for name in names if name])


def _place(reading: Row) -> str:
    home = reading.get("in_domain")
    return f"from {home} to {reading['target']}" if home else f"on {reading['target']}"


def _curves(chapter: Chapter, baseline: str, rows: list[Row]) -> Iterator[Figure]:
    graded = [row for row in rows if row["strength"] is not None and row["metric"] in _MEASURES]
    for (metric,), own in grouped(graded, "metric").items():
        panels: dict[str, dict[str, list[list[float | None]]]] = defaultdict(dict)
        for (_, side, target), points in grouped(own, "kind", "side", "target").items():
            if side == "home" or (side == "away" and target):
                probe = chapter.by_name[points[0]["experiment"]].record.settings["probe"]
                line = [
                    [p.get(k) for k in ("strength", "change", "change_low", "change_high")]
                    for p in points
                ]
                if (unchanged_at := trait(probe, "unchanged_at", Probe)) is not None:
                    line.append([unchanged_at, 0, 0, 0])
                panels[trait(probe, "unit", Probe) or choice_name(probe)][where(points[0])] = (
                    sorted(line, key=lambda point: point[0] or 0)
                )
        key = (
            "Paired change from no probe, with its 95% interval. A line that rises above zero "
            "shows the probe undoing a difference between domains."
        )
        title = f"{chapter.labels[baseline]}: what graded probes do to {_MEASURES[metric]}"
        content = {"panels": panels, "measure": _MEASURES[metric]}
        subject = f"{baseline} on {chapter.cohort}"
        file = f"{baseline}/probes-{metric}"
        yield Figure(file, title, "responses", content, key, warnings(chapter, own), subject)
