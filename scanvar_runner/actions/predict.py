"""`action=predict`: apply a finished experiment, or a method that needs none, to new slides."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from scanvar_runner.actions import steps
from scanvar_runner.actions.session import load_scans
from scanvar_runner.analysis.rows import Row
from scanvar_runner.cohort.annotations.tracing import regions
from scanvar_runner.cohort.problems import refuse_on_errors
from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.files import unique, whole_folder
from scanvar_runner.publish.columns import COLUMNS
from scanvar_runner.publish.console import say
from scanvar_runner.publish.names import safe_name
from scanvar_runner.publish.predictions import prediction_files
from scanvar_runner.publish.progress import ProgressDisplay
from scanvar_runner.publish.results import data_label
from scanvar_runner.publish.tables import Table
from scanvar_runner.publish.terminal import SYNTHETIC, show_problems
from scanvar_runner.study import records
from scanvar_runner.study.ensemble import Ensemble
from scanvar_runner.study.finished import Finished, model_to_apply
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.inspection import inspect
from scanvar_runner.study.runner import Runner, thread_count
from scanvar_runner.study.scan_tasks import CohortTasks, ScanTasks, plan_reading
from scanvar_runner.study.settings import Inputs, Request


def perform(request: Request) -> None:
    folder = StudyFolder(request.out)
    finished = model_to_apply(folder, request)
    cohort = load_scans(request, folder)
    assert isinstance(request.inputs, Inputs)
    # Scans are read as the experiment read its own, but for what the command says of scanners.
    spellings = {name: finished.known_as(name) for name in cohort.scanners}
    settings = finished.inputs.scanner
    known = {name: settings[own] for name, own in spellings.items() if own in settings}
    inputs = replace(
        finished.inputs,
        scanner=known | dict(request.inputs.scanner),
        transfer=False,
        check_scans=False,
    )
    bare = tuple(replace(scan, readings=(), prediction=None) for scan in cohort.scans)
    cache = folder.file_cache(f"to predict {cohort.name}")
    data = plan_reading(replace(cohort, scans=bare), inputs, cache, folder)
    ensemble = Ensemble(finished, cohort.scanners, folder.store, request.hardware)
    _describe(finished, max(map(len, ensemble.members.values())), data, folder)

    folder.create()
    cache.save()
    runner = Runner(folder, request.hardware, request.checkpoint_every_s)
    with ProgressDisplay(runner.missing(data.goals)) as display:
        runner.watchers = [display]
        problems = inspect(data, runner).problems
    refuse_on_errors(problems)
    show_problems([problem for problem in problems if problem.place != "cohort"], 10)

    home = folder.root / "predictions" / steps.model_name(finished) / safe_name(cohort.name)
    draft = unique(folder.scratch / "predictions")
    with whole_folder(draft, draft) as files:
        rows = _predict(finished, ensemble, data, inputs, runner, files)
        nodes = [row | node for row in rows for node in row["each_node"]]
        for name, own in ("predictions", rows), ("nodes", nodes):
            (files / f"{name}.csv").write_bytes(Table(name, COLUMNS[name], own).csv().encode())
    say(f"Found {len(nodes)} nodes in {len(rows)} scans: {_settle(draft, home)}")


def _predict(
    finished: Finished,
    ensemble: Ensemble,
    data: CohortTasks,
    inputs: Inputs,
    runner: Runner,
    files: Path,
) -> list[Row]:
    by, budget = finished.identity.name, finished.identity.settings.get("budget", {})
    labels: Row = {"experiment": by, "budget": budget.get("name", ""), "source": finished.source}
    labels |= {"cohort": data.cohort.name, "data": data_label(data.cohort.synthetic)}
    if finished.identity.settings["cohort"]:
        labels |= {"training_data": data_label(finished.synthetic), "folds": len(finished.members)}
    if data.cohort.synthetic or finished.synthetic:
        by += " (synthetic)" if data.cohort.synthetic else " (made on synthetic data)"

    def predict(tasks: ScanTasks) -> Row:
        scan, overview = tasks.scan, tasks.overview.overview(runner)
        frame = tasks.overview.frame_of(overview, runner, finished.experiment.margin_px)
        mask, unnormalised = ensemble.segment(frame, scan.scanner)
        nodes = regions(mask, overview.geometry)
        stem = f"{safe_name(scan.scanner)}/{safe_name(scan.slide)}"
        (files / stem).parent.mkdir(exist_ok=True)
        scanner = inputs.scanner.get(scan.scanner, ScannerSettings())
        for ending, content in prediction_files(overview, mask, nodes, scanner, by):
            (files / f"{stem}{ending}").write_bytes(content)
        return labels | {
            "slide": scan.slide,
            "scanner": scan.scanner,
            "partner": finished.known_as(scan.scanner) if finished.by_scanner else finished.partner,
            "nodes": len(nodes),
            "area_mm2": sum(node.area_mm2 for node in nodes),
            "unnormalised": unnormalised,
            "files": stem,
            "each_node": [
                {"node": n, "area_mm2": node.area_mm2} for n, node in enumerate(nodes, 1)
            ],
        }

    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(predict, data.scans))


def _describe(finished: Finished, models: int, data: CohortTasks, folder: StudyFolder) -> None:
    name, cohort = finished.identity.name, finished.identity.settings["cohort"]
    averaged = f", averaging {models} folds" if models > 1 else ""
    say(f"Predicting with {name}{averaged}.")
    if cohort:
        say(
            f"It works at overview_mpp={finished.inputs.overview_mpp:g}, whatever the command says."
        )
    if finished.synthetic:
        say(f"The experiment ran on {SYNTHETIC}", "yellow")
    met = list(dict.fromkeys(map(finished.known_as, data.cohort.scanners)))
    strangers = [one for one in met if one not in (finished.source, finished.partner)]
    if finished.by_scanner and met != [finished.partner]:
        say(f"Each scanner gets its own correction, and {finished.source} none.")
    elif finished.partner and strangers:
        say(f"It was fitted to {finished.partner}, and now meets {', '.join(strangers)}.", "yellow")
    own = (c.images for c in records.cohorts(folder) if c.name == cohort)
    seen = set(next(own, ())) & {scan.overview.image for scan in data.scans}
    if seen and finished.experiment.learns:
        say(
            f"{len(seen)} of these scans belong to the cohort that it learnt from, so their "
            "predictions say nothing about its accuracy.",
            "yellow",
        )


def _settle(draft: Path, home: Path) -> Path:
    """Never over earlier predictions: someone may have corrected their outlines."""
    home.parent.mkdir(parents=True, exist_ok=True)
    names = (home.with_name(f"{home.name}-{n}") if n > 1 else home for n in itertools.count(1))
    return draft.rename(next(name for name in names if not name.exists()))
