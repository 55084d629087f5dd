"""One vector for a crop, from the features of its patches."""

import torch
from torch import Tensor


def centre_pooled(grid: Tensor, crop_px: int, focus_px: float) -> Tensor:
    """(n, side, side, width) as (n, width): a mean under a Gaussian of SD `focus_px`.

    The label is that of the cell at a crop's centre, which covers few of its patches.
    """
    side = grid.shape[1]
    offsets_px = (torch.arange(side, device=grid.device) + 0.5 - side / 2) * crop_px / side
    weights = (-0.5 * (offsets_px / focus_px) ** 2).softmax(0)
    return torch.outer(weights, weights).flatten() @ grid.flatten(1, 2)
