"""Faults that show only when the groups of all annotation files are compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scanvar_runner.cohort.groups import UNCLASSIFIED, distinct, matches
from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.scan import Labels, Scan


@dataclass(frozen=True)
class ScanGroups:
    scan: Scan
    groups: tuple[str, ...]


def group_problems(facts: Sequence[ScanGroups], labels: Labels) -> Iterator[Problem]:
    groups = distinct(group for fact in facts for group in fact.groups)
    if labels.include:
        unmatched = [name for name in labels.include if not any(matches(g, [name]) for g in groups)]
        if unmatched and any(fact.scan.readings for fact in facts):
            found = f"Choose from {listing(groups)}" if groups else "The files have no groups"
            yield Problem(
                "cohort",
                f"labels.include names {listing(unmatched)}, which no annotation file has. "
                f"{found}; correct or remove the name.",
                is_error=len(unmatched) == len(labels.include),
            )
    elif len(groups) > 1:
        first_place = {group: fact.scan.place for fact in reversed(facts) for group in fact.groups}
        where = "; ".join(f"'{group}' in {first_place[group]}" for group in groups[:8])
        named = [group for group in groups if not matches(group, [UNCLASSIFIED])]
        yield Problem(
            "cohort",
            f"The annotation files outline different groups ({where}). "
            "Name those that are foreground in labels.include.",
            is_error=len(named) > 1,
        )
