"""From an experiment and a cohort of scans to tasks. Nothing is read or computed here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from scanvar_runner.cohort.problems import listing
from scanvar_runner.errors import LackingData, NotApplicable, UserError
from scanvar_runner.segmentation.methods import Untrained
from scanvar_runner.study.aligning import register
from scanvar_runner.study.cells import Cell, Pipeline, Plan, Table
from scanvar_runner.study.normalising import WITHOUT_PAIRS
from scanvar_runner.study.pairings import (
    Pairing,
    allows,
    pairings,
    refuse_impossible,
    refuse_unknown_folds,
)
from scanvar_runner.study.pipelines import Pipelines
from scanvar_runner.study.predicting import Predicted, PredictUntrained, PredictWithNetwork
from scanvar_runner.study.scan_tasks import CohortTasks, ScanTasks
from scanvar_runner.study.scoring import ComparePredictions, Score
from scanvar_runner.study.settings import Experiment, Request, identify
from scanvar_runner.study.splits import Splits
from scanvar_runner.study.task import Task


class Planner:
    def __init__(self, experiment: Experiment, request: Request, data: CohortTasks) -> None:
        self.experiment, self.request, self.data = experiment, request, data
        self.splits = Splits(data, experiment)
        self.pipelines = cache(partial(Pipelines, experiment, self.splits))

    def plan(self) -> Plan:
        experiment, request, splits = self.experiment, self.request, self.splits
        experiment.refuse_misfit()
        reference = self._reference()
        refuse_impossible(experiment, splits.scanners, request.selection, reference)
        refuse_unknown_folds(splits.folds, request.selection)
        usable, left_out = self._usable(list(pairings(experiment, splits.scanners, reference)))
        cells = [
            c for pairing in usable for fold in splits.folds for c in self._cells(pairing, fold)
        ]
        if splits.are_given:
            experiment = replace(experiment, folds=len(splits.folds), given_folds=True)
        identity = identify(experiment, request.inputs, self.data.cohort.name)
        return Plan(experiment, identity, tuple(cells), left_out)

    def _reference(self) -> str | None:
        """A command that names one source means that scanner as in-domain for all its methods."""
        named = () if "source" in self.request.swept else self.request.selection.source or ()
        return self.request.statistics.reference or (named[0] if len(named) == 1 else None)

    def _usable(self, every: list[Pairing]) -> tuple[list[Pairing], str]:
        """A calibration needs shared slides. Pairs that have none are left out, with the reason."""
        if not (self.experiment.normalisation and self.experiment.normalisation.paired):
            return every, ""
        usable = [p for p in every if self.splits.share_slides(p.source, p.target)]
        need = f"normalisation={self.experiment.groups.normalisation} needs slides on both scanners"
        wanted = [p for p in every if p.partner and p.is_selected(self.request.selection)]
        lacking = [f"{p.source} to {p.target}" for p in wanted if p not in usable]
        if lacking and len(lacking) == len(wanted):
            raise NotApplicable(f"{need}, and these share none. {WITHOUT_PAIRS}")
        return usable, f"{need}, which {listing(lacking)} lack." if lacking else ""

    def _cells(self, pairing: Pairing, fold: int) -> Iterator[Cell]:
        selection = self.request.selection
        selected = pairing.is_selected(selection) and allows(selection.fold, fold)
        held_out = self.splits.held_out(pairing.target, fold)
        wanted: dict[Table, list[ScanTasks]] = {
            "scores": [scan for scan in held_out if scan.truth],
            "consistency": self._to_compare(held_out, pairing),
        }
        judges = []
        if self.request.study and self.request.study.recommend and not self.experiment.probe:
            judges = self.splits.validation(
                self.pipelines().sources(pairing.home), pairing.target, fold
            )
            wanted["validation_scores"] = [scan for scan in judges if scan.truth]
            wanted["validation_consistency"] = self._to_compare(judges, pairing)
        for table, scans in wanted.items():
            if not scans:
                continue
            is_test = not table.startswith("validation")
            hidden = frozenset(scan.scan.patient for scan in judges)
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
                yield Cell(table, pairing, fold, selected, Pipeline(), None)
            else:
                yield Cell(table, pairing, fold, selected, pipeline, goal)

    def _to_compare(self, scans: list[ScanTasks], pairing: Pairing) -> list[ScanTasks]:
        if pairing.target == pairing.home:
            return []
        return [
            tasks
            for tasks in scans
            if (tasks.scan.slide, pairing.home) in self.data.by_name
            and (self.experiment.consistency == "all" or not tasks.truth)
        ]

    def _score(self, scans: list[ScanTasks], pipeline: Pipeline) -> Task:
        return Score(
            truths=tuple(scan.truth for scan in scans if scan.truth),
            predicted=self._predicted(scans, pipeline),
            siblings=tuple(self.data.by_slide[scan.scan.slide] for scan in scans),
        )

    def _compare(
        self, scans: list[ScanTasks], pipeline: Pipeline, at_home: Pipeline, home: str
    ) -> Task:
        homes = [self.data.by_name[scan.scan.slide, home] for scan in scans]
        return ComparePredictions(
            scans=tuple(scan.overview for scan in scans),
            predicted=self._predicted(scans, pipeline),
            at_home=self._predicted(homes, at_home),
            registrations=tuple(
                register(a.overview, b.overview) for a, b in zip(scans, homes, strict=True)
            ),
        )

    def _predicted(self, scans: Sequence[ScanTasks], pipeline: Pipeline) -> Predicted:
        experiment = self.experiment
        overviews = tuple(scan.overview for scan in scans)
        seen = overviews, experiment.margin_px, pipeline.reference, experiment.probe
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
