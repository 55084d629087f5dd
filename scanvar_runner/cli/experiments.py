"""The experiments that one config stands for: one for each strength of its probe."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from scanvar_runner.cli.budgets import truly_named
from scanvar_runner.cli.components import optimiser_from, trainer_from
from scanvar_runner.cli.values import as_list, built, checked, is_subclass
from scanvar_runner.errors import UserError
from scanvar_runner.mitosis.methods import VisionTransformer
from scanvar_runner.study.settings import CropExperiment, Experiment, Groups

Experiments = dict[str, Experiment | CropExperiment]

_MOST_STRENGTHS = 50


def refuse_other_task(config: DictConfig) -> None:
    """Before the config is resolved, as a method may refer to settings that only its task has."""
    classifies = is_subclass(config.method._target_, VisionTransformer)
    if classifies != (config.task.name == CropExperiment.task):
        task = CropExperiment.task if classifies else Experiment.task
        raise UserError(f"method={config.method.name} is for task={task}, not {config.task.name}.")


def take_experiments(values: dict[str, Any], name: str) -> Experiments:
    """Takes the experiment's own settings out of `values`."""
    task = values.pop("task")
    groups = Groups(**{group.name: values[group.name].pop("name") for group in fields(Groups)})
    kind: Any = CropExperiment if task["name"] == CropExperiment.task else Experiment
    own = _crop_settings(values, groups) if kind is CropExperiment else {}
    own |= {field.name: values.pop(field.name) for field in fields(kind) if field.name in values}
    own["budget"] = truly_named(own["budget"], task["name"])
    # `built` would make these now, and so import torch.
    deferred: dict[str, Any] = {
        "trainer": trainer_from(own.pop("trainer", {}), Path(str(values["out"])).expanduser())
    }
    if "optimiser" in own:
        deferred["optimiser"] = optimiser_from(own.pop("optimiser"))
    probe = own.pop("probe")
    own = {key: built(value, key) for key, value in own.items()} | deferred
    own["precision"] = values["hardware"]["precision"]
    experiments: Experiments = {}
    probes = _by_strength(probe)
    for strength, one in probes.items():
        varied = {"probe": one, "groups": replace(groups, probe=groups.probe + strength)}
        experiments[f"{name} {strength}" if len(probes) > 1 else name] = checked(kind, own | varied)
    return experiments


def with_twins(experiments: Experiments) -> Experiments:
    """A probe's cost is a difference, so the same experiment without it runs too, and first."""
    twins: Experiments = {}
    for name, experiment in experiments.items():
        if experiment.probe:
            twin = replace(experiment, probe=None, groups=replace(experiment.groups, probe="none"))
            if twin not in (*experiments.values(), *twins.values()):
                twins[f"{name} (no probe)"] = twin
    unprobed = {name: one for name, one in experiments.items() if not one.probe}
    return twins | unprobed | experiments


def _by_strength(probe: dict[str, Any]) -> dict[str, Any]:
    if "strength" not in probe:
        return {"": built(probe, "probe")}
    strengths = as_list(probe["strength"])
    if not 0 < len(strengths) <= _MOST_STRENGTHS:
        raise UserError(f"probe.strength takes 1 to {_MOST_STRENGTHS} numbers.")
    probes = (built(probe | {"strength": strength}, "probe") for strength in strengths)
    return {f"{one.strength:g}": one for one in probes}


def _crop_settings(values: dict[str, Any], groups: Groups) -> dict[str, Any]:
    if groups.regime not in ("single", "pooled") or groups.normalisation != "none":
        raise UserError(
            "task=mitosis takes regime=single, or pooled to train on the held-out domain too, "
            "and no normalisation."
        )
    del values["normalisation"]
    pooled = values.pop("regime").get("pooled", False)
    return {"pooled": pooled, "held_out": as_list(values.pop("held_out"))}
