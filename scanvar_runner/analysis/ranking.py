"""Experiments against each other: by what they score, and against their plain baseline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import stdev

from scanvar_runner.analysis.comparisons import Pair, scanner_pairs
from scanvar_runner.analysis.gains import gain_over_baseline, gains_by_pair
from scanvar_runner.analysis.headline import (
    consistency_headline,
    cross_scanner,
    headline,
    in_domain,
)
from scanvar_runner.analysis.rank_tests import holm
from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.analysis.rules import Rules

Places = frozenset[tuple[str, str, str]]  # in-domain scanner, target and slide

_ORDER = ("mcc_cross_scanner", "mcc_worst_pair", "consistency_dice", "mcc")


@dataclass(frozen=True)
class Entrant:
    name: str
    data: str  # the same for experiments with the same files and folds
    budget: str  # the same for equal budgets; empty if it trains nothing
    repeat_of: str  # the same for experiments that differ only by seed
    baseline: str | None
    rules: Rules
    scores: list[Row]
    consistency: list[Row]

    @cached_property
    def has_source(self) -> bool:
        return all(row["source"] == row["home"] for row in self.scores + self.consistency)

    @cached_property
    def places(self) -> Places:
        rows = self.scores if cross_scanner(self.scores) else self.scores + self.consistency
        return frozenset((row["home"], row["target"], row["slide"]) for row in rows)

    @cached_property
    def pairs(self) -> list[Pair]:
        return list(scanner_pairs(self.scores, self.rules.fewest_patients, bool(self.budget)))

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


def remedies(entrants: Sequence[Entrant]) -> Iterator[Row]:
    """Before and after, for each experiment that has a baseline and each scanner pair."""
    by_name = {entrant.name: entrant for entrant in entrants}
    for entrant in (entrant for entrant in entrants if entrant.baseline):
        baseline = by_name[entrant.baseline or ""]
        places = entrant.places if entrant.has_source else baseline.places
        names = {"experiment": entrant.name, "baseline": baseline.name}
        rows = gains_by_pair(entrant.at(places).scores, baseline.at(places).pairs)
        yield from (names | row for row in rows)


def _leagues(entrants: Sequence[Entrant]) -> Iterable[tuple[Places, list[Entrant]]]:
    """An experiment that trains nothing meets those of every budget."""
    leagues = {}
    for data in dict.fromkeys(entrant.data for entrant in entrants):
        rivals = [entrant for entrant in entrants if entrant.data == data]
        for budget in dict.fromkeys(e.budget for e in rivals if e.budget) or [""]:
            for places, members in _by_places([e for e in rivals if e.budget in (budget, "")]):
                leagues[places, *(member.name for member in members)] = places, members
    return leagues.values()


def _by_places(entrants: Sequence[Entrant]) -> Iterable[tuple[Places, list[Entrant]]]:
    """Experiments that scored the same slides on the same scanner pairs, since some are easier.

    One with no single source joins every league whose scans it has scored.
    """
    leagues: dict[Places, list[Entrant]] = {}
    for entrant in sorted(entrants, key=lambda entrant: not entrant.has_source):
        joined = [] if entrant.has_source else [k for k in leagues if entrant.at(k).places == k]
        for places in joined or [entrant.places]:
            leagues.setdefault(places, []).append(entrant.at(places))
    return leagues.items()


def _row(entrant: Entrant, baseline: Entrant | None) -> Row:
    row: Row = {"experiment": entrant.name, "repeat_of": entrant.repeat_of}
    row["baseline"] = entrant.baseline
    row |= headline(entrant.scores, entrant.pairs) | consistency_headline(entrant.consistency)
    if baseline:
        row |= gain_over_baseline(entrant.scores, baseline.scores, baseline.pairs, entrant.rules)
    return row


def _without_source(entrant: Entrant, places: Places) -> Row:
    """In-domain stays its reference scanner, or a loss from there would vanish in the means."""
    whole = headline(entrant.scores, entrant.pairs)
    at_home = [name for name in whole if name.endswith("_in_domain") and in_domain(entrant.scores)]
    others = {home for home, _, _ in places} - {row["home"] for row in entrant.scores}
    row = {name: whole[name] for name in [*at_home, "comparison"] if name in whole}
    return row | {"counts_reference": bool(entrant.scores and others)}


def _add_holm(rows: list[Row]) -> None:
    for family in grouped((row for row in rows if row.get("p") is not None), "baseline").values():
        for row, adjusted in zip(family, holm([row["p"] for row in family]), strict=True):
            row["p_holm"] = adjusted


def _add_spread_over_seeds(rows: list[Row]) -> None:
    for repeats in grouped((r for r in rows if "mcc_cross_scanner" in r), "repeat_of").values():
        spread = stdev(row["mcc_cross_scanner"] for row in repeats) if len(repeats) > 1 else None
        for row in repeats:
            row |= {"seeds": len(repeats), "mcc_cross_scanner_sd_over_seeds": spread}
