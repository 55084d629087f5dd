"""What a change to a method or to its images does to its scores, slide by slide."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from scanvar_runner.rows import grouped, means_by
from scanvar_runner.stats.intervals import Change, paired_change
from scanvar_runner.stats.scores import Tested, cross_scanner, in_domain

PLACE = ("home", "target", "slide")


class Paired(Tested):
    """One scan's score before and after."""

    before: float
    after: float


@dataclass(frozen=True)
class Effect:
    before: Change  # from zero, as it may have an interval of its own
    after: float
    change: Change
    n: int  # patients, slides or cases: whatever the interval resamples
    slides: int | None = None
    repeats: int | None = None


def joined(before: Iterable[Tested], after: Iterable[Tested], metric: str) -> list[Paired]:
    """Where both have scored. With a model for each partner, their mean is taken."""
    places = grouped(before, *PLACE)
    first = means_by((row for rows in places.values() for row in rows), metric, *PLACE)
    second = means_by(after, metric, *PLACE)
    return [{**places[p][0], "before": first[p], "after": second[p]} for p in first if p in second]


def effect(rows: Sequence[Paired], blocks: Literal["patient", "slide"]) -> Effect:
    """A slide counts once, as its mean over the scanner pairs."""
    before, after = by_slide(rows, "before"), by_slide(rows, "after")
    change = paired_change(before, after, {row["slide"]: row[blocks] for row in rows})
    assert change
    start = Change(fmean(before.values()), None, change.n)
    return Effect(start, fmean(after.values()), change, change.n, len(before))


def by_slide(rows: Iterable[Paired], when: str) -> dict[str, float]:
    return {slide: mean for (slide,), mean in means_by(rows, when, "slide").items()}


def sides(rows: Sequence[Paired]) -> Iterator[tuple[str, str, list[Paired]]]:
    """In-domain, all other scanners, each of them by name, and the gap between the first two."""
    away, gaps = cross_scanner(rows), list[Paired]()
    at_home = {(row["home"], row["slide"]): row for row in in_domain(rows)}
    for row in away:
        if twin := at_home.get((row["home"], row["slide"])):
            before, after = row["before"] - twin["before"], row["after"] - twin["after"]
            gaps.append({**row, "before": before, "after": after})
    each = [("away", target, own) for (target,), own in grouped(away, "target").items()]
    every = [("home", "", in_domain(rows)), ("away", "", away), *each, ("gap", "", gaps)]
    return (side for side in every if side[2])
