"""Segmenters as files. One that holds a colour map is kept only if it gives the product's masks."""

from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import onnx
from scipy.special import expit

from scanvar_runner.actions.command import Command
from scanvar_runner.cohort.artefact_kinds import Artefact
from scanvar_runner.cohort.frame import Frame
from scanvar_runner.cohort.overview import Overview
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.errors import UserError
from scanvar_runner.exports.card import Card
from scanvar_runner.exports.onnx_graph import Maps, Square
from scanvar_runner.exports.own_model import ask_for_model, describe_model, with_table
from scanvar_runner.segmentation import external
from scanvar_runner.segmentation.actions.ensemble import Ensemble
from scanvar_runner.segmentation.actions.export_map import Samples
from scanvar_runner.segmentation.actions.finished import FinishedExperiment, Member
from scanvar_runner.segmentation.methods import ExternalModel
from scanvar_runner.views.wording import counted, listed

_LEAST_DICE = 0.99
_LEAST_RAW_DICE = 0.98  # a frame that is found a pixel off already costs a small network 0.01
_FITTING = {
    "pad": "shrunk by averaging, centred in the square and padded with the colour of its glass",
    "stretch": "resized to the square by averaging",
    "tiles": "cut into half-overlapping squares, whose outputs are blended",
}


class _Overlap(NamedTuple):
    shared_px: int
    marked_px: int  # in one mask plus those in the other

    @property
    def dice(self) -> float:
        return 2 * self.shared_px / self.marked_px if self.marked_px else 1.0


def write_networks(
    command: Command, finished: FinishedExperiment, samples: Samples | None, files: Path, card: Card
) -> None:
    """One for each fold. If there is a `finished.colour_map`, there are samples to try it on."""
    from scanvar_runner.segmentation.exporting import export
    from scanvar_runner.training.weights import restore

    experiment, table, request = finished.experiment, finished.colour_map, command.request
    side_px, in_patches = experiment.budget.input_px, bool(experiment.budget.patches)
    framing, overlaps = samples.framing if samples and not in_patches else None, []
    takes_scans = framing is not None
    for member in finished.members:
        weights = command.folder.store.require(member.weights or "").arrays
        path = files / f"fold-{member.fold}.{request.export_format}"
        export(restore(experiment.architecture, weights), side_px, path, table, framing)
        if samples:
            model = ExternalModel(
                path=path,
                scaling="unit",
                input_px=side_px,
                output="logits",
                foreground=None,
                fit="tiles",
                threshold=experiment.threshold,
                margin_px=0,
            )
            overlaps.append(_overlaps(command, finished, member, model, samples, takes_scans))
    folds = listed(str(member.fold) for member in finished.members)
    holds = [f"The network of fold N, where N is {folds}."]
    if experiment.regime.adaptation and finished.partner != finished.source:
        part = "weights" if experiment.regime.adaptation.labelled else "batch-norm statistics"
        holds.append(f"It has the {part} that were adapted to {finished.partner}.")
    if table:
        holds.append(f"The exact map is built in. {_agreement(overlaps, takes_scans)}")
    card.files[f"fold-N.{request.export_format}"] = " ".join(holds)
    sides = "height, width" if takes_scans else f"{side_px}, {side_px}"
    card.feeding += [
        f"A network takes (1, 3, {sides}) float32 RGB from 0 to 1, and gives logits of that size. "
        f"An object is where their sigmoid is over {experiment.threshold:g}."
        + " Do not apply the map yourself as well."
        * bool(table),
        _preparation(finished, "tiles" if in_patches else "pad", takes_scans),
    ]
    card.limits.append(
        "Each network was scored alone, on the slides that it did not learn from. An average of "
        "the folds has not been scored."
    )


def write_own_model(
    command: Command, finished: FinishedExperiment, samples: Samples, files: Path, card: Card
) -> None:
    if not isinstance(method := finished.experiment.method, ExternalModel):
        raise ask_for_model(finished.identity.settings["method"])
    assert finished.colour_map
    # An unpadded network sees the square in several tiles, so its caller has to make the square.
    hardware, square = command.request.hardware, None
    if external.field_px(method, hardware) == method.input_px and method.fit != "tiles":
        channels, map_px, _ = external.map_shape(method, hardware)
        maps = Maps(map_px, method.output, channels, method.foreground)
        square = Square(method.input_px, method.fit, samples.framing, maps)
    model = with_table(method, finished.colour_map, files, square)
    gives_logits = method.output in ("logits", "multilabel")
    if square:
        name = method.output_name or onnx.load(model.path, "protobuf", False).graph.output[0].name
        kind: Any = "logits" if gives_logits else "probabilities"
        model = replace(model, output=kind, foreground=None, output_name=name)
    overlaps = _overlaps(command, finished, finished.members[0], model, samples, bool(square))
    agreement = _agreement([overlaps], bool(square))
    describe_model(model, None if square else model.input_px, agreement, card)
    card.feeding.append(_preparation(finished, model.fit, bool(square)))
    if square:
        card.feeding.append(
            f"Its output '{model.output_name}' is one map of the object's {model.output}, at the "
            f"size of the input. An object is where {'their sigmoid' if gives_logits else 'it'} is "
            f"over {model.threshold:g}."
        )


def _whole(model: ExternalModel, hardware: Hardware, overview: Overview) -> np.ndarray:
    """The mask from a file that is given a scan as it was recorded, with nothing painted over."""
    rgb = overview.recorded()
    rgb[overview.artefacts == int(Artefact.WHITE_UNSCANNED)] = 255
    rgb[overview.artefacts == int(Artefact.BLACK_UNSCANNED)] = 0
    (plane,) = model.run(rgb[None], hardware)[0]
    return (expit(plane) if model.output == "logits" else plane) > model.threshold


def _overlaps(
    command: Command,
    finished: FinishedExperiment,
    member: Member,
    model: ExternalModel,
    samples: Samples,
    takes_scans: bool,
) -> list[_Overlap]:
    """For each scan, between a file's mask and the one that `action=predict` gives."""
    hardware, partner = command.request.hardware, finished.partner
    alone = replace(finished, members=(member,), by_scanner=None)
    ensemble = Ensemble(alone, [partner], command.folder.store, hardware)

    def overlap(overview: Overview, frame: Frame) -> _Overlap:
        inside = ensemble.segment(frame, partner)[0]
        outside = (
            _whole(model, hardware, overview)
            if takes_scans
            else frame.paste(model.segment_on(hardware, frame))
        )
        marked = np.count_nonzero(inside) + np.count_nonzero(outside)
        return _Overlap(int(np.count_nonzero(inside & outside)), int(marked))

    return list(map(overlap, samples.overviews, samples.frames))


def _agreement(folds: list[list[_Overlap]], takes_scans: bool) -> str:
    """On raw scans, one with a stray frame must not outweigh the rest. Prepared ones all count."""
    if takes_scans:
        kind, usual = "median", min(median(scan.dice for scan in own) for own in folds)
    else:
        kind, usual = "pooled", min(_Overlap(*np.sum(own, 0)).dice for own in folds)
    worst = min(scan.dice for own in folds for scan in own)
    found = f"a {kind} Dice of {usual:.3f}, and {worst:.3f} on the worst"
    if usual < (_LEAST_RAW_DICE if takes_scans else _LEAST_DICE):
        remedy = (
            "Run the experiment with frame=scan artefacts=keep, which a file follows more closely."
            if takes_scans
            else "Apply the map to the whole scan first, and then the model that has none."
        )
        raise UserError(
            f"With the map built in, its masks match scanvar-run's only to {found}. {remedy}"
        )
    scans = counted(len(folds[0]), "raw scan" if takes_scans else "prepared scan")
    return f"On {scans}, its masks agreed with scanvar-run's to {found}."


def _preparation(finished: FinishedExperiment, fit: str, takes_scans: bool) -> str:
    margin_px, inputs = finished.experiment.margin_px, finished.inputs
    cut = "all that was scanned" if margin_px is None else f"the tissue and {margin_px} px more"
    removes = inputs.artefacts == "remove"
    start = f"Take the overview at {inputs.overview_mpp:g} µm per pixel"
    if takes_scans:
        ink = " The experiment also painted over ink, which the file does not." * removes
        return (
            f"{start}, and feed it whole. Within the file it is cut to {cut}, recoloured, and then "
            f"{_FITTING[fit]}.{ink}"
        )
    return (
        f"{start}, and cut it to {cut}. Paint over unscanned areas"
        f"{', ink and coverslip edges' * removes}. The file does neither, and gives other masks "
        f"without that. It must then be {_FITTING[fit]}."
    )
