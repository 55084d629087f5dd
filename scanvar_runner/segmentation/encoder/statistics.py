"""The mean and spread by which a head standardises features, on its own scanner and on others."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from scanvar_runner.colour.tissue import NOISE_DENSITY
from scanvar_runner.errors import UserError
from scanvar_runner.segmentation.encoder.features import FrameFeatures
from scanvar_runner.segmentation.encoder.head import Head, probabilities

_CELLS_AT_ONCE = 1024
_DENSITIES, _FEATURES = slice(3), slice(3, None)  # among the channels of a cell


def measure(head: Head, scans: Iterable[FrameFeatures]) -> None:
    """Take them from the tissue of the training scans."""
    mean, sd = _mean_and_sd(_moments(scans).sum(0))
    head.mean, head.sd = mean[_FEATURES], sd[_FEATURES]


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
        ratio = (sd / wanted_sd)[_FEATURES]
        head.mean = mean[_FEATURES] + (trained_mean - wanted_mean[_FEATURES]) * ratio
        head.sd = trained_sd * ratio
        wanted, found = (m[_DENSITIES].clamp_min(NOISE_DENSITY) for m in (wanted_mean, mean))
        head.gain = wanted / found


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
    density = scan.at_cells(scan.density.astype(np.float32)).astype(np.float16)
    cells, chances = np.hstack([density[is_stained], scan.grid[is_stained]]), chances[is_stained]
    for start in range(0, len(cells), _CELLS_AT_ONCE):
        part = slice(start, start + _CELLS_AT_ONCE)
        yield torch.from_numpy(cells[part]).double(), torch.from_numpy(chances[part]).double()


def _mean_and_sd(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean, square = moments[1:] / moments[0]
    return mean.float(), (square - mean.square()).clamp_min(1e-6).sqrt().float()
