"""Settings of a training. Planning needs them, so nothing here loads torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from scanvar_runner.options import NonNegative, Range, options

if TYPE_CHECKING:
    from torch import nn

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Architecture(Protocol):
    """All that a network is, but for its weights."""

    @property
    def input_px(self) -> int: ...

    @property
    def fits_one_core(self) -> bool:
        """If so, several are trained side by side, and must not use torch's global generator."""

    def build(self, seed: int | None) -> "nn.Module":
        """It takes (n, 3, h, w) RGB in 0-1. With no seed, its weights are about to be replaced."""


@dataclass(frozen=True)
class Epochs:
    """The part of the budget that one training depends on."""

    epochs: int
    learning_rate: float
    batch_size: int


@options
class Augmentation:
    flips: bool
    stain_scale: Range
    brightness_scale: Range
    brightness_shift: NonNegative
