"""What a remedy gains over its plain baseline: on the same scans, so case mix cancels."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from scanvar_runner.analysis.comparisons import Pair
from scanvar_runner.analysis.headline import in_domain
from scanvar_runner.analysis.intervals import paired_change
from scanvar_runner.analysis.rows import Row, grouped, means_by, values_of
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.analysis.significance import blocked_test

_PLACE = ("home", "target", "slide")
_SMALLEST_GAP = 0.01


def gain_over_baseline(
    scores: list[Row], baseline: list[Row], baseline_pairs: Sequence[Pair], rules: Rules
) -> Row:
    """Per slide, over the scanner pairs that both have scored."""
    away = _joined(scores, _baseline_rows(baseline_pairs))
    home = _joined(scores, [row | {"before": row["mcc"]} for row in in_domain(baseline)])
    with_reference = [row for row in away if row["reference"] is not None]
    figures = (
        _change("gain", away, "before")
        | _change("from_baseline_in_domain", with_reference, "reference")
        | _change("in_domain_change", home, "before")
    )
    if away:
        sides = {when: _by_slide(away, when) for when in ("before", "after")}
        test = blocked_test(sides, {row["slide"]: row["patient"] for row in away})
        figures |= {"p": test.p, "patients": test.n}
        figures |= {f"mcc_{when}": fmean(slides.values()) for when, slides in sides.items()}
    if with_reference:
        reference, before, after = (
            fmean(_by_slide(with_reference, when).values())
            for when in ("reference", "before", "after")
        )
        if reference >= rules.lowest_in_domain_mcc and reference - before > _SMALLEST_GAP:
            figures["gap_closed"] = (after - before) / (reference - before)
    return figures


def gains_by_pair(scores: list[Row], baseline_pairs: Sequence[Pair]) -> Iterator[Row]:
    joined = _joined(scores, _baseline_rows(baseline_pairs))
    for (source, target), rows in grouped(joined, "home", "target").items():
        means = {f"mcc_{when}": fmean(values_of(rows, when)) for when in ("before", "after")}
        place = {"source": source, "target": target, "n": len(rows)}
        yield place | means | _change("gain", rows, "before")


def _baseline_rows(pairs: Sequence[Pair]) -> Iterator[Row]:
    """The scans that its pairs are compared on, each with any paired in-domain MCC."""
    for pair in pairs:
        paired = pair.comparison if pair.comparison and pair.comparison.is_paired else None
        references = {row["slide"]: row["mcc"] for row in paired.reference} if paired else {}
        for row in paired.compared if paired else pair.scores:
            yield row | {"before": row["mcc"], "reference": references.get(row["slide"])}


def _joined(scores: list[Row], baseline: Iterable[Row]) -> list[Row]:
    """A remedy may have one model for each partner at a place; its mean there is taken."""
    after = means_by(scores, "mcc", *_PLACE)
    return [
        row | {"after": after[place]}
        for row in baseline
        if (place := tuple(row[name] for name in _PLACE)) in after and row["before"] is not None
    ]


def _change(name: str, rows: list[Row], start: str) -> Row:
    patient_of = {row["slide"]: row["patient"] for row in rows}
    change = paired_change(_by_slide(rows, start), _by_slide(rows, "after"), patient_of)
    return change.columns(name) if change else {}


def _by_slide(rows: list[Row], column: str) -> dict[str, float]:
    return {slide: mean for (slide,), mean in means_by(rows, column, "slide").items()}
