"""A study is a list of named experiments, each written as the overrides that would run it."""

import json
from collections.abc import Collection
from typing import Any

from hydra import compose
from omegaconf import DictConfig, OmegaConf

from scanvar_runner.errors import UserError
from scanvar_runner.study.request import StudySettings

_GROUPS = ("method", "regime", "normalisation", "probe", "loss", "optimiser")
_WITH_SETTINGS = (*_GROUPS, "budget")


def study_configs(experiments: Any, overrides: list[str]) -> dict[str, DictConfig]:
    """Each experiment's config: the command's overrides, and then the experiment's own."""
    entries = list(experiments.values()) if isinstance(experiments, dict) else []
    if not entries or not all(isinstance(entry, dict) for entry in entries):
        raise UserError(
            "A study needs `experiments`, each with a name and its overrides, as in "
            "`baseline: {regime: single}`."
        )
    given = {override.partition("=")[0].lstrip("+~"): override for override in overrides}
    # An experiment that names no method takes the command's, so one study serves any network.
    for key in given.keys() & {key for entry in entries for key in entry} - {"method"}:
        raise UserError(
            f"The study sets {key} itself. Leave {given[key]} out, or run it without study=."
        )
    configs = {str(name): _config(entry, given) for name, entry in experiments.items()}
    for key in (key for key in given if not any(_has(config, key) for config in configs.values())):
        if key.partition(".")[0] in _WITH_SETTINGS and "." in key and given[key][0] != "~":
            raise UserError(f"No experiment of the study has a setting {key}. Leave it out.")
    return configs


def refuse_unknown_experiments(study: StudySettings, names: Collection[str]) -> None:
    for title, table in (study.tables or {}).items():
        if unknown := [name for name in table.experiments if name not in names]:
            raise UserError(
                f"The study's table {title} lists {unknown[0]}, which is not among its "
                f"experiments: {', '.join(names)}."
            )


def _config(entry: dict[str, Any], given: dict[str, str]) -> DictConfig:
    own = [f"{key}={v if key in _GROUPS else json.dumps(v)}" for key, v in entry.items()]
    # Settings within a group that the experiment chooses apply only if its option has them.
    doubtful = {key for key in given if key.partition(".")[0] in entry}
    certain = [override for key, override in given.items() if key not in doubtful]
    config = compose("config", certain + own)
    known = [
        given[key]
        for key in sorted(doubtful)
        if _has(config, key.rpartition(".")[0] if given[key].startswith("+") else key)
        and key not in entry
    ]
    return compose("config", certain + own + known) if known else config


def _has(config: DictConfig, key: str) -> bool:
    """Even if its value is null or still to be given."""
    parent, _, name = key.rpartition(".")
    group = OmegaConf.select(config, parent) if parent else config
    return isinstance(group, DictConfig) and name in group.keys()  # noqa: SIM118
