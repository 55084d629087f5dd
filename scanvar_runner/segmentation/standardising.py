"""A first layer that takes a scanner's white point out of each image."""

import torch
from torch import Tensor, nn

_FAINTEST = 0.1  # a density; a slide that is all but blank is not stretched any further


class Standardised(nn.Module):
    """Shows the network each image as if its glass were white, however much glass it holds.

    If it `stretches`, each channel's density is also divided by the tissue's own. That cancels a
    scanner's contrast, but makes the darkest tissue of any slide look like a node.
    """

    def __init__(self, network: nn.Module, stretches: bool) -> None:
        super().__init__()
        self.network, self.stretches = network, stretches

    @property
    def segmentation_head(self) -> nn.Module:
        return self.network.get_submodule("segmentation_head")

    def forward(self, rgb: Tensor) -> Tensor:
        glass = nn.functional.avg_pool2d(rgb, 4).amax((2, 3), keepdim=True)
        density = (glass.clamp_min(1 / 255) / rgb.clamp_min(1 / 255)).log().clamp_min(0)
        if not self.stretches:
            return self.network(torch.exp(-density))
        # Weighted by the square of density, the mean is that of the well-stained tissue.
        weight = density.mean(1, keepdim=True).square()
        typical = (weight * density).sum((2, 3), keepdim=True) / (
            weight.sum((2, 3), keepdim=True) + 1e-6
        )
        return self.network(torch.exp(-0.8 * density / typical.clamp_min(_FAINTEST)))
