"""Experiments against each other: by what they score, and against their plain baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import stdev

from scanvar_runner.analysis.headline import (
    consistency_headline,
    cross_scanner,
    headline,
    in_domain,
)
from scanvar_runner.analysis.rows import Row, grouped, means_by
from scanvar_runner.analysis.statistics import compare_scanners, holm, paired_change


@dataclass(frozen=True)
class Entrant:
    name: str
    league: str  # only experiments with the same data and budget are ranked together
    repeat_of: str  # the same for experiments that differ only by seed
    baseline: str | None
    scores: list[Row]
    consistency: list[Row]


def rank(entrants: Sequence[Entrant]) -> list[Row]:
    """Best first within each league, by cross-scanner MCC and then by the worst pair."""
    scores = {entrant.name: entrant.scores for entrant in entrants}
    rows = [
        {"experiment": e.name, "league": e.league, "repeat_of": e.repeat_of, "baseline": e.baseline}
        | headline(e.scores)
        | consistency_headline(e.consistency)
        | (_against(e.scores, scores[e.baseline]) if e.baseline else {})
        for e in entrants
    ]
    for family in grouped((row for row in rows if row.get("p") is not None), "baseline").values():
        for row, adjusted in zip(family, holm([row["p"] for row in family]), strict=True):
            row["p_holm"] = adjusted
    for repeats in grouped((r for r in rows if "mcc_cross_scanner" in r), "repeat_of").values():
        spread = stdev(row["mcc_cross_scanner"] for row in repeats) if len(repeats) > 1 else None
        for row in repeats:
            row |= {"seeds": len(repeats), "mcc_cross_scanner_sd_over_seeds": spread}
    order = ("mcc_cross_scanner", "mcc_worst_pair", "consistency_dice", "mcc")
    return [
        row | {"rank": place}
        for league in grouped(rows, "league").values()
        for place, row in enumerate(sorted(league, key=lambda r: [-r.get(k, -2) for k in order]), 1)
    ]


def _against(own: list[Row], baseline: list[Row]) -> Row:
    """Per slide, over the scanner pairs that both have scored."""
    patient_of = {row["slide"]: row["patient"] for row in own}
    away, baseline_away = _shared(cross_scanner(own), cross_scanner(baseline))
    home, baseline_home = _shared(in_domain(own), in_domain(baseline))
    sources = {row["home"] for row in baseline_away}
    fair_home = [row for row in in_domain(baseline) if row["home"] in sources]
    figures: Row = {}
    for name, before, after in (
        ("gain", baseline_away, away),
        ("from_baseline_in_domain", fair_home, away),
        ("in_domain_change", baseline_home, home),
    ):
        if change := paired_change(_by_slide(before), _by_slide(after), patient_of):
            low, high = change.interval or (None, None)
            figures |= {name: change.mean, f"{name}_low": low, f"{name}_high": high}
    if "gain" in figures:
        test = compare_scanners({"a": _by_slide(baseline_away), "b": _by_slide(away)}, patient_of)
        figures |= {"p": test.p, "patients": test.n}
        gap = figures["gain"] - figures.get("from_baseline_in_domain", figures["gain"])
        figures["gap_closed"] = figures["gain"] / gap if gap > 0.01 else None
    return figures


def _shared(first: list[Row], second: list[Row]) -> tuple[list[Row], list[Row]]:
    has_sources = all(row["source"] == row["home"] for row in first + second)
    columns = ("source", "target", "slide") if has_sources else ("target", "slide")
    a, b = (grouped(rows, *columns) for rows in (first, second))
    # One value for each place on both sides, so that they weigh the scanners alike.
    places = [place for place in a if place in b]
    return [_merged(a[place]) for place in places], [_merged(b[place]) for place in places]


def _merged(rows: list[Row]) -> Row:
    return rows[0] | {"mcc": means_by(rows, "mcc")[()]}


def _by_slide(rows: list[Row]) -> dict[str, float]:
    return {slide: mean for (slide,), mean in means_by(rows, "mcc", "slide").items()}
