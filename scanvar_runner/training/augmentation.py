"""Flips, stain and brightness changes, for a whole batch at once on the device that holds it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from scanvar_runner.colour.density import HED_FROM_RGB, RGB_FROM_HED

if TYPE_CHECKING:
    from scanvar_runner.training.settings import Augmentation


class Augmenter(nn.Module):
    """Images are (n, h, w, 3) floats in 0-255."""

    hed_from_rgb: Tensor
    rgb_from_hed: Tensor

    def __init__(self, settings: Augmentation, generator: torch.Generator) -> None:
        super().__init__()
        self.settings, self.generator = settings, generator
        for name, matrix in ("hed_from_rgb", HED_FROM_RGB), ("rgb_from_hed", RGB_FROM_HED):
            self.register_buffer(name, torch.tensor(matrix, dtype=torch.float32), persistent=False)

    def flip(self, *batches: Tensor) -> tuple[Tensor, ...]:
        """Flip images and their masks together."""
        for axis in (1, 2) if self.settings.flips else ():
            flipped = self.uniform(batches[0], 1, 0, 1)[..., None] < 0.5
            batches = tuple(torch.where(flipped, batch.flip(axis), batch) for batch in batches)
        return batches

    def recolour(self, images: Tensor) -> Tensor:
        # Plain matrix products: scikit-image's rgb2hed clips, so zero strength would not be
        # the identity.
        stains = self.uniform(images, 3, *self.settings.stain_scale)
        mixing = (self.hed_from_rgb * stains) @ self.rgb_from_hed
        light = (torch.log(images.flatten(1, 2).clamp_min(1) / 255) @ mixing).exp_()
        scale = 255 * self.uniform(images, 1, *self.settings.brightness_scale)
        shift = self.settings.brightness_shift * self.uniform(images, 1, -1, 1)
        return light.mul_(scale).add_(shift).clamp_(0, 255).view(images.shape)

    def uniform(self, batch: Tensor, count: int, low: float, high: float) -> Tensor:
        """(n, 1, count) draws: `count` for each image of the batch."""
        draws = torch.empty(len(batch), 1, count, device=batch.device)
        return draws.uniform_(low, high, generator=self.generator)
