"""Which cases train a classifier, validate it and test it, with one domain held out."""

from collections import defaultdict
from dataclasses import dataclass

from scanvar_runner.cohort.folds import validation_patients
from scanvar_runner.cohort.problems import listing
from scanvar_runner.errors import LackingData
from scanvar_runner.mitosis.cohort import BACKGROUND
from scanvar_runner.mitosis.experiment import CropExperiment
from scanvar_runner.mitosis.external import ExternalClassifier
from scanvar_runner.mitosis.steps import CropSteps, CutCrops, Cuts

_FEWEST_CROPS = 20  # to measure a domain by


@dataclass(frozen=True)
class Split:
    train: Cuts
    validation: Cuts  # chooses the epoch or the penalty, so it is never scored
    test: Cuts


def split_cases(data: CropSteps, experiment: CropExperiment, target: str) -> Split:
    """A case that is learnt from in one domain is scored in none, the held-out one included."""
    if isinstance(experiment.method, ExternalClassifier):
        # Nothing learns, so every case is scored. Those at home give a normaliser its colours.
        return Split(tuple(cut for cut in data.cuts if cut.part.domain != target), (), data.cuts)
    roles = _roles(data, experiment)
    at_home = {cut.part.case for cut in data.cuts if cut.part.domain != target}
    chosen = defaultdict(list)
    for cut in data.cuts:
        role = roles[cut.part.case]
        if experiment.pooled or cut.part.domain != target or role == "test":
            chosen[role].append(cut)
        elif cut.part.case not in at_home:
            chosen["test"].append(cut)
    split = Split(*(tuple(chosen[role]) for role in ("train", "validation", "test")))
    sides = {cut.part.domain == target for cut in split.test}
    if not split.validation or len(sides) < 2:
        raise LackingData(
            f"With {target} held out, too few cases are left to train, validate and test on. One "
            "other domain needs three or more, and with regime=pooled this one needs two."
        )
    learnt = {label for cut in split.train for label in cut.part.counts}
    if absent := [label for label in data.classes if label not in {*learnt, BACKGROUND}]:
        raise LackingData(
            f"With {target} held out, no training case has a crop of {listing(absent)}. Add cases "
            "that have, leave the class out, or try another fold_seed."
        )
    return split


def _roles(data: CropSteps, experiment: CropExperiment) -> dict[str, str]:
    """Each domain is split by itself, and alike whichever is held out."""
    domains, strata = defaultdict(list), defaultdict(set)
    for cut in data.cuts:
        domains[cut.part.case].append(cut.part.domain)
    for case, own in domains.items():
        strata[tuple(own)].add(case)
    roles = dict.fromkeys(domains, "train")
    for cases in strata.values():
        test = validation_patients(cases, experiment.test_share, 0, experiment.fold_seed)
        share, seed = experiment.validation_share, experiment.fold_seed
        validation = validation_patients(cases - test, share, 1, seed)
        roles |= dict.fromkeys(test, "test") | dict.fromkeys(validation, "validation")
    return roles


def other_halves(split: Split, target: str) -> dict[Cuts, Cuts]:
    """Each half of the held-out cases, with the other half, whose unlabelled crops adapt it.

    So every case can be scored, and none by statistics that it had a share in.
    """
    halves: tuple[list[CutCrops], ...] = [], []
    away = (cut for cut in split.test if cut.part.domain == target)
    for cut in sorted(away, key=lambda cut: -cut.expected_crops):
        min(halves, key=_crops).append(cut)
    if min(map(_crops, halves)) < _FEWEST_CROPS:
        raise LackingData(
            f"{target} is too small to adapt to. Each half of its cases is adapted by the other, "
            f"and so needs {_FEWEST_CROPS} crops. Add cases, or hold out another domain."
        )
    first, second = map(tuple, halves)
    return {first: second, second: first}


def _crops(cuts: list[CutCrops]) -> float:
    return sum(cut.expected_crops for cut in cuts)
