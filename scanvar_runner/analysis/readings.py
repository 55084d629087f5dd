"""What probes suggest about a gap between domains, in plain words and no more than they show.

A cause accounts for a gap if it clearly helps, and by half of the gap or more. It is ruled out if
even the best end of its interval is under half.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import Rules


class Reading(NamedTuple):
    finding: str
    evidence: str


_LEAST_KEPT = 1 / 3  # in grey, of the AP above chance at home

MEANINGS = {
    "colour shift": "a change of colour alone wins back most of the loss, so normalising "
    "can mend it",
    "not a colour shift": "no change of colour that was tried wins back half of the loss, so do "
    "not count on a stain normaliser",
    "in colour": "most of the gap vanishes in grey, so colour that helps at home is worth less "
    "there. Normalising can mend that only if the stain moved, and not if the tissue's own colours "
    "differ",
    "not in hue": "the model does about as well in grey and keeps its gap, so that lies in shape, "
    "texture or darkness. Of those, normalising can mend only darkness",
    "undecided": "the evidence neither shows a cause in colour nor rules one out",
    "no clear gap": "there is no clear loss to explain",
    "no reading": "the data allow no conclusion",
}


def segmenter_reading(
    gap: Row, remedies: Mapping[str, Row], at_home: Mapping[str, Row], has_normaliser: bool
) -> Reading:
    """`gap` is a row of the summary; the others are changes, by what made them.

    Remedies change only the target's colours. `at_home` has what blur and JPEG cost in-domain.
    """
    if "verdict" not in gap:
        return Reading("no reading", f"{gap['note'].removeprefix('no verdict: ').capitalize()}.")
    text, half = f"MCC changes by {_with_interval(gap, 'mcc_change')}.", -gap["mcc_change"] / 2
    if gap["mcc_change_high"] >= 0 or gap["mcc_change"] > -gap["margin"]:
        return Reading("no clear gap", text)
    remedies = {name: row for name, row in remedies.items() if row["change_low"] is not None}
    finding = "undecided"
    if remedies:
        # What helps in-domain too has only moved the method's threshold.
        gains = {n: row["change"] - max(row.get("at_home", 0), 0) for n, row in remedies.items()}
        enough = [n for n, row in remedies.items() if _sign(row) > 0 and gains[n] >= half]
        best = max(enough or remedies, key=gains.__getitem__)
        among = f", the best of {len(remedies)} tried," if len(remedies) > 1 else ""
        text += f" There, {best}{among} changes it by {_with_interval(remedies[best])}."
        if enough:
            return Reading("colour shift", text)
        if has_normaliser and all(row["change_high"] < half for row in remedies.values()):
            finding = "not a colour shift"
    if harms := [n for n, row in at_home.items() if _sign(row) < 0 and -row["change"] >= half]:
        text += f" In-domain, {', '.join(harms)} cost half as much or more, so check sharpness."
    if not has_normaliser:
        text += " study=colour tries more."
    return Reading(finding, text)


def classifier_reading(home: Row, grey: Mapping[str, Row], rules: Rules) -> Reading:
    """`home` is a row of the summary, and `grey` has greyscale's change in AP by side."""
    if (gap := grey.get("gap")) is None:
        return Reading("no reading", f"One side has no crop of '{home['positive']}'.")
    if gap["n"] < rules.fewest_patients or "change_low" not in gap:
        return Reading("no reading", f"One side has fewer than {rules.fewest_patients} test cases.")
    if home["ap_low"] <= home["prevalence"]:
        return Reading("no reading", "Even at home its AP is not clearly above chance.")
    text = (
        f"Grey changes AP by {_with_interval(grey['home'])} at home and by "
        f"{_with_interval(grey['away'])} there. The gap from home is "
        f"{_with_interval(gap, 'before')} in colour, and {gap['after']:+.3f} in grey."
    )
    half = -gap["before"] / 2
    if _sign(gap, "before") >= 0 or gap["before"] > -rules.margin:
        return Reading("no clear gap", text)
    # A model that grey confuses can lose its gap or keep it, whatever the cause was.
    if grey["home"]["after"] - home["prevalence"] < (home["ap"] - home["prevalence"]) * _LEAST_KEPT:
        return Reading("undecided", f"{text} In grey it is too near chance to tell.")
    if _sign(gap) > 0 and gap["change"] >= half:
        return Reading("in colour", text)
    is_unmoved = gap["change_high"] < half and grey["home"]["change_low"] > -half
    return Reading("not in hue" if is_unmoved else "undecided", text)


def jitter_readings(change: Row, jitters: tuple[float, float], rules: Rules) -> Iterator[Reading]:
    """`change` is in the AP away, from the first stain jitter to the second."""
    if change["n"] >= rules.fewest_patients and "change_low" in change:
        text = "Stain jitter of ±{1:.0%} in place of ±{0:.0%} changes AP there by ".format(*jitters)
        text += f"{_with_interval(change)}."
        sign = _sign(change) * (1 if jitters[1] > jitters[0] else -1)
        findings = {1: "more jitter helps", 0: "no effect of jitter shown", -1: "more jitter harms"}
        hint = " So colours differ there, by the stain or by the tissue itself." * (sign > 0)
        yield Reading(findings[sign], text + hint)


def pooled_readings(change: Row, rules: Rules) -> Iterator[Reading]:
    """`change` is in the AP that grey costs away, once the model has learnt from that domain."""
    if change["n"] >= rules.fewest_patients and "change_low" in change:
        text = (
            f"On the same test cases, grey costs {change['after']:.3f} AP after training with that "
            f"domain and {change['before']:.3f} without: {_with_interval(change)}."
        )
        yield {
            1: Reading("colour fails to transfer", f"{text} It has colour evidence of its own."),
            0: Reading(
                "no effect of transfer shown", f"{text} So its worth may lie in the domain."
            ),
            -1: Reading("colour matters less once learnt", text),
        }[_sign(change)]


def _sign(row: Row, name: str = "change") -> int:
    """0 unless the interval, and every repeat if there are any, lie on one side of zero."""
    if row.get(f"{name}_low") is None:
        return 0
    ends: list[Any] = [
        row.get(f"{name}_{end}", row[name]) for end in ("low", "high", "least", "most")
    ]
    return (min(ends) > 0) - (max(ends) < 0)


def _with_interval(row: Row, name: str = "change") -> str:
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(*(row[name + e] for e in ("", "_low", "_high")))
