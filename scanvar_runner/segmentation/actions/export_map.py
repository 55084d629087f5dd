"""An experiment's colour map, fitted as its folds fitted theirs, but on every scan that it read."""

from collections.abc import Sequence
from typing import NamedTuple

from scanvar_runner.actions.command import Command
from scanvar_runner.cohort.artefact_kinds import Artefact
from scanvar_runner.cohort.frame import Frame
from scanvar_runner.cohort.overview import Overview
from scanvar_runner.colour.normalisers import Calibration, MosaicNormaliser
from scanvar_runner.engine import needs
from scanvar_runner.engine.step import Place
from scanvar_runner.errors import UserError
from scanvar_runner.exports.colour_map import (
    MOST_SAMPLES,
    FittedMap,
    recolouring,
    refuse_per_scan,
    table_of,
)
from scanvar_runner.exports.fitting import READ_OTHERWISE, fitted
from scanvar_runner.exports.framing import Framing, stain_hue
from scanvar_runner.scans.aligning import register
from scanvar_runner.scans.normalising import (
    NO_FOLD,
    FitCalibration,
    FitMosaic,
    FitReference,
    FitScannerMap,
)
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.scans.stored import stored_overviews, stored_truth
from scanvar_runner.segmentation.actions.finished import FinishedExperiment
from scanvar_runner.views.results import Results
from scanvar_runner.views.wording import evenly


class Samples(NamedTuple):
    """Some of a scanner's scans, on which an exported file is tried."""

    overviews: list[Overview]
    frames: list[Frame]
    framing: Framing


def fit_map(
    command: Command, finished: FinishedExperiment, result: Results
) -> tuple[FittedMap, Samples]:
    """From the colours of `finished.partner`, with some of that scanner's scans."""
    experiment, partner, store = finished.experiment, finished.partner, command.folder.store
    normaliser = experiment.normalisation
    assert normaliser
    refuse_per_scan(normaliser, experiment.groups.normalisation)
    record, upstream = result.record, needs.Needs(command.folder).upstream
    read = stored_overviews(
        store, upstream([record.cells, needs.saved(command.folder, record.name)])
    )
    scans = [scan for scan in read if scan.scan.slide in record.patients]
    own = [scan for scan in scans if scan.scan.scanner == partner]
    measured = next(member.reference for member in finished.members if member.reference)
    step, slides = _on_all(finished, result, measured, own, scans)
    entry = store.record(measured) or {}
    before = entry["version"], entry["settings"]["normaliser"]
    if before != (step.version, step.settings["normaliser"]):
        raise UserError(READ_OTHERWISE)
    with fitted(command, record, [step]) as runner:
        found = runner.load(step)
        overviews = {scan: scan.overview(runner) for scan in evenly(own, MOST_SAMPLES)}
        frames = [s.frame_of(whole, runner, experiment.margin_px) for s, whole in overviews.items()]
        has_white = any(runner.facts(s)["artefacts"][Artefact.WHITE_UNSCANNED.column] for s in own)
    samples = Samples(
        [*overviews.values()], frames, Framing(experiment.margin_px, stain_hue(frames), has_white)
    )
    table = table_of(recolouring(normaliser, found.arrays), frames, finished.source, partner)
    slides, mpp = found.facts.get("slides", slides), finished.inputs.overview_mpp
    return FittedMap(table, found.arrays, frames, slides, mpp), samples


def _on_all(
    finished: FinishedExperiment,
    result: Results,
    measured: str,
    own: Sequence[ReadOverview],
    scans: Sequence[ReadOverview],
) -> tuple[FitReference, int]:
    """The step that is like the `measured` one, and how many slides it learns from."""
    experiment, store = finished.experiment, result.folder.store
    normaliser, place = experiment.normalisation, Place(finished.source, finished.partner, NO_FOLD)
    if isinstance(normaliser, Calibration):
        twins = {scan.scan.slide: scan for scan in scans if scan.scan.scanner == finished.source}
        paired = tuple(scan for scan in own if scan.scan.slide in twins)
        registrations = tuple(register(scan, twins[scan.scan.slide]) for scan in paired)
        return FitCalibration(place, normaliser, None, paired, registrations), len(paired)

    assert isinstance(normaliser, MosaicNormaliser)
    settings = place, normaliser, experiment.margin_px
    # Under regime=pooled, the source stands for several scanners.
    mosaic = store.settings(store.settings(measured).get("source", measured))
    drawn = mosaic["labelled"]
    shown = mosaic["unlabelled"] + [store.settings(key)["of"] for key in drawn]
    sources = {scan.scan.scanner for scan in stored_overviews(store, shown)}
    if drawn:
        scored = (key for _, entry in result.entries for key in entry["settings"].get("truths", ()))
        truths = (stored_truth(store, key) for key in {*drawn, *scored})
        labelled = sorted((t for t in truths if t.of.name[1] in sources), key=lambda t: t.of.name)
        return FitMosaic(*settings, tuple(labelled), (), experiment.seed), len(labelled)
    at_home = tuple(scan for scan in scans if scan.scan.scanner in sources)
    source = FitMosaic(*settings, (), at_home, experiment.seed)
    if not normaliser.fits_each_scanner:
        return source, len(at_home)
    away = FitMosaic(*settings, (), tuple(own), experiment.seed)
    return FitScannerMap(*settings, away, source), len(own)
