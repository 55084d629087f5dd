"""The mean and spread by which a head standardises features, on its own scanner and on others."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.encoder.features import FrameFeatures
from scanvar_runner.segmentation.encoder.head import Head, probabilities

_CELLS_AT_ONCE = 1024


def measure(head: Head, scans: Iterable[FrameFeatures]) -> None:
    """Take them from the tissue of the training scans."""
    head.mean, head.sd = _mean_and_sd(_moments(scans).sum(0))


def adapt(
    head: Head, source: Iterable[FrameFeatures], target: Sequence[FrameFeatures], passes: int
) -> None:
    """Make the target's tissue look to the head like source tissue with as much foreground.

    Matching the plain means would invent objects on a scanner whose slides have few. The head
    itself estimates the target's share of foreground, and does so better at each pass.
    """
    classes = _moments(source, head)
    foreground, background = classes / classes[:, :1].clamp_min(1e-9)
    trained_mean, trained_sd = head.mean, head.sd
    for _ in range(passes):
        own = _moments(target, head)
        share = own[0, 0] / own[:, 0].sum(0)
        mean, sd = _mean_and_sd(own.sum(0))
        wanted_mean, wanted_sd = _mean_and_sd(share * foreground + (1 - share) * background)
        head.mean = mean + (trained_mean - wanted_mean) * sd / wanted_sd
        head.sd = trained_sd * sd / wanted_sd


def _moments(scans: Iterable[FrameFeatures], head: Head | None = None) -> Tensor:
    """(2, 3, channels): the count, sum and sum of squares of foreground and of background cells."""
    total = torch.zeros((), dtype=torch.float64)
    for cells, chances in (part for scan in scans for part in _tissue(scan, head)):
        weights = torch.stack([chances, 1 - chances])
        counts = weights.sum(1, keepdim=True).expand(-1, cells.shape[1])
        total = total + torch.stack([counts, weights @ cells, weights @ cells.square()], dim=1)
    if not total.ndim:
        raise UserError("These scans show no stained tissue. Look at them with action=check.")
    return total


def _tissue(scan: FrameFeatures, head: Head | None) -> Iterator[tuple[Tensor, Tensor]]:
    """Stained cells, a few at a time, each with its chance of being foreground."""
    is_stained = scan.is_stained()
    chances = np.zeros(is_stained.shape)
    if head is not None:
        chances = scan.at_cells(probabilities(head, scan, scan.size_px))
    cells, chances = scan.grid[is_stained], chances[is_stained]
    for start in range(0, len(cells), _CELLS_AT_ONCE):
        part = slice(start, start + _CELLS_AT_ONCE)
        yield torch.from_numpy(cells[part]).double(), torch.from_numpy(chances[part]).double()


def _mean_and_sd(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean, square = moments[1:] / moments[0]
    return mean.float(), (square - mean.square()).clamp_min(1e-6).sqrt().float()
