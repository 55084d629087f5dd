"""Settings that a recipe shares with its Lightning module. Nothing here loads torch."""

from dataclasses import dataclass

from scanvar_runner.colour.normalisers import MosaicSettings
from scanvar_runner.options import Positive, Range, Share, options
from scanvar_runner.training.settings import Augmentation, Epochs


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
    largest_weight: Positive  # of the reversed gradient

    def phase_starts(self, epochs: int) -> tuple[int, int]:
        """The first epoch of the discriminator alone, and of both together."""
        second = max(1, round(self.network_share * epochs))
        return second, second + max(1, round(self.discriminator_share * epochs))


@options
class MixupSettings:
    augmentation: Augmentation
    concentration_scale: Range
    mosaic: MosaicSettings
