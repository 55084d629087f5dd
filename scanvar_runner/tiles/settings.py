"""Which tiles are drawn, and the settings of an experiment on them."""

from dataclasses import field, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scanvar_runner.colour.normalisers import Normaliser
from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.errors import UserError
from scanvar_runner.options import UNKEYED, Count, Positive, Seed, Share, options
from scanvar_runner.scans.steps import Inputs
from scanvar_runner.study.experiment import Experiment
from scanvar_runner.tiles.methods import TileModel
from scanvar_runner.tiles.outputs import are_probabilities, interpreted, refuse_other_classes


@options
class TileSettings:
    mpp: Annotated[Positive, Field(ge=0.05, le=64)]
    px: Annotated[Count, Field(ge=32, le=2048)]
    per_slide: Count | Literal["all"]
    least_tissue: Share
    seed: Seed


@options
class TileInputs(Inputs):
    tiles: TileSettings = field(kw_only=True)


@options
class TileExperiment(Experiment):
    method: TileModel
    normalisation: Normaliser | None
    folds: Annotated[Count, Field(ge=2, le=1000)]
    accuracy: bool
    neighbours: Annotated[Count, Field(le=1000)]  # for the robustness index
    tile_px: int = field(metadata=UNKEYED)
    # These are settled with the cohort. The second is `labels.include`, if any tile is scored.
    reference_scanner: str = ""
    annotated: tuple[str, ...] | None = field(default=None, metadata=UNKEYED)

    @property
    def needs(self) -> str:
        if self.normalisation is None or not self.normalisation.fits_each_scanner:
            return "nothing"
        return "paired scans" if self.normalisation.paired else "images"

    def try_out(self, hardware: Hardware) -> None:
        """On noisy tiles from black to white, over which true logits would leave 0 to 1."""
        noise = np.random.default_rng(0).integers(-40, 40, (6, self.tile_px, self.tile_px, 3))
        tiles = (np.linspace(0, 255, 6).reshape(-1, 1, 1, 1) + noise).clip(0, 255).astype(np.uint8)
        _, classes, _ = interpreted(self.method, raw := self.method.run(tiles, hardware), tiles)
        if self.annotated is not None:
            refuse_other_classes(self.annotated, classes, self.method.classes)
        if self.method.output == "logits" and are_probabilities(raw):
            name = self.method.label or "The model"
            raise UserError(f"{name} gives probabilities already. Set method.output=probabilities.")

    def baseline(self) -> "TileExperiment | None":
        if self.probe or not self.normalisation:
            return None
        return replace(self, groups=replace(self.groups, normalisation="none"), normalisation=None)
