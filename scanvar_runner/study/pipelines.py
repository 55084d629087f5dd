"""What is fitted for one pairing and fold before any held-out slide is seen."""

from functools import cache

from scanvar_runner.colour.normalisers import Calibration, MosaicNormaliser
from scanvar_runner.errors import LackingData
from scanvar_runner.segmentation.regimes import Recipe
from scanvar_runner.study.aligning import register
from scanvar_runner.study.cells import Pipeline
from scanvar_runner.study.keys import digest
from scanvar_runner.study.learning import Train
from scanvar_runner.study.normalising import WITHOUT_PAIRS, FitCalibration, FitMosaic, FitReference
from scanvar_runner.study.pairings import Pairing
from scanvar_runner.study.settings import Experiment
from scanvar_runner.study.splits import Splits
from scanvar_runner.study.task import Place


class Pipelines:
    def __init__(
        self, experiment: Experiment, splits: Splits, hidden: frozenset[str] = frozenset()
    ) -> None:
        """`hidden` are validation patients who will judge it, and feed no remedy."""
        self._experiment, self._whole, self._splits = experiment, splits, splits.without(hidden)
        self._regime = experiment.regime
        # Equal tasks would have equal keys anyway; this saves working them out again.
        self._trained, self._fitted = cache(self._train), cache(self._fit_reference)

    def of(self, pairing: Pairing, fold: int) -> Pipeline:
        # In-domain scans are left as they are, so that cell is the plain baseline's.
        is_away = pairing.target != pairing.source
        normaliser = self._experiment.normalisation if is_away else None
        partner = pairing.target if normaliser and normaliser.paired else ""
        reference = self._fitted(Place(pairing.source, partner, fold)) if normaliser else None
        if not self._experiment.learns:
            return Pipeline((), reference)
        base = self._trained(self._regime.training, Place(pairing.source, pairing.series, fold))
        if self._regime.adaptation is None or not is_away:
            return Pipeline((base,), reference)
        place = Place(pairing.source, pairing.target, fold)
        adapted = self._trained(self._regime.adaptation, place, base, reference)
        return Pipeline((base, adapted), reference)

    def _fit_reference(self, place: Place) -> FitReference:
        normaliser = self._experiment.normalisation
        if isinstance(normaliser, Calibration):
            task = self._calibration(normaliser, place)
        else:
            assert isinstance(normaliser, MosaicNormaliser)
            task = self._mosaic(normaliser, place)
        self._splits.refuse_leakage(task, place.fold)
        return task

    def _calibration(self, normaliser: Calibration, place: Place) -> FitReference:
        pairs = self._splits.paired(place.partner, place.source, place.fold)
        if not pairs:
            raise LackingData(
                f"normalisation=calibrate needs slides that both {place.source} and "
                f"{place.partner} have scanned, and fold {place.fold} has none to learn from. "
                f"{WITHOUT_PAIRS}"
            )
        # Shuffled, since neighbouring ids are often from one batch of stain.
        seed = self._experiment.seed
        pairs = sorted(pairs, key=lambda p: digest([seed, p[0].scan.slide]))[
            : normaliser.most_slides
        ]
        scans, registrations = tuple(own for own, _ in pairs), tuple(register(*p) for p in pairs)
        return FitCalibration(place, normaliser, None, scans, registrations)

    def _mosaic(self, normaliser: MosaicNormaliser, place: Place) -> FitReference:
        experiment, splits, source, fold = self._experiment, self._splits, place.source, place.fold
        has_labels = bool(splits.scanners.annotated)
        return FitMosaic(
            place=place,
            normaliser=normaliser,
            margin_px=experiment.margin_px,
            labelled=splits.labelled(self.sources(source), fold) if has_labels else (),
            unlabelled=() if has_labels else splits.unlabelled(source, fold),
            seed=experiment.seed,
        )

    def _train(
        self,
        recipe: Recipe,
        place: Place,
        start: Train | None = None,
        reference: FitReference | None = None,
    ) -> Train:
        experiment, splits, budget = self._experiment, self._splits, self._experiment.budget
        teachers = (place.partner,) if start else self.sources(place.source)
        # The first training has set those patients aside already, and is shared with the tests.
        labels = splits if start else self._whole
        train, validation = (
            labels.train_and_validation(teachers, place.fold) if recipe.labelled else ((), ())
        )
        others = sorted(splits.scanners.others(place.source))
        helpers = {"none": [], "partner": [place.partner], "others": others}[recipe.unlabelled]
        task = Train(
            place=place,
            blueprint=experiment.blueprint,
            margin_px=experiment.margin_px,
            recipe=recipe,
            schedule=recipe.schedule(budget),
            precision=experiment.precision,
            seed=experiment.seed,
            train=train,
            validation=validation,
            unlabelled=tuple(splits.unlabelled(scanner, place.fold) for scanner in helpers),
            start=start,
            reference=reference,
            loss=experiment.loss,
            optimiser=experiment.optimiser,
            trainer=experiment.trainer,
        )
        splits.refuse_leakage(task, place.fold)
        return task

    def sources(self, source: str) -> tuple[str, ...]:
        return self._splits.scanners.annotated if self._regime.pooled else (source,)
