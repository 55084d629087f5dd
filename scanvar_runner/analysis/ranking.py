"""Experiments against each other: by what they score, and against their plain baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from scanvar_runner.analysis.headline import (
    consistency_headline,
    cross_scanner,
    headline,
    in_domain,
)
from scanvar_runner.analysis.rows import Row, grouped, means_by
from scanvar_runner.analysis.statistics import compare_scanners, holm, paired_change

Places = frozenset[tuple[str, str, str]]  # in-domain scanner, target and slide

_ORDER = ("mcc_cross_scanner", "mcc_worst_pair", "consistency_dice", "mcc")
_SMALLEST_GAP = 0.01


@dataclass(frozen=True)
class Entrant:
    name: str
    data: str  # the same for experiments with the same files, folds and budget
    repeat_of: str  # the same for experiments that differ only by seed
    baseline: str | None
    lowest_in_domain_mcc: float
    scores: list[Row]
    consistency: list[Row]

    @property
    def has_source(self) -> bool:
        return all(row["source"] == row["home"] for row in self.scores + self.consistency)

    @property
    def places(self) -> Places:
        rows = self.scores if cross_scanner(self.scores) else self.scores + self.consistency
        return frozenset((row["home"], row["target"], row["slide"]) for row in rows)

    def at(self, places: Places) -> "Entrant":
        """With no single source, its score on a scanner stands for every pair that ends there."""
        if self.has_source:
            return self
        homes = sorted({home for home, _, _ in places})
        scores = [row | {"source": h, "home": h} for h in homes for row in self.scores]
        scores, consistency = (
            [row for row in rows if (row["home"], row["target"], row["slide"]) in places]
            for rows in (scores, self.consistency)
        )
        consistency = [row | {"source": row["home"]} for row in consistency]
        return replace(self, scores=scores, consistency=consistency)


def rank(entrants: Sequence[Entrant]) -> list[Row]:
    """Best first within each league, by cross-scanner MCC and then by the worst pair."""
    by_name = {entrant.name: entrant for entrant in entrants}
    rows = []
    for league, (places, members) in enumerate(_leagues(entrants), 1):
        own = [
            _row(member, by_name[member.baseline].at(places) if member.baseline else None)
            for member in members
        ]
        for row in own:
            if not (whole := by_name[row["experiment"]]).has_source:
                row |= _without_source(whole, places)
        _add_holm(own)
        _add_spread_over_seeds(own)
        own.sort(key=lambda row: [-row.get(figure, -2) for figure in _ORDER])
        rows += [row | {"league": league, "rank": place} for place, row in enumerate(own, 1)]
    return rows


def _leagues(entrants: Sequence[Entrant]) -> Iterator[tuple[Places, list[Entrant]]]:
    """Experiments that scored the same slides on the same scanner pairs, since some are easier.

    One with no single source joins every league whose scans it has scored.
    """
    leagues: dict[tuple[str, Places], list[Entrant]] = {}
    for entrant in sorted(entrants, key=lambda entrant: not entrant.has_source):
        own = entrant.data, entrant.places
        joined = (
            []
            if entrant.has_source
            else [k for k in leagues if k[0] == entrant.data and entrant.at(k[1]).places == k[1]]
        )
        for key in joined or [own]:
            leagues.setdefault(key, []).append(entrant.at(key[1]))
    return ((places, members) for (_, places), members in leagues.items())


def _row(entrant: Entrant, baseline: Entrant | None) -> Row:
    return (
        {"experiment": entrant.name, "repeat_of": entrant.repeat_of, "baseline": entrant.baseline}
        | headline(entrant.scores)
        | consistency_headline(entrant.consistency)
        | (_against(entrant, baseline) if baseline else {})
    )


def _without_source(entrant: Entrant, places: Places) -> Row:
    """In-domain stays its reference scanner, or a loss from there would vanish in the means."""
    at_home = headline(in_domain(entrant.scores))
    others = {home for home, _, _ in places} - {row["home"] for row in entrant.scores}
    return {name: at_home[name] for name in at_home if name.endswith("_in_domain")} | {
        "counts_reference": bool(entrant.scores and others)
    }


def _against(entrant: Entrant, baseline: Entrant) -> Row:
    """Per slide, over the scanner pairs that both have scored."""
    patient_of = {row["slide"]: row["patient"] for row in entrant.scores}
    away, baseline_away = _shared(cross_scanner(entrant.scores), cross_scanner(baseline.scores))
    home, baseline_home = _shared(in_domain(entrant.scores), in_domain(baseline.scores))
    own_scanner = means_by(in_domain(baseline.scores), "mcc", "home", "slide")
    with_home = [row for row in away if (row["home"], row["slide"]) in own_scanner]
    at_source = [row | {"mcc": own_scanner[row["home"], row["slide"]]} for row in with_home]
    figures: Row = {}
    for name, before, after in (
        ("gain", baseline_away, away),
        ("from_baseline_in_domain", at_source, with_home),
        ("in_domain_change", baseline_home, home),
    ):
        if change := paired_change(_by_slide(before), _by_slide(after), patient_of):
            figures |= change.columns(name)
    if away:
        test = compare_scanners({"a": _by_slide(baseline_away), "b": _by_slide(away)}, patient_of)
        figures |= {"p": test.p, "patients": test.n}
    if at_source and fmean(row["mcc"] for row in at_source) >= entrant.lowest_in_domain_mcc:
        gap = figures["gain"] - figures["from_baseline_in_domain"]
        figures["gap_closed"] = figures["gain"] / gap if gap > _SMALLEST_GAP else None
    return figures


def _add_holm(rows: list[Row]) -> None:
    for family in grouped((row for row in rows if row.get("p") is not None), "baseline").values():
        for row, adjusted in zip(family, holm([row["p"] for row in family]), strict=True):
            row["p_holm"] = adjusted


def _add_spread_over_seeds(rows: list[Row]) -> None:
    for repeats in grouped((r for r in rows if "mcc_cross_scanner" in r), "repeat_of").values():
        spread = stdev(row["mcc_cross_scanner"] for row in repeats) if len(repeats) > 1 else None
        for row in repeats:
            row |= {"seeds": len(repeats), "mcc_cross_scanner_sd_over_seeds": spread}


def _shared(first: list[Row], second: list[Row]) -> tuple[list[Row], list[Row]]:
    """One row for each place that both have, so that they weigh the scanners alike."""
    columns = ("home", "target", "slide")
    a, b = (means_by(rows, "mcc", *columns) for rows in (first, second))
    places = [place for place in a if place in b]

    def rows(means: dict[tuple[str, ...], float]) -> list[Row]:
        return [dict(zip(columns, place, strict=True), mcc=means[place]) for place in places]

    return rows(a), rows(b)


def _by_slide(rows: list[Row]) -> dict[str, float]:
    return {slide: mean for (slide,), mean in means_by(rows, "mcc", "slide").items()}
