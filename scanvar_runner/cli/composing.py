"""Hydra without its `main`, and its errors in our words."""

import pkgutil
import re
from typing import TYPE_CHECKING

from hydra import compose, initialize_config_module
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import (
    InterpolationResolutionError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)
from yaml import YAMLError

from scanvar_runner.errors import UserError

if TYPE_CHECKING:
    from scanvar_runner.actions.command import Command

ConfigError = (HydraException, OmegaConfBaseException, YAMLError)


def command_from(overrides: list[str]) -> "Command":
    from scanvar_runner.cli.request import build_command

    if any(override.startswith("hydra/launcher") for override in overrides):
        raise UserError("The Python API runs in this process. For a launcher, use scanvar-run -m.")
    try:
        with initialize_config_module("scanvar_runner.conf", version_base="1.3"):
            return build_command(compose("config", overrides), overrides)
    except ConfigError as error:
        raise UserError(config_mistake(error)) from None


def perform(command: "Command") -> None:
    action = command.request.action
    target = command.task.actions.get(action, f"scanvar_runner.actions.{action}:perform")
    pkgutil.resolve_name(target)(command)


def config_mistake(error: Exception) -> str:
    text = str(error).partition("\nConfig search path")[0].strip()
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        return f"{group}={option} does not exist. Choose from {', '.join(error.options)}."
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} must be given. The manual lists its choices."
    if isinstance(error, InterpolationResolutionError) and text.startswith(UserError.__name__):
        return text.partition(": ")[2].splitlines()[0]
    if unknown := re.match(r"Could not override '(.*?)'", text):
        if unknown[1].startswith("task.budgets"):
            return f"There is no option named {unknown[1]}. Change a budget as in budget.epochs=50."
        return f"There is no option named {unknown[1]}. With task= and method=, --help lists them."
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override}. Write options as name=value, with no spaces."
    return "\n".join(line for line in text.splitlines() if "object_type=" not in line)
