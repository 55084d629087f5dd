"""The few figures that stand for a whole experiment."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from scanvar_runner.analysis.comparisons import MEANINGS, Comparison, Pair, has_mcc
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
    figures: Row = {}
    for metric in METRICS:
        sides = _sides(scores, compared, metric)
        figures |= dict(zip((f"{metric}_in_domain", f"{metric}_cross_scanner"), sides, strict=True))
        figures[metric] = _mean(scores, metric)
    away = [row for one in compared for row in one.where(has_mcc).compared]
    away = away if compared else cross_scanner(scores)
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


def _sides(
    scores: Sequence[Row], compared: list[Comparison], metric: str
) -> tuple[float | None, float | None]:
    """The means in-domain and across scanners. A pair weighs as much as it has slides."""
    if not compared:
        return _mean(in_domain(scores), metric), _mean(cross_scanner(scores), metric)
    parts = (one.where(lambda row: bool(measured([row], metric))) for one in compared)
    usable = [part for part in parts if part.reference and part.compared]
    if not usable:
        return None, None
    slides = [len(part.compared) for part in usable]
    before = [fmean(values_of(part.reference, metric)) for part in usable]
    after = [fmean(values_of(part.compared, metric)) for part in usable]
    return fmean(before, slides), fmean(after, slides)


def _mean(rows: Iterable[Row], metric: str) -> float | None:
    values = values_of(measured(rows, metric), metric)
    return fmean(values) if values else None
