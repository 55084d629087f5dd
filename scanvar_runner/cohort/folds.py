"""Patient-grouped folds, which depend on the ids and the seed alone."""

import hashlib
from collections import Counter
from collections.abc import Iterable

from scanvar_runner.cohort.scan import Scan


def assign_folds(scans: Iterable[Scan], count: int, seed: int) -> dict[str, int]:
    """Each patient's fold. Folds hold about as many slides, and are the same on every scanner."""
    slides = Counter({scan.slide: scan.patient for scan in scans}.values())
    sizes = [0] * count
    folds = {}
    for patient in sorted(_shuffled(slides, f"fold {seed}"), key=lambda p: -slides[p]):
        folds[patient] = sizes.index(min(sizes))
        sizes[folds[patient]] += slides[patient]
    return folds


def validation_patients(patients: Iterable[str], share: float, fold: int, seed: int) -> set[str]:
    """Those of a fold's training patients who choose its checkpoints; at least one, never all."""
    order = _shuffled(set(patients), f"validation {seed} {fold}")
    return set(order[: min(max(1, round(share * len(order))), len(order) - 1)])


def _shuffled(patients: Iterable[str], salt: str) -> list[str]:
    return sorted(patients, key=lambda name: hashlib.sha256(f"{salt} {name}".encode()).digest())
