"""An experiment's tallies, condensed into a row for each scanner and class."""

from collections.abc import Iterator, Sequence
from typing import Any

from scanvar_runner.rows import Row, as_row, grouped
from scanvar_runner.stats.comparisons import share_enough
from scanvar_runner.stats.intervals import Change
from scanvar_runner.stats.rules import Rules
from scanvar_runner.stats.tiles import (
    Criterion,
    Tally,
    by_block,
    concordance,
    difference,
    is_collapsed,
    judge,
    ratio,
)

ALL = "all"
_COUNTED = ("tiles", "unmatched_tiles", "outside_tiles")


def class_rows(tallies: Sequence[Any], names: Sequence[str], rules: Rules) -> Iterator[Row]:
    """For a segmenter or a classifier. The verdict on all classes is the worst of theirs."""
    for place, slides, at_home in _by_target(tallies):
        paired = [slide for slide in slides if slide["is_paired"]]
        rows, criteria = [], dict[int, list[Criterion]]()
        for number, name in [(-1, ALL), *enumerate(names)]:
            figures = {
                measure: ratio(by_block(slides, measure, number, rules), lowest)
                for measure, lowest in (
                    ("agreement_dice", 0),
                    ("probability_shift", -1),
                    ("dice", 0),
                )
            }
            for measure in "share", "share_reference":
                figures[measure] = ratio(by_block(paired or slides, measure, number, rules))
            comparison, figures["dice_change"] = _dice_change(slides, at_home, number, rules)
            limits = {"agreement_dice": rules.lowest_agreement, "dice_change": -rules.margin}
            words = {"agreement_dice": "agreement", "dice_change": "accuracy"}
            criteria[number] = [
                Criterion(
                    words[m] + f" on {name}" * (number >= 0),
                    figure,
                    limit,
                    m != "dice_change" or comparison == "same slides",
                )
                for m, limit in limits.items()
                if (figure := figures[m])
            ]
            if number < 0 and (agreed := figures["agreement_dice"]):
                ends = agreed.interval and (1 - agreed.ends[1], 1 - agreed.ends[0])
                figures["flipped"] = Change(1 - agreed.mean, ends, agreed.n)
            row = place | {"class": name, "slide_concordance": concordance(paired, number)}
            row["is_collapsed"] = is_collapsed(slides) if number < 0 else None
            rows.append(row | {"comparison": comparison} | _columns(figures))
        for number, row in enumerate(rows, -1):
            own = (
                criteria[number] if number >= 0 else [c for each in criteria.values() for c in each]
            )
            if at_home is slides:
                yield row | {"verdict": "in-domain"}
            elif number < 0 or own:
                yield row | as_row(judge(own, slides, rules))
            elif row.get("share"):
                yield row


def feature_rows(tallies: Sequence[Any], spaces: dict[str, Row], rules: Rules) -> Iterator[Row]:
    """For an encoder. `spaces` has what is known of its features over the cohort, by target."""
    for place, slides, at_home in _by_target(tallies):
        if slides is not at_home:
            figures = {
                m: ratio(by_block(slides, m, -1, rules), -(m == "cosine"))
                for m in ("cosine", "top1", "top10")
            }
            space = spaces.get(place["target"], {})
            # A tile's own patient is left out of its neighbours, which favours the other scanner
            # by more the fewer patients there are.
            if space.get("patients", 0) >= rules.fewest_patients:
                counts = {patient: own for patient, own in space["robustness"].items() if own[1]}
                figures["robustness_index"] = ratio(counts)
            own = [
                Criterion("top-1 retrieval", top, rules.lowest_agreement)
                for top in [figures["top1"]]
                if top
            ]
            verdict = (
                as_row(judge(own, slides, rules))
                if own
                else {"verdict_reason": "too few tiles have a twin"}
            )
            yield place | _columns(figures) | {"robustness_tiles": space.get("tiles")} | verdict


def _by_target(tallies: Sequence[Any]) -> Iterator[tuple[Row, list[Any], list[Any]]]:
    by_target = grouped(tallies, "source", "target")
    for (source, target), slides in by_target.items():
        place = {name: slides[0][name] for name in ("model", "source", "target")}
        used = [slide for slide in slides if slide["tiles"]]
        place |= {"slides": len(used), "patients": len({slide["patient"] for slide in used})}
        counts = {name: sum(slide[name] for slide in slides) for name in _COUNTED}
        yield (
            place | counts,
            slides,
            slides if target == source else by_target.get((source, source), []),
        )


def _dice_change(
    slides: list[Tally], at_home: list[Tally], number: int, rules: Rules
) -> tuple[str | None, Change | None]:
    """On twin tiles, unless only a few spare slides have any."""
    if slides is at_home:
        return None, None
    paired = [slide for slide in slides if "dice_reference" in slide["sums"]]
    sides = [
        {s["slide"]: s["patient"] for s in own if "dice" in s["sums"]} for own in (at_home, slides)
    ]
    if paired and (not sides[0] or share_enough(sides, rules.fewest_patients)):
        before, after = (by_block(paired, m, number, rules) for m in ("dice_reference", "dice"))
        return "same slides", difference(before, after, is_paired=True)
    before, after = (by_block(own, "dice", number, rules) for own in (at_home, slides))
    if found := difference(before, after, is_paired=False):
        return "other slides", found
    return "same slides" if any(slide["is_paired"] for slide in slides) else None, None


def _columns(figures: dict[str, Change | None]) -> Row:
    return {k: v for name, own in figures.items() if own for k, v in own.columns(name).items()}
