"""Settings that a recipe shares with its Lightning module. Nothing here loads torch."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from scanvar_runner.colour.normalisers import MosaicSettings
from scanvar_runner.options import ADDED, NonNegative, Positive, Range, Share, options
from scanvar_runner.training.settings import Augmentation, Epochs

# What a first layer takes out of each image: its white point, or with True its contrast too.
Standardising = bool | Literal["glass"]


@dataclass(frozen=True)
class Schedule(Epochs):
    patience: int
    plateau_factor: float


@options
class AdversarialSettings:
    """Shares are of the budget's epochs and learning rate."""

    augmentation: Augmentation
    network_share: Share
    discriminator_share: Share
    ramp_share: Share
    discriminator_rate_share: Positive
    largest_weight: NonNegative  # of the reversed gradient; 0 turns the adversary off
    # Whether all scanners share a batch, and so its batch-norm statistics, or each has its own.
    batches: Literal["mixed", "separate"] = field(default="mixed", metadata=ADDED)
    pauses: bool = field(default=True, metadata=ADDED)  # the network, during the second phase

    def phase_starts(self, epochs: int) -> tuple[int, int]:
        """The first epoch of the discriminator alone, and of both together."""
        second = max(1, round(self.network_share * epochs))
        return second, second + max(1, round(self.discriminator_share * epochs))


@options
class MixupSettings:
    augmentation: Augmentation
    concentration_scale: Range
    mosaic: MosaicSettings
    # "stains" redraws an image from two stains of mixed hue. "colours" mixes their strength and the
    # glass too, and keeps whatever two stains do not explain.
    mixes: Literal["stains", "colours"] = field(default="stains", metadata=ADDED)
    # The most that the partner has in a mixture; 0 turns the mixing off.
    largest_share: Annotated[NonNegative, Field(le=1)] = field(default=1.0, metadata=ADDED)
