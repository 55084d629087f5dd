"""What probes suggest about a gap between domains, in plain words and no more than they show.

A cause accounts for a gap if it clearly helps, and by half of the gap or more. It is ruled out if
even the best end of its interval is under half.
"""

from collections.abc import Mapping
from typing import NamedTuple

from scanvar_runner.stats.intervals import Change
from scanvar_runner.stats.probing import Effect
from scanvar_runner.stats.rules import Rules
from scanvar_runner.stats.verdicts import Verdict


class Interpretation(NamedTuple):
    finding: str  # one of `MEANINGS`
    evidence: str


class Recolouring(NamedTuple):
    """A probe or a normaliser, and what it does on the target."""

    effect: Effect
    is_normaliser: bool = False
    at_home: float = 0  # what it gains in-domain, where it can only move the method's threshold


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


def of_segmenter(
    gap: Verdict, recolourings: Mapping[str, Recolouring], at_home: Mapping[str, Change]
) -> Interpretation:
    """Both mappings are by name. `at_home` has what blur and JPEG cost in-domain."""
    if gap.verdict is None:
        return Interpretation("no reading", f"There is {gap.note}.")
    if gap.is_weak or not (loss := gap.mcc_change) or not loss.interval:
        return Interpretation("no reading", f"Its verdict says: {gap.verdict_reason}.")
    text, half = f"MCC changes by {_told(loss)}.", -loss.mean / 2
    if loss.ends[1] >= 0 or loss.mean > -(gap.margin or 0):
        return Interpretation("no clear gap", text)
    slides = gap.paired_slides or 0
    changes = {
        n: r.effect.change for n, r in recolourings.items() if (r.effect.slides or 0) >= slides
    }
    gains = {n: change.mean - max(recolourings[n].at_home, 0) for n, change in changes.items()}
    enough = {name for name, change in changes.items() if change.sign > 0 and gains[name] >= half}
    tried = sorted(name for name in changes if recolourings[name].is_normaliser)
    text += "".join(f" With {name}, {_told(changes[name])}." for name in tried)
    if probes := sorted(changes.keys() - tried):
        best = max(probes, key=lambda name: (name in enough, gains[name]))
        among = f", the best of {len(probes)} probes" * (len(probes) > 1)
        text += f" With {best}{among}, {_told(changes[best])}."
    if enough:
        return Interpretation("colour shift" + ", unmended" * enough.isdisjoint(tried), text)
    if harms := [n for n, change in at_home.items() if change.sign < 0 and -change.mean >= half]:
        text += f" In-domain, {', '.join(harms)} cost half as much or more, so check sharpness."
    if not tried:
        return Interpretation("undecided", f"{text} study=colour tries more.")
    is_ruled_out = all(change.ends[1] < half for change in changes.values())
    return Interpretation("not a colour shift" if is_ruled_out else "undecided", text)


def of_classifier(
    grey: Mapping[str, Effect], home_ap: Change | None, chance: float, rules: Rules
) -> Interpretation:
    """`grey` has greyscale's effect on the matched AP, by side. `chance` is the AP of guessing."""
    if (gap := grey.get("gap")) is None or home_ap is None:
        return Interpretation("no reading", "One side has no crop of the positive class.")
    if lack := _lack(gap, rules, fewest_repeats=1):
        return lack
    if home_ap.ends[0] <= chance:
        return Interpretation("no reading", "Even at home its AP is not clearly above chance.")
    text = (
        f"With the classes equally common, grey changes AP by {_told(grey['home'].change)} at "
        f"home and by {_told(grey['away'].change)} there. The gap from home is "
        f"{_told(gap.before)} in colour, and {gap.after:+.3f} in grey."
    )
    size, change = -gap.before.mean, gap.change
    if gap.before.sign >= 0 or size < rules.margin:
        return Interpretation("no clear gap", text)
    # A model that grey confuses can lose its gap or keep it, whatever the cause was.
    kept = _kept(grey["home"].before.mean, -grey["home"].change.mean, chance)
    if kept < _LEAST_KEPT:
        return Interpretation("undecided", f"{text} In grey it is too near chance to tell.")
    shrinkage = (1 - min(kept, 1)) * size  # if grey took the same share from both sides
    if change.sign > 0 and change.ends[0] > shrinkage and change.mean >= (size + shrinkage) / 2:
        return Interpretation("in colour", text)
    is_spared = all(grey[side].change.ends[0] > -size / 2 for side in ("home", "away"))
    is_kept = is_spared and change.ends[1] < size / 2
    return Interpretation("not in hue" if is_kept else "undecided", text)


def of_jitter(
    effects: Mapping[str, Effect], jitters: tuple[float, float], rules: Rules
) -> Interpretation:
    """`effects` are on the AP, by side, from the first stain jitter to the second."""
    if lack := _lack(away := effects["away"], rules):
        return lack
    text = "Stain jitter of ±{1:.0%} in place of ±{0:.0%} changes AP there by ".format(*jitters)
    text += f"{_told(away.change)}."
    if "home" in effects:
        text += f" At home it changes by {effects['home'].change.mean:+.3f}."
    sign = _direction(away.change, rules) * (1 if jitters[1] > jitters[0] else -1)
    findings = {1: "more jitter helps", 0: "no effect of jitter shown", -1: "more jitter harms"}
    return Interpretation(findings[sign], text)


def of_pooling(cost: Effect, pooled_ap: float, chance: float, rules: Rules) -> Interpretation:
    """`cost` is the effect of training with a domain on the AP that grey costs there."""
    if lack := _lack(cost, rules):
        return lack
    text = (
        f"On the same {cost.n} cases, grey costs {cost.after:.3f} AP after training with "
        f"that domain and {cost.before.mean:.3f} without: {_told(cost.change)}."
    )
    if _kept(pooled_ap, cost.after, chance) < _LEAST_KEPT:
        return Interpretation("no reading", f"{text} In grey it is too near chance to tell.")
    findings = {
        1: "colour fails to transfer",
        0: "no effect of transfer shown",
        -1: "colour matters less once learnt",
    }
    return Interpretation(findings[_direction(cost.change, rules)], text)


def _lack(of: Effect, rules: Rules, fewest_repeats: int = _FEWEST_REPEATS) -> Interpretation | None:
    if of.n < rules.fewest_patients or not of.change.interval:
        cause = f"A side has fewer than {rules.fewest_patients} test cases."
    elif len(of.change.repeats) < fewest_repeats:
        cause = f"Arms are compared only with {fewest_repeats} repeats."
    else:
        return None
    return Interpretation("no reading", cause)


def _kept(ap: float, lost: float, chance: float) -> float:
    """The share of the AP above chance that is left."""
    return 1 - lost / (ap - chance) if ap > chance else 0


def _direction(change: Change, rules: Rules) -> int:
    return change.sign * (abs(change.mean) >= rules.margin)


def _told(change: Change) -> str:
    return f"{change.mean:+.3f}" + (
        " ({:+.3f} to {:+.3f})".format(*change.interval) if change.interval else ""
    )
