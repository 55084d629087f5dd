"""Makes what the config names for one training, and refuses what our loop cannot honour."""

import inspect
import io
import logging
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning import callbacks as lightning
from pytorch_lightning.loggers import Logger
from pytorch_lightning.profilers import Profiler

from scanvar_runner.errors import UserError
from scanvar_runner.training.components import Component, TrainerSettings

_SUPPORTED = (
    lightning.EarlyStopping,
    lightning.GradientAccumulationScheduler,
    lightning.LearningRateMonitor,
    lightning.DeviceStatsMonitor,
)
# The loop validates and checkpoints by itself, so Lightning never calls these.
_IDLE_HOOKS = [
    name
    for name in vars(pl.Callback)
    if name.startswith(("on_validation", "on_save_checkpoint", "on_load_checkpoint"))
]
_FUSED = ("torch.optim.Adam", "torch.optim.AdamW")


def make_optimiser(
    optimiser: Component, groups: list[dict[str, Any]], learning_rate: float
) -> torch.optim.Optimizer:
    is_left_to_us = optimiser.arguments.keys().isdisjoint({"fused", "foreach"})
    faster = {"fused": True} if optimiser.target in _FUSED and is_left_to_us else {}
    made = optimiser.make(groups, lr=learning_rate, **faster)
    return _of_kind(made, torch.optim.Optimizer, optimiser)


def make_callbacks(settings: TrainerSettings) -> list[pl.Callback]:
    callbacks = [_of_kind(one.make(), pl.Callback, one) for one in settings.callbacks]
    for callback in callbacks:
        _refuse_unsupported(callback)
    return callbacks


def trainer_arguments(settings: TrainerSettings, name: str) -> dict[str, Any]:
    """For `pl.Trainer`, but for the callbacks. `name` keeps each training's files apart."""
    if not settings.components:
        return {"barebones": True}
    return {
        "logger": _named(settings.logger, Logger, name, ("version", "run_name")) or False,
        "profiler": _named(settings.profiler, Profiler, name, ("filename",)),
        "default_root_dir": Path(settings.folder, name),
        "log_every_n_steps": 1,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }


def try_out(settings: TrainerSettings, optimiser: Component | None = None) -> None:
    """Raise now, once, what would make every training fail."""
    if optimiser:
        make_optimiser(optimiser, [{"params": [torch.zeros(2, 2, requires_grad=True)]}], 1e-3)
    for component in settings.components:
        component.factory()  # a logger is not made, as that may start a run on a server
    for callback in make_callbacks(settings):
        if not is_resumable(callback):
            logging.getLogger(__name__).warning(
                "Warning: %s has no state_dict, so an interrupted training will start again from "
                "its first epoch. Give it one, which may return {}.",
                type(callback).__name__,
            )


def is_resumable(callback: pl.Callback) -> bool:
    """With no `state_dict`, a user's callback may hold something that a checkpoint would lose."""
    return type(callback) in _SUPPORTED or type(callback).state_dict is not pl.Callback.state_dict


def callback_states(callbacks: Iterable[pl.Callback]) -> list[dict[str, Any]]:
    """Each is read back at once, so that a fault shows before an interruption does."""
    states = []
    for callback in callbacks:
        states.append(callback.state_dict())
        content = io.BytesIO()
        try:
            torch.save(states[-1], content)
            torch.load(io.BytesIO(content.getvalue()), map_location="cpu", weights_only=True)
        except (pickle.PickleError, AttributeError, TypeError) as error:
            raise UserError(
                f"The state_dict of {type(callback).__name__} cannot go into a checkpoint. It may "
                "hold tensors, Python's own numbers and text, and lists and dicts of them."
            ) from error
    return states


def _refuse_unsupported(callback: pl.Callback) -> None:
    kind = type(callback)
    for base in kind.__mro__:
        if _is_lightnings(base) and base not in (pl.Callback, *_SUPPORTED):
            raise UserError(
                f"The callback {kind.__name__} cannot be honoured: scanvar-run keeps the best "
                "epoch, checkpoints and shows progress by itself, and must resume exactly. Of "
                f"Lightning's own, it takes {', '.join(one.__name__ for one in _SUPPORTED)}."
            )
    idle = [hook for hook in _IDLE_HOOKS if not _is_lightnings(getattr(kind, hook))]
    if getattr(callback, "_check_on_train_epoch_end", None) is False:
        idle.append("on_validation_end")
    if idle:
        raise UserError(
            f"The callback {kind.__name__} relies on {idle[0]}, which is never called here. Read "
            "trainer.callback_metrics in on_train_epoch_end, and keep state in state_dict."
        )


def _is_lightnings(definition: Any) -> bool:
    return definition.__module__.startswith("pytorch_lightning.")


def _named(component: Component | None, kind: type, name: str, keys: tuple[str, ...]) -> Any:
    """The training's name goes into those of `keys` that the class takes, after any given value."""
    if component is None:
        return None
    takes, given = inspect.signature(component.factory()).parameters, component.arguments
    names = {k: f"{given[k]}-{name}" if given.get(k) else name for k in keys if k in takes}
    return _of_kind(component.make(**names), kind, component)


def _of_kind(made: Any, kind: type, component: Component) -> Any:
    if not isinstance(made, kind):
        package = "torch.optim" if kind is torch.optim.Optimizer else "pytorch_lightning"
        raise UserError(f"{component.target} is no {kind.__name__} of {package}. Name one that is.")
    return made
