"""The `scanvar-run` entry point."""

import errno
import importlib
import os
import re
import signal
import sys
import traceback
from dataclasses import replace
from types import FrameType
from typing import NoReturn

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from scanvar_runner.cli import sweeps
from scanvar_runner.cli.arguments import as_overrides
from scanvar_runner.errors import UserError


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. No `Exception`, which Hydra would take for the failure of one job."""


def main() -> None:
    sys.argv[1:] = as_overrides(sys.argv[1:])
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that its errors reach us
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    failures: list[str] = []
    messages: list[str] = []
    sweeps.SweepStart.folder = None
    try:
        try:
            hydra.main("pkg://scanvar_runner.conf", "config", version_base="1.3")(job)()
        except Exception as error:
            failures.append(_explained(error))
        folder = sweeps.SweepStart.folder
        messages = sweeps.show_sweep(folder) if folder else []
    except Stopped as stop:
        _exit("Stopped. The same command goes on from here.", 128 + stop.args[0])
    if messages or failures:
        _exit("\n".join(f"Error: {message}" for message in messages + failures))


def job(config: DictConfig) -> None:
    """One Hydra job. Under a launcher this is all that runs in the worker."""
    from scanvar_runner.cli.request import build_request

    settings = HydraConfig.get()
    is_shard = settings.mode == RunMode.MULTIRUN
    try:
        request = build_request(config, list(settings.overrides.task))
        with sweeps.own_gpu(request.hardware, settings) as hardware:
            note = sweeps.note_file(settings) if is_shard else None
            action = importlib.import_module(f"scanvar_runner.actions.{request.action}")
            action.perform(replace(request, hardware=hardware, shard_note=note))
    except Exception as error:  # Hydra would report only the first job that failed
        if is_shard:
            sweeps.leave_error(settings, _explained(error))
        else:
            _exit(f"Error: {_explained(error)}")


def _explained(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, HydraException | OmegaConfBaseException | YAMLError):
        return _config_mistake(error)
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = "Free some space" if full else "Check the path and its permissions"
        return f"{error}. No stored result is damaged. {advice}, then repeat the command."
    return "".join(traceback.format_exception(error))


def _stop(number: int, _: FrameType | None) -> NoReturn:
    raise Stopped(number)


def _config_mistake(error: Exception) -> str:
    text = str(error).partition("\nConfig search path")[0].strip()
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        return f"{group}={option} does not exist. Choose from {', '.join(error.options)}."
    if unknown := re.match(r"Could not override '(.*?)'", text):
        return f"There is no option named {unknown[1]}. `scanvar-run --help` lists them."
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override}. Write options as name=value, with no spaces."
    return "\n".join(line for line in text.splitlines() if "object_type=" not in line)


def _exit(message: str, status: int = 1) -> NoReturn:
    from scanvar_runner.publish.console import errors, say

    say(message, "red", errors)
    sys.exit(status)
