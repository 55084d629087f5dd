"""What is fitted for one pairing and fold before any held-out slide is seen."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from scanvar_runner.colour.normalisers import Calibration, MosaicNormaliser
from scanvar_runner.colour.probes import Probe
from scanvar_runner.engine.keys import digest
from scanvar_runner.engine.step import Place
from scanvar_runner.errors import LackingData
from scanvar_runner.scans.aligning import register
from scanvar_runner.scans.normalising import (
    WITHOUT_PAIRS,
    FitCalibration,
    FitMosaic,
    FitReference,
    FitScannerMap,
)
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.segmentation.encoder.settings import EncoderSegmenter
from scanvar_runner.segmentation.experiment import SegmentationExperiment
from scanvar_runner.segmentation.plan.encoding import Encode, HeadArchitecture, TrainHead
from scanvar_runner.segmentation.plan.splits import Splits
from scanvar_runner.segmentation.plan.training import Train
from scanvar_runner.segmentation.regimes import Recipe
from scanvar_runner.study.plan import Pairing


class Pipeline(NamedTuple):
    trainings: tuple[Train, ...] = ()  # the weights that predict, after those they started from
    reference: FitReference | None = None


class Pipelines:
    def __init__(
        self,
        experiment: SegmentationExperiment,
        splits: Splits,
        hidden: frozenset[str] = frozenset(),
    ) -> None:
        """`hidden` are validation patients who will judge it, and feed no remedy."""
        self._experiment, self._whole, self._splits = experiment, splits, splits.without(hidden)
        self._regime = experiment.regime
        # Equal steps would have equal keys anyway; this saves working them out again.
        self._trained, self._fitted = cache(self._train), cache(self._fit_reference)

    def of(self, pairing: Pairing, fold: int) -> Pipeline:
        # In-domain scans are left as they are, so that cell is the plain baseline's.
        is_away = pairing.target != pairing.source
        normaliser = self._experiment.normalisation if is_away else None
        partner = pairing.target if normaliser and normaliser.fits_each_scanner else ""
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
            step = self._calibration(normaliser, place)
        else:
            assert isinstance(normaliser, MosaicNormaliser)
            fit = self._scanner_map if normaliser.fits_each_scanner else self._mosaic
            step = fit(normaliser, place)
        self._splits.refuse_leakage(step, place.fold)
        return step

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

    def _scanner_map(self, normaliser: MosaicNormaliser, place: Place) -> FitReference:
        # Neither mosaic uses labels: tiles chosen in two ways would pass for a scanner effect.
        own = self._mosaic(normaliser, Place(place.partner, "", place.fold), place.partner)
        source = self._mosaic(normaliser, Place(place.source, "", place.fold))
        return FitScannerMap(place, normaliser, self._experiment.margin_px, own, source)

    def _mosaic(self, normaliser: MosaicNormaliser, place: Place, *names: str) -> FitMosaic:
        """Of the named scanners, or else of those that the source stands for."""
        experiment, splits, fold = self._experiment, self._splits, place.fold
        names = names or self.sources(place.source)
        has_labels = bool(splits.scanners.annotated) and not normaliser.fits_each_scanner
        scans = (scan for name in names for scan in splits.unlabelled(name, fold))
        return FitMosaic(
            place=place,
            normaliser=normaliser,
            margin_px=experiment.margin_px,
            labelled=splits.labelled(names, fold) if has_labels else (),
            unlabelled=() if has_labels else tuple(scans),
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
        scanners = (place.partner,) if start else self.sources(place.source)
        # The first training has set those patients aside already, and is shared with the tests.
        labels = splits if start else self._whole
        train, validation = (
            labels.train_and_validation(scanners, place.fold) if recipe.labelled else ((), ())
        )
        others = sorted(splits.scanners.others(place.source))
        helpers = {"none": [], "partner": [place.partner], "others": others}[recipe.unlabelled]
        unlabelled = tuple(splits.unlabelled(scanner, place.fold) for scanner in helpers)
        scans = chain((mask.of for mask in train + validation), *unlabelled)
        step = self._trainer(scans, reference)(
            place=place,
            margin_px=experiment.margin_px,
            recipe=recipe,
            schedule=recipe.schedule(budget),
            precision=experiment.precision,
            seed=experiment.seed,
            train=train,
            validation=validation,
            unlabelled=unlabelled,
            start=start,
            reference=reference,
            loss=experiment.loss,
            optimiser=experiment.optimiser,
            trainer=experiment.trainer,
        )
        splits.refuse_leakage(step, place.fold)
        return step

    def _trainer(
        self, scans: Iterable[ReadOverview], reference: FitReference | None
    ) -> Callable[..., Train]:
        experiment, budget = self._experiment, self._experiment.budget
        if not isinstance(experiment.method, EncoderSegmenter):
            return partial(Train, architecture=experiment.architecture, patches=budget.patches)
        head = HeadArchitecture(budget.width, budget.input_px)
        return partial(TrainHead, architecture=head, features=self.features(scans, reference))

    def features(
        self,
        scans: Iterable[ReadOverview],
        reference: FitReference | None,
        probe: Probe | None = None,
    ) -> tuple[Encode, ...]:
        experiment = self._experiment
        assert isinstance(experiment.method, EncoderSegmenter)
        settings = experiment.method.extraction, experiment.precision
        return tuple(Encode(s, experiment.margin_px, reference, probe, *settings) for s in scans)

    def sources(self, source: str) -> tuple[str, ...]:
        return self._splits.scanners.annotated if self._regime.pooled else (source,)
