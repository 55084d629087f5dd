"""Stain mix-up: source images, drawn in stains somewhere between two scanners'."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.colour.density import to_density
from scanvar_runner.colour.mosaic import build_mosaic
from scanvar_runner.colour.stains import concentrations, vahadane_stains
from scanvar_runner.errors import UserError
from scanvar_runner.lazy import Loaded
from scanvar_runner.segmentation.job import Job
from scanvar_runner.segmentation.recipe_settings import MixupSettings
from scanvar_runner.segmentation.training import SegmentationModule


class MixupModule(SegmentationModule):
    def __init__(self, job: Job, recipe: MixupSettings) -> None:
        super().__init__(job, recipe.augmentation)
        self.recipe = recipe
        # Neither mosaic uses labels: the partner has none to give, and tiles chosen in two ways
        # would pass for a difference between the scanners.
        source = self._stains(Loaded(job.train, lambda sample: sample.frame))
        partner = self._stains(job.unlabelled[0])
        glass = np.stack([sample.frame.glass for sample in job.train])
        amounts = [
            concentrations(to_density(image, white), source)
            for image, white in zip(self.images.cpu().numpy(), glass, strict=True)
        ]
        self.source, self.partner, self.glass = (
            torch.from_numpy(values).float().to(self.work_device)
            for values in (source, partner, glass)
        )
        self.amounts = self.resident(np.stack(amounts))

    def drawn(self, chosen: Tensor) -> Tensor:
        amounts = self.fetch(self.amounts, chosen)
        share = self.augmenter.uniform(amounts, 1, 0, 1)
        stains = torch.nn.functional.normalize(torch.lerp(self.partner, self.source, share), dim=2)
        jitter = self.augmenter.uniform(amounts, 2, *self.recipe.concentration_scale)
        density = (amounts.flatten(1, 2) * jitter) @ stains
        return (self.glass[chosen, None] * density.neg_().exp_()).view(*amounts.shape[:3], 3)

    def _stains(self, frames: Sequence[Frame]) -> np.ndarray:
        samples = Loaded(frames, lambda frame: (frame, None))
        stains = vahadane_stains(build_mosaic(samples, self.recipe.mosaic, self.job.seed))
        if stains is None:
            raise UserError(
                "One scanner's training slides show too little stained tissue to estimate its "
                "stains. Look at them with action=check."
            )
        return stains
