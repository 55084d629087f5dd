"""The paper's U-Net, with batch normalisation."""

import torch
from torch import nn

_LEVELS = 5


class UNet(nn.Module):
    """23 convolutions; at width 32, 7,765,985 weights. Sides must be multiples of 16."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(_LEVELS)]
        self.encoder = nn.ModuleList(map(_block, [3, *widths], widths))
        rising = widths[-2::-1]
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, stride=2) for w in rising)
        self.decoder = nn.ModuleList(_block(2 * w, w) for w in rising)
        self.segmentation_head = nn.Conv2d(width, 1, 1)

    def forward(self, rgb: torch.Tensor) -> torch.Tensor:
        features = 2 * rgb - 1
        skips: list[torch.Tensor] = []
        for block in self.encoder:
            features = block(nn.functional.max_pool2d(features, 2) if skips else features)
            skips.append(features)
        for up, block, skip in zip(self.up, self.decoder, skips[-2::-1], strict=True):
            features = block(torch.cat([skip, up(features)], dim=1))
        return self.segmentation_head(features)


def initialised(network: nn.Module, seed: int) -> nn.Module:
    """PyTorch's usual starting weights, from a generator that no other thread draws from."""
    generator = torch.Generator().manual_seed(seed)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, a=5**0.5, generator=generator)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return network


def _block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
