"""Training for scanners that are never seen, by imitating their contrast and hue."""

import math

from torch import Tensor

from scanvar_runner.segmentation.job import Job
from scanvar_runner.segmentation.training import SegmentationModule
from scanvar_runner.training.settings import Augmentation


class RobustModule(SegmentationModule):
    """Nodes and other tissue are scaled alike, so the network still learns which is the darker."""

    def __init__(
        self, job: Job, augmentation: Augmentation, density_scale: tuple[float, float]
    ) -> None:
        super().__init__(job, augmentation)
        self.log_scales = [math.log(end) for end in density_scale]
        self.glass = self.glass_colours()

    def drawn(self, chosen: Tensor) -> Tensor:
        images, glass = super().drawn(chosen), self.glass[chosen, None, None]
        scales = self.augmenter.uniform(images, 3, *self.log_scales).exp()[:, None]
        return glass * (images.clamp_min(1) / glass) ** scales
