"""`action=export`: a finished experiment's colour maps and networks, each with a card."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scanvar_runner.actions.command import Command
from scanvar_runner.errors import UserError
from scanvar_runner.exports.card import Card, results_named
from scanvar_runner.exports.colour_map import NoSingleMap, write_map
from scanvar_runner.exports.destination import export_folder, exporting
from scanvar_runner.exports.own_model import optional_model
from scanvar_runner.files import write_whole
from scanvar_runner.rows import Row
from scanvar_runner.segmentation.actions.export_map import fit_map
from scanvar_runner.segmentation.actions.export_models import write_networks, write_own_model
from scanvar_runner.segmentation.actions.finished import FinishedExperiment, find_finished
from scanvar_runner.segmentation.encoder.settings import EncoderSegmenter
from scanvar_runner.segmentation.methods import ExternalModel, Network
from scanvar_runner.segmentation.results import tables
from scanvar_runner.study.request import allows
from scanvar_runner.views.chapter import Chapter
from scanvar_runner.views.console import say
from scanvar_runner.views.results import Results
from scanvar_runner.views.table import Table

# With other folds, "its own" fold would hold slides that it has learnt from.
_SHARED = (
    "overview_mpp",
    "transfer",
    "frame",
    "frame_margin_px",
    "threshold",
    "folds",
    "fold_seed",
)
_NO_HEAD = (
    "Its head needs each scan's glass, tiles and views, which are no part of a network. Apply it "
    "with action=predict."
)


def perform(command: Command) -> None:
    finished = find_finished(command.folder, command.request)
    chapter, result = results_named(command, finished.identity.name)
    experiment, has_network = finished.experiment, isinstance(finished.experiment.method, Network)
    mapped = list(_mapped(command, finished, result))
    # The source's own scans are never normalised, and under regime=pooled there is no source.
    needs_plain = not mapped or not (finished.partner or experiment.regime.pooled)
    at_home = replace(finished, partner=finished.source) if experiment.normalisation else finished
    plain_card = _card(at_home, chapter, result)
    if not (mapped or has_network):
        is_head = isinstance(experiment.method, EncoderSegmenter)
        advice = _NO_HEAD if is_head else "Name another experiment, or another partner=."
        raise UserError(f"{result.name} has no network or colour map to export. {advice}")
    try:
        for own in mapped:
            _with_map(command, own, _card(own, chapter, result))
    except NoSingleMap as cause:
        if not has_network:
            raise
        lack = f"{cause} These networks lack it, so the figures on other scanners are not theirs."
        needs_plain, plain_card = True, replace(_card(finished, chapter, result), lacking=[lack])
    if has_network and needs_plain:
        with exporting(_directory(command, finished), plain_card) as files:
            write_networks(command, finished, None, files, plain_card)
    shown = finished if needs_plain else mapped[0]
    name = f"fold-{shown.members[-1].fold}.{command.request.export_format}"
    if (last := _directory(command, shown) / name).exists():
        _show_folds(result, last.with_name("folds.csv"))
        # method=external makes squares itself, so it cannot feed a file that takes whole scans.
        if needs_plain or experiment.budget.patches:
            _show_scoring(shown, last, is_mapped=not needs_plain)


def _mapped(
    command: Command, finished: FinishedExperiment, result: Results
) -> Iterator[FinishedExperiment]:
    """The experiment for each chosen scanner that it recolours."""
    scored = (c for c in result.cells if c["source"] == finished.source and c["reference"])
    chosen = (finished.partner,) if finished.partner else command.request.shard.partner
    targets = list(dict.fromkeys(cell["target"] for cell in scored))
    for partner in (name for name in targets if allows(chosen, name)):
        if finished.by_scanner is None:
            yield replace(finished, partner=partner)
        elif partner in finished.by_scanner:
            yield replace(finished, partner=partner, members=finished.by_scanner[partner])


def _with_map(command: Command, finished: FinishedExperiment, card: Card) -> None:
    fitted, samples = fit_map(command, finished, card.result)
    method, mapped = finished.experiment.method, replace(finished, colour_map=fitted.table)
    with exporting(_directory(command, finished), card) as files:
        write_map(fitted, card.result.record, files, card)
        with optional_model(files, card):
            if isinstance(method, EncoderSegmenter):
                raise UserError(_NO_HEAD)
            if isinstance(method, Network):
                write_networks(command, mapped, samples, files, card)
            elif finished.identity.settings["method"]["kind"] == ExternalModel.__name__:
                write_own_model(command, mapped, samples, files, card)


def _directory(command: Command, finished: FinishedExperiment) -> Path:
    return export_folder(command.folder, finished.identity.name, finished.source, finished.partner)


def _card(finished: FinishedExperiment, chapter: Chapter, result: Results) -> Card:
    source, partner, name = finished.source, finished.partner, result.record.name
    origin = "all annotated scanners" if finished.experiment.regime.pooled else source
    purpose = f"These files are for images from {partner}." if partner else ""
    if finished.experiment.learns:
        purpose = f"The model learnt from {origin}. {purpose}"
    card = Card(chapter, result, purpose.strip())

    def own(table: str) -> list[Row]:
        return [
            row
            for row in chapter.rows(table)
            if row["experiment"] == name
            and (row["source"] == source or finished.experiment.regime.pooled)
            and (not partner or row["target"] in (source, partner))
            and row.get("series") in (None, "", partner)
        ]

    hidden = "Partner", tables.HAUSDORFF.heading
    card.show("Cross-validated scores", tables.SUMMARY, own("summary"), *hidden)
    card.show("With and without the remedy", tables.REMEDIES, own("remedies"))
    card.show(
        "Without annotations", tables.CONSISTENCY_SUMMARY, own("consistency_summary"), *hidden
    )
    return card


def _show_folds(result: Results, folds: Path) -> None:
    slides = {row["slide"]: row for row in result.tables["scores"] + result.tables["consistency"]}
    write_whole(folds, Table("folds", "slide patient fold", rows=slides.values()).csv().encode())
    say(f"\nEach has learnt from the slides of all other folds; {folds} lists its own.")
    say("That file holds slide and patient ids, so leave it out of what you pass on.")


def _show_scoring(finished: FinishedExperiment, last: Path, is_mapped: bool) -> None:
    budget, settings = finished.experiment.budget, finished.identity.settings
    declared = [f"method.path={last}", f"method.input_px={budget.input_px}"]
    declared += ["method.scaling=unit", "method.output=logits"]
    declared += ["method.fit=tiles"] if budget.patches else []
    declared += [f"{name}={settings[name]}" for name in _SHARED]
    declared += [f"fold={finished.members[-1].fold}", f"artefacts={finished.inputs.artefacts}"]
    declared += [] if finished.inputs.check_scans else ["check_scans=false"]
    declared += [
        f"labels.{name}={json.dumps(groups, ensure_ascii=False)}"
        for name, groups in settings["labels"].items()
    ]
    if is_mapped:  # it would recolour the source's scans too
        declared.append(f"target={finished.partner}")
    elif not finished.experiment.regime.pooled:
        declared.append(f"statistics.reference={finished.source}")
    say("To score the last on those, with the same cohort and scanner settings:")
    say(f"  scanvar-run method=external {shlex.join(declared)} cohort=...")
    if finished.inputs.artefacts != settings.get("artefacts", "remove"):
        say(
            "An earlier release drew its folds, so first copy them to the manifest's `fold` column."
        )
