"""Stain mix-up: source images, drawn in colours somewhere between two scanners'."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from scanvar_runner.cohort.frame import Frame
from scanvar_runner.colour.density import to_density
from scanvar_runner.colour.mosaic import build_mosaic
from scanvar_runner.colour.normalisers import Vahadane
from scanvar_runner.colour.stains import concentrations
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
        source = self._colours(Loaded(job.train, lambda sample: sample.frame))
        partner = self._colours(job.unlabelled[0])
        self.glass = self.glass_colours()
        amounts = [
            concentrations(to_density(image, white), source["stains"])
            for image, white in zip(
                self.images.cpu().numpy(), self.glass.cpu().numpy(), strict=True
            )
        ]
        ratios = (partner[name] / source[name] for name in ("strength", "white"))
        self.source, self.partner, self.strength_ratio, self.glass_ratio = (
            torch.from_numpy(values).float().to(self.work_device)
            for values in (source["stains"], partner["stains"], *ratios)
        )
        self.amounts = self.resident(np.stack(amounts))

    def drawn(self, chosen: Tensor) -> Tensor:
        images, amounts = super().drawn(chosen), self.fetch(self.amounts, chosen).flatten(1, 2)
        own_share = self.augmenter.uniform(amounts, 1, 1 - self.recipe.largest_share, 1)
        stains = torch.lerp(self.partner, self.source, own_share)
        stains = torch.nn.functional.normalize(stains, dim=2)
        scale = self.augmenter.uniform(amounts, 2, *self.recipe.concentration_scale)
        if self.recipe.mixes == "stains":
            unstained = self.glass[chosen, None]
        else:
            scale = scale * self.strength_ratio ** (1 - own_share)
            unstained = images.flatten(1, 2) * (amounts @ self.source).exp()
            unstained *= self.glass_ratio ** (1 - own_share)
        return (unstained * ((amounts * scale) @ stains).neg_().exp_()).view(images.shape)

    def _colours(self, frames: Sequence[Frame]) -> dict[str, np.ndarray]:
        samples = Loaded(frames, lambda frame: (frame, None))
        colours = Vahadane().describe(build_mosaic(samples, self.recipe.mosaic, self.job.seed))
        if colours is None:
            raise UserError(
                "One scanner's training slides show too little stained tissue to estimate its "
                "stains. Look at them with action=check."
            )
        return colours
