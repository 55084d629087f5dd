"""`action=export`: write a finished experiment's networks as ONNX or `torch.export` files."""

import json
import shlex
import tempfile
from pathlib import Path

from scanvar_runner.actions import steps
from scanvar_runner.errors import UserError
from scanvar_runner.files import write_whole
from scanvar_runner.publish.console import say
from scanvar_runner.publish.results import gather
from scanvar_runner.publish.tables import Table
from scanvar_runner.study.finished import find_finished
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.settings import Request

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


def perform(request: Request) -> None:
    folder = StudyFolder(request.out)
    finished = find_finished(folder, request)
    experiment, budget = finished.experiment, finished.experiment.budget
    if not experiment.learns:
        raise UserError(f"{finished.identity.name} trained no network. Name another experiment.")
    from scanvar_runner.learning.weights import restore
    from scanvar_runner.segmentation.exporting import export

    home = folder.root / "exports" / steps.model_name(finished)
    for member in finished.members:
        weights = folder.store.require(member.weights or "").arrays
        path = home / f"fold-{member.fold}.{request.export_format}"
        with tempfile.TemporaryDirectory() as scratch:
            export(
                restore(experiment.blueprint, weights),
                budget.input_px,
                Path(scratch, path.name),
            )
            write_whole(path, Path(scratch, path.name).read_bytes())
        say(str(path))
    declared = [f"method.path={path}", f"method.input_px={budget.input_px}"]
    declared += ["method.scaling=unit", "method.output=logits"]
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
    write_whole(folds := home / "folds.csv", _folds(folder, finished.identity.name).encode())
    say(f"\nEach has learnt from the slides of all other folds; {folds} lists its own.")
    say("To score the last on those, with the same cohort and scanner settings:")
    say(f"  scanvar-run method=external {shlex.join(declared)} cohort=...")
    if finished.inputs.artefacts != settings.get("artefacts", "remove"):
        say(
            "An earlier release drew its folds, so first copy them to the manifest's `fold` column."
        )
    if experiment.normalisation:
        say(f"The files do not include normalisation={experiment.groups.normalisation}.", "yellow")


def _folds(folder: StudyFolder, name: str) -> str:
    (result,) = (result for result in gather(folder) if result.record.name == name)
    slides = {row["slide"]: row for row in result.tables["scores"] + result.tables["consistency"]}
    return Table("folds", ["slide", "patient", "fold"], slides.values()).csv()
