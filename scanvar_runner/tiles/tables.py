"""The metrics and the tables of this task."""

from dataclasses import replace

from scanvar_runner.rows import Row
from scanvar_runner.scans.session import SCANS
from scanvar_runner.stats.rules import MARKS
from scanvar_runner.stats.scores import Metric
from scanvar_runner.views.table import (
    CONTEXT,
    EXPERIMENT,
    Columns,
    Table,
    as_is,
    column,
    intervals,
    with_interval,
)

METRICS = AGREEMENT, FLIPPED, SHIFT, DICE, CHANGE, COSINE, TOP1, TOP10, ROBUSTNESS = (
    Metric("agreement_dice", "Agreement"),
    Metric("flipped", "Flipped"),
    Metric("probability_shift", "Shift in probability"),
    Metric("dice", "Accuracy"),
    Metric("dice_change", "Change in accuracy"),
    Metric("cosine", "Cosine"),
    Metric("top1", "Top-1"),
    Metric("top10", "Top-10"),
    Metric("robustness_index", "Robustness index"),
)
_PLACE = f"{EXPERIMENT} model source target"
_COUNTS = "tiles unmatched_tiles outside_tiles"


def _verdict(row: Row) -> str:
    verdict = row.get("verdict")
    return f"{MARKS[verdict]} {verdict}" if verdict in MARKS else verdict or ""


def _shown(*metrics: Metric) -> Columns:
    return {m.label: with_interval(m.name, "+" * (m in (SHIFT, CHANGE))) for m in metrics}


_COUNTED = {
    **as_is(patients="Patients", tiles="Tiles"),
    "Not matched": column("unmatched_tiles", lambda count: count or None),
    "Outside": column("outside_tiles", lambda count: count or None),
}
SCORES = Table(
    "tile_scores",
    f"""{_PLACE} fold slide patient {_COUNTS} agreement_dice probability_shift dice dice_reference
    cosine top1 top10 unmatched_because {CONTEXT}""",
)
SUMMARY = Table(
    "tile_summary",
    f"""{_PLACE} class slides patients {_COUNTS} share share_reference
    {intervals("agreement_dice flipped probability_shift")} slide_concordance
    {intervals("dice dice_change")} comparison is_collapsed verdict verdict_reason {CONTEXT}""",
    "by scanner and class",
    {
        **as_is(target="Scanner", **{"class": "Class"}),
        **_COUNTED,
        **_shown(AGREEMENT, FLIPPED, SHIFT),
        **as_is(slide_concordance="Slides' concordance"),
        **_shown(DICE, CHANGE),
        "Verdict": _verdict,
    },
    "Agreement is with the same model on the reference scanner, and accuracy is against the "
    "annotations. For a class both are Dice; for all classes, the share of pixels or tiles. The "
    "shift is a class's mean change in probability, and for all classes the probability that "
    "moves. Intervals (95%) resample patients.",
)
FEATURES = Table(
    "feature_summary",
    f"""{_PLACE} slides patients {_COUNTS} {intervals("cosine top1 top10 robustness_index")}
    robustness_tiles verdict verdict_reason {CONTEXT}""",
    "features by scanner",
    {
        **as_is(target="Scanner"),
        **_COUNTED,
        **_shown(COSINE, TOP1, TOP10, ROBUSTNESS),
        "Verdict": _verdict,
    },
    "Top-k is the share of tiles whose twin is among their k nearest in both scans of the slide. "
    "The robustness index is 1 if tiles' neighbours go by class, and 0 if they go by scanner. "
    "Intervals (95%) resample patients.",
)
RANKING = Table(
    "tile_ranking",
    f"""{_PLACE} league rank needs measure {intervals("score")} baseline {intervals("gain")}
    is_collapsed verdict {CONTEXT}""",
    "Models and remedies side by side",
    {
        **as_is(target="Scanner", rank="Rank", experiment_label="Experiment", model="Model"),
        "By": column("measure", {metric.name: metric.label for metric in METRICS}.get),
        "Score": with_interval("score", ""),
        "Gain": with_interval("gain"),
        "Verdict": _verdict,
    },
    "Encoders are ranked against each other, and any other model only against itself. A gain is "
    "the paired change from the same model without its probe or its normaliser. A probe has no "
    "rank, and a model that falls to one class on this scanner comes last.",
)
# For a terminal, which has no room for every interval.
_BRIEF = {"Scanner", "Class", "Tiles", "Not matched", AGREEMENT.label, TOP1.label, "Verdict"}
PRINTED = [
    replace(
        table,
        shown={heading: read for heading, read in table.shown.items() if heading in _BRIEF}
        | as_is(**{metric.name: metric.label for metric in (DICE, COSINE, ROBUSTNESS)}),
    )
    for table in (SUMMARY, FEATURES)
]
TABLES = SCANS, SCORES, SUMMARY, FEATURES, RANKING
