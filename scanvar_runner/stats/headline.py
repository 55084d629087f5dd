"""The few figures that stand for a whole experiment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from scanvar_runner.rows import mean, means_by, values_of
from scanvar_runner.stats.comparisons import MEANINGS, Pair, has_mcc
from scanvar_runner.stats.scores import ScanAgreement, ScanScore, cross_scanner, in_domain, measured


@dataclass(frozen=True)
class Means:
    """A metric over all slides, and over those that each pair is compared on.

    So in-domain and cross-scanner differ by the mean of the pairs' changes.
    """

    overall: float | None
    in_domain: float | None = None
    cross_scanner: float | None = None

    def columns(self, name: str) -> dict[str, float]:
        known = ((side, mean) for side, mean in vars(self).items() if mean is not None)
        return {f"{name}_{side}".removesuffix("_overall"): mean for side, mean in known}


@dataclass(frozen=True)
class Headline:
    mcc: Means
    mcc_worst_pair: float | None
    false_mm2_cross_scanner: float | None  # on slides with nothing annotated
    comparison: str | None  # the kinds that its pairs have
    consistency_dice: float | None


def headline(
    scores: Sequence[ScanScore], pairs: Sequence[Pair], consistency: Sequence[ScanAgreement]
) -> Headline:
    compared = [pair.comparison for pair in pairs if pair.comparison]
    away = [row for one in compared for row in one.where(has_mcc).compared]
    by_pair = means_by(away if compared else cross_scanner(scores), "mcc", "source", "target")
    kinds = {one.kind for one in compared}
    return Headline(
        means(scores, pairs, "mcc"),
        min(by_pair.values(), default=None),
        mean(row["pred_mm2"] for row in cross_scanner(scores) if not row["true_nodes"]),
        ", ".join(kind for kind in MEANINGS if kind in kinds) or None,
        mean(values_of(consistency, "dice")),
    )


def means(scores: Sequence[ScanScore], pairs: Sequence[Pair], metric: str) -> Means:
    """A pair weighs as much as it has slides."""

    def over(rows: Iterable[ScanScore]) -> float | None:
        return mean(values_of(measured(rows, metric), metric))

    if not (compared := [pair.comparison for pair in pairs if pair.comparison]):
        return Means(over(scores), over(in_domain(scores)), over(cross_scanner(scores)))
    parts = (one.where(lambda row: bool(measured([row], metric))) for one in compared)
    if not (usable := [part for part in parts if part.reference and part.compared]):
        return Means(over(scores))
    slides = [len(part.compared) for part in usable]
    before = [fmean(values_of(part.reference, metric)) for part in usable]
    after = [fmean(values_of(part.compared, metric)) for part in usable]
    return Means(over(scores), fmean(before, slides), fmean(after, slides))
