"""Faults that show only when a cohort's files are compared with each other."""

import difflib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scanvar_runner.cohort.problems import Problem, listing
from scanvar_runner.cohort.scan import Scan

# The commonest wrong pixel size is off by a factor of two; tissue extents agree to a few percent.
SIZE_RATIO = 1.25


@dataclass(frozen=True)
class ScanFacts:
    """What remains to be known of a scan once its pixels are dropped."""

    scan: Scan
    tissue_mm: tuple[float, float] | None  # extent of the tissue's bounding box


def cohort_problems(facts: Sequence[ScanFacts]) -> list[Problem]:
    by_slide: dict[str, list[ScanFacts]] = defaultdict(list)
    for fact in facts:
        by_slide[fact.scan.slide].append(fact)
    return [
        *(problem for scans in by_slide.values() for problem in _size_problems(scans)),
        *_missing_scans(facts),
    ]


def _size_problems(scans: list[ScanFacts]) -> Iterator[Problem]:
    """Tissue is compared, not images, because vendors scan different amounts of glass."""
    sized = [(sorted(f.tissue_mm), f.scan) for f in scans if f.tissue_mm and min(f.tissue_mm) > 0]
    if len(sized) < 2:
        return
    sized.sort(key=lambda entry: math.prod(entry[0]))
    usual_mm, usual = sized[len(sized) // 2]
    for extent_mm, scan in sized:
        # Sorted sides allow for a quarter turn. A cut-off edge changes one; a pixel size, both.
        ratios = [own / other for own, other in zip(extent_mm, usual_mm, strict=True)]
        differs = min(ratios) > SIZE_RATIO or max(ratios) < 1 / SIZE_RATIO
        # A deep cut makes the long side the short one.
        same_side = any(math.isclose(a, b, rel_tol=0.05) for a in extent_mm for b in usual_mm)
        if differs and (math.isclose(*ratios, rel_tol=0.1) or not same_side):
            yield Problem(
                scan.place,
                f"The tissue of slide '{scan.slide}' spans {_extent(extent_mm)} on "
                f"'{scan.scanner}' but {_extent(usual_mm)} on '{usual.scanner}' ({usual.place}). "
                "Check `mpp` of both, and that they show the same slide.",
                is_error=False,
            )


def _extent(sides_mm: list[float]) -> str:
    return f"{sides_mm[1]:.3g} × {sides_mm[0]:.3g} mm"


def _missing_scans(facts: Sequence[ScanFacts]) -> Iterator[Problem]:
    """Scanners with no slide in common are usual. A few gaps among shared slides may be slips."""
    present: dict[str, set[str]] = defaultdict(set)
    for fact in facts:
        present[fact.scan.scanner].add(fact.scan.slide)
    counts = Counter(fact.scan.slide for fact in facts)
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
