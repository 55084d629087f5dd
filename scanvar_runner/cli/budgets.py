"""The packaged budgets: which one is the default, and whether a run keeps to one."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf

from scanvar_runner.errors import UserError


@cache
def presets(task: str) -> dict[str, Any]:
    """The task's budgets by name, read from our own files, which `--config-dir` cannot replace."""
    folder = files("scanvar_runner.conf") / "budget" / "values"
    own = {name: folder / f"{task}_{name}.yaml" for name in ("quick", "paper", "head")}
    return {n: yaml.safe_load(file.read_text("utf-8")) for n, file in own.items() if file.is_file()}


def truly_named(budget: dict[str, Any], task: str) -> dict[str, Any]:
    """A preset that differs in any value loses the right to its plain name."""
    if budget == presets(task).get(budget["name"], budget):
        return budget
    return budget | {"name": f"{budget['name']}-modified"}


def quicker_budget(config: DictConfig) -> dict[str, Any] | None:
    """What to offer if the run would take days. None if the user has named a budget."""
    is_default = "budget" in config and OmegaConf.is_interpolation(config.budget, "name")
    return presets(config.task.name).get("quick") if is_default else None


def register_resolvers() -> None:
    """Those that `budget=auto` is written in."""
    OmegaConf.register_new_resolver("default_budget", _default_budget, replace=True)
    OmegaConf.register_new_resolver("preset", _preset_value, replace=True)


def _default_budget(cohort: object, method: object = "") -> str:
    if method == "encoder":
        return "head"
    return "quick" if cohort == "demo" else "paper"


def _preset_value(key: str, *, _root_: DictConfig) -> Any:
    name, known = _root_.budget.name, presets(_root_.task.name)
    if name not in known:
        raise UserError(f"budget.name={name} needs budget=quick or budget=paper for its values.")
    return known[name][key]
