"""The optimiser and the `trainer` block, as objects that are made only when a training starts."""

import math
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hydra.utils import instantiate

from scanvar_runner.errors import UserError
from scanvar_runner.plugins import source_digest
from scanvar_runner.training.components import Component, TrainerSettings

_LIBRARIES = ("torch", "pytorch_lightning")  # each result records their versions
_SET_ELSEWHERE = {
    "max_epochs": "budget.epochs",
    "accelerator": "hardware.device",
    "devices": "hardware.device",
    "precision": "hardware.precision",
}


def optimiser_from(config: Any) -> Component:
    optimiser = _component(config, "optimiser")
    if "lr" in optimiser.arguments:
        raise UserError("optimiser.lr cannot be set. Use budget.learning_rate.")
    for name in ("weight_decay", "momentum"):
        value = optimiser.arguments.get(name, 0)
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise UserError(f"optimiser.{name}={value} cannot be used: give a number from 0 up.")
    return optimiser


def trainer_from(config: Any, out: Path) -> TrainerSettings:
    takes = "The trainer block takes callbacks, a logger and a profiler."
    if not isinstance(config, dict):
        raise UserError(f"trainer={config} cannot be used. {takes}")
    for key in config.keys() - {"callbacks", "logger", "profiler"}:
        advice = f"Use {_SET_ELSEWHERE[key]}." if key in _SET_ELSEWHERE else takes
        raise UserError(f"trainer.{key} cannot be set. {advice}")
    callbacks = config.get("callbacks") or {}
    if isinstance(callbacks, list):
        callbacks = dict(enumerate(callbacks))
    if not isinstance(callbacks, dict) or "_target_" in callbacks:
        raise UserError(
            "trainer.callbacks takes a name for each, as in +trainer.callbacks.mine._target_=..., "
            "or choose trainer/callbacks=early_stopping."
        )
    logger, profiler = (
        _component(config[key], f"trainer.{key}") if config.get(key) else None
        for key in ("logger", "profiler")
    )
    given = (_component(one, f"trainer.callbacks.{name}") for name, one in callbacks.items() if one)
    return TrainerSettings(tuple(given), logger, profiler, str(out / "logs" / "lightning"))


def _component(config: Any, key: str) -> Component:
    if not isinstance(config, dict) or not isinstance(config.get("_target_"), str):
        raise UserError(f"{key} needs a class, as in +{key}._target_=package.Class.")
    # Every component is made through a partial, so asking for one changes nothing.
    config = {name: value for name, value in config.items() if name != "_partial_"}
    arguments = {name: value for name, value in config.items() if name != "_target_"}
    return Component(
        config["_target_"],
        arguments,
        source=" ".join(map(source_digest, filter(_is_own, _targets(config)))) or None,
        load=partial(instantiate, config, _partial_=True, _convert_="all"),
    )


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from [str(value["_target_"])] if "_target_" in value else []
        value = [value[name] for name in sorted(value, key=str)]
    for item in value if isinstance(value, list) else []:
        yield from _targets(item)


def _is_own(target: str) -> bool:
    """Told with no import, which would load torch."""
    package = target.partition(".")[0]
    return (
        bool(package)
        and package not in (*_LIBRARIES, *sys.stdlib_module_names)
        and find_spec(package) is not None
    )
