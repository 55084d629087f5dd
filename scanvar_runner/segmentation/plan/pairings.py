"""Which scanners an experiment pairs with which, and which of those a command asks for."""

from collections.abc import Iterator
from dataclasses import dataclass

from scanvar_runner.errors import LackingData, NotApplicable, UserError
from scanvar_runner.segmentation.experiment import SegmentationExperiment
from scanvar_runner.study.plan import Pairing
from scanvar_runner.study.request import Shard

ALL = "all"


@dataclass(frozen=True)
class Scanners:
    every: tuple[str, ...]
    annotated: tuple[str, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.annotated or self.every

    def others(self, scanner: str) -> list[str]:
        return [other for other in self.every if other != scanner]


def pairings(
    experiment: SegmentationExperiment, scanners: Scanners, reference: str | None
) -> Iterator[Pairing]:
    regime, normaliser = experiment.regime, experiment.normalisation
    needs_labels = regime.adaptation and regime.adaptation.labelled
    targets = scanners.annotated if needs_labels else scanners.every
    per_target = regime.adaptation or (normaliser and normaliser.fits_each_scanner)
    if regime.pooled or not (experiment.learns or normaliser):
        home = reference or scanners.sources[0]
        yield from (Pairing(ALL if regime.pooled else "", "", t, "", home) for t in targets)
        return
    for source in scanners.sources:
        if regime.training.unlabelled == "partner":
            for partner in scanners.others(source):
                yield from (Pairing(source, partner, t, partner, source) for t in (source, partner))
        else:
            for target in targets:
                partner = target if per_target and target != source else ""
                yield Pairing(source, partner, target, "", source)


def refuse_unknown_folds(folds: list[int], shard: Shard) -> None:
    if len(folds) < 2:
        raise UserError("The manifest's `fold` column names one fold. Give two or more, or none.")
    for fold in shard.fold or ():
        if fold not in folds:
            is_gapless = folds[-1] - folds[0] == len(folds) - 1
            known = f"{folds[0]} to {folds[-1]}" if is_gapless else ", ".join(map(str, folds))
            raise UserError(f"fold={fold} does not exist. Folds are {known}.")


def refuse_impossible(
    experiment: SegmentationExperiment, scanners: Scanners, shard: Shard, reference: str | None
) -> None:
    groups, adaptation = experiment.groups, experiment.regime.adaptation
    if experiment.learns and not scanners.annotated:
        raise UserError(
            f"No scan has an annotation, so method={groups.method} has nothing to learn from. Add "
            "them in the manifest's `annotation` column or beside the slides, or use a method "
            "that learns nothing: hct, hac or external."
        )
    targets = scanners.annotated if adaptation and adaptation.labelled else scanners.every
    for key, names, fit in (
        ("source", shard.source, scanners.sources),
        ("target", shard.target, targets),
        ("partner", shard.partner, targets),
        ("statistics.reference", (reference,) if reference else None, scanners.sources),
    ):
        for name in names or ():
            if name not in fit:
                lack = "has no annotations" if name in scanners.every else "is not in the cohort"
                fault = LackingData if name in scanners.every else UserError
                raise fault(f"{key}={name} {lack}. Choose from {', '.join(fit)}.")
    if (adaptation or experiment.regime.training.unlabelled != "none") and len(targets) < 2:
        kind = " with annotations" if len(scanners.every) > 1 else ""
        raise LackingData(
            f"regime={groups.regime} needs a second scanner{kind}, and this cohort has none. "
            "Use regime=single, or transfer=true if the scanners share their slides."
        )
    if experiment.normalisation and experiment.normalisation.paired and len(scanners.every) < 2:
        raise NotApplicable(
            f"normalisation={groups.normalisation} needs a second scanner, and this cohort has "
            "none."
        )
