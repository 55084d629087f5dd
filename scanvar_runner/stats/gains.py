"""What a remedy gains over its plain baseline: on the same scans, so case mix cancels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from scanvar_runner.rows import grouped
from scanvar_runner.stats.comparisons import Pair
from scanvar_runner.stats.intervals import Change
from scanvar_runner.stats.probing import Effect, Paired, by_slide, effect, joined
from scanvar_runner.stats.rules import Rules
from scanvar_runner.stats.scores import ScanScore, in_domain
from scanvar_runner.stats.significance import blocked_test

_SMALLEST_GAP = 0.01


@dataclass(frozen=True)
class Gain:
    """In MCC, over the scanner pairs that a remedy and its baseline have both scored."""

    gain: Change | None = None
    mcc_before: float | None = None
    mcc_after: float | None = None
    p: float | None = None
    patients: int | None = None
    from_baseline_in_domain: Change | None = None
    gap_closed: float | None = None  # as a share of the baseline's loss from in-domain
    in_domain_change: Change | None = None


def gain_over_baseline(
    scores: list[ScanScore], baseline: list[ScanScore], pairs: Sequence[Pair], rules: Rules
) -> Gain:
    """`pairs` are the baseline's."""
    found = Gain()
    if away := joined(_compared(pairs), scores, "mcc"):
        sides = {when: by_slide(away, when) for when in ("before", "after")}
        test = blocked_test(sides, {row["slide"]: row["patient"] for row in away})
        gain = effect(away, "patient")
        found = Gain(gain.change, gain.before.mean, gain.after, test.p, test.n)
    references = {_place(row): row for row in joined(_twins(pairs), scores, "mcc")}
    if paired := [row for row in away if _place(row) in references]:
        gain = effect(paired, "patient")
        left = effect([references[_place(row)] for row in paired], "patient")
        found, gap = (
            replace(found, from_baseline_in_domain=left.change),
            left.before.mean - gain.before.mean,
        )
        if left.before.mean >= rules.lowest_in_domain_mcc and gap > _SMALLEST_GAP:
            found = replace(found, gap_closed=(gain.after - gain.before.mean) / gap)
    home = joined(in_domain(baseline), scores, "mcc")
    return replace(found, in_domain_change=effect(home, "patient").change if home else None)


def gains_by_pair(scores: list[ScanScore], pairs: Sequence[Pair]) -> dict[tuple[str, ...], Effect]:
    """By in-domain scanner and target."""
    by_pair = grouped(joined(_compared(pairs), scores, "mcc"), "home", "target")
    return {pair: effect(rows, "patient") for pair, rows in by_pair.items()}


def _compared(pairs: Sequence[Pair]) -> Iterator[ScanScore]:
    """The scans on which each pair is compared with in-domain."""
    for pair in pairs:
        is_paired = pair.comparison and pair.comparison.is_paired
        yield from pair.comparison.compared if pair.comparison and is_paired else pair.scores


def _twins(pairs: Sequence[Pair]) -> Iterator[ScanScore]:
    """Those of them that are paired, each with its in-domain MCC in place of its own."""
    for one in (pair.comparison for pair in pairs if pair.comparison and pair.comparison.is_paired):
        for twin, row in zip(one.reference, one.compared, strict=True):
            yield {**row, "mcc": twin["mcc"]}


def _place(row: Paired) -> tuple[str, str, str]:
    return row["home"], row["target"], row["slide"]
