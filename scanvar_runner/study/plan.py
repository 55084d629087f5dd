"""From an experiment and a cohort of scans to tasks. Nothing is read or computed here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scanvar_runner.errors import LackingData, UserError
from scanvar_runner.segmentation.methods import Untrained
from scanvar_runner.study.aligning import register
from scanvar_runner.study.cells import Cell, Pipeline, Plan, Table
from scanvar_runner.study.pairings import Pairing, allows, pairings, refuse_impossible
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
        self.pipelines = Pipelines(experiment, self.splits)

    def plan(self) -> Plan:
        experiment, request = self.experiment, self.request
        reference = request.statistics.reference
        refuse_impossible(experiment, self.splits.scanners, request.selection, reference)
        cells = [
            cell
            for pairing in pairings(experiment, self.splits.scanners, reference)
            for fold in range(experiment.folds)
            for cell in self._cells(pairing, fold)
        ]
        identity = identify(experiment, request.inputs, self.data.cohort.name)
        return Plan(experiment, identity, tuple(cells))

    def _cells(self, pairing: Pairing, fold: int) -> Iterator[Cell]:
        selection = self.request.selection
        selected = pairing.is_selected(selection) and allows(selection.fold, fold)
        held_out = self.splits.held_out(pairing.target, fold)
        wanted: dict[Table, list[ScanTasks]] = {
            "scores": [scan for scan in held_out if scan.truth],
            "consistency": self._to_compare(held_out, pairing),
        }
        if self.request.study and self.request.study.recommend and not self.experiment.probe:
            judges = self.splits.validation(pairing.home, pairing.target, fold)
            wanted["validation_scores"] = [scan for scan in judges if scan.truth]
            wanted["validation_consistency"] = self._to_compare(judges, pairing)
        if selected and held_out and self.experiment.needs == "paired scans":
            self.pipelines.of(pairing, fold)  # says so if there are none, cells or no cells
        for table, scans in wanted.items():
            if not scans:
                continue
            try:
                pipeline = self.pipelines.of(pairing, fold)
                is_score = table.endswith("scores")
                goal = (
                    self._score(scans, pipeline)
                    if is_score
                    else self._compare(scans, pipeline, pairing, fold)
                )
            except LackingData:
                if selected:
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
        self, scans: list[ScanTasks], pipeline: Pipeline, pairing: Pairing, fold: int
    ) -> Task:
        homes = [self.data.by_name[scan.scan.slide, pairing.home] for scan in scans]
        at_home = self.pipelines.of(replace(pairing, target=pairing.home), fold)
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
