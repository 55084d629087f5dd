"""Training for scanners that it never sees."""

import torch
from torch import Tensor

from scanvar_runner.segmentation.job import Job
from scanvar_runner.segmentation.regimes import Robust
from scanvar_runner.segmentation.training import Segmenter


class RobustSegmenter(Segmenter):
    def __init__(self, job: Job, recipe: Robust) -> None:
        super().__init__(job, recipe.augmentation)
        self.recipe = recipe

    def augmented(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        images, masks = super().augmented(chosen)
        return self._resharpened(self._remixed(images)), masks

    def loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        chances, truth = logits[:, 0].float().sigmoid(), masks[..., 0] / 255
        dice = (2 * (chances * truth).sum() + 1) / (chances.sum() + truth.sum() + 1)
        return super().loss(logits, masks) + self.recipe.dice_weight * (1 - dice)

    def _remixed(self, images: Tensor) -> Tensor:
        """Each channel's density leaks a little into the others, as between cameras' filters."""
        if not (most := self.recipe.density_mixing):
            return images
        leaks = self.augmenter.uniform(images, 9, -most, most).view(-1, 3, 3)
        leaks = leaks - leaks.mean(1, keepdim=True)  # grey stays grey
        light = torch.log(images.flatten(1, 2).clamp_min(1) / 255)
        return (255 * (light + light @ leaks).exp_()).clamp_max_(255).view(images.shape)

    def _resharpened(self, images: Tensor) -> Tensor:
        if not (most := self.recipe.sharpness):
            return images
        planes = images.permute(0, 3, 1, 2)
        soft = torch.nn.functional.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)
        amount = self.augmenter.uniform(images, 1, -most, most)[..., None]
        return torch.lerp(images, soft.permute(0, 2, 3, 1), amount).clamp_(0, 255)
