"""Patient-grouped folds, which are the manifest's or depend on the ids and the seed alone."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable

from scanvar_runner.cohort.scan import Scan


def assign_folds(scans: Iterable[Scan], count: int, seed: int) -> dict[str, int]:
    """Each patient's fold, on every scanner. Each scanner's slides are spread evenly over them."""
    slides: dict[str, Counter[str]] = defaultdict(Counter)  # by patient and scanner
    for scan in scans:
        slides[scan.patient][scan.scanner] += 1
    loads: list[Counter[str]] = [Counter() for _ in range(count)]
    folds = {}
    # Those with most scans go first, so that the others can even out what they leave.
    order = _shuffled(slides, f"fold {seed}")
    for patient in sorted(order, key=lambda p: (-slides[p].total(), sorted(slides[p]))):
        own = slides[patient]
        crowding = [
            (sum(n * load[name] for name, n in own.items()), load.total()) for load in loads
        ]
        folds[patient] = crowding.index(min(crowding))
        loads[folds[patient]] += own
    return folds


def given_folds(scans: Iterable[Scan]) -> dict[str, int]:
    """By patient, if the manifest has them. Whole numbers stay; other names are numbered from 0."""
    names = {scan.patient: scan.fold for scan in scans if scan.fold}
    if all(name.isdecimal() for name in names.values()):
        return {patient: int(name) for patient, name in names.items()}
    order = sorted(set(names.values()), key=lambda name: (len(name), name))
    return {patient: order.index(name) for patient, name in names.items()}


def validation_patients(patients: Iterable[str], share: float, fold: int, seed: int) -> set[str]:
    """Those of a fold's training patients who choose its checkpoints; at least one, never all."""
    order = _shuffled(set(patients), f"validation {seed} {fold}")
    return set(order[: min(max(1, round(share * len(order))), len(order) - 1)])


def _shuffled(patients: Iterable[str], salt: str) -> list[str]:
    return sorted(patients, key=lambda name: hashlib.sha256(f"{salt} {name}".encode()).digest())
