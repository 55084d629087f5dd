"""`action=export`: write a finished experiment's networks as ONNX or `torch.export` files."""

import json
import shlex
import tempfile
from pathlib import Path

from scanvar_runner.actions.command import Command
from scanvar_runner.errors import UserError
from scanvar_runner.files import write_whole
from scanvar_runner.segmentation.actions.finished import find_finished
from scanvar_runner.segmentation.encoder.settings import EncoderSegmenter
from scanvar_runner.views.console import say
from scanvar_runner.views.snapshot import Snapshot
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


def perform(command: Command) -> None:
    folder, request = command.folder, command.request
    finished = find_finished(folder, request)
    experiment, budget = finished.experiment, finished.experiment.budget
    if not experiment.learns:
        raise UserError(f"{finished.identity.name} trained no network. Name another experiment.")
    if isinstance(experiment.method, EncoderSegmenter):
        raise UserError(
            f"{finished.identity.name} cannot be exported: its head needs each scan's glass, tiles "
            "and views, which are no part of a network. Apply it with action=predict."
        )
    from scanvar_runner.segmentation.exporting import export
    from scanvar_runner.training.weights import restore

    directory = folder.root / "exports" / finished.file_name
    for member in finished.members:
        weights = folder.store.require(member.weights or "").arrays
        path = directory / f"fold-{member.fold}.{request.export_format}"
        with tempfile.TemporaryDirectory() as scratch:
            export(
                restore(experiment.architecture, weights),
                budget.input_px,
                Path(scratch, path.name),
            )
            write_whole(path, Path(scratch, path.name).read_bytes())
        say(str(path))
    declared = [f"method.path={path}", f"method.input_px={budget.input_px}"]
    declared += ["method.scaling=unit", "method.output=logits"]
    declared += ["method.fit=tiles"] if budget.patches else []
    settings = finished.identity.settings
    declared += [f"{name}={settings[name]}" for name in _SHARED] + [f"fold={member.fold}"]
    declared.append(f"artefacts={finished.inputs.artefacts}")
    declared += [] if finished.inputs.check_scans else ["check_scans=false"]
    declared += [
        f"labels.{name}={json.dumps(groups, ensure_ascii=False)}"
        for name, groups in settings["labels"].items()
    ]
    if not experiment.regime.pooled:
        declared.append(f"statistics.reference={finished.source}")
    write_whole(folds := directory / "folds.csv", _folds(command, finished.identity.name).encode())
    say(f"\nEach has learnt from the slides of all other folds; {folds} lists its own.")
    say("To score the last on those, with the same cohort and scanner settings:")
    say(f"  scanvar-run method=external {shlex.join(declared)} cohort=...")
    if finished.inputs.artefacts != settings.get("artefacts", "remove"):
        say(
            "An earlier release drew its folds, so first copy them to the manifest's `fold` column."
        )
    if experiment.normalisation:
        say(f"The files do not include normalisation={experiment.groups.normalisation}.", "yellow")


def _folds(command: Command, name: str) -> str:
    (result,) = (
        result
        for result in Snapshot(command.folder, command.tasks).results
        if result.record.name == name
    )
    slides = {row["slide"]: row for row in result.tables["scores"] + result.tables["consistency"]}
    return Table("folds", "slide patient fold", rows=slides.values()).csv()
