"""Which scans a fold holds out, and which it may learn from."""

import copy
from collections import defaultdict
from collections.abc import Iterable

from scanvar_runner.cohort.folds import assign_folds, given_folds, validation_patients
from scanvar_runner.engine.step import Step, upstream
from scanvar_runner.errors import LackingData, UserError
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.scans.steps import CohortSteps, ScanSteps
from scanvar_runner.scans.truth import Truth
from scanvar_runner.segmentation.experiment import SegmentationExperiment
from scanvar_runner.segmentation.plan.pairings import Scanners

Masks = tuple[Truth, ...]


class Splits:
    """Scans come in order of their ids, so the order of a manifest's rows changes no result."""

    def __init__(self, data: CohortSteps, experiment: SegmentationExperiment) -> None:
        self._experiment = experiment
        scans, given = data.cohort.scans, given_folds(data.cohort.scans)
        self._fold_of = given or assign_folds(scans, experiment.folds, experiment.fold_seed)
        self.folds = sorted(set(given.values()) or range(experiment.folds))
        self.are_given = bool(given)
        self._hidden: frozenset[str] = frozenset()
        self._by_scanner: dict[str, list[ScanSteps]] = defaultdict(list)
        self._held_out: dict[int, dict[str, ReadOverview]] = defaultdict(dict)
        for steps in sorted(data.scans, key=lambda steps: steps.overview.name):
            self._by_scanner[steps.scan.scanner].append(steps)
            self._held_out[self._fold_of[steps.scan.patient]][steps.overview.image] = steps.overview
        names = data.cohort.scanners
        annotated = tuple(n for n in names if any(scan.truth for scan in self._by_scanner[n]))
        self.scanners = Scanners(names, annotated)

    def without(self, patients: frozenset[str]) -> "Splits":
        """The same, but that nothing is learnt from these patients either."""
        narrowed = copy.copy(self)
        narrowed._hidden = patients
        return narrowed

    def share_slides(self, first: str, second: str) -> bool:
        slides = {scan.scan.slide for scan in self._by_scanner[first]}
        return any(scan.scan.slide in slides for scan in self._by_scanner[second])

    def held_out(self, scanner: str, fold: int) -> list[ScanSteps]:
        scans = self._by_scanner[scanner]
        return [s for s in scans if self._fold_of[s.scan.patient] == fold]

    def unlabelled(self, scanner: str, fold: int) -> tuple[ReadOverview, ...]:
        if not (scans := self._training([scanner], fold)):
            raise LackingData(
                f"All slides of {scanner} are held out in fold {fold}, so none is left to learn "
                "its look from. Add scans of other patients from it, or use regime=single with no "
                "normalisation."
            )
        return tuple(scan.overview for scan in scans)

    def paired(self, own: str, other: str, fold: int) -> list[tuple[ReadOverview, ReadOverview]]:
        """Training slides that both scanners have."""
        others = {scan.scan.slide: scan.overview for scan in self._training([other], fold)}
        scans = (scan for scan in self._training([own], fold) if scan.scan.slide in others)
        return [(scan.overview, others[scan.scan.slide]) for scan in scans]

    def validation(self, sources: Iterable[str], target: str, fold: int) -> list[ScanSteps]:
        """The target's scans of validation patients, on whom the sources' model is not trained."""
        scans = self._training(sources, fold)
        taught = [scan for scan in scans if scan.truth] or scans
        strangers = self._common_validation_patients(fold) - {scan.scan.patient for scan in taught}
        patients = self._validation_patients(taught, fold) | strangers
        return [s for s in self._by_scanner[target] if s.scan.patient in patients]

    def labelled(self, scanners: Iterable[str], fold: int, fewest_patients: int = 1) -> Masks:
        scanners = sorted(scanners)
        masks = tuple(s.truth for s in self._training(scanners, fold) if s.truth)
        patients = len({mask.scan.patient for mask in masks})
        if patients < fewest_patients:
            raise LackingData(
                f"With fold {fold} held out, {patients} annotated patient(s) are left on "
                f"{', '.join(scanners)}, and at least {fewest_patients} must be there to learn "
                "from. Add annotated slides, leave the scanner out with source= and target=, or "
                "use a method that learns nothing, such as method=hct, with no normalisation."
            )
        return masks

    def train_and_validation(self, scanners: Iterable[str], fold: int) -> tuple[Masks, Masks]:
        masks = self.labelled(scanners, fold, fewest_patients=2)
        validating = self._validation_patients(masks, fold)
        return (
            tuple(mask for mask in masks if mask.scan.patient not in validating),
            tuple(mask for mask in masks if mask.scan.patient in validating),
        )

    def refuse_leakage(self, fitted: Step, fold: int) -> None:
        """No image of a held-out patient, under any name, may be upstream of what scores them."""
        for step in upstream([fitted]):
            if isinstance(step, ReadOverview) and (twin := self._held_out[fold].get(step.image)):
                raise UserError(
                    f"Fold {fold} would learn from the image of {step.scan.place}, which "
                    f"is also held out, as patient {twin.scan.patient} ({twin.scan.place}). "
                    "Give each row its own image."
                )

    def _validation_patients(self, scans: Iterable[Truth | ScanSteps], fold: int) -> set[str]:
        """The same patients on every scanner, unless this one has none of them, or no others."""
        share, seed = self._experiment.validation_share, self._experiment.fold_seed
        own = {scan.scan.patient for scan in scans}
        common = self._common_validation_patients(fold) & own
        return common if common and common != own else validation_patients(own, share, fold, seed)

    def _common_validation_patients(self, fold: int) -> set[str]:
        """Drawn within each set of scanners that patients are annotated on, so all have some."""
        scanners, strata = defaultdict(set), defaultdict(set)
        for scan in (s.scan for s in self._training(self.scanners.annotated, fold) if s.truth):
            scanners[scan.patient].add(scan.scanner)
        for patient, own in scanners.items():
            strata[frozenset(own)].add(patient)
        share, seed = self._experiment.validation_share, self._experiment.fold_seed
        return {p for own in strata.values() for p in validation_patients(own, share, fold, seed)}

    def _training(self, scanners: Iterable[str], fold: int) -> list[ScanSteps]:
        scans = (scan for scanner in scanners for scan in self._by_scanner[scanner])
        scans = (scan for scan in scans if scan.scan.patient not in self._hidden)
        return [scan for scan in scans if self._fold_of[scan.scan.patient] != fold]
