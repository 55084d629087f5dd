"""A finished experiment, taken out of the study folder to be used on other slides."""

from dataclasses import dataclass, fields
from typing import Any

from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.methods import ExternalModel, GivenMasks
from scanvar_runner.study import records
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import from_plain, plain
from scanvar_runner.study.pairings import allows
from scanvar_runner.study.records import ExperimentRecord
from scanvar_runner.study.settings import Experiment, Inputs, Request


@dataclass(frozen=True)
class Member:
    """What one fold fitted, as keys of the store."""

    fold: int
    weights: str | None
    reference: str | None


@dataclass(frozen=True)
class Finished:
    record: ExperimentRecord
    experiment: Experiment
    inputs: Inputs
    source: str
    partner: str
    members: tuple[Member, ...]


def find_finished(folder: StudyFolder, request: Request) -> Finished:
    record = _named(folder, request.experiment)
    settings = dict(record.settings)
    if settings["method"]["kind"] == ExternalModel.__name__:
        settings["method"] = _same_model(settings["method"], request)
    names = (field.name for field in fields(Experiment))
    experiment = Experiment(**{n: from_plain(settings[n]) for n in names})
    inputs = Inputs(**{name: settings[name] for name in settings.keys() & Inputs.__annotations__})
    if isinstance(experiment.method, GivenMasks):
        raise UserError(f"{record.name} only scored masks made elsewhere. Name another experiment.")

    cells = records.asked_cells(folder, record)
    source = _one_of("source", request.selection.source, [cell["source"] for cell in cells])
    cells = [cell for cell in cells if cell["source"] == source]
    # Before it is adapted, a model is its own scanner's.
    has_partners = any(cell["partner"] for cell in cells)
    partners = [cell["partner"] or (source if has_partners else "") for cell in cells]
    partner = _one_of("partner", request.selection.partner, partners)
    cells = [cell for cell, own in zip(cells, partners, strict=True) if own == partner]

    members = [_member(fold, own) for (fold,), own in grouped(cells, "fold").items()]
    members = [member for member in members if allows(request.selection.fold, member.fold)]
    if not members:
        raise UserError(f"{record.name} was not run on that fold. Leave fold= out.")
    for member in members:
        keys = filter(None, (member.weights, member.reference))
        lacks_reference = experiment.normalisation and not member.reference and partner != source
        if lacks_reference or not all(map(folder.store.record, keys)):
            raise UserError(
                f"Fold {member.fold} of {record.name} is not finished for other scanners. Repeat "
                "its command, or choose finished folds with fold=."
            )
    return Finished(record, experiment, inputs, source, partner, tuple(members))


def _named(folder: StudyFolder, name: str | None) -> ExperimentRecord:
    known = [r for r in records.experiments(folder) if not (r.classifies or r.settings["probe"])]
    if not known:
        raise UserError(
            f"{folder.root} holds no experiment that segments. Run one, or give another out=."
        )
    matching = [record for record in known if name and record.name.startswith(name)]
    # `unet-single` also starts the names of its normalised experiments.
    whole = [r for r in matching if r.name.startswith(f"{name}-{r.settings['budget']['name']}-")]
    matching = whole or matching
    if len(matching) != 1:
        names = ", ".join(record.name for record in matching or known)
        cause = f"{len(matching) or 'No'} experiments start with {name}. " if name else ""
        raise UserError(f"{cause}Give experiment= a name or its start. Choose from {names}.")
    return matching[0]


def _one_of(key: str, chosen: tuple[str, ...] | None, offered: list[str]) -> str:
    names = [name for name in dict.fromkeys(offered) if not name or allows(chosen, name)]
    if len(names) != 1:
        raise UserError(f"Name one with {key}=. Choose from {', '.join(dict.fromkeys(offered))}.")
    return names[0]


def _member(fold: int, cells: list[Row]) -> Member:
    weights = next((cell["weights"][-1] for cell in cells if cell["weights"]), None)
    return Member(fold, weights, next(filter(None, (cell["reference"] for cell in cells)), None))


def _same_model(recorded: dict[str, Any], request: Request) -> object:
    """The folder knows an external model by its content, not by where it lies."""
    for experiment in request.experiments.values():
        if plain(experiment.method) == recorded:
            return experiment.method
    raise UserError(
        "That experiment audited an external model. Give the same file and the same method= "
        "settings again."
    )
