"""The small network between an encoder's features and a mask."""

from collections.abc import Mapping

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scanvar_runner.segmentation.encoder.features import POINTS, FrameFeatures

_USUAL_DENSITY = 0.5
_ROWS_AT_ONCE = 16


class Head(nn.Module):
    """Mixes each cell with its neighbours, and gives each quarter of it a linear rule on colour.

    The rule is applied at points that are finer than the cells, so an outline follows the tissue.
    """

    mean: Tensor
    sd: Tensor
    gain: Tensor  # of the densities; 1 until it is adapted to another scanner

    def __init__(self, channels: int, width: int, seed: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("sd", torch.ones(channels))
        self.register_buffer("gain", torch.ones(3))
        self.narrow = nn.Linear(channels, width)
        self.context = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=reach, dilation=reach, groups=width),
                nn.Conv2d(width, width, 1),
                nn.GELU(),
            )
            for reach in (1, 2)
        )
        self.rules = nn.Sequential(nn.Conv2d(width, 4 * 2 * 2, 1), nn.PixelShuffle(2))
        # As torch would, but heads are made side by side and cannot share its generator.
        generator = torch.Generator().manual_seed(seed)
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                bound = layer.weight[0].numel() ** -0.5
                for parameter in layer.parameters():
                    nn.init.uniform_(parameter, -bound, bound, generator)

    def standardised(self, grid: np.ndarray) -> Tensor:
        return (torch.from_numpy(grid).to(self.mean) - self.mean) / self.sd

    def forward(self, grid: Tensor, density: Tensor) -> Tensor:
        """Logits at the points, from batches of standardised features and of densities."""
        return self.decide(self.narrow(grid), density)

    def decide(self, narrowed: Tensor, density: Tensor) -> Tensor:
        cells = functional.gelu(narrowed).permute(0, 3, 1, 2)
        for block in self.context:
            cells = cells + block(cells)
        rules = self.rules(cells).float().contiguous()
        rules = functional.interpolate(rules, scale_factor=POINTS // 2, mode="bilinear")
        colour = (density * self.gain - _USUAL_DENSITY).permute(0, 3, 1, 2)
        return rules[:, 0] + (rules[:, 1:] * colour).sum(1)


def restored(weights: Mapping[str, np.ndarray]) -> Head:
    width, channels = weights["narrow.weight"].shape
    head = Head(channels, width, seed=0)
    head.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return head.eval()


@torch.inference_mode()
def probabilities(head: Head, features: FrameFeatures, shape: tuple[int, ...]) -> np.ndarray:
    """The chance of foreground at each pixel of a frame of this shape."""
    starts = range(0, len(features.grid), _ROWS_AT_ONCE)
    rows = (head.standardised(features.grid[start : start + _ROWS_AT_ONCE]) for start in starts)
    narrowed = torch.cat([head.narrow(part) for part in rows])
    logits = head.decide(narrowed[None], torch.from_numpy(features.density).to(narrowed)[None])
    fine = cv2.resize(logits[0].cpu().numpy(), features.size_px[::-1])[: shape[0], : shape[1]]
    return torch.from_numpy(fine).sigmoid().numpy()
