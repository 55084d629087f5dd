"""A command's cohort, of either task: listing it, describing it and reading it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from scanvar_runner.cohort.listing.manifest import inspect_cohort
from scanvar_runner.cohort.problems import Problem, refuse_on_errors
from scanvar_runner.cohort.scan import Cohort
from scanvar_runner.files import whole_folder
from scanvar_runner.mitosis.cohort import CropInputs
from scanvar_runner.mitosis.listing import inspect_crops
from scanvar_runner.publish import terminal
from scanvar_runner.publish.console import say
from scanvar_runner.study import records
from scanvar_runner.study.cache import Cache
from scanvar_runner.study.crop_inspection import inspect_cuts
from scanvar_runner.study.crop_tasks import CropTasks, plan_cutting
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.inspection import Inspection, inspect
from scanvar_runner.study.runner import Runner
from scanvar_runner.study.scan_tasks import CohortTasks, plan_reading
from scanvar_runner.study.screening import pairing_checks, screen
from scanvar_runner.study.settings import CropExperiment, Inputs, Request
from scanvar_runner.study.sweep import Data
from scanvar_runner.study.task import Task
from scanvar_runner.study.versions import Version, of_files, of_large_slides

MOST_WARNINGS = 10


@dataclass(frozen=True)
class Session:
    """A cohort, and the folder that its results go to."""

    request: Request
    folder: StudyFolder
    path: Path
    data: Data
    cache: Cache
    listing_problems: list[Problem]

    @property
    def scans(self) -> CohortTasks:
        """For actions that only segmentation has."""
        assert isinstance(self.data, CohortTasks)
        return self.data

    @property
    def checks(self) -> list[Task]:
        """All that `inspect` computes."""
        pairs = [] if isinstance(self.data, CropTasks) else pairing_checks(self.data)
        return [*self.data.goals, *pairs]

    def settled(self) -> Data:
        """Less the slides and the transfers of outlines that are known by now to be unsound."""
        if isinstance(data := self.data, CropTasks):
            return data
        found = screen(data, self.folder.store)
        if found.patients:
            assert isinstance(self.request.inputs, Inputs)
            scans = tuple(
                replace(scan, patient=found.patients.get(scan.patient, scan.patient))
                for scan in data.cohort.scans
            )
            cohort = replace(data.cohort, scans=scans)
            data = plan_reading(cohort, self.request.inputs, self.cache, None)
        if found.left_out and not any(problem.is_error for problem in found.problems):
            data = data.without(found.left_out)
        has_transfers = any(scan.transfer for scan in data.scans)
        return data.without_failed_transfers(self.folder.store) if has_transfers else data

    def versions(self) -> list[Version]:
        """Of the files that all its experiments use."""
        inputs = self.request.inputs
        slides = of_large_slides(self.scans, inputs) if isinstance(inputs, Inputs) else []
        return [*of_files(inputs), *slides]

    def runner(self) -> Runner:
        self.folder.create()
        self.cache.save()
        return Runner(self.folder, self.request.hardware, self.request.checkpoint_every_s)

    def inspect(self, runner: Runner) -> Inspection:
        if isinstance(self.data, CropTasks):
            own = (e for e in self.request.experiments.values() if isinstance(e, CropExperiment))
            crop_px = min(max(e.method.crop_px for e in own), self.data.inputs.cut_px)
            return inspect_cuts(self.data, crop_px, runner, self.listing_problems)
        return inspect(self.data, runner, self.listing_problems)

    def describe(self) -> None:
        if isinstance(self.data, CropTasks):
            _describe_crops(self.data)
        else:
            _describe_scans(self.data)


def open_session(request: Request, refuses: bool = True) -> Session:
    """If it `refuses`, an error in the cohort's listing ends the command."""
    folder = StudyFolder(request.out)
    path, name = _locate(request, folder)
    data: Data
    cache = folder.file_cache(name or str(path))
    if isinstance(request.inputs, CropInputs):
        crops, problems = inspect_crops(path, name, request.inputs)
        _vet(problems if refuses else [])
        data = plan_cutting(crops, request.inputs, cache)
    else:
        cohort, problems = inspect_cohort(path, name)
        _vet(problems if refuses else [])
        is_kept = request.action != "plan" or folder.exists
        data = plan_reading(cohort, request.inputs, cache, folder if is_kept else None)
    records.refuse_other_cohort(folder, data, path)
    return Session(request, folder, path, data, cache, problems)


def load_scans(request: Request, folder: StudyFolder) -> Cohort:
    """A cohort that the folder need not remember."""
    cohort, problems = inspect_cohort(*_locate(request, folder))
    _vet(problems)
    return cohort


def _vet(problems: Sequence[Problem]) -> None:
    refuse_on_errors(problems)
    terminal.show_problems(problems, MOST_WARNINGS)


def _locate(request: Request, folder: StudyFolder) -> tuple[Path, str | None]:
    """The cohort's path and any name that it was given. A demo is written on first use."""
    if request.cohort != "demo":
        return Path(request.cohort).expanduser(), request.cohort_name
    has_crops = isinstance(request.inputs, CropInputs)
    kind = "mitosis" if has_crops else "demo"
    name = f"synthetic-{kind}-{request.demo.slides}-seed-{request.demo.seed}"
    if not (home := folder.root / name).exists():
        if has_crops:
            from scanvar_runner.mitosis.demo import write_demo
        else:
            from scanvar_runner.cohort.demo.writer import write_demo

        folder.create()
        with whole_folder(home, folder.scratch / name) as files:
            write_demo(files, request.demo.slides, request.demo.seed)
    return home if has_crops else home / "cohort.csv", request.cohort_name or name


def _describe_crops(data: CropTasks) -> None:
    if not (cohort := data.cohort).parts:
        return
    counts = sum((part.counts for part in cohort.parts), Counter[str]())
    images = sum(len(part.sources) for part in cohort.parts)
    say(
        f"Cohort {cohort.name}: {images:,} labelled images of {len(data.patients):,} cases, with "
        f"{', '.join(f'{n:,} × {label}' for label, n in sorted(counts.items()))}."
    )
    say(f"Domains: {', '.join(cohort.domains)}.")
    if cohort.synthetic:
        say(terminal.SYNTHETIC, "yellow")


def _describe_scans(data: CohortTasks) -> None:
    cohort = data.cohort
    slides, patients = ({getattr(s, name) for s in cohort.scans} for name in ("slide", "patient"))
    say(
        f"Cohort {cohort.name}: {len(cohort.scans)} scans of {len(slides)} slides from "
        f"{len(patients)} patients, on {', '.join(cohort.scanners)}."
    )
    if cohort.synthetic:
        say(terminal.SYNTHETIC, "yellow")
    if not cohort.has_patients:
        say("No patient ids were given, so each slide counts as its own patient.", "yellow")
    for decision in data.decisions:
        say(decision)
    sharing = {s.scanner for s in cohort.scans if len(data.by_slide[s.slide]) > 1}
    if len(cohort.scanners) > 1 and (apart := [s for s in cohort.scanners if s not in sharing]):
        who = (
            f"No other scanner has the slides of {', '.join(apart)}"
            if sharing
            else "The scanners share no slides"
        )
        say(f"{who}, so these comparisons are unpaired.")
    if carried := sum(bool(scan.transfer) for scan in data.scans):
        say(f"{carried} scans take outlines transferred from another scanner.", "yellow")
    if bare := sum(not scan.truth for scan in data.scans):
        say(f"{bare} scans have no annotation, so only their consistency is judged.", "yellow")
    judged = {s.scan.scanner for s in data.scans if s.truth or len(data.by_slide[s.scan.slide]) > 1}
    for scanner in (name for name in cohort.scanners if name not in judged):
        say(
            f"Nothing can be said of {scanner}: it has no annotations, and no slide in common with "
            "another scanner. action=predict can still segment its slides.",
            "yellow",
        )
