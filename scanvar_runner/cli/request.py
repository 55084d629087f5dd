"""From Hydra's config to a checked `Request`."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from scanvar_runner.cli.arguments import LABEL_LISTS
from scanvar_runner.cli.budgets import quicker_budget, register_resolvers
from scanvar_runner.cli.experiments import refuse_other_task, take_experiments, with_twins
from scanvar_runner.cli.studies import refuse_unknown_experiments, study_configs
from scanvar_runner.cli.values import as_list, checked, resolved
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.cohort import CropInputs
from scanvar_runner.study.settings import CropExperiment, Inputs, Request, Selection, Study

_NOT_FOR_CROPS = (
    "regime.",
    "statistics.blocks",
    "statistics.lowest",
    "statistics.found",
    "statistics.false",
    "statistics.reference",
)


def build_request(config: DictConfig, overrides: list[str]) -> Request:
    register_resolvers()
    values = _values(config)
    if values["action"] == "report" and any(o.startswith("statistics.") for o in overrides):
        raise UserError(
            "action=report keeps each experiment's own statistics settings. To change them, "
            "repeat the experiment's command with the new ones; nothing is trained again."
        )
    _refuse_futile(overrides, task := values["task"]["name"])
    study = _study(values.pop("study", None), values.pop("study_file"), task)
    experiments = take_experiments(values, "only")
    if study is not None:
        configs = study_configs(study.pop("experiments", None), overrides)
        experiments = {}
        for name, own in configs.items():
            experiments |= take_experiments(_values(own), name)
        values["study"] = checked(Study, study, "study.")
        refuse_unknown_experiments(values["study"], experiments)
    starts = (e.method.start for e in experiments.values() if isinstance(e, CropExperiment))
    if values.pop("encoder", None) and not any(starts):
        raise UserError("encoder= is for method=vit16_ssl. Choose that, or leave it out.")
    if values["mlflow"]["uri"] == "auto":
        values["mlflow"]["uri"] = os.environ.get("MLFLOW_TRACKING_URI") or None
    chosen = {key: as_list(values.pop(key, "all")) for key in Selection.__annotations__}
    made = {
        "inputs": _crop_inputs(values) if task == CropExperiment.task else _inputs(values),
        "experiments": with_twins(experiments),
        "selection": checked(
            Selection, {k: None if v == ["all"] else v for k, v in chosen.items()}
        ),
        "out": Path(str(values["out"])).expanduser(),
    }
    return checked(Request, {"study": None} | values | made)


def _refuse_futile(overrides: list[str], task: str) -> None:
    for key in (override.partition("=")[0].lstrip("+~") for override in overrides):
        if key.startswith("task."):
            raise UserError(f"{key} cannot be set. Choose a task as in task=mitosis.")
        if task == CropExperiment.task and key.startswith(_NOT_FOR_CROPS):
            raise UserError(f"{key} has no effect with task=mitosis. Leave it out.")


def _values(config: DictConfig) -> dict[str, Any]:
    refuse_other_task(config)
    return resolved(config) | {"quicker_budget": quicker_budget(config)}


def _inputs(values: dict[str, Any]) -> Inputs:
    own = {field.name: values.pop(field.name) for field in fields(Inputs)}
    own["labels"] = {k: as_list(v) if k in LABEL_LISTS else v for k, v in own["labels"].items()}
    if (scanner_file := own["scanner_file"]) is not None:
        own["scanner_file"] = Path(scanner_file).expanduser()
        own["scanner"] = resolved(OmegaConf.merge(_load(scanner_file), own["scanner"]))
    return checked(Inputs, own)


def _crop_inputs(values: dict[str, Any]) -> CropInputs:
    if any([values.pop("scanner"), values.pop("scanner_file")]):
        raise UserError(
            "task=mitosis has no scanner settings. To hold one out, use domain=scanner."
        )
    return checked(CropInputs, {field.name: values.pop(field.name) for field in fields(CropInputs)})


def _study(preset: dict[str, Any] | None, file: str | None, task: str) -> dict[str, Any] | None:
    study = preset if file is None else {"name": "own"} | resolved(_load(file))
    if study and isinstance(by_task := study.pop("by_task", None), dict):
        study["experiments"] = by_task.get(task)
    return study


def _load(path: str) -> DictConfig:
    file = Path(path).expanduser()
    if not file.is_file():
        raise UserError(f"{path} does not exist. Give the path of a YAML file.")
    with file.open("rb") as stream:
        loaded = OmegaConf.load(stream)
    if not isinstance(loaded, DictConfig) or not loaded:
        raise UserError(f"{path} is empty or a list. It must hold `name: value` entries.")
    return loaded
