"""From an experiment and a cohort of crops to cells: one for each held-out domain and repeat."""

from dataclasses import dataclass, replace
from functools import cached_property

from scanvar_runner.cohort.problems import listing
from scanvar_runner.cohort.text import folded
from scanvar_runner.colour.normalisers import MosaicNormaliser
from scanvar_runner.engine.keys import digest
from scanvar_runner.engine.step import Fit, Place
from scanvar_runner.errors import LackingData, UserError
from scanvar_runner.mitosis.classifying import Classification, Classify, Pretrain, TrainClassifier
from scanvar_runner.mitosis.encoding import (
    ClassifyFeatures,
    DescribeFeatures,
    EncodeCrops,
    Encoded,
    FitHead,
)
from scanvar_runner.mitosis.experiment import CropExperiment
from scanvar_runner.mitosis.external import ClassifyExternally, ExternalClassifier
from scanvar_runner.mitosis.methods import (
    EncoderClassifier,
    TransformerArchitecture,
    VisionTransformer,
)
from scanvar_runner.mitosis.midog import respelt
from scanvar_runner.mitosis.recolouring import DescribeColours, Recolouring
from scanvar_runner.mitosis.splits import Split, other_halves, split_cases
from scanvar_runner.mitosis.steps import CropSteps, CutCrops, Cuts
from scanvar_runner.study.plan import Cell, Pairing, Plan
from scanvar_runner.study.request import Shard, allows
from scanvar_runner.training.settings import Epochs

_Steps = tuple[tuple[Fit, ...], Classification]  # what learns, in order, and what predicts


def plan_crops(experiment: CropExperiment, shard: Shard, data: CropSteps) -> Plan:
    experiment.refuse_misfit()
    experiment = replace(experiment, held_out=_held_out(experiment.held_out, data.cohort.domains))
    inputs, settled = data.inputs, {"held_out": experiment.held_out, "positive": _positive(data)}
    if experiment.method.crop_px > inputs.cut_px:
        raise UserError(f"method.crop_px is over cut_px={inputs.cut_px}. Raise that to match.")
    if max(shard.repeat or [0]) >= experiment.repeats:
        raise UserError(f"Repeats are 0 to {experiment.repeats - 1}. Choose among those.")
    cells = []
    for target in experiment.held_out:
        held_out = _HeldOut(experiment, data.classes, target, split_cases(data, experiment, target))
        for repeat, (fits, goal) in enumerate(held_out.repeats()):
            pairing, selected = Pairing(target=target), allows(shard.repeat, repeat)
            cells.append(Cell("crop_scores", pairing, goal, repeat, selected, fits))
    return Plan(cells, settled)


@dataclass(frozen=True)
class _HeldOut:
    """The steps for one held-out domain."""

    experiment: CropExperiment
    classes: tuple[str, ...]
    target: str
    split: Split

    def repeats(self) -> list[_Steps]:
        method, count = self.experiment.method, self.experiment.repeats
        if isinstance(method, ExternalClassifier):
            return [self._external(method)] * count
        if isinstance(method, EncoderClassifier):
            # A head has no seed. It stands in every repeat, to be paired with other arms' seeds.
            return [self._encoder(method)] * count
        return [self._transformer(method, repeat) for repeat in range(count)]

    def _transformer(self, method: VisionTransformer, repeat: int) -> _Steps:
        experiment, budget, split = self.experiment, self.experiment.budget, self.split
        data, trainer = (budget.weight_decay, split.train, split.validation), experiment.trainer

        def shared(
            repeat: int, outputs: int, epochs: int
        ) -> tuple[Place, TransformerArchitecture, Epochs, str, int]:
            # The same for every arm, so that they differ by what they do and not by their luck.
            seed = int(digest(experiment.seed + repeat)[:8], 16)
            schedule = Epochs(epochs, budget.learning_rate, budget.batch_size)
            architecture = method.architecture(budget, outputs)
            return self._place(repeat), architecture, schedule, experiment.precision, seed

        start = (
            Pretrain(
                *shared(0, 0, budget.pretrain_epochs),
                *data,
                method.start.hidden_share,
                trainer=trainer,
            )
            if method.start and not method.start.checkpoint
            else method.start
        )
        own = shared(repeat, len(self.classes), budget.epochs)
        weights = TrainClassifier(
            *own, *data, self.classes, method.stain_jitter, start, trainer=trainer
        )
        recolourings = tuple(map(self._recolouring, split.test)) if self._recolourings else ()
        goal = Classify(weights, split.test, self._parts, experiment.probe, recolourings)
        return (start, weights) if isinstance(start, Pretrain) else (weights,), goal

    def _encoder(self, method: EncoderClassifier) -> _Steps:
        experiment, split = self.experiment, self.split

        def encoded(cuts: Cuts) -> Encoded:
            plain = (EncodeCrops.of(method, experiment.precision, cut) for cut in cuts)
            return tuple(replace(own, recolouring=self._recolouring(own.cut)) for own in plain)

        head = FitHead(
            self._place(0), encoded(split.train), encoded(split.validation), self.classes
        )
        statistics: dict[CutCrops, DescribeFeatures] = {}
        for half, other in other_halves(split, self.target).items() if experiment.adabn else ():
            statistics |= dict.fromkeys(half, DescribeFeatures(encoded(other)))
        # A probe comes last, so the statistics are those of crops without it.
        features = tuple(replace(own, probe=experiment.probe) for own in encoded(split.test))
        adapted = tuple(map(statistics.get, split.test))
        return (head,), ClassifyFeatures(head, split.test, self._parts, features, adapted)

    def _external(self, method: ExternalClassifier) -> _Steps:
        named, cuts = method.on_classes(self.classes), self.split.test
        seen = self.experiment.probe, tuple(map(self._recolouring, cuts))
        return (), ClassifyExternally(named, cuts, self._parts, *seen)

    def _recolouring(self, cut: CutCrops) -> Recolouring:
        return self._recolourings.get(cut, ())

    @cached_property
    def _recolourings(self) -> dict[CutCrops, Recolouring]:
        """The held-out domain is given the colours of the training cases."""
        normaliser, side_px = self.experiment.normalisation, self.experiment.method.crop_px
        found: dict[CutCrops, Recolouring] = {}
        if isinstance(normaliser, MosaicNormaliser):
            reference = DescribeColours(normaliser, self.split.train, side_px)
            for half, other in other_halves(self.split, self.target).items():
                own = DescribeColours(normaliser, other, side_px)
                found |= dict.fromkeys(half, (own, reference))
        return found

    @property
    def _parts(self) -> tuple[tuple[str, str], ...]:
        return tuple((cut.part.case, cut.part.domain) for cut in self.split.test)

    def _place(self, repeat: int) -> Place:
        source = "on all domains" if self.experiment.pooled else f"without {self.target}"
        return Place(source, "", repeat)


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
