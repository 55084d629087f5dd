"""What is fitted for one pairing and fold before any held-out slide is seen."""

from dataclasses import dataclass
from functools import cache

from scanvar_runner.segmentation.methods import Network
from scanvar_runner.segmentation.regimes import Recipe
from scanvar_runner.study.learning import Train
from scanvar_runner.study.normalising import FitMosaic, FitReference
from scanvar_runner.study.pairings import Pairing
from scanvar_runner.study.settings import Experiment
from scanvar_runner.study.splits import Splits
from scanvar_runner.study.task import Place


@dataclass(frozen=True)
class Pipeline:
    trainings: tuple[Train, ...] = ()  # the weights that predict, after those they started from
    reference: FitReference | None = None


class Pipelines:
    def __init__(self, experiment: Experiment, splits: Splits) -> None:
        self._experiment, self._splits = experiment, splits
        self._regime = experiment.regime
        # Equal tasks would have equal keys anyway; this saves working them out again.
        self._trained, self._fitted = cache(self._train), cache(self._fit_reference)

    def of(self, pairing: Pairing, fold: int) -> Pipeline:
        # In-domain scans are left as they are, so that cell is the plain baseline's.
        is_away = pairing.target != pairing.source
        normaliser = self._experiment.normalisation if is_away else None
        reference = self._fitted(pairing.source, fold) if normaliser else None
        if not self._experiment.learns:
            return Pipeline((), reference)
        base = self._trained(self._regime.training, Place(pairing.source, pairing.series, fold))
        if self._regime.adaptation is None or not is_away:
            return Pipeline((base,), reference)
        place = Place(pairing.source, pairing.target, fold)
        adapted = self._trained(self._regime.adaptation, place, base, reference)
        return Pipeline((base, adapted), reference)

    def _fit_reference(self, source: str, fold: int) -> FitReference:
        experiment, splits = self._experiment, self._splits
        assert experiment.normalisation
        has_labels = bool(splits.scanners.annotated)
        task = FitMosaic(
            place=Place(source, "", fold),
            normaliser=experiment.normalisation,
            margin_px=experiment.margin_px,
            labelled=splits.labelled(self._sources(source), fold) if has_labels else (),
            unlabelled=() if has_labels else splits.unlabelled(source, fold),
            seed=experiment.seed,
        )
        splits.refuse_leakage(task, fold)
        return task

    def _train(
        self,
        recipe: Recipe,
        place: Place,
        start: Train | None = None,
        reference: FitReference | None = None,
    ) -> Train:
        experiment, splits, budget = self._experiment, self._splits, self._experiment.budget
        assert isinstance(experiment.method, Network)
        teachers = (place.partner,) if start else self._sources(place.source)
        train, validation = (
            splits.train_and_validation(teachers, place.fold) if recipe.labelled else ((), ())
        )
        others = sorted(splits.scanners.others(place.source))
        helpers = {"none": [], "partner": [place.partner], "others": others}[recipe.unlabelled]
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
            unlabelled=tuple(splits.unlabelled(scanner, place.fold) for scanner in helpers),
            start=start,
            reference=reference,
        )
        splits.refuse_leakage(task, place.fold)
        return task

    def _sources(self, source: str) -> tuple[str, ...]:
        return self._splits.scanners.annotated if self._regime.pooled else (source,)
