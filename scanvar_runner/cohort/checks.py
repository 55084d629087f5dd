"""Slides that some of a cohort's scanners lack."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.scan import Scan


def missing_scans(scans: Sequence[Scan]) -> Iterator[Problem]:
    """Scanners with no slide in common are usual. A few gaps among shared slides may be slips."""
    present: dict[str, set[str]] = defaultdict(set)
    for scan in scans:
        present[scan.scanner].add(scan.slide)
    counts = Counter(scan.slide for scan in scans)
    sharing = {n: own for n, own in present.items() if any(counts[slide] > 1 for slide in own)}
    slides = sorted(set().union(*sharing.values()))
    gaps = [
        f"'{scanner}' lacks {len(missing)} of {len(slides)} slides ({listing(missing[:3])}"
        f"{', ...' * (len(missing) > 3)})"
        for scanner, own in sharing.items()
        if (missing := [slide for slide in slides if slide not in own])
    ]
    if gaps:
        advice = "If they were scanned, give them the same `slide` on every scanner."
        yield Problem("cohort", f"{'; '.join(gaps)}. {advice}", is_error=False)
    for scanner, own in present.items() if sharing else ():
        apart = [name for name, others in present.items() if own.isdisjoint(others)]
        for twin in difflib.get_close_matches(scanner, [n for n in apart if n < scanner], 1, 0.9):
            yield Problem("cohort", f"Is '{scanner}' '{twin}', spelt another way?", is_error=False)
