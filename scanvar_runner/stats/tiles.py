"""Figures and verdicts for models on tiles. A patient's tiles are alike, so patients are drawn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypedDict

import numpy as np

from scanvar_runner.stats.intervals import Change, Totals, change, highest_rate, totals
from scanvar_runner.stats.rules import Rules
from scanvar_runner.stats.verdicts import FAILED_SHARE, patients_needed

_MOST_UNMATCHED = 0.1  # of the tiles; those out of focus fail to match, and would be the worst
_NEARLY_NOTHING = 1e-9  # keeps a ratio defined where a resample misses a rare class
_ONE_CLASS = 0.99


class Tally(TypedDict):
    """One slide on one scanner."""

    slide: str
    patient: str
    is_paired: bool
    tiles: int
    unmatched_tiles: int
    outside_tiles: int
    sums: Mapping[str, Sequence[Sequence[float]]]  # by measure and class: a sum, and its divisor


class Criterion(NamedTuple):
    name: str
    figure: Change
    limit: float  # that it must stay above
    is_paired: bool = True  # whether it rests on twin tiles


@dataclass(frozen=True)
class Verdict:
    verdict: str | None
    verdict_reason: str


def by_block(slides: Iterable[Tally], measure: str, place: int, rules: Rules) -> Totals:
    """`place` is a class's number, or -1 for all of them."""
    sums = ((s[rules.blocks], s["sums"][measure][place]) for s in slides if measure in s["sums"])
    return totals((block, value, among) for block, (value, among) in sums if among)


def ratio(blocks: Totals, lowest: float = 0) -> Change | None:
    """The pooled ratio, with its 95% interval. One that can be negative is not of counts."""
    if not blocks:
        return None
    found = change(
        {block: (0, among) for block, (_, among) in blocks.items()},
        blocks,
        is_paired=True,
        are_counts=lowest == 0,
    )
    ends = found.interval and (max(found.interval[0], lowest), min(found.interval[1], 1))
    return replace(found, interval=ends)


def difference(before: Totals, after: Totals, *, is_paired: bool) -> Change | None:
    if not (before and after):
        return None
    if is_paired:
        empty = dict.fromkeys({*before, *after}, (0.0, _NEARLY_NOTHING))
        before, after = {**empty, **before}, {**empty, **after}
    return change(before, after, is_paired=is_paired, are_counts=True)


def concordance(slides: Sequence[Tally], place: int) -> float | None:
    """Lin's, between the slides' mean probabilities of a class on the two scanners."""
    sides = "probability_reference", "probability"
    sums = np.array(
        [[s["sums"][side][place] for side in sides] for s in slides if sides[0] in s["sums"]]
    )
    if len(sums) < 3 or not sums[..., 1].all():
        return None
    first, second = (sums[..., 0] / sums[..., 1]).T
    spread = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    return float(2 * np.cov(first, second, bias=True)[0, 1] / spread) if spread else None


def judge(criteria: Sequence[Criterion], slides: Sequence[Tally], rules: Rules) -> Verdict:
    """The worst criterion decides. `slides` are all that the target scanner has."""
    ample = [one for one in criteria if one.figure.n >= rules.fewest_patients]
    if worse := [one.name for one in ample if one.figure.ends[1] < one.limit]:
        return Verdict("degrades", f"clearly under its limit in {_some(worse)}")
    if not criteria:
        if any(slide["is_paired"] for slide in slides):
            return Verdict(None, "no tile could be matched")
        return Verdict(None, "there are neither shared slides nor annotations on both scanners")
    paired = [slide for slide in slides if slide["is_paired"]]
    # Slides with no twin count only where a criterion rests on them.
    compared = slides if any(not one.is_paired for one in ample) else paired
    patients = len({slide["patient"] for slide in compared if slide["tiles"]})
    patients = min(patients, max(one.figure.n for one in criteria))
    if not ample or patients < rules.fewest_patients:
        return Verdict(None, f"fewer than {rules.fewest_patients} patients")

    lowest = ((one, one.figure.ends[0] if one in ample else one.figure.mean) for one in criteria)
    doubts = [one.name for one, end in lowest if end <= one.limit]
    reasons = [f"may be under its limit in {_some(doubts)}"] if doubts else []
    kept, lost = sum(s["tiles"] for s in paired), sum(s["unmatched_tiles"] for s in paired)
    if lost > _MOST_UNMATCHED * (lost + kept):
        reasons.append(f"{lost / (lost + kept):.0%} of the tiles could not be matched")
    if sum(slide["outside_tiles"] for slide in paired) > lost + kept:
        reasons.append("most tiles lie beyond what this scanner recorded")
    if _is_one_class(compared, "share_reference") or _is_one_class(compared, "share"):
        reasons.append("the model gives one class nearly everywhere, so it could hardly disagree")
    failed = len({slide["patient"] for slide in compared if _fails(slide)})
    if failed and patients < patients_needed(failed):
        reasons.append(f"it fails outright for {failed} patients")
    if reasons:
        return Verdict("inconclusive", "; ".join(reasons))
    if patients >= patients_needed(failed):
        return Verdict("holds", "within its limits")
    rate = f"{highest_rate(0, patients):.0%}"
    return Verdict(
        "no loss seen",
        f"within its limits, but {patients} patients cannot rule out failure on {rate}",
    )


def _fails(slide: Tally) -> bool:
    """Outright: most of its tiles have no match, or most disagree or are wrong."""
    measure = next((m for m in ("agreement_dice", "top1", "dice") if m in slide["sums"]), None)
    value, among = slide["sums"][measure][-1] if measure else (0, 0)
    return slide["unmatched_tiles"] > slide["tiles"] or value < FAILED_SHARE * among


def is_collapsed(slides: Sequence[Tally]) -> bool:
    """To one class, where the twins had several. That can raise agreement, and is no remedy."""
    paired = [slide for slide in slides if "share_reference" in slide["sums"]]
    return _is_one_class(paired, "share") and not _is_one_class(paired, "share_reference")


def _is_one_class(slides: Sequence[Tally], measure: str) -> bool:
    each = (slide["sums"].get(measure) for slide in slides)
    counts = np.sum([np.array(own)[:-1, 0] for own in each if own], axis=0)
    return bool(np.max(counts) > _ONE_CLASS * np.sum(counts))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
