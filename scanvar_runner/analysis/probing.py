"""What a change at test time does to a segmenter's scores, slide by slide."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from scanvar_runner.analysis.headline import cross_scanner, in_domain
from scanvar_runner.analysis.intervals import paired_change
from scanvar_runner.analysis.rows import Row, grouped, means_by

_PLACE = ("home", "target", "slide")


def joined(before: Sequence[Row], after: Sequence[Row], metric: str, blocks: str) -> list[Row]:
    """A row with `before` and `after` for each slide and scanner pair that both have scored."""
    block_of = {row["slide"]: row[blocks] for row in before}
    first, second = (means_by(rows, metric, *_PLACE) for rows in (before, after))
    return [
        dict(zip(_PLACE, place, strict=True))
        | {"block": block_of[place[2]], "before": first[place], "after": second[place]}
        for place in first
        if place in second
    ]


def changes_by_side(rows: list[Row]) -> Iterator[Row]:
    """In-domain, on all other scanners, on each of them, and in the gap between the first two."""
    away = cross_scanner(rows)
    at_home = {(row["home"], row["slide"]): row for row in in_domain(rows)}
    gaps = [
        row | {when: row[when] - twin[when] for when in ("before", "after")}
        for row in away
        if (twin := at_home.get((row["home"], row["slide"])))
    ]
    each = [("away", target, own) for (target,), own in grouped(away, "target").items()]
    sides = [("home", "", in_domain(rows)), ("away", "", away), *each, ("gap", "", gaps)]
    for side, target, own in sides:
        if own:
            yield {"side": side, "target": target} | _change(own)


def changes_by_pair(rows: list[Row]) -> Iterator[Row]:
    for (home, target), own in grouped(rows, "home", "target").items():
        yield {"in_domain": home, "target": target} | _change(own)


def _change(rows: list[Row]) -> Row:
    """A slide counts once, as its mean over the scanner pairs."""
    before, after = (
        {slide: mean for (slide,), mean in means_by(rows, when, "slide").items()}
        for when in ("before", "after")
    )
    change = paired_change(before, after, {row["slide"]: row["block"] for row in rows})
    assert change
    means = {"before": fmean(before.values()), "after": fmean(after.values()), "n": change.n}
    return means | change.columns("change") | {"slides": len(before)}
