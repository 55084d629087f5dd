"""From an experiment and a cohort to tasks. Nothing is read or computed here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.methods import Classical, Network
from scanvar_runner.segmentation.regimes import Recipe
from scanvar_runner.study.learning import Place, Train
from scanvar_runner.study.normalising import FitReference
from scanvar_runner.study.reading import CohortTasks, ReadMask, ScanTasks
from scanvar_runner.study.scoring import Predict, PredictClassically, PredictWithNetwork, Score
from scanvar_runner.study.settings import Experiment, Identity, Request, Selection, identify
from scanvar_runner.study.splits import Splits, TooFewPatients

ALL = "all"


@dataclass(frozen=True)
class Pairing:
    """One entry of the source-by-target table."""

    source: str  # empty where there is none, ALL where pooled
    partner: str
    target: str
    series: str  # the partner, if one model for it is scored on several targets
    home: str  # the target that counts as in-domain


@dataclass(frozen=True)
class Cell:
    pairing: Pairing
    fold: int
    score: Score | None  # None where too few patients are left to learn from
    trainings: tuple[Train, ...]
    selected: bool


@dataclass(frozen=True)
class Plan:
    """The whole sweep, so that every shard knows what would make the experiment complete."""

    experiment: Experiment
    identity: Identity
    cells: tuple[Cell, ...]

    @property
    def goals(self) -> list[Score]:
        return [cell.score for cell in self.cells if cell.selected and cell.score]


def plan_experiments(request: Request, data: CohortTasks) -> dict[str, Plan]:
    return {name: _Planner(e, request, data).plan() for name, e in request.experiments.items()}


class _Planner:
    def __init__(self, experiment: Experiment, request: Request, data: CohortTasks) -> None:
        self.experiment, self.request = experiment, request
        self.regime = experiment.regime
        self.learns = isinstance(experiment.method, Network)
        self.cohort, self.by_slide = data.cohort, data.by_slide
        self.splits = Splits(data, experiment)
        self.targets = self.splits.annotated_scanners
        self.trained, self.reference = cache(self._trained), cache(self._reference)
        self._check_names()

    def plan(self) -> Plan:
        cells = [
            self._cell(pairing, fold, scans)
            for fold in range(self.experiment.folds)
            for pairing in self._pairings()
            if (scans := self.splits.scored(pairing.target, fold))
        ]
        identity = identify(self.experiment, self.request.inputs, self.cohort.name)
        return Plan(self.experiment, identity, tuple(cells))

    def _pairings(self) -> Iterator[Pairing]:
        reference = self.request.statistics.reference or self.targets[0]
        if self.regime.pooled or not (self.learns or self.experiment.normalisation):
            for target in self.targets:
                yield Pairing(ALL if self.regime.pooled else "", "", target, "", reference)
            return
        for source in self.targets:
            if self.regime.training.unlabelled == "partner":
                for partner in self._others(source):
                    for target in (t for t in (source, partner) if t in self.targets):
                        yield Pairing(source, partner, target, partner, source)
                continue
            for target in self.targets:
                adapted = self.regime.adaptation and target != source
                yield Pairing(source, target if adapted else "", target, "", source)

    def _cell(self, pairing: Pairing, fold: int, scans: list[ScanTasks]) -> Cell:
        selected = _is_selected(pairing, fold, self.request.selection)
        try:
            # In-domain scans are left as they are, so that cell is the plain baseline's.
            is_away = pairing.target != pairing.source
            reference = self.reference(pairing.source, fold) if is_away else None
            trainings = self._trainings(pairing, fold, reference)
        except TooFewPatients:
            if selected:
                raise
            return Cell(pairing, fold, None, (), selected)
        score = Score(
            truths=tuple(scan.readings[0] for scan in scans),
            predicted=self._predicted(scans, trainings, reference),
            siblings=tuple(self.by_slide[scan.scan.slide] for scan in scans),
        )
        return Cell(pairing, fold, score, trainings, selected)

    def _predicted(
        self, scans: list[ScanTasks], trainings: tuple[Train, ...], reference: FitReference | None
    ) -> Predict | tuple[ReadMask, ...]:
        experiment = self.experiment
        seen = tuple(scan.overview for scan in scans), experiment.margin_px, reference
        if trainings:
            return PredictWithNetwork(*seen, trainings[-1], experiment.threshold)
        if isinstance(experiment.method, Classical):
            return PredictClassically(*seen, experiment.method)
        if lacking := [scan.scan for scan in scans if scan.prediction is None]:
            raise UserError(
                f"method={experiment.groups.method} scores predictions made elsewhere, and "
                f"{lacking[0].place} ({lacking[0].slide} on {lacking[0].scanner}) has none. Give "
                "every annotated scan one in the manifest's `prediction` column."
            )
        return tuple(scan.prediction for scan in scans if scan.prediction)

    def _reference(self, source: str, fold: int) -> FitReference | None:
        experiment = self.experiment
        if experiment.normalisation is None:
            return None
        masks = self.splits.labelled(self._sources(source), fold)
        task = FitReference(
            source, fold, experiment.normalisation, masks, experiment.margin_px, experiment.seed
        )
        self.splits.refuse_leakage(task, fold)
        return task

    def _trainings(
        self, pairing: Pairing, fold: int, reference: FitReference | None
    ) -> tuple[Train, ...]:
        """The weights that score a cell, last, after those that they started from."""
        if not self.learns:
            return ()
        base = self.trained(self.regime.training, Place(pairing.source, pairing.series, fold))
        if self.regime.adaptation is None or pairing.target == pairing.source:
            return (base,)
        place = Place(pairing.source, pairing.target, fold)
        return base, self.trained(self.regime.adaptation, place, base, reference)

    def _trained(
        self,
        recipe: Recipe,
        place: Place,
        start: Train | None = None,
        reference: FitReference | None = None,
    ) -> Train:
        experiment, budget = self.experiment, self.experiment.budget
        assert isinstance(experiment.method, Network)
        teachers = (place.partner,) if start else self._sources(place.source)
        helpers = {"none": [], "partner": [place.partner], "others": self._others(place.source)}
        train, validation = self.splits.train_and_validation(teachers, place.fold)
        task = Train(
            place=place,
            method=experiment.method,
            width=budget.width,
            input_px=budget.input_px,
            margin_px=experiment.margin_px,
            recipe=recipe,
            schedule=recipe.schedule(budget),
            seed=experiment.seed,
            train=train,
            validation=validation,
            unlabelled=tuple(
                self.splits.unlabelled(scanner, place.fold)
                for scanner in sorted(helpers[recipe.unlabelled])
            ),
            start=start,
            reference=reference,
        )
        self.splits.refuse_leakage(task, place.fold)
        return task

    def _sources(self, source: str) -> tuple[str, ...]:
        return self.targets if self.regime.pooled else (source,)

    def _others(self, source: str) -> list[str]:
        return [scanner for scanner in self.cohort.scanners if scanner != source]

    def _check_names(self) -> None:
        selection, scanners = self.request.selection, self.cohort.scanners
        if not self.targets:
            raise UserError(
                "No scan has an annotation, so there is nothing to score against. Add them in "
                "the manifest's `annotation` column, or beside the slides."
            )
        reference = self.request.statistics.reference
        for key, names, needs_annotations in (
            ("source", selection.source, True),
            ("target", selection.target, True),
            ("partner", selection.partner, False),
            ("statistics.reference", (reference,) if reference else None, True),
        ):
            for name in names or ():
                if name not in scanners:
                    raise UserError(
                        f"{key}={name} is not a scanner of this cohort. "
                        f"Choose from {', '.join(scanners)}."
                    )
                if needs_annotations and name not in self.targets:
                    raise UserError(
                        f"{key}={name} has no annotated scans. "
                        f"Choose from {', '.join(self.targets)}."
                    )
        for fold in selection.fold or ():
            if fold >= self.experiment.folds:
                raise UserError(
                    f"fold={fold} does not exist. Folds are 0 to {self.experiment.folds - 1}."
                )
        needs_partner = self.regime.adaptation or self.regime.training.unlabelled != "none"
        if needs_partner and len(self.targets if self.regime.adaptation else scanners) < 2:
            raise UserError(
                f"regime={self.experiment.groups.regime} needs a second scanner"
                f"{' with annotations' if self.regime.adaptation else ''}, and this cohort has "
                "none. Use regime=single."
            )


def _is_selected(pairing: Pairing, fold: int, selection: Selection) -> bool:
    """A pairing with no single source or no partner belongs to every shard that is cut by one."""

    def allows(chosen: tuple[object, ...] | None, value: object) -> bool:
        return chosen is None or value in chosen

    return (
        (pairing.source != pairing.home or allows(selection.source, pairing.source))
        and (not pairing.partner or allows(selection.partner, pairing.partner))
        and allows(selection.target, pairing.target)
        and allows(selection.fold, fold)
    )
