"""What any training is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.training.components import ADAM, PLAIN_TRAINER, Component, TrainerSettings
from scanvar_runner.training.losses import CROSS_ENTROPY, Loss

if TYPE_CHECKING:
    from torch import nn

    from scanvar_runner.training.settings import Epochs

Curves = list[dict[str, float]]  # one entry per finished epoch


@dataclass(frozen=True)
class TrainingJob:
    """A network with its first weights, and how to train it. It takes `input_px` squares."""

    network: nn.Module
    input_px: int
    schedule: Epochs
    seed: int
    hardware: Hardware
    checkpoint: Path  # where unfinished work is kept; if it is there, training goes on from it
    checkpoint_every_s: float
    on_step: Callable[[], None]  # may raise, to stop the training
    on_epoch: Callable[[Curves], None]
    _: KW_ONLY
    name: str = "training"  # for the files of a logger and a profiler
    trainer: TrainerSettings = PLAIN_TRAINER
    loss: Loss = CROSS_ENTROPY  # for segmentation, as is the optimiser
    optimiser: Component = ADAM


@dataclass(frozen=True)
class Trained:
    """The `state_dict` to keep, as arrays, and each epoch's `validation_loss` and others."""

    weights: dict[str, np.ndarray]
    curves: Curves
    best_epoch: int
    resumed_at_epoch: int  # 0 if it ran unbroken
