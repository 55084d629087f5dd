"""The few figures that stand for a whole experiment."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from scanvar_runner.analysis.comparisons import MEANINGS, Pair
from scanvar_runner.analysis.rows import Row, means_by, values_of

METRICS = ("mcc", "dice", "hd_um", "hd95_um")


def in_domain(scores: Iterable[Row]) -> list[Row]:
    return [row for row in scores if row["target"] == row["home"]]


def cross_scanner(scores: Iterable[Row]) -> list[Row]:
    return [row for row in scores if row["target"] != row["home"]]


def measured(scores: Iterable[Row], metric: str) -> list[Row]:
    """The slides that enter a metric's means and tests.

    Overlap and distance mean nothing where nothing is annotated. Such a slide would reward a model
    that predicts nothing, and make a disaster of one stray pixel.
    """
    return [row for row in scores if row["true_nodes"] and row[metric] is not None]


def headline(scores: Sequence[Row], pairs: Sequence[Pair]) -> Row:
    """Means over slides, and the worst cross-scanner pair's mean MCC; only those that exist.

    In-domain and cross-scanner are over the slides that each pair is compared on, so their
    difference is the mean of the pairs' changes.
    """
    compared = [pair.comparison for pair in pairs if pair.comparison]
    sides = [(one.reference, one.compared) for one in compared]
    figures: Row = {}
    at_home: float | None
    elsewhere: float | None
    for metric in METRICS:
        figures[metric] = _mean(scores, metric)
        means = [
            (_mean(reference, metric), _mean(away, metric), len(measured(away, metric)))
            for reference, away in sides
        ]
        if means := [pair for pair in means if None not in pair]:
            before, after, slides = zip(*means, strict=True)
            at_home, elsewhere = fmean(before, slides), fmean(after, slides)
        else:
            at_home, elsewhere = (
                _mean(side(scores), metric) for side in (in_domain, cross_scanner)
            )
        figures |= {f"{metric}_in_domain": at_home, f"{metric}_cross_scanner": elsewhere}
    away = [row for _, rows in sides for row in rows] or cross_scanner(scores)
    by_pair = means_by(away, "mcc", "source", "target")
    figures["mcc_worst_pair"] = min(by_pair.values(), default=None)
    false_mm2 = [row["pred_mm2"] for row in cross_scanner(scores) if not row["true_nodes"]]
    figures["false_mm2_cross_scanner"] = fmean(false_mm2) if false_mm2 else None
    kinds = {one.kind for one in compared}
    figures["comparison"] = ", ".join(kind for kind in MEANINGS if kind in kinds) or None
    return {name: value for name, value in figures.items() if value is not None}


def consistency_headline(rows: list[Row]) -> dict[str, float]:
    if not (dice := values_of(rows, "dice")):
        return {}
    return {
        "consistency_dice": fmean(dice),
        "consistency_worst_pair": min(means_by(rows, "dice", "source", "target").values()),
    }


def _mean(rows: Iterable[Row], metric: str) -> float | None:
    values = values_of(measured(rows, metric), metric)
    return fmean(values) if values else None
