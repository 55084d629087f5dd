"""What each target scanner's scores are compared with, so that like meets like where it can."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from scanvar_runner.rows import grouped
from scanvar_runner.stats.scores import ScanScore

Kind = Literal["same slides", "own model", "other slides"]

MEANINGS: dict[Kind, str] = {
    "same slides": "one model on both scanners' scans of each slide",
    "own model": "on the target's slides, the source's model against one trained on the target",
    "other slides": "the scanners have different slides, so case mix and laboratory come with the "
    "scanner",
}


@dataclass(frozen=True)
class Comparison:
    """Unless the scores are of other slides, both sides have the same slides in order."""

    kind: Kind
    reference: list[ScanScore]
    compared: list[ScanScore]

    @property
    def is_paired(self) -> bool:
        return self.kind != "other slides"

    def where(self, test: Callable[[ScanScore], bool]) -> "Comparison":
        """A paired slide stays only if it passes on both sides."""
        sides = self.reference, self.compared
        if self.is_paired:
            kept = [pair for pair in zip(*sides, strict=True) if all(map(test, pair))]
            return Comparison(self.kind, [a for a, _ in kept], [b for _, b in kept])
        return Comparison(self.kind, *(list(filter(test, rows)) for rows in sides))


def has_mcc(row: ScanScore) -> bool:
    return row["mcc"] is not None


@dataclass(frozen=True)
class Pair:
    """One model away from the scanner that counts as its in-domain one."""

    source: str
    series: str
    home: str
    target: str
    scores: list[ScanScore]  # all on the target
    at_home: list[ScanScore]
    comparison: Comparison | None  # None if nothing that it could be compared with is scored


def scanner_pairs(
    scores: Sequence[ScanScore], fewest_patients: int, learns: bool
) -> Iterator[Pair]:
    """Only a method that `learns` has a model of the target's own."""
    cells = grouped(scores, "source", "series", "home", "target")
    for (source, series, home, target), rows in cells.items():
        if target == home:
            continue
        at_home = cells.get((source, series, home, home), [])
        own = cells.get((target, series and source, target, target), []) if learns else []
        found = _first_allowed(at_home, own, rows, fewest_patients)
        yield Pair(source, series, home, target, rows, at_home, found)


def share_enough(scanners: Sequence[Mapping[str, str]], fewest_patients: int) -> bool:
    """Whether to compare these on their shared slides alone. Each has its patients by slide.

    Yes if there are any, unless they are a few spare ones, as for a calibration: too few for a
    verdict and under half of each scanner's, where the scanners' own slides would be enough.
    """
    shared = set(scanners[0]).intersection(*scanners[1:])
    patients = len({scanners[0][slide] for slide in shared})
    least = min(len(set(slides.values())) for slides in scanners)
    are_spare = patients < fewest_patients <= least and 2 * patients < least
    return bool(shared) and not are_spare


def _first_allowed(
    at_home: list[ScanScore],
    own_model: list[ScanScore],
    away: list[ScanScore],
    fewest_patients: int,
) -> Comparison | None:
    # The tests see only slides that have an MCC, and both must come to the same choice.
    sides = (list(filter(has_mcc, rows)) or rows for rows in (at_home, away))
    patients = [{row["slide"]: row["patient"] for row in rows} for rows in sides]
    if share_enough(patients, fewest_patients):
        return _on_shared_slides("same slides", at_home, away)
    # A sweep that is under way may have scored the target's own model on only some folds.
    if own_model and patients[1].keys() <= {row["slide"] for row in own_model}:
        return _on_shared_slides("own model", own_model, away)
    return Comparison("other slides", at_home, away) if at_home else None


def _on_shared_slides(kind: Kind, reference: list[ScanScore], away: list[ScanScore]) -> Comparison:
    twins = {row["slide"]: row for row in reference}
    compared = [row for row in away if row["slide"] in twins]
    return Comparison(kind, [twins[row["slide"]] for row in compared], compared)
