"""From an experiment and a cohort of scans to steps. Nothing is read or computed here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from scanvar_runner.cohort.problems import listing
from scanvar_runner.engine.step import Step
from scanvar_runner.errors import LackingData, NotApplicable, UserError
from scanvar_runner.scans.aligning import register
from scanvar_runner.scans.normalising import WITHOUT_PAIRS
from scanvar_runner.scans.steps import CohortSteps, ScanSteps
from scanvar_runner.segmentation.experiment import SegmentationExperiment
from scanvar_runner.segmentation.methods import Untrained
from scanvar_runner.segmentation.plan.encoding import PredictWithHead, TrainHead
from scanvar_runner.segmentation.plan.pairings import (
    pairings,
    refuse_impossible,
    refuse_unknown_folds,
)
from scanvar_runner.segmentation.plan.pipelines import Pipeline, Pipelines
from scanvar_runner.segmentation.plan.predicting import (
    Predicted,
    PredictUntrained,
    PredictWithNetwork,
)
from scanvar_runner.segmentation.plan.scoring import ComparePredictions, Measure, ScoreMasks
from scanvar_runner.segmentation.plan.splits import Splits
from scanvar_runner.study.plan import Cell, Pairing, Plan
from scanvar_runner.study.request import Request, allows


class Planner:
    def __init__(
        self, experiment: SegmentationExperiment, request: Request, data: CohortSteps
    ) -> None:
        self.experiment, self.request, self.data = experiment, request, data
        self.splits = Splits(data, experiment)
        self.pipelines = cache(partial(Pipelines, experiment, self.splits))

    def plan(self) -> Plan:
        experiment, request, splits = self.experiment, self.request, self.splits
        experiment.refuse_misfit()
        reference = self._reference()
        refuse_impossible(experiment, splits.scanners, request.shard, reference)
        refuse_unknown_folds(splits.folds, request.shard)
        usable, left_out = self._usable(list(pairings(experiment, splits.scanners, reference)))
        cells = [
            c for pairing in usable for fold in splits.folds for c in self._cells(pairing, fold)
        ]
        given = {"folds": len(splits.folds), "given_folds": True} if splits.are_given else {}
        metrics = [own.declared(name) for name, own in (experiment.metrics or {}).items()]
        return Plan(cells, given, left_out, metrics)

    def _reference(self) -> str | None:
        """A command that names one source means that scanner as in-domain for all its methods."""
        named = () if "source" in self.request.swept else self.request.shard.source or ()
        return self.request.statistics.reference or (named[0] if len(named) == 1 else None)

    def _usable(self, every: list[Pairing]) -> tuple[list[Pairing], str]:
        """A calibration needs shared slides. Pairs that have none are left out, with the reason."""
        if not (self.experiment.normalisation and self.experiment.normalisation.paired):
            return every, ""
        usable = [p for p in every if self.splits.share_slides(p.source, p.target)]
        need = f"normalisation={self.experiment.groups.normalisation} needs slides on both scanners"
        wanted = [p for p in every if p.partner and p.is_selected(self.request.shard)]
        lacking = [f"{p.source} to {p.target}" for p in wanted if p not in usable]
        if lacking and len(lacking) == len(wanted):
            raise NotApplicable(f"{need}, and these share none. {WITHOUT_PAIRS}")
        return usable, f"{need}, which {listing(lacking)} lack." if lacking else ""

    def _cells(self, pairing: Pairing, fold: int) -> Iterator[Cell]:
        shard = self.request.shard
        selected = pairing.is_selected(shard) and allows(shard.fold, fold)
        held_out = self.splits.held_out(pairing.target, fold)
        wanted: dict[str, list[ScanSteps]] = {
            "scores": [scan for scan in held_out if scan.truth],
            "consistency": self._to_compare(held_out, pairing),
        }
        validating = []
        if self.request.study and self.request.study.recommend and not self.experiment.probe:
            validating = self.splits.validation(
                self.pipelines().sources(pairing.home), pairing.target, fold
            )
            wanted["validation_scores"] = [scan for scan in validating if scan.truth]
            wanted["validation_consistency"] = self._to_compare(validating, pairing)
        for table, scans in wanted.items():
            if not scans:
                continue
            is_test = not table.startswith("validation")
            hidden = frozenset(scan.scan.patient for scan in validating)
            pipelines = self.pipelines() if is_test else self.pipelines(hidden)
            try:
                pipeline = pipelines.of(pairing, fold)
                if table.endswith("scores"):
                    goal = self._score(scans, pipeline)
                else:
                    at_home = pipelines.of(replace(pairing, target=pairing.home), fold)
                    goal = self._compare(scans, pipeline, at_home, pairing.home)
            except LackingData:
                if selected and is_test:
                    raise
                yield Cell(table, pairing, None, fold, selected)
            else:
                yield Cell(
                    table,
                    pairing,
                    goal,
                    fold,
                    selected,
                    *pipeline,
                    self._metrics(goal) if is_test else {},
                )

    def _metrics(self, goal: Step) -> dict[str, Step]:
        if not isinstance(goal, ScoreMasks):
            return {}
        further = (self.experiment.metrics or {}).items()
        return {name: Measure(goal.truths, goal.predicted, own.plugin) for name, own in further}

    def _to_compare(self, scans: list[ScanSteps], pairing: Pairing) -> list[ScanSteps]:
        if pairing.target == pairing.home:
            return []
        return [
            steps
            for steps in scans
            if (steps.scan.slide, pairing.home) in self.data.by_name
            and (self.experiment.consistency == "all" or not steps.truth)
        ]

    def _score(self, scans: list[ScanSteps], pipeline: Pipeline) -> Step:
        return ScoreMasks(
            truths=tuple(scan.truth for scan in scans if scan.truth),
            predicted=self._predicted(scans, pipeline),
            siblings=tuple(self.data.by_slide[scan.scan.slide] for scan in scans),
        )

    def _compare(
        self, scans: list[ScanSteps], pipeline: Pipeline, at_home: Pipeline, home: str
    ) -> Step:
        homes = [self.data.by_name[scan.scan.slide, home] for scan in scans]
        return ComparePredictions(
            scans=tuple(scan.overview for scan in scans),
            predicted=self._predicted(scans, pipeline),
            at_home=self._predicted(homes, at_home),
            registrations=tuple(
                register(a.overview, b.overview) for a, b in zip(scans, homes, strict=True)
            ),
        )

    def _predicted(self, scans: Sequence[ScanSteps], pipeline: Pipeline) -> Predicted:
        experiment = self.experiment
        overviews = tuple(scan.overview for scan in scans)
        seen = overviews, experiment.margin_px, pipeline.reference, experiment.probe
        if pipeline.trainings and isinstance(head := pipeline.trainings[-1], TrainHead):
            features = self.pipelines().features(overviews, pipeline.reference, experiment.probe)
            return PredictWithHead(*seen, head, experiment.threshold, features)
        if pipeline.trainings:
            return PredictWithNetwork(*seen, pipeline.trainings[-1], experiment.threshold)
        if isinstance(experiment.method, Untrained):
            return PredictUntrained(*seen, experiment.method)
        if lacking := [scan.scan for scan in scans if scan.prediction is None]:
            raise UserError(
                f"method={experiment.groups.method} scores predictions made elsewhere, and "
                f"{lacking[0].place} ({lacking[0].slide} on {lacking[0].scanner}) has none. Give "
                "every scan one in the manifest's `prediction` column."
            )
        return tuple(scan.prediction for scan in scans if scan.prediction)
