"""From an experiment and a cohort of crops to cells: one for each held-out domain and repeat."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import Field

from scanvar_runner.cohort.folds import validation_patients
from scanvar_runner.cohort.problems import listing
from scanvar_runner.cohort.text import folded
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.engine.keys import digest
from scanvar_runner.engine.step import Place
from scanvar_runner.errors import LackingData, UserError
from scanvar_runner.mitosis.classifying import Classify, Cuts, Pretrain, TrainClassifier
from scanvar_runner.mitosis.cohort import BACKGROUND
from scanvar_runner.mitosis.methods import (
    ClassifierBudget,
    TransformerArchitecture,
    VisionTransformer,
)
from scanvar_runner.mitosis.midog import respelt
from scanvar_runner.mitosis.steps import CropSteps
from scanvar_runner.options import UNKEYED, Count, Share, options
from scanvar_runner.study.experiment import Experiment
from scanvar_runner.study.plan import Cell, Pairing, Plan
from scanvar_runner.study.request import Shard, allows
from scanvar_runner.training.settings import Epochs


@options
class CropExperiment(Experiment):
    method: VisionTransformer
    budget: ClassifierBudget
    pooled: bool  # it learns from the target domain's training cases too
    held_out: Annotated[tuple[str, ...], Field(min_length=1)]
    repeats: Annotated[Count, Field(le=100)]
    test_share: Share
    quicker_budget: ClassifierBudget | None = field(default=None, metadata=UNKEYED, kw_only=True)

    @property
    def learns(self) -> bool:
        return True

    @property
    def needs(self) -> str:
        return "labels" if self.pooled else "nothing"

    def try_out(self, hardware: Hardware) -> None:
        from scanvar_runner.training.trainer import try_out

        self.method.try_out(self.budget)
        try_out(self.trainer)


@dataclass(frozen=True)
class Split:
    train: Cuts
    validation: Cuts  # chooses the checkpoint, so it is never scored
    test: Cuts


def plan_crops(experiment: CropExperiment, shard: Shard, data: CropSteps) -> Plan:
    experiment = replace(experiment, held_out=_held_out(experiment.held_out, data.cohort.domains))
    inputs, settled = data.inputs, {"held_out": experiment.held_out, "positive": _positive(data)}
    if experiment.method.crop_px > inputs.cut_px:
        raise UserError(f"method.crop_px is over cut_px={inputs.cut_px}. Raise that to match.")
    if max(shard.repeat or [0]) >= experiment.repeats:
        raise UserError(f"Repeats are 0 to {experiment.repeats - 1}. Choose among those.")
    cells = []
    for target in experiment.held_out:
        split = split_cases(data, experiment, target)
        parts = tuple((cut.part.case, cut.part.domain) for cut in split.test)
        for repeat in range(experiment.repeats):
            weights = _training(experiment, data.classes, split, target, repeat)
            first = (weights.start,) if isinstance(weights.start, Pretrain) else ()
            goal = Classify(weights, split.test, parts, experiment.probe)
            pairing, selected = Pairing(target=target), allows(shard.repeat, repeat)
            cells.append(Cell("crop_scores", pairing, goal, repeat, selected, (*first, weights)))
    return Plan(cells, settled)


def split_cases(data: CropSteps, experiment: CropExperiment, target: str) -> Split:
    """A case that is learnt from in one domain is scored in none, the held-out one included."""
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


def _training(
    experiment: CropExperiment, classes: tuple[str, ...], split: Split, target: str, repeat: int
) -> TrainClassifier:
    method, budget = experiment.method, experiment.budget
    source = "on all domains" if experiment.pooled else f"without {target}"
    data = budget.weight_decay, split.train, split.validation

    def shared(
        repeat: int, outputs: int, epochs: int
    ) -> tuple[Place, TransformerArchitecture, Epochs, str, int]:
        # The same for every arm, so that they differ by what they do and not by their luck.
        seed = int(digest(experiment.seed + repeat)[:8], 16)
        schedule = Epochs(epochs, budget.learning_rate, budget.batch_size)
        architecture = method.architecture(budget, outputs)
        return Place(source, "", repeat), architecture, schedule, experiment.precision, seed

    start = (
        Pretrain(
            *shared(0, 0, budget.pretrain_epochs),
            *data,
            method.start.hidden_share,
            trainer=experiment.trainer,
        )
        if method.start and not method.start.checkpoint
        else method.start
    )
    own = shared(repeat, len(classes), budget.epochs)
    return TrainClassifier(
        *own, *data, classes, method.stain_jitter, start, trainer=experiment.trainer
    )


def _held_out(names: tuple[str, ...], domains: tuple[str, ...]) -> tuple[str, ...]:
    if len(domains) < 2:
        raise LackingData(
            f"All crops are from {listing(domains)}, so no domain can be held out. Add another, "
            "or for a MIDOG++ folder choose the other domain=."
        )
    if names in (("each",), ("all",)):
        return domains
    if names == ("auto",):
        return tuple(domain for domain in domains if "lymphoma" in folded(domain)) or domains
    return tuple(sorted({_named("held_out", name, domains) for name in names}))


def _positive(data: CropSteps) -> str:
    if len(data.classes) < 2:
        raise LackingData(f"All crops are {listing(data.classes)}. Add another class.")
    return _named("positive", data.inputs.positive, data.classes)


def _named(key: str, name: str, known: tuple[str, ...]) -> str:
    """In any letter case. Never by a part: "mitotic figure" is one of "not mitotic figure"."""
    for one in known:
        if folded(one) in (folded(name), folded(respelt(name))):
            return one
    raise UserError(f"{key}={name} is not in the cohort. Choose from {listing(known)}.")
