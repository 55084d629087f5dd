"""What probes suggest about a gap between domains, in plain words and no more than they show.

A cause accounts for a gap if it clearly helps, and by half of the gap or more. It is ruled out if
even the best end of its interval is under half.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import Rules


class Reading(NamedTuple):
    finding: str
    evidence: str


_LEAST_KEPT = 1 / 3  # in grey, of the AP above chance
_FEWEST_REPEATS = 3  # to tell two arms apart from the luck of training

MEANINGS = {
    "colour shift": "a normaliser wins back most of the loss, so normalising can mend it",
    "colour shift, unmended": "a plain change of colour wins back most of the loss, but no "
    "normaliser has been shown to. Try normalisation=calibrate",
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
    "more jitter helps": "the arm with more stain jitter scores higher there",
    "more jitter harms": "the arm with more stain jitter scores lower there",
    "no effect of jitter shown": "the two strengths of stain jitter do not clearly differ there",
    "colour fails to transfer": "colour is worth more there to a model that has learnt from it",
    "colour matters less once learnt": "a model that has learnt from it needs colour less there",
    "no effect of transfer shown": "learning from it does not clearly change what colour is worth",
}


def segmenter_reading(
    gap: Row, remedies: Mapping[str, Row], normalisers: Collection[str], at_home: Mapping[str, Row]
) -> Reading:
    """`gap` is a row of the summary; the others are changes, by what made them.

    Remedies change only the target's colours, and some of them are `normalisers`. `at_home` has
    what blur and JPEG cost in-domain.
    """
    if "verdict" not in gap:
        return Reading("no reading", f"There is {gap['note']}.")
    if gap.get("is_weak") or gap.get("mcc_change_low") is None:
        return Reading("no reading", f"Its verdict says: {gap['verdict_reason']}.")
    text, half = f"MCC changes by {_with_interval(gap, 'mcc_change')}.", -gap["mcc_change"] / 2
    if gap["mcc_change_high"] >= 0 or gap["mcc_change"] > -gap["margin"]:
        return Reading("no clear gap", text)
    remedies = {n: row for n, row in remedies.items() if row["slides"] >= gap["paired_slides"]}
    # What helps in-domain too has only moved the method's threshold.
    gains = {n: row["change"] - max(row.get("at_home", 0), 0) for n, row in remedies.items()}
    enough = {n for n, row in remedies.items() if _sign(row) > 0 and gains[n] >= half}
    tried, probes = sorted(remedies.keys() & normalisers), sorted(remedies.keys() - {*normalisers})
    text += "".join(f" With {name}, {_with_interval(remedies[name])}." for name in tried)
    if probes:
        best = max(probes, key=lambda name: (name in enough, gains[name]))
        among = f", the best of {len(probes)} probes" * (len(probes) > 1)
        text += f" With {best}{among}, {_with_interval(remedies[best])}."
    if enough:
        return Reading("colour shift" + ", unmended" * enough.isdisjoint(tried), text)
    if harms := [n for n, row in at_home.items() if _sign(row) < 0 and -row["change"] >= half]:
        text += f" In-domain, {', '.join(harms)} cost half as much or more, so check sharpness."
    if not tried:
        return Reading("undecided", f"{text} study=colour tries more.")
    is_ruled_out = all(row["change_high"] < half for row in remedies.values())
    return Reading("not a colour shift" if is_ruled_out else "undecided", text)


def classifier_reading(home: Row, grey: Mapping[str, Row], rules: Rules) -> Reading:
    """`home` is a row of the summary, and `grey` has greyscale's change in matched AP by side."""
    if (gap := grey.get("gap")) is None:
        return Reading("no reading", f"One side has no crop of '{home['positive']}'.")
    if lack := _lack(gap, rules, fewest_repeats=1):
        return lack
    if home["ap_low"] <= home["prevalence"]:
        return Reading("no reading", "Even at home its AP is not clearly above chance.")
    text = (
        f"With the classes equally common, grey changes AP by {_with_interval(grey['home'])} at "
        f"home and by {_with_interval(grey['away'])} there. The gap from home is "
        f"{_with_interval(gap, 'before')} in colour, and {gap['after']:+.3f} in grey."
    )
    if _sign(gap, "before") >= 0 or gap["before"] > -rules.margin:
        return Reading("no clear gap", text)
    # A model that grey confuses can lose its gap or keep it, whatever the cause was.
    kept = _kept(grey["home"]["before"], -grey["home"]["change"], home["prevalence"])
    if kept < _LEAST_KEPT:
        return Reading("undecided", f"{text} In grey it is too near chance to tell.")
    size = -gap["before"]
    shrinkage = (1 - min(kept, 1)) * size  # if grey took the same share from both sides
    if _sign(gap) > 0 and gap["change_low"] > shrinkage and gap["change"] >= (size + shrinkage) / 2:
        return Reading("in colour", text)
    is_spared = all(grey[side]["change_low"] > -size / 2 for side in ("home", "away"))
    return Reading(
        "not in hue" if is_spared and gap["change_high"] < size / 2 else "undecided", text
    )


def jitter_reading(
    changes: Mapping[str, Row], jitters: tuple[float, float], rules: Rules
) -> Reading:
    """`changes` are in AP, by side, from the first stain jitter to the second."""
    if lack := _lack(change := changes["away"], rules):
        return lack
    text = "Stain jitter of ±{1:.0%} in place of ±{0:.0%} changes AP there by ".format(*jitters)
    text += f"{_with_interval(change)}."
    if "home" in changes:
        text += f" At home it changes by {changes['home']['change']:+.3f}."
    sign = _sign(change) * (abs(change["change"]) >= rules.margin)
    findings = {1: "more jitter helps", 0: "no effect of jitter shown", -1: "more jitter harms"}
    return Reading(findings[sign if jitters[1] > jitters[0] else -sign], text)


def pooled_reading(change: Row, pooled: Row, rules: Rules) -> Reading:
    """`change` is in the AP that grey costs away, for the model whose summary there is `pooled`."""
    if lack := _lack(change, rules):
        return lack
    text = (
        f"On the same {change['n']} cases, grey costs {change['after']:.3f} AP after training with "
        f"that domain and {change['before']:.3f} without: {_with_interval(change)}."
    )
    if _kept(pooled["ap"], change["after"], pooled["prevalence"]) < _LEAST_KEPT:
        return Reading("no reading", f"{text} In grey it is too near chance to tell.")
    findings = {
        1: "colour fails to transfer",
        0: "no effect of transfer shown",
        -1: "colour matters less once learnt",
    }
    return Reading(findings[_sign(change) * (abs(change["change"]) >= rules.margin)], text)


def _lack(change: Row, rules: Rules, fewest_repeats: int = _FEWEST_REPEATS) -> Reading | None:
    if change["n"] < rules.fewest_patients or "change_low" not in change:
        return Reading("no reading", f"A side has fewer than {rules.fewest_patients} test cases.")
    if change["repeats"] < fewest_repeats:
        return Reading("no reading", f"Arms are compared only with {fewest_repeats} repeats.")
    return None


def _kept(ap: float, lost: float, chance: float) -> float:
    """The share of the AP above chance that is left."""
    return 1 - lost / (ap - chance) if ap > chance else 0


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
