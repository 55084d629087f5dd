"""The losses of a segmentation network. Planning needs them, so torch is loaded late."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scanvar_runner.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

_SMOOTHING_PX = 1  # so that an image with no foreground has a Dice, and a gradient


@dataclass(frozen=True)
class Loss:
    """A weighted sum of binary cross-entropy and one minus the soft Dice."""

    cross_entropy: float = 1.0
    dice: float = 0.0

    def __post_init__(self) -> None:
        weights = self.cross_entropy, self.dice
        if min(weights) < 0 or not 0 < sum(weights) < math.inf:
            raise UserError(
                f"loss.cross_entropy={self.cross_entropy:g} and loss.dice={self.dice:g} cannot be "
                "used: neither may be negative, and one must be positive."
            )

    def __call__(self, logits: "Tensor", foreground: "Tensor", known: "Tensor | None") -> "Tensor":
        """All are (n, h, w). `known` is each pixel's share that is not ignored, or None for all.

        `foreground` is the share of that known part, in 0-1.
        """
        terms = (self.cross_entropy, _cross_entropy), (self.dice, _dice_loss)
        first, *rest = (
            weight * term(logits, foreground, known) for weight, term in terms if weight
        )
        return sum(rest, first)


CROSS_ENTROPY = Loss()


def _cross_entropy(logits: "Tensor", foreground: "Tensor", known: "Tensor | None") -> "Tensor":
    from torch.nn.functional import binary_cross_entropy_with_logits

    if known is None:
        return binary_cross_entropy_with_logits(logits, foreground)
    total = binary_cross_entropy_with_logits(logits, foreground, known, reduction="sum")
    return total / known.sum().clamp_min(1)


def _dice_loss(logits: "Tensor", foreground: "Tensor", known: "Tensor | None") -> "Tensor":
    """For each image by itself, so that the validation loss does not depend on the batches."""
    predicted, weight = logits.sigmoid(), 1 if known is None else known
    overlap = (weight * predicted * foreground).sum((1, 2))
    areas = (weight * (predicted + foreground)).sum((1, 2))
    return 1 - ((2 * overlap + _SMOOTHING_PX) / (areas + _SMOOTHING_PX)).mean()
