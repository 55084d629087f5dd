"""A command's cohort of crops."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scanvar_runner.cohort.problems import Problem
from scanvar_runner.engine.runner import Runner
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.cohort import CropCohort, CropInputs
from scanvar_runner.mitosis.inspection import inspect_cuts
from scanvar_runner.mitosis.listing import inspect_crops
from scanvar_runner.mitosis.steps import CropSteps, plan_cutting
from scanvar_runner.mitosis.tables import CASES
from scanvar_runner.options import checked, taken
from scanvar_runner.study.experiment import Experiment
from scanvar_runner.study.request import Demo
from scanvar_runner.study.session import Inspection, Session
from scanvar_runner.views.console import say
from scanvar_runner.views.notices import SYNTHETIC


class CropSession(Session):
    table, unit, demo_name = CASES, "case", "mitosis"
    data: CropSteps

    @staticmethod
    def inputs(values: dict[str, Any], experiments: Mapping[str, Experiment]) -> CropInputs:
        starts = (one.learns and one.method.start for one in experiments.values())
        if values.pop("encoder") and not any(starts):
            raise UserError(
                "encoder= is a checkpoint for method=vit16_ssl. Choose that, or leave it out. "
                "method=encoder takes its model from method.model."
            )
        if any([values.pop("scanner"), values.pop("scanner_file")]):
            raise UserError(
                "task=mitosis has no scanner settings. To hold one out, use domain=scanner."
            )
        return checked(CropInputs, taken(CropInputs, values))

    @staticmethod
    def write_demo(directory: Path, demo: Demo) -> None:
        from scanvar_runner.mitosis.demo import write_demo

        write_demo(directory, demo.slides, demo.seed)

    def list_cohort(self, name: str | None) -> tuple[CropCohort, list[Problem]]:
        return inspect_crops(self.path, name, self.request.inputs)

    def plan_reading(self, cohort: CropCohort) -> CropSteps:
        return plan_cutting(cohort, self.request.inputs, self.cache)

    def inspect(self, runner: Runner) -> Inspection:
        crop_px = max(one.method.crop_px for one in self.request.experiments.values())
        return inspect_cuts(self.data, min(crop_px, self.data.inputs.cut_px), runner, self.problems)

    def write_contact_sheets(self, runner: Runner) -> list[Path]:
        from scanvar_runner.mitosis.contact_sheet import write_crop_sheet

        return write_crop_sheet(self.data, runner)

    def describe(self) -> None:
        if not (cohort := self.data.cohort).parts:
            return
        counts = sum((part.counts for part in cohort.parts), Counter[str]())
        cases = len(self.data.patients)
        images = sum(len(part.sources) for part in cohort.parts)
        say(
            f"Cohort {cohort.name}: {images:,} labelled images of {cases:,} cases, with "
            f"{', '.join(f'{n:,} × {label}' for label, n in sorted(counts.items()))}."
        )
        say(f"Domains: {', '.join(cohort.domains)}.")
        if cohort.synthetic:
            say(str(SYNTHETIC), "yellow")
