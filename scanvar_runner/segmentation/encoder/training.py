"""The Lightning module that trains a head on stored features."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scanvar_runner.cohort.frame import Labelled
from scanvar_runner.segmentation.encoder.features import POINTS, FrameFeatures
from scanvar_runner.segmentation.encoder.head import Head
from scanvar_runner.segmentation.patches import corners
from scanvar_runner.training.job import TrainingJob
from scanvar_runner.training.loop import TrainingModule
from scanvar_runner.training.settings import Augmentation
from scanvar_runner.training.trainer import make_optimiser

Examples = Sequence[tuple[FrameFeatures, Labelled]]

_MOST_VALUES = 500_000_000  # of features in one training's memory, at two bytes each
_DROPOUT = 0.4
_SHIFT = 0.7  # of the spread between the mean features of the training scans
_HUE_SD, _CONTRAST_SD = 0.1, 0.25  # of the densities at the points
_WARM_UP_SHARE = 0.1
_NO_AUGMENTATION = Augmentation(False, (1.0, 1.0), (1.0, 1.0), 0.0)


class _Region(NamedTuple):
    grid: Tensor  # (rows, columns, channels), standardised
    points: Tensor  # three densities, the foreground's share and the known share of each point

    def window(self, top: int, left: int, side: int) -> "_Region":
        rows, columns = (slice(start * POINTS, (start + side) * POINTS) for start in (top, left))
        return _Region(self.grid[top : top + side, left : left + side], self.points[rows, columns])


class HeadModule(TrainingModule):
    """An epoch is one random window of each scan. The rate ends at 0, so the last epoch is kept."""

    may_compile = False
    network: Head

    def __init__(self, job: TrainingJob, train: Examples, validation: Examples) -> None:
        super().__init__(job, _NO_AUGMENTATION)
        self.side = max(1, job.input_px // int(train[0][0].stride_px))  # of a window, in cells
        share = _MOST_VALUES // (len(train) + len(validation))
        self.scans, means = [], []
        for features, labelled in train:
            self.scans.append(list(self._regions(features, labelled, share)))
            if len(tissue := features.grid[features.is_stained()]):
                means.append(self.network.standardised(tissue.mean(0, dtype=np.float32)))
        self.shifts = (_SHIFT * torch.stack(means) / len(means) ** 0.5).to(self.work_device)
        self.held_out = [own for pair in validation for own in self._regions(*pair, share)]
        self.images = torch.arange(len(self.scans))

    def _regions(self, features: FrameFeatures, labelled: Labelled, most: int) -> Iterator[_Region]:
        """A whole scan, or windows spread over it if it has more than its share of the memory."""
        known = labelled.frame.scanned & ~np.ma.getmaskarray(labelled.truth)
        foreground = features.at_points(np.ma.filled(labelled.truth, False) & known)
        known = features.at_points(known)
        points = np.dstack([features.density, foreground / known.clip(1e-6), known])
        whole = _Region(torch.from_numpy(features.grid), torch.from_numpy(points))
        parts = [whole]
        if features.grid.size > most:
            count = max(1, most // (self.side**2 * features.grid.shape[2]))
            places = corners(features.grid.shape, self.side, count)
            parts = [whole.window(*place, self.side) for place in places]
        for grid, points_of_part in parts:
            below, right = (max(self.side - side, 0) for side in grid.shape[:2])
            grid = self.network.standardised(grid.numpy())
            grid = grid.to(torch.bfloat16 if self.bf16 else torch.float16)
            yield _Region(
                functional.pad(grid, (0, 0, 0, right, 0, below)),
                functional.pad(points_of_part, (0, 0, 0, right * POINTS, 0, below * POINTS)),
            )

    def make_optimiser(self) -> torch.optim.Optimizer:
        groups = [{"params": list(self.network.parameters())}]
        return make_optimiser(self.job.optimiser, groups, self.job.schedule.learning_rate)

    def on_train_batch_start(self, batch: int, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        schedule = self.job.schedule
        done = (self.epoch + (batch_idx + 0.5) / self.steps) / schedule.epochs
        share = min(done / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
        self.optimizer.param_groups[0]["lr"] = schedule.learning_rate * share

    def augmented(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """Each window is moved as a whole, as another slide or another scanner would move it."""
        grid, points = self._batch([self._window(self.scans[n]) for n in chosen.tolist()])
        count = len(grid)
        shift = self._normal(count, 1, 1, len(self.shifts)) @ self.shifts
        kept = torch.empty_like(shift).bernoulli_(1 - _DROPOUT, generator=self.generator)
        grid.add_(shift.to(grid)).mul_(kept.to(grid) / (1 - _DROPOUT))
        hue = torch.eye(3, device=grid.device) + _HUE_SD * self._normal(count, 1, 3, 3)
        contrast = (_CONTRAST_SD * self._normal(count, 1, 1, 1)).exp()
        points[..., :3] = points[..., :3] @ (hue * contrast)
        return grid, points

    def batch_loss(self, images: Tensor, targets: Tensor) -> Tensor:
        with self.autocast():
            logits = self.network(images, targets[..., :3])
        return self.job.loss(logits, targets[..., 3], targets[..., 4])

    @torch.no_grad()
    def validation_loss(self) -> float:
        losses = [self.batch_loss(*self._batch([region])) for region in self.held_out]
        return torch.stack(losses).mean().item()

    def on_validation_loss(self, validation_loss: float) -> None:
        self.best = {"loss": math.inf}
        super().on_validation_loss(validation_loss)

    def _window(self, regions: list[_Region]) -> _Region:
        region = regions[self._below(len(regions))]
        # Drawn past the edges and moved back, or the edges would seldom be seen.
        slack = self.side // 2
        spare = (side - self.side for side in region.grid.shape[:2])
        top, left = (min(max(self._below(n + 2 * slack + 1) - slack, 0), n) for n in spare)
        return region.window(top, left, self.side)

    def _batch(self, regions: list[_Region]) -> tuple[Tensor, Tensor]:
        grid, points = (torch.stack(own).to(self.work_device) for own in zip(*regions, strict=True))
        return grid if self.bf16 else grid.float(), points

    def _below(self, end: int) -> int:
        return int(torch.randint(end, (), generator=self.generator, device=self.work_device))

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.work_device)
