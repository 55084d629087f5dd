"""The options of `method` under `task=tiles`: models that are applied, and never trained."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from scanvar_runner.engine.hardware import Hardware
from scanvar_runner.errors import UserError
from scanvar_runner.options import Choice, Whole, options
from scanvar_runner.plugins import Plugin
from scanvar_runner.training.encoders import PretrainedEncoder
from scanvar_runner.training.model_file import ModelFile

Output = Literal["logits", "probabilities", "classes", "features"]


class TileModel(Choice, ABC):
    """A segmenter, a classifier or an encoder. Its output tells which."""

    output: Output
    classes: tuple[str, ...] | None = None  # their names, in the order of the model's outputs
    margin_px: int | None = None  # on each side of a tile, that a segmenter's map leaves out

    @property
    def label(self) -> str:
        """What tells it from other models of its kind, in tables and figures."""
        return ""

    def device(self, hardware: Hardware) -> str:
        """Where it runs, for the record."""
        return "cpu"

    @abstractmethod
    def run(self, rgb: np.ndarray, hardware: Hardware) -> np.ndarray:
        """From (n, side, side, 3) uint8 tiles to one of these. Several threads call it at once.

        A segmenter gives (n, classes, h, w) scores, or (n, h, w) class numbers. A classifier gives
        (n, classes) scores, and an encoder (n, length) features. One score stands for two classes.
        """


@options
class ExternalTileModel(ModelFile, TileModel):
    imports: ClassVar = ("training.model_running",)
    output: Output
    classes: tuple[str, ...] | None
    margin_px: Whole | None

    @property
    def label(self) -> str:
        return self.path.name

    def run(self, rgb: np.ndarray, hardware: Hardware) -> np.ndarray:
        from scanvar_runner.training.model_running import WrongSize

        try:
            return super().run(rgb, hardware)
        except WrongSize as error:
            raise UserError(f"{error} Check tiles.px.") from error


@options
class TileEncoder(PretrainedEncoder, TileModel):
    """Its pooled embedding, in float32 so that no rounding passes for a scanner's effect."""

    output = "features"

    @property
    def label(self) -> str:
        return Path(self.model).name

    def device(self, hardware: Hardware) -> str:
        return hardware.describe()["device"]

    def run(self, rgb: np.ndarray, hardware: Hardware) -> np.ndarray:
        import cv2

        hardware.take_cores(fits_one_core=True)
        encoder = self.weights.load(replace(hardware, precision="fp32"))
        cells = max(1, round(rgb.shape[1] / encoder.stride_px))
        if (side := encoder.fixed_px or cells * encoder.stride_px) != rgb.shape[1]:
            how = cv2.INTER_AREA if side < rgb.shape[1] else cv2.INTER_CUBIC
            rgb = np.stack([cv2.resize(tile, (side, side), interpolation=how) for tile in rgb])
        return encoder(rgb).pooled


@options
class PluggedTileModel(TileModel):
    """An ordinary function of a batch of tiles."""

    plugin: Plugin
    output: Output
    classes: tuple[str, ...] | None = None
    margin_px: Whole | None = None

    def run(self, rgb: np.ndarray, hardware: Hardware) -> np.ndarray:
        return np.asarray(self.plugin.function(rgb.copy()), np.float32)
